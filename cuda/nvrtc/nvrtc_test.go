package nvrtc_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/cache"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
)

func program() nvrtc.Program {
	return nvrtc.Program{
		Source:  "#include \"a.h\"\ntemplate <class T> __global__ void k(T* x) { *x = A + B; }",
		Kernels: []string{"k<float>"}, Headers: map[string]string{"a.h": "#define A 1"}, Options: []string{"-DB=2"},
	}
}

// emptyCache also finds a compiler: NVRTC on a GPU host, and otherwise the simulator's.
func emptyCache(t *testing.T) (entries func() []string) {
	cudatest.Device(t)
	dir := t.TempDir()
	t.Setenv(cache.Env, dir)
	return func() []string { return must.Get(filepath.Glob(filepath.Join(dir, "cubins", "*"))) }
}

func TestKeyCoversEveryInput(t *testing.T) {
	entries := emptyCache(t)
	for i, change := range []func(p *nvrtc.Program, arch *string){
		func(*nvrtc.Program, *string) {},
		func(p *nvrtc.Program, _ *string) { p.Source += " " },
		func(p *nvrtc.Program, _ *string) { p.Headers["a.h"] = "#define A 3" },
		func(p *nvrtc.Program, _ *string) { p.Options[0] = "-DB=4" },
		func(p *nvrtc.Program, _ *string) { p.Kernels[0] = "k<double>" },
		func(_ *nvrtc.Program, arch *string) { *arch = "sm_80" },
	} {
		p, arch := program(), "sm_90"
		change(&p, &arch)
		for range 2 {
			if b := must.Get(nvrtc.Compile(p, arch)); b.Symbols[p.Kernels[0]] == "" || len(entries()) != i+1 {
				t.Fatalf("change %d gave the symbols %v and %d entries", i, b.Symbols, len(entries()))
			}
		}
	}
}

func TestEntryIsUsedUnlessDamaged(t *testing.T) {
	entries := emptyCache(t)
	want := must.Get(nvrtc.Compile(program(), "sm_90"))
	path := entries()[0]
	whole, first := must.Get(os.ReadFile(path)), must.Get(os.Stat(path))
	if must.Get(nvrtc.Compile(program(), "sm_90")); !os.SameFile(first, must.Get(os.Stat(path))) {
		t.Error("a good entry was compiled again")
	}
	flipped := bytes.Clone(whole)
	flipped[len(whole)/2] ^= 1
	for _, damaged := range [][]byte{nil, whole[:len(whole)/2], flipped} {
		must.OK(t, os.WriteFile(path, damaged, 0o644))
		if got := must.Get(nvrtc.Compile(program(), "sm_90")); !bytes.Equal(got.Cubin, want.Cubin) || !bytes.Equal(must.Get(os.ReadFile(path)), whole) {
			t.Errorf("an entry of %d bytes was not replaced", len(damaged))
		}
	}
}

func TestUnwritableCacheOnlyCostsTime(t *testing.T) {
	emptyCache(t)
	file := filepath.Join(t.TempDir(), "file") // root may write to any folder, but not below a file
	must.OK(t, os.WriteFile(file, nil, 0o444))
	t.Setenv(cache.Env, file)
	if b := must.Get(nvrtc.Compile(program(), "sm_90")); len(b.Cubin) == 0 {
		t.Error("no cubin")
	}
}

func TestManyProcessesShareAColdCache(t *testing.T) {
	if testenv.IsChild(t) {
		if b := must.Get(nvrtc.Compile(program(), "sm_90")); len(b.Cubin) == 0 || len(b.Symbols) != 1 {
			t.Errorf("got %d bytes and the symbols %v", len(b.Cubin), b.Symbols)
		}
		return
	}
	entries := emptyCache(t)
	var children []*exec.Cmd
	for range 32 {
		child := testenv.Child(t)
		must.OK(t, child.Start())
		children = append(children, child)
	}
	for _, child := range children {
		must.OK(t, child.Wait())
	}
	if len(entries()) != 1 {
		t.Errorf("the cache holds %v", entries())
	}
}

