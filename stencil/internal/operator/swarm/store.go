package swarm

import (
	"errors"
	"fmt"
	"math"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/source"
	"github.com/halogo/halogo/stencil/internal/device"
)

type array = device.Array[float64]

// store is a rank's particles. All that a sort needs has room for as many as the columns, so a sort cannot run out of memory.
type store struct {
	columns  []array
	spare    array // takes a column while it is reordered, and before that the keys
	pairs    [2]device.Pairs
	capacity int

	count     int
	total     int     // on all ranks
	displaced float64 // moves to another cell since the last sort, on all ranks
	astray    bool    // some particles are not on the rank of their cell
}

// reserve makes room for so many columns and particles. If that fails, the particles are as they were.
func (t *store) reserve(d device.Device, columns, n int) (err error) {
	if n >= math.MaxInt32 {
		return fmt.Errorf("a rank would have %d particles, and the limit is 2^31: use more ranks", n)
	}
	if n > t.capacity || t.capacity == 0 {
		capacity := min(n+n/8+1, math.MaxInt32)
		for i := 0; i < len(t.columns) && err == nil; i++ {
			err = regrow(d, &t.columns[i], capacity, t.count)
		}
		for _, a := range []*device.Array[uint32]{&t.pairs[0].Keys, &t.pairs[0].Values, &t.pairs[1].Keys, &t.pairs[1].Values} {
			if err == nil {
				err = regrow(d, a, capacity, 0)
			}
		}
		if err == nil {
			err = regrow(d, &t.spare, capacity, 0)
		}
		if err == nil {
			t.capacity = capacity
		}
	}
	for len(t.columns) < columns && err == nil {
		var a array
		if a, err = device.NewArray[float64](d, t.capacity); err == nil {
			t.columns = append(t.columns, a)
		}
	}
	if err != nil {
		return fmt.Errorf("a rank has no room for %d particles: %w", n, err)
	}
	return nil
}

// regrow replaces an array with a longer one, and keeps its first values.
func regrow[T any](d device.Device, a *device.Array[T], length, kept int) error {
	longer, err := device.NewArray[T](d, length)
	if err != nil {
		return err
	}
	if err := device.Copy(longer, 0, *a, 0, kept); err != nil {
		return errors.Join(err, longer.Free())
	}
	err = a.Free()
	*a = longer
	return err
}

func (t *store) free() error {
	err := t.spare.Free()
	for i := range t.columns {
		err = errors.Join(err, t.columns[i].Free())
	}
	for i := range t.pairs {
		err = errors.Join(err, t.pairs[i].Keys.Free(), t.pairs[i].Values.Free())
	}
	return err
}

// Program returns the kernels that are the same for all texts.
func Program() nvrtc.Program {
	return source.Program[float64]("particles.cu", source.Kernel("particles.cu"),
		"particle_keys", "particle_bounds", "particle_move", "particle_deposit")
}

// launch runs one of those, with so many operations for each of a GPU's threads.
func (s *Set) launch(name string, threads, operations int, args ...any) (err error) {
	if s.written[name] == nil {
		kernel, err := device.Written[float64](s.home.Device, Program(), name)
		if err != nil {
			return err
		}
		s.written[name] = kernel
	}
	if threads == 0 {
		return nil
	}
	return s.written[name].Launch(s.home.Device.Stream(), device.Spread(cuda.Over(threads), threads*operations), args...)
}

// move is the Move of csrc/kernels/particles.cu.
type move struct{ count, to, toStep, from, fromStep, reorders int }

func (s *Set) move(to, from array, m move) error {
	return s.launch("particle_move", m.count, 1, to.Arg(true), from.Arg(false), s.pairs[0].Values.Arg(false), m)
}
