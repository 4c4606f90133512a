package stencil_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
)

// Eight processes give every rank count from 1 to 8, two at a time.
func TestGhostsEqualTheGlobalField(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		seeds := testenv.Extent(6, 2)
		if job.World.Size() == 1 {
			seeds = testenv.Extent(40, 12)
		}
		for few := range job.World.Size()/2 + 1 {
			part, color := *job, min(1, (job.World.Rank()+1)/(few+1))
			part.World = must.Get(job.World.Split(color, 0))
			for seed := range seeds {
				r := rand.New(rand.NewPCG(uint64(seed), uint64(10*part.World.Size()+color)))
				check := checkDomain[float64]
				if seed%3 == 0 {
					check = checkDomain[float32]
				}
				check(t, &part, r, randomDomain(r, seed%2 == 1))
			}
			must.OK(t, part.World.Close())
		}
	}, 8)
}

// inHalo reports whether an index of the exchange's box is a point, or a ghost that the halo covers.
func inHalo(halo stencil.Halo, owned stencil.Box, index []int) bool {
	outside := 0
	for a, i := range index {
		if i < owned.Lo[a] || i >= owned.Hi[a] {
			outside++
		}
	}
	return outside < 2 || halo.Corners
}

// checkDomain uses small integers, whose sums are exact in any order.
func checkDomain[T stencil.Real](t *testing.T, job *bind.Job, r *rand.Rand, d domain) {
	patches, err := d.patches(job, r)
	for _, p := range patches {
		defer func() { must.OK(t, p.grid.Close()) }()
	}
	if err != nil {
		must.Be(t, err, stencil.ErrTooManyRanks)
		if all := must.Get(mpi.AllgatherText(job.World, err.Error())); len(slices.Compact(all)) != 1 {
			t.Fatalf("the ranks' errors differ: %q", all)
		}
		return
	}
	halo := stencil.Halo{Corners: r.IntN(2) == 0}
	for range d.shape {
		halo.Pads, halo.Shifts = append(halo.Pads, r.IntN(3)), append(halo.Shifts, 1+r.IntN(3))
	}
	name := fmt.Sprintf("%d ranks, %+v, %+v", job.World.Size(), d, halo)
	u, v := must.Get(fieldsOn[T](d, patches)), must.Get(fieldsOn[T](d, patches))
	exchanges := make([]*stencil.Exchange[T], len(patches))
	each := func(call func(*stencil.Exchange[T]) error) {
		for _, e := range exchanges {
			must.OK(t, call(e))
		}
	}
	// visit calls f on every stored value of u and v, with the place and factor that the reference gives it, and keeps its changes.
	size := stencil.Box{Lo: make([]int, len(d.shape)), Hi: d.shape}.Len()
	visit := func(f func(value *T, place int, factor float64, owned bool)) {
		for i, p := range patches {
			box, owned := exchanges[i].Box(), p.grid.Owned()
			for k, field := range []*stencil.Field[T]{u[i], v[i]} {
				values := make([]T, box.Len())
				must.OK(t, field.ReadLocal(box, values))
				for n, index := range box.Points() {
					place, factor := d.find(p.global(index))
					if !inHalo(halo, owned, index) {
						factor = 0
					}
					mine := true
					for a, at := range index {
						mine = mine && at >= owned.Lo[a] && at < owned.Hi[a]
					}
					f(&values[n], k*size+place, factor, mine)
				}
				must.OK(t, field.WriteLocal(box, values))
			}
		}
	}
	for i, p := range patches {
		exchanges[i] = must.Get(stencil.NewExchange(halo, u[i], v[i]))
		for a, extent := range exchanges[i].Box().Shape() {
			if extent != p.grid.Owned().Shape()[a]+2*halo.Pads[a]*halo.Shifts[a] {
				t.Fatalf("%s: the box is %v around %v", name, exchanges[i].Box(), p.grid.Owned())
			}
		}
	}

	visit(func(value *T, place int, _ float64, owned bool) {
		if *value = -7; owned {
			*value = T(place + 1)
		}
	})
	each((*stencil.Exchange[T]).Begin)
	each((*stencil.Exchange[T]).End)
	// With x the points and y random, sums is the reference's adjoint of y, and the last entry <Run x, y>.
	sums, noise := make([]float64, 2*size+1), rand.New(rand.NewPCG(1, uint64(job.World.Rank())))
	visit(func(value *T, place int, factor float64, _ bool) {
		if want := T(factor * float64(place+1)); *value != want {
			t.Fatalf("%s: a ghost holds %v, want %v", name, *value, want)
		}
		y := float64(noise.IntN(19) - 9)
		sums[place] += factor * y
		sums[2*size] += float64(*value) * y
		*value = T(y)
	})
	must.OK(t, mpi.Allreduce(job.World, sums, sums, mpi.Sum))

	each((*stencil.Exchange[T]).Accumulate)
	product := []float64{0}
	visit(func(value *T, place int, _ float64, owned bool) {
		var want T
		if owned {
			want = T(sums[place])
			product[0] += float64(place+1) * float64(*value)
		}
		if *value != want {
			t.Fatalf("%s: accumulating left %v, want %v (owned: %v)", name, *value, want, owned)
		}
	})
	if must.OK(t, mpi.Allreduce(job.World, product, product, mpi.Sum)); product[0] != sums[2*size] {
		t.Fatalf("%s: <x, Accumulate y> is %v, and <Run x, y> %v", name, product[0], sums[2*size])
	}
}
