package mpi_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/mpi"
)

func bcastFromEveryRoot(t *testing.T, c *mpi.Comm, where place) {
	for root := range c.Size() {
		for _, n := range []int{small, large} {
			b := put(t, where, ramp(100*c.Rank(), n))
			check(t, mpi.Bcast(c, b.buf, root))
			wantEqual(t, b.values(), ramp(100*root, n))
		}
	}
}

func allgatherKeepsRankOrder(t *testing.T, c *mpi.Comm, from place) {
	for _, to := range places {
		for _, n := range []int{small, large} {
			all := junk(t, to, n*c.Size())
			check(t, mpi.Allgather(c, all.buf, put(t, from, ramp(n*c.Rank(), n)).buf))
			wantEqual(t, all.values(), ramp(0, n*c.Size()))
		}
	}
}

type ordered interface {
	int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

// Integers take any bits, so that sums wrap and unsigned values lie on both sides of the sign bit.
func anyBits[T ordered](bits uint64) T { return T(bits) }

// Floats are small whole numbers, whose sums are exact in any order.
func whole[T ordered](bits uint64) T { return T(int16(bits)) }

func allreduceMatchesGo(t *testing.T, c *mpi.Comm, where place) {
	reduceEachWay(t, c, where, anyBits[int])
	reduceEachWay(t, c, where, anyBits[int8])
	reduceEachWay(t, c, where, anyBits[int16])
	reduceEachWay(t, c, where, anyBits[int32])
	reduceEachWay(t, c, where, anyBits[int64])
	reduceEachWay(t, c, where, anyBits[uint])
	reduceEachWay(t, c, where, anyBits[uint8])
	reduceEachWay(t, c, where, anyBits[uint16])
	reduceEachWay(t, c, where, anyBits[uint32])
	reduceEachWay(t, c, where, anyBits[uint64])
	reduceEachWay(t, c, where, whole[float32])
	reduceEachWay(t, c, where, whole[float64])
	reduce(t, c, where, mpi.Sum, add, func(bits uint64) complex64 { return complex(whole[float32](bits), whole[float32](bits>>16)) })
	reduce(t, c, where, mpi.Sum, add, func(bits uint64) complex128 { return complex(whole[float64](bits), whole[float64](bits>>16)) })
}

func add[T ordered | complex64 | complex128](a, b T) T { return a + b }

func reduceEachWay[T ordered](t *testing.T, c *mpi.Comm, where place, value func(uint64) T) {
	reduce(t, c, where, mpi.Sum, add, value)
	reduce(t, c, where, mpi.Min, func(a, b T) T { return min(a, b) }, value)
	reduce(t, c, where, mpi.Max, func(a, b T) T { return max(a, b) }, value)
}

func reduce[T comparable](t *testing.T, c *mpi.Comm, where place, op mpi.Op, combine func(a, b T) T, value func(uint64) T) {
	of := func(rank int) []T {
		random := rand.NewPCG(1, uint64(rank))
		values := make([]T, 203) // for a library's vector loop, and its remainder
		for i := range values {
			values[i] = value(random.Uint64())
		}
		return values
	}
	want := of(0)
	for rank := 1; rank < c.Size(); rank++ {
		for i, v := range of(rank) {
			want[i] = combine(want[i], v)
		}
	}
	t.Run(fmt.Sprintf("%T_%s", want[0], [...]string{mpi.Sum: "sum", mpi.Min: "min", mpi.Max: "max"}[op]), func(t *testing.T) {
		b := put(t, where, of(c.Rank()))
		check(t, mpi.Allreduce(c, b.buf, b.buf, op))
		wantEqual(t, b.values(), want)
	})
}

func textsKeepTheirLengths(t *testing.T, c *mpi.Comm) {
	want := make([]string, c.Size())
	wantEqual(t, must(mpi.AllgatherText(c, "")), want)
	for rank := range want {
		want[rank] = strings.Repeat("é\x00", (rank+1)%3)
	}
	wantEqual(t, must(mpi.AllgatherText(c, want[c.Rank()])), want)
}

func barrierHoldsBackEarlyRanks(t *testing.T, c *mpi.Comm) {
	last := c.Size() - 1
	sign := must(mpi.AllgatherText(c, filepath.Join(t.TempDir(), "arrived")))[last]
	if c.Rank() == last {
		time.Sleep(30 * time.Millisecond)
		check(t, os.WriteFile(sign, nil, 0o600))
	}
	check(t, c.Barrier())
	check(t, errOf(os.Stat(sign)))
	check(t, c.Barrier())
}

// coded is an error with an exit code.
type coded struct {
	error
	code int
}

func (e coded) ExitCode() int { return e.code }
func (e coded) Unwrap() error { return e.error }

func agreeSpreadsTheFirstFailure(t *testing.T, c *mpi.Comm) {
	check(t, mpi.Agree(c, nil))
	causes := []error{cuda.ErrNoGPU, cuda.ErrOutOfMemory, cuda.ErrClosed, cuda.ErrBusy, fs.ErrNotExist, fs.ErrPermission}
	for i, cause := range causes {
		first := i % c.Size()
		var mine error
		if c.Rank() >= first {
			mine = fmt.Errorf("rank %d: %w", c.Rank(), coded{cause, 2 + c.Rank()})
		}
		err := mpi.Agree(c, mine)
		var exit interface{ ExitCode() int }
		if !errors.As(err, &exit) || exit.ExitCode() != 2+first || err.Error() != fmt.Sprintf("rank %d: %v", first, cause) {
			t.Errorf("got %#v, want the text and exit code of rank %d", err, first)
		}
		wantIs(t, err, cause)
		if slices.ContainsFunc(causes, func(other error) bool { return !errors.Is(other, cause) && errors.Is(err, other) }) {
			t.Errorf("%v matches a cause that it does not have", err)
		}
	}
	var silent error
	if c.Rank() == 0 {
		silent = errors.New("")
	}
	if mpi.Agree(c, silent) == nil {
		t.Error("an error without text was lost")
	}
}
