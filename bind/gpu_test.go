package bind_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/halogo/halogo/internal/testing/mpirun"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/sim"
)

const (
	exclusive = "HALOGO_SIM_EXCLUSIVE=1"
	thirdUUID = "GPU-51025151-5151-5151-5151-515151515102"
)

// node returns the settings of three simulated GPUs, of which others use the
// busy ones. When the test ends, those and the wanted ones alone must have had a context.
func node(t *testing.T, busy, wanted string, more ...string) []string {
	t.Helper()
	dir := t.TempDir()
	for _, index := range strings.Fields(busy) {
		must.OK(t, os.WriteFile(filepath.Join(dir, index), nil, 0o600))
	}
	t.Cleanup(func() {
		var got []string
		for _, file := range must.Get(os.ReadDir(dir)) {
			got = append(got, file.Name())
		}
		if want := slices.Sorted(strings.FieldsSeq(busy + " " + wanted)); !slices.Equal(got, want) {
			t.Errorf("the devices %v have had a context, want %v", got, want)
		}
	})
	return simulated(t, append([]string{sim.DevicesEnv + "=3", "HALOGO_SIM_CONTEXTS=" + dir}, more...)...)
}

func TestChosenGPUAloneGetsAContext(t *testing.T) {
	for _, c := range []struct{ name, program, env, busy, gpu, reason string }{
		{"Default", "auto", "LOCAL_RANK=4", "", "1", "local rank 4 modulo 3 visible"},
		{"IndexInCode", "second", "", "", "1", "the program asks for 1"},
		{"VariableOverrulesCode", "second", "HALOGO_GPU=2", "", "2", "HALOGO_GPU asks for 2"},
		{"LocalRank", "second", "HALOGO_GPU=local-rank", "", "0", "local rank 0"},
		{"LocalRankInCode", "localRank", "LOCAL_RANK=5", "", "2", "local rank 5 modulo 3 visible"},
		{"RoundRobinInCode", "roundRobin", exclusive, "0 1", "2", "the first of 3 visible to accept a context"},
		{"UUID", "auto", "HALOGO_GPU=" + thirdUUID, "", "2", "HALOGO_GPU asks for " + thirdUUID},
		{"Prefix", "auto", "HALOGO_GPU=GPU-5101", "", "1", "HALOGO_GPU asks for GPU-5101"},
		{"MIGInstance", "auto", "HALOGO_GPU=MIG-5101", "", "1", "HALOGO_GPU asks for MIG-5101"},
		{"Capitals", "auto", sim.DevicesEnv + "=12 HALOGO_GPU=GPU-510B", "", "11", "HALOGO_GPU asks"},
		{"RoundRobin", "auto", exclusive + " HALOGO_GPU=round-robin", "0", "1", "the first of 3 visible to accept a context"},
	} {
		t.Run(c.name, func(t *testing.T) {
			want(t, alone(t), c.program, node(t, c.busy, c.gpu, strings.Fields(c.env)...), 0, "has GPU "+c.gpu+": "+c.reason)
		})
	}
}

func TestBusyGPUIsAnErrorAndNoReasonToTakeAnother(t *testing.T) {
	want(t, alone(t), "second", node(t, "1", "", exclusive), 1, "device 1 (halogo simulator) accepts no context")
	want(t, alone(t), "auto", node(t, "0 1 2", "", exclusive, "HALOGO_GPU=round-robin"), 1, "device 0 (", "device 2 (", "HALOGO_DEVICE=cpu")
}

func TestRoundRobinSpreadsRanksOverAnExclusiveNode(t *testing.T) {
	env := node(t, "1", "0 2", exclusive, "HALOGO_GPU=round-robin")
	wantNo(t, want(t, mpirun.All(t)[0].Command(t, hangLimit, 2, self(t)), "auto", env, 0, "has GPU 0", "has GPU 2"), "warning")
}

func TestSharingBesideAnIdleGPUGivesOneWarning(t *testing.T) {
	want(t, mpirun.All(t)[0].Command(t, hangLimit, 3, self(t)), "auto", node(t, "", "2", "HALOGO_GPU=2"), 0,
		"warning", "ranks [0 1 2] share "+thirdUUID, "while GPU-5100", "rank 0 has GPU 2: HALOGO_GPU asks for 2; sum 3")
}

func TestChoiceHasNoEffectWithoutAGPU(t *testing.T) {
	for _, choice := range []string{"round-robin", "7", "GPU-dead"} {
		for _, why := range []string{noGPU, "HALOGO_DEVICE=cpu"} {
			want(t, alone(t), "auto", node(t, "", "", why, "HALOGO_GPU="+choice), 0, "has the CPU")
		}
	}
}
