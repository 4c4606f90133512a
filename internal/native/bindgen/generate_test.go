package bindgen

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/halogo/halogo/internal/testing/testenv"
)

func TestUnreadableLineIsNamed(t *testing.T) {
	for _, line := range []string{
		"typedef int wId", "type wId", "const W_RED", "struct Info wInfo:", "int wOpen(int)",
		"int wOpen(int flags) @cxt", "int wOpen(int dims[3])",
	} {
		if _, err := Load(write(t, "widget.table", "# a comment\n"+line)); err == nil || !strings.Contains(err.Error(), "widget.table:2:") {
			t.Errorf("%q: got %v, want its line named", line, err)
		}
	}
}

func TestUnknownTypeIsNotGuessed(t *testing.T) {
	for _, line := range []string{"int wOpen(wId id)", "int wOpen(wId *id)", "wId wOpen()", "struct Info wInfo: wId id"} {
		if _, err := load(t, line).Generate("widget"); err == nil || !strings.Contains(err.Error(), `"wId`) {
			t.Errorf("%q: got %v, want the type named", line, err)
		}
	}
}

func TestDeclarationsBecomeGo(t *testing.T) {
	source, err := load(t, `prefix w
		type wId int64
		struct Info wInfo: const char *text, wId ids[2]
		int wOpen_v2(const char *name, wId *id, void **slot, wInfo *info) @ctx @optional`).Generate("widget")
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"Open(ctx dl.Context, name string, id *int64, slot *uintptr, info *Info) int32",
		"HasOpen() bool", `"wOpen_v2?"`, "{ ENTER return", "Text uintptr", "[2]int64",
	} {
		if !bytes.Contains(source, []byte(want)) {
			t.Errorf("%q is missing from:\n%s", want, source)
		}
	}
}

func TestCommittedBindingsMatchTheirTables(t *testing.T) {
	if testenv.Root() == "" {
		testenv.Missing(t, testenv.Headers, "the tables are in the checkout")
	}
	tables := 0
	err := filepath.WalkDir(filepath.Join(testenv.Root(), "internal"), func(path string, _ fs.DirEntry, err error) error {
		stem, isTable := strings.CutSuffix(path, ".table")
		if err != nil || !isTable {
			return err
		}
		tables++
		table, err := Load(path)
		if err != nil {
			return err
		}
		want, err := table.Generate(filepath.Base(filepath.Dir(path)))
		if got, _ := os.ReadFile(stem + "_gen.go"); !bytes.Equal(got, want) {
			t.Errorf("%s_gen.go is stale: run go generate", stem)
		}
		return err
	})
	if err != nil || tables == 0 {
		t.Errorf("after %d tables: %v", tables, err)
	}
}
