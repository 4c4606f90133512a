package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/halogo/halogo/internal/testing/mpirun"
)

func TestHelpStatesEveryDefault(t *testing.T) {
	for _, command := range []string{"wave", "poisson", "bench", "doctor", "parity"} {
		_, list, _ := strings.Cut(setup{}.succeed(t, command+" --help").stdout, "\nFlags:")
		flags := strings.Split(list, "\n      --")[1:]
		if len(flags) < 3 || slices.ContainsFunc(flags, func(f string) bool { return !strings.Contains(f, "(default:") }) {
			t.Errorf("%s has these flags: %q", command, flags)
		}
	}
}

func TestRanksPrintHelpAndMistakesOnce(t *testing.T) {
	ranks := setup{}.on(mpirun.All(t)[0], 3)
	for _, line := range []string{"--help", "wave --help"} {
		if got, want := ranks.succeed(t, line).stdout, (setup{}).succeed(t, line).stdout; got != want || want == "" {
			t.Errorf("halogo %s prints\n%s\non three ranks, and alone\n%s", line, got, want)
		}
	}
	refused(t, ranks, "waves", 2, "unknown command")
	refused(t, ranks, "wave --colour red", 2, "--colour")
}

func TestCompletion(t *testing.T) {
	const files, wordsOnly, folders = ":0", ":4", ":16" // cobra's last line, which tells the shell what else to offer
	for line, want := range map[string][]string{
		"po":                 {"poisson", wordsOnly},
		"wave --che":         {"--checkpoint", wordsOnly},
		"wave --device=":     {"auto", "cpu", "cuda", "sim", wordsOnly},
		"wave --model=":      {files},
		"wave --checkpoint=": {folders},
		"wave --steps=":      {wordsOnly},
		"bench he":           {"heat", "heat-walls", wordsOnly},
		"bench operator m":   {folders},
		"parity co":          {"copy_box", wordsOnly},
		"parity --type=f":    {"float64", wordsOnly},
	} {
		offered := strings.Fields(setup{}.succeed(t, "__completeNoDesc "+line).stdout)
		if slices.ContainsFunc(want, func(word string) bool { return !slices.Contains(offered, word) }) {
			t.Errorf("halogo %s completes to %q, want %q among them", line, offered, want)
		}
	}
	for _, shell := range []string{"bash", "zsh", "fish"} {
		if script := (setup{}).succeed(t, "completion "+shell).stdout; !strings.Contains(script, "__halogo_") {
			t.Errorf("the script for %s is %q", shell, script)
		}
	}
}

// ci/sanitize takes its list of kernels from this message.
func TestAnUnknownKernelListsAllAndNothingElse(t *testing.T) {
	_, listed, _ := strings.Cut(setup{}.run(t, "parity ?").stderr, "; there are ")
	offered, _, _ := strings.Cut(setup{}.succeed(t, "__completeNoDesc parity k").stdout, "\n:")
	if want := strings.ReplaceAll(offered, "\n", ", ") + "\n"; listed != want {
		t.Errorf("the message lists %q, want %q", listed, want)
	}
}
