package checkpoint_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/checkpoint"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
	"github.com/halogo/halogo/stencil/particle"
)

func dust(t *testing.T, job *bind.Job, points int, options ...particle.Option) *particle.Set {
	grid := optest.Grid(t, job, []int{points, 4}, stencil.Periodic(1))
	return must.Get(particle.New(grid, append(options, particle.Vector("vel", 2), particle.Walls(0, particle.Leave(), particle.Leave()))...))
}

// The run that resumes has one rank, other particles and another seed. It must go on with the same random numbers and ids.
func TestParticlesResumeOnOtherRanks(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		folder := commonDir(t, job.World)
		goOn := func(set *particle.Set) []float64 {
			must.OK(t, set.Add(100, "s = 6*vec(uniform(), uniform())", nil), set.Push("vel += vec(uniform(), uniform()); s += vel", nil))
			return []float64{must.Get(set.Sum("id*dot(s, vel)", nil)), float64(set.Len()), float64(set.Left())}
		}
		set := dust(t, job, 7)
		goOn(set)
		series := must.Get(checkpoint.NewSeries(job.World, folder, 1))
		must.OK(t, series.Start(checkpoint.State{Data: map[string]any{"dust": set}}))
		want := goOn(set)
		must.OK(t, series.Close())
		if viewer := string(must.Get(os.ReadFile(filepath.Join(folder, "series.xmf")))); !strings.Contains(viewer, "Polyvertex") ||
			strings.Index(viewer, "dust/s/1") > strings.Index(viewer, "dust/s/0") {
			t.Errorf("the viewer's file lacks the particles, with their last axis as its x:\n%s", viewer)
		}

		alone, file := byItself(t, job), filepath.Join(folder, "step-0000000000.h5")
		load := func(job *bind.Job, set *particle.Set) error {
			return checkpoint.Load(job.World, file, &checkpoint.State{Data: map[string]any{"dust": set}})
		}
		for _, job := range []*bind.Job{alone, job} {
			resumed := dust(t, job, 7, particle.Seed(5))
			goOn(resumed)
			must.OK(t, load(job, resumed))
			if got := goOn(resumed); !slices.Equal(got, want) || want[2] == 0 {
				t.Errorf("on %d ranks the resumed run gives %v, want %v", job.World.Size(), got, want)
			}
		}
		must.Be(t, load(job, dust(t, job, 7, particle.Scalars("w"))), checkpoint.ErrMismatch)
		must.Be(t, load(job, dust(t, job, 3)), checkpoint.ErrMismatch)
		must.Be(t, load(job, must.Get(particle.New(optest.Grid(t, job, []int{7})))), checkpoint.ErrMismatch)
	}, 3)
}
