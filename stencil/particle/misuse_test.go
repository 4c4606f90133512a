package particle_test

import (
	"math"
	"strings"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/mpi/mpitest"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
	"github.com/halogo/halogo/stencil/particle"
	"github.com/halogo/halogo/stencil/spline"
)

func TestBadOptionsAreRefused(t *testing.T) {
	job := testjob.CPU(t)
	grid, mirror := optest.Grid(t, job, []int{4, 4}, stencil.Periodic(1)), particle.Reflect("a")
	for phrase, options := range map[string][]particle.Option{
		"nil":               {nil},
		"functions of a":    {particle.Vector("v", 3)},
		"no name":           {particle.Scalars("a b")},
		"two attributes":    {particle.Scalars("a", "a")},
		"1 to 64 entries":   {particle.Vector("a", 0)},
		"the limit is 64":   {particle.Vector("a", 62)},
		"from 1 to 5":       {particle.Degree(0)},
		"degree 3 need 5":   {particle.Degree(3)},
		"no walls to move":  {particle.HalfCell(1)},
		"no axis 2":         {particle.Walls(2, mirror, mirror)},
		"is periodic":       {particle.Walls(1, particle.Leave(), particle.Leave())},
		"no attribute":      {particle.Walls(0, mirror, mirror)},
		"the same attribut": {particle.Scalars("a"), particle.Walls(0, mirror, particle.Reflect())},
	} {
		must.Say(t, must.Err(particle.New(grid, options...)), "particle.New", phrase)
	}
	must.Say(t, must.Err(particle.New(nil)), "nil")
	must.Say(t, must.Err(newDomain(t, job, uneven()...).NewParticles(particle.Degree(2))), "for grids")
}

func TestBadTextsChangeNothing(t *testing.T) {
	job := testjob.CPU(t)
	grid := optest.Grid(t, job, []int{4, 4})
	set := must.Get(particle.New(grid, particle.Vector("vel", 2), particle.Scalars("w")))
	must.OK(t, set.Add(3, "x = id; w = 1", nil))
	f := field(t, grid, nil)
	names := particle.Names{
		"f": f, "other": field(t, optest.Grid(t, job, []int{4, 4}), nil), "single": must.Get(stencil.NewField[float32](grid)),
		"nan": math.NaN(), "loop": "1 + loop", "go1": func([]float64) float64 { return 0 }, "list": make([]float64, 100),
		"noise": "normal()",
	}
	for text, phrase := range map[string]string{
		"":                                 "expected an equation",
		"w = 2; w":                         "expected",
		"w = 2; f = 1":                     "cannot be set",
		"id = 1":                           "cannot be set",
		"w := 1":                           "is taken",
		"w = vel":                          "a vector of 2",
		"vel = vec(1, 2, 3)":               "a vector of 3",
		"vel[2] = 1":                       "no entry 2",
		"a := vel; a[0] = 1":               "as a whole",
		"z = 1":                            "cannot be set",
		"w = missing":                      "no name missing",
		"w = other":                        "another grid",
		"w = single":                       "Field[float32]",
		"w = nan":                          "not finite",
		"w = loop":                         "by itself",
		"w = go1":                          "Go function",
		"w = list":                         "is an attribute",
		"w = noise":                        "no random numbers",
		"vel = normal()":                   "one random number",
		"w = uniform(1, 2)":                "no argument",
		"a := f; x += 1; vel = grad(a)":    "before the particle moved",
		"for range 5000 { w += 1 }":        "limit",
		strings.Repeat("w += 1\n", 10_000): "limit",
	} {
		must.Say(t, set.Push(text, names), "particle.Set.Push", phrase)
	}
	must.Say(t, set.Push("w = 2", particle.Names{"vel": 1}), "the particles' own")
	must.Say(t, set.Add(-1, "w = 1", nil), "no number of particles")
	must.Say(t, set.Deposit(f, "w", nil), "not linear in v")
	must.Say(t, set.Deposit(nil, "v", nil), "nil")
	must.Say(t, must.Err(set.DepositMatrix(f, f, "v", nil)), "not linear in u")
	must.Say(t, must.Err(set.Sum("vel", nil)), "must be a scalar")
	must.Say(t, must.Err(set.Remove("sqrt(-w)", nil)), "NaN")
	must.Say(t, must.Err(set.Bin("s", "w", nil, []float64{0, 1})), "2 entries")
	must.Say(t, must.Err(set.Bin("x", "w", nil, []float64{1, 1})), "rise")
	must.Say(t, set.Insert(map[string][]float64{"s": {1, 1}, "w": {1, 2}}), "w has 2 numbers")
	must.Say(t, set.Insert(map[string][]float64{"s": {1, 1}, "id": {1}}), "no attribute id")
	must.Be(t, set.Insert(map[string][]float64{"s": {1, 4}}), particle.ErrPosition)
	near(t, "the particles", byID(t, job, set, "vec(x, w)", nil), []float64{0, 1, 1, 1, 2, 1}, 0)

	d := newDomain(t, job, uneven()...)
	onDomain := must.Get(d.NewParticles())
	must.Say(t, onDomain.Deposit(f, "v", nil), "*spline.Function")
	must.Be(t, must.Err(onDomain.Sum("f", particle.Names{"f": f})), spline.ErrFormula)
	must.OK(t, set.Close())
	must.Be(t, set.Push("w = 1", nil), cuda.ErrClosed)
	must.Say(t, (*particle.Set)(nil).Close(), "nil")
}

func TestRanksMustAgree(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		grid := optest.Grid(t, &bind.Job{World: world}, []int{8})
		must.Say(t, must.Err(particle.New(grid, particle.Seed(uint32(world.Rank())))), "particles")
		set := must.Get(particle.New(grid))
		must.Say(t, set.Add(world.Rank(), "x = 1", nil), "numbers of particles")
		must.Say(t, set.Add(2, "x = a", particle.Names{"a": world.Rank()}), "texts")
		must.Say(t, set.Insert(map[string][]float64{"s": {float64(9 * world.Rank())}}), "whose ends are 0 and 7")
	})
}