func TestCacheDropsWhatWasUsedLongestAgo(t *testing.T) {
	entries := emptyCache(t)
	t.Cleanup(func() { nvrtc.SetCache(nvrtc.Cache{}) })
	compile := func(variant int) {
		p := program()
		p.Options[0] = fmt.Sprint("-DB=", variant)
		must.Get(nvrtc.Compile(p, "sm_90"))
	}
	compile(1)
	first := entries()[0]
	foreign := filepath.Join(filepath.Dir(first), "notes")
	must.OK(t, os.WriteFile(foreign, make([]byte, 1<<20), 0o644))
	nvrtc.SetCache(nvrtc.Cache{MaxBytes: must.Get(os.Stat(first)).Size() * 5 / 2})
	compile(2)
	for _, path := range entries() {
		must.OK(t, os.Chtimes(path, time.Time{}, time.Now().Add(-map[bool]time.Duration{true: time.Hour, false: time.Minute}[path == first])))
	}
	compile(1)
	compile(3)
	if got := entries(); len(got) != 3 || !slices.Contains(got, first) || !slices.Contains(got, foreign) {
		t.Errorf("the cache holds %v, want %s, the newest and the file that is not its own", got, first)
	}

	t.Setenv(cache.MaxEnv, "0")
	if compile(4); len(entries()) != 1 {
		t.Errorf("with a limit of 0 the cache holds %v", entries())
	}
	t.Setenv(cache.MaxEnv, "1G")
	must.Say(t, must.Err(nvrtc.Compile(program(), "sm_90")), cache.MaxEnv)
}

func TestEnvironmentWinsAndRanksMayHaveTheirOwnFolders(t *testing.T) {
	emptyCache(t)
	t.Cleanup(func() { nvrtc.SetCache(nvrtc.Cache{}) })
	inEnv, inCode := os.Getenv(cache.Env), t.TempDir()
	nvrtc.SetCache(nvrtc.Cache{Dir: inCode, PerRank: true})
	t.Setenv("PMI_RANK", "12")
	for _, c := range []struct{ dir, perRank, want string }{
		{inEnv, "", inEnv + "/rank-12"}, {"", "", inCode + "/rank-12"}, {"", "0", inCode},
	} {
		t.Setenv(cache.Env, c.dir)
		t.Setenv(cache.PerRankEnv, c.perRank)
		before := must.Get(filepath.Glob(c.want + "/cubins/*"))
		if must.Get(nvrtc.Compile(program(), "sm_90")); len(before) != 0 || len(must.Get(filepath.Glob(c.want+"/cubins/*"))) != 1 {
			t.Errorf("%+v: the entry went elsewhere", c)
		}
	}
}

func TestChangedHeaderOnDiskIsSeen(t *testing.T) {
	emptyCache(t)
	dir, p := t.TempDir(), program()
	p.Source = "/* a comment first */ " + p.Source
	p.Headers, p.Options = nil, append(p.Options, "-I"+dir)
	must.OK(t, os.WriteFile(filepath.Join(dir, "a.h"), []byte("#define A 1\n"), 0o644))
	must.Get(nvrtc.Compile(p, "sm_90"))
	must.OK(t, os.WriteFile(filepath.Join(dir, "a.h"), []byte("#error changed\n"), 0o644))
	must.Say(t, must.Err(nvrtc.Compile(p, "sm_90")), "changed")
}

func TestRealNVRTCWorksFromAnyFolder(t *testing.T) {
	dir := t.TempDir()
	for i, toolkit := range testenv.Toolkits(t) {
		testenv.UseNVRTC(t, toolkit)
		t.Setenv(cache.Env, dir)
		b := must.Get(nvrtc.Compile(program(), "sm_90"))
		if !bytes.HasPrefix(b.Cubin, []byte("\x7fELF")) || b.Symbols["k<float>"] != "_Z1kIfEvPT_" || len(b.Signatures["k<float>"]) != 1 {
			t.Errorf("%s gave the symbols %v, or no cubin", toolkit, b.Symbols)
		}
		if entries := must.Get(os.ReadDir(filepath.Join(dir, "cubins"))); len(entries) != i+1 {
			t.Errorf("%d compilers made %d entries", i+1, len(entries))
		}
		var refused *nvrtc.Error
		if _, err := nvrtc.Compile(program(), "sm_1"); !errors.As(err, &refused) || refused.Log == "" {
			t.Errorf("an unknown architecture gave %v", err)
		}
	}
}
