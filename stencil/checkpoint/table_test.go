package checkpoint_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/checkpoint"
	"github.com/halogo/halogo/stencil/element"
	"github.com/halogo/halogo/stencil/internal/table"
)

// dealt returns a rank's numbers of n, shuffled. Of several ranks, the one given has none.
func dealt(c *mpi.Comm, n, idle int, seed uint64) (numbers []int) {
	random := rand.New(rand.NewPCG(seed, 0))
	for _, number := range random.Perm(n) {
		if owner := (idle + 1 + random.IntN(max(1, c.Size()-1))) % c.Size(); owner == c.Rank() {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// labelled returns, in the order of Matrix.Set, the values that count up through elements, rows and variables.
func labelled(rows, variables int, numbers []int) (values []float32) {
	for i := range rows * variables {
		for _, number := range numbers {
			values = append(values, float32(number*rows*variables+i))
		}
	}
	return values
}

func elementBackend(t *testing.T, job *bind.Job) *element.Backend[float32] {
	b := must.Get(element.New[float32](job))
	t.Cleanup(func() { must.OK(t, b.Close()) })
	return b
}

func byItself(t *testing.T, job *bind.Job) *bind.Job {
	alone := *job
	alone.World = must.Get(job.World.Split(job.World.Rank(), 0))
	t.Cleanup(func() { must.OK(t, alone.World.Close()) })
	return &alone
}

func holding(data any) *checkpoint.State { return &checkpoint.State{Data: map[string]any{"u": data}} }

func TestElementMatricesResumeOnAnyShares(t *testing.T) {
	needLibrary(t)
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		// The wide elements fill more than one piece, and two of them are a gap that is not read.
		for _, shape := range [][3]int{{3, 2, 100}, {1000, 5, 230}} {
			rows, variables, elements := shape[0], shape[1], shape[2]
			dir := commonDir(t, job.World)
			numbers := dealt(job.World, elements, 0, 1)
			u := must.Get(elementBackend(t, job).NewMatrix(rows, variables, len(numbers)))
			must.OK(t, u.Set(labelled(rows, variables, numbers)))
			series := must.Get(checkpoint.NewSeries(job.World, dir, 1))
			must.OK(t, series.Start(*holding(u.Numbered(numbers))))
			must.OK(t, u.Close(), series.Close())
			path := filepath.Join(dir, "step-0000000000.h5")

			r := must.Get(checkpoint.Open(job.World, path))
			stored := make([]float32, elements*rows*variables)
			whole := stencil.Box{Lo: make([]int, 3), Hi: []int{elements, rows, variables}}
			must.OK(t, checkpoint.ReadArray(must.Get(r.Dataset("u")), whole, stored), r.Close())
			for i, value := range stored {
				if value != float32(i) {
					t.Fatalf("value %d of the file is %v", i, value)
				}
			}

			for _, job := range []*bind.Job{job, byItself(t, job)} {
				numbers := dealt(job.World, elements, 1, 2)
				wide := must.Get(elementBackend(t, job).NewMatrix(rows+1, variables, len(numbers)))
				must.OK(t, checkpoint.Load(job.World, path, holding(must.Get(wide.Rows(1, rows+1)).Numbered(numbers))))
				want := append(make([]float32, variables*len(numbers)), labelled(rows, variables, numbers)...)
				if !slices.Equal(must.Get(wide.Values()), want) {
					t.Errorf("the matrix of %v comes back otherwise on %d ranks", shape, job.World.Size())
				}
			}
			must.OK(t, job.World.Barrier())
		}
	}, 3)
}

func TestElementMatricesThatDoNotSuit(t *testing.T) {
	needLibrary(t)
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		c, b := job.World, elementBackend(t, job)
		path := filepath.Join(commonDir(t, c), "u.h5")
		numbers := []int{c.Size() + c.Rank(), c.Rank()}
		u := must.Get(b.NewMatrix(3, 2, 2))
		must.OK(t, u.Set(labelled(3, 2, numbers)), checkpoint.Save(c, path, *holding(u.Numbered(numbers))))

		refused := func(data any, want string) {
			t.Helper()
			must.Say(t, checkpoint.Save(c, path, *holding(data)), want)
			must.Say(t, checkpoint.Load(c, path, holding(data)), want)
		}
		refused(u.Numbered([]int{0, c.Size() - 1 + c.Rank()}), "two items have the number 0")
		refused(u.Numbered([]int{c.Rank(), 2 * c.Size()}), "once each")
		refused(u.Numbered(numbers[:1]), "1 numbers for 2 items")
		refused(u, "Numbered")
		refused((*element.Numbered)(nil), "Numbered")
		refused((*element.Matrix[float32])(nil).Numbered(nil), "nil")

		must.Be(t, checkpoint.Load(c, path, holding(must.Get(b.NewMatrix(2, 3, 2)).Numbered(numbers))), checkpoint.ErrMismatch)
		fewer := must.Get(b.NewMatrix(3, 2, 1)).Numbered([]int{c.Rank()})
		must.Be(t, checkpoint.Load(c, path, holding(fewer)), checkpoint.ErrMismatch)
		constant := must.Get(b.NewConstant(3, 2, 2, make([]float32, 12)))
		must.Say(t, checkpoint.Load(c, path, holding(constant.Numbered(numbers))), "constant")

		if c.Rank() == 0 {
			file := must.Get(os.ReadFile(path))
			nineTenEleven := "\x00\x00\x10\x41\x00\x00\x20\x41\x00\x00\x30\x41"
			file[strings.Index(string(file), nineTenEleven)]++
			must.OK(t, os.WriteFile(path, file, 0o666))
		}
		must.OK(t, c.Barrier())
		fresh := must.Get(b.NewMatrix(3, 2, 2))
		must.Be(t, checkpoint.Load(c, path, holding(fresh.Numbered(numbers))), checkpoint.ErrDamaged)
		if values := must.Get(fresh.Values()); slices.Max(values) != 0 {
			t.Errorf("a damaged file has left %v", values)
		}
	}, 2)
}

