package bench

import (
	"testing"

	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
)

func TestExchangeGivesEachPartForEachNumberOfAxes(t *testing.T) {
	job := testjob.GPU(t)
	before := job.Device.Counters().Bytes
	seen := map[exchanged]bool{}
	for _, r := range must.Get(exchange(job, 10)) {
		seen[*r.exchanged] = true
	}
	for axes, bytes := range map[int]int{1: 3200, 2: 6400, 3: 9600} {
		for _, part := range []string{"pack", "device-copy", "host-copy", "whole"} {
			if !seen[exchanged{part, axes, bytes}] {
				t.Errorf("%s along %d axes is not among %v", part, axes, seen)
			}
		}
	}
	if after := job.Device.Counters().Bytes; after != before {
		t.Errorf("the device held %d bytes before, and %d after", before, after)
	}
}

func TestGhostCheckSeesOneStaleGhost(t *testing.T) {
	axes, values := []int{0, 1, 2}, noise{seed: 1, scale: 1, shape: cube(8), periodic: true}
	grid := must.Get(stencil.NewGrid(testjob.GPU(t), values.shape[:], stencil.Periodic(axes...)))
	defer func() { must.OK(t, grid.Close()) }()
	u := must.Get(stencil.NewField[float32](grid))
	e := must.Get(stencil.NewExchange(stencil.Halo{Pads: []int{ghostDepth}}, u))
	must.OK(t, fill(u, values), e.Run(), checkGhosts(u, axes, values))
	must.OK(t, u.WriteLocal(stencil.Box{Lo: []int{7, 7, 11}, Hi: []int{8, 8, 12}}, []float32{2}))
	must.Say(t, checkGhosts(u, axes, values), "[7 7 11]")
}

func TestGridBenchmarksReportTheirOwnMemory(t *testing.T) {
	job := testjob.GPU(t)
	for name, bytesAPoint := range map[string]int64{"heat": 16, "wave": 12, "matvec": 8 * 343} {
		large, small := must.Get(benchmarks[name].run(job, 12))[0], must.Get(benchmarks[name].run(job, 8))[0]
		if small.DeviceSize < bytesAPoint*8*8*8 || small.DeviceSize >= large.DeviceSize {
			t.Errorf("%s holds %d bytes at 12^3, and then %d at 8^3", name, large.DeviceSize, small.DeviceSize)
		}
	}
}
