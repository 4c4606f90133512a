package bench

import (
	"errors"
	"fmt"
	"math"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/measure"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/particle"
	"github.com/halogo/halogo/stencil/spline"
)

const (
	particleCells  = 64
	particleCount  = 100_000_000 // in so many cells an axis
	particleRounds = 9

	// A particle crosses a third of a cell in a step, so most change their cell and every step sorts.
	particleStart = "s = vec(uniform(), uniform(), uniform()); vel = h/3*vec(normal(), normal(), normal()); w = 0.5 + uniform()"
	particlePush  = "vel += h/100*E; s += vel"
	particleField = "vec(sin(2*pi*y), sin(2*pi*z), sin(2*pi*x))"
)

// plasma is particles in a fixed electric field.
type plasma struct {
	set    *particle.Set
	e, rho *spline.Function
	names  particle.Names
}

// particles times a step that reads a vector of cubic splines, pushes, sorts and deposits the charge.
func particles(job *bind.Job, size int) (_ []result, err error) {
	cells, c := max(4, min(size/8, particleCells)), &closer{}
	if job.Device == nil {
		cells = min(cells, 16)
	}
	count := particleCount * cells * cells * cells / (particleCells * particleCells * particleCells)
	defer c.close(&err)
	basis, err := spline.Uniform(cells, 3, spline.Periodic())
	if err != nil {
		return nil, err
	}
	before := deviceBytes(job)
	domain := keep(c, func() (*spline.Domain, error) { return spline.NewDomain(job, []*spline.Basis{basis, basis, basis}) })
	if c.err != nil {
		return nil, c.err
	}
	p, err := newPlasma(domain, cells, count)
	if err != nil {
		return nil, err
	}
	if err := p.check(cells); err != nil {
		return nil, err
	}
	t, err := measure.Repeat(job, particleRounds, 0, p.step)
	r := newResult(fmt.Sprintf("%d particles of 56 bytes in %d^3 cubic cells", count, cells), t)
	r.PointRate, r.DeviceSize = float64(count)/t.Median/1e9, deviceBytes(job)-before
	r.Rate = r.PointRate * (7 + 6) * 8 // the weight is only read
	return []result{r}, err
}

func deviceBytes(job *bind.Job) int64 {
	if job.Device == nil {
		return 0
	}
	return job.Device.Counters().Bytes
}

// newPlasma makes what closes with the domain.
func newPlasma(domain *spline.Domain, cells, count int) (p plasma, err error) {
	for kind, f := range []**spline.Function{spline.H1: &p.rho, spline.Hcurl: &p.e} {
		space, err := domain.NewSpace(spline.Kind(kind))
		if err == nil {
			*f, err = space.NewFunction()
		}
		if err != nil {
			return p, err
		}
	}
	p.names = particle.Names{"E": p.e, "h": 1 / float64(cells)}
	if p.set, err = domain.NewParticles(particle.Vector("vel", 3), particle.Scalars("w")); err != nil {
		return p, err
	}
	return p, errors.Join(spline.Project(p.e, particleField, nil), p.set.Add(count, particleStart, p.names))
}

func (p plasma) step() error {
	if err := p.set.Push(particlePush, p.names); err != nil {
		return err
	}
	return p.set.Deposit(p.rho, "w*v", nil)
}

// check compares the field with its formula, and the charge on the grid with that of the particles.
func (p plasma) check(cells int) error {
	err := p.step()
	miss, err1 := p.set.Max("d := E - "+particleField+"; sqrt(dot(d, d))", p.names)
	charge, err2 := p.set.Sum("w", nil)
	deposited, err3 := stencil.Norm[float64](p.rho, 1)
	if err := errors.Join(err, err1, err2, err3); err != nil {
		return err
	}
	if h := 2 * math.Pi / float64(cells); !(miss < math.Pow(h, 4)/100) || !(math.Abs(deposited/charge-1) < 1e-12) {
		return fmt.Errorf("the field is off by %v, and the charge is %v on the grid for %v", miss, deposited, charge)
	}
	return nil
}