// swarm is a table without numbers, whose columns differ in type and shape.
type swarm struct {
	table.Source
	labels []float64
	pairs  []float32
}

func newSwarm(c *mpi.Comm, lo, hi int) *swarm {
	s := &swarm{}
	for i := lo; i < hi; i++ {
		s.labels = append(s.labels, float64(i))
		s.pairs = append(s.pairs, float32(2*i), float32(2*i+1))
	}
	s.Source = table.NewSource(func() (*table.Table, error) {
		return &table.Table{
			Comm: c, Key: s, Len: len(s.labels),
			Columns: []table.Column{{Name: "label"}, {Name: "pair", Shape: []int{2}, Single: true}},
			Take: func(column int) (any, error) {
				return []any{slices.Clone(s.labels), slices.Clone(s.pairs)}[column], nil
			},
			Put: func(n int, columns []any) error {
				s.labels, s.pairs = columns[0].([]float64)[:n], columns[1].([]float32)
				return c.Barrier()
			},
		}, nil
	})
	return s
}

func TestATableWithoutNumbersComesBackInEvenShares(t *testing.T) {
	needLibrary(t)
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		c := job.World
		path := filepath.Join(commonDir(t, c), "swarm.h5")
		for _, scale := range []int{7, 0} {
			before := func(rank int) int { return scale * rank * rank }
			must.OK(t, checkpoint.Save(c, path, *holding(newSwarm(c, before(c.Rank()), before(c.Rank()+1)))))
			total := before(c.Size())
			for _, c := range []*mpi.Comm{c, byItself(t, job).World} {
				got, want := newSwarm(c, 0, 1), newSwarm(c, total*c.Rank()/c.Size(), total*(c.Rank()+1)/c.Size())
				must.OK(t, checkpoint.Load(c, path, holding(got)))
				if !slices.Equal(got.labels, want.labels) || !slices.Equal(got.pairs, want.pairs) {
					t.Errorf("rank %d of %d has %v and %v", c.Rank(), c.Size(), got.labels, got.pairs)
				}
			}
			must.OK(t, c.Barrier())
		}
	}, 3)
}
