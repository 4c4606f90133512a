package wave

import (
	"fmt"
	"maps"
	"strings"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/checkpoint"
	"github.com/halogo/halogo/stencil/fd"
)

// solver is a shot on its grid. With m = 1/vp^2, the scheme is
//
//	m (next - 2u + prev)/dt^2 + damp (next - u)/dt = laplace(u)
//
// The profiles hold d = damp/dt, an axis each. The fields are u and c = 1/(m/dt^2 + d), with which a
// step needs no division. In the model, where the source lies, c is dt^2/m.
type solver[T stencil.Real] struct {
	*shot
	grid     *stencil.Grid
	u, c     *stencil.Field[T]
	profiles []*stencil.Profile[T]
	layers   *fd.CPML[T] // with --cpml, in place of the profiles; damp is then 0
	step     *fd.Step
	gun      *fd.Sources[T]
	clock    fd.Clock // counts the run's steps, those of earlier attempts too
	record   *fd.Receivers[T]
	traces   *checkpoint.Log[T] // what has been drained from record
}

func (t *shot) newGrid(job *bind.Job) (*stencil.Grid, error) {
	var origin []float64
	for axis, before := range t.inside.Lo {
		origin = append(origin, -float64(before)*t.spacing[axis])
	}
	grid, err := stencil.NewGrid(job, t.padded, stencil.Spacing(t.spacing...), stencil.Origin(origin...))
	return grid, cli.Bad(err) // all that it checks comes from the flags, the model and the number of ranks
}

// newSolver takes the memory of the two fields that every run has, and reads nothing yet.
func newSolver[T stencil.Real](t *shot, grid *stencil.Grid) (s *solver[T], err error) {
	s = &solver[T]{shot: t, grid: grid}
	top := stencil.Zero
	if t.freeSurface {
		top = stencil.AntiMirror
	}
	if s.u, err = stencil.NewField[T](grid, stencil.Edges(t.depthAxis(), top, stencil.Zero)); err != nil {
		return nil, err
	}
	s.c, err = stencil.NewField[T](grid)
	return s, err
}

const (
	undamped = "next(u) = 2*u - prev(u) + c*laplace(u, order)"
	damped   = `
		d := profiles[0]
		for axis := 1; axis < len(profiles); axis++ { d += profiles[axis] }
		next(u) = 2*u - prev(u) + c*(laplace(u, order) - d*(u - prev(u)))`
	matched = undamped + `
		for f, i := range normal {
			psi[f][layer[f]] = decay[f]*psi[f] + gain[f]*grad(u, order)[i]
			slope := grad(psi[f], order)[i]
			zeta[f][fringe[f]] = decay[f]*zeta[f] + gain[f]*(vec(%s)[i] + slope)
			next(u)[fringe[f]] += c*(slope + zeta[f])
		}`
)

// absorb makes what the padding needs, and returns the equations with the names for that.
func (s *solver[T]) absorb() (equations string, names fd.Names, err error) {
	switch {
	case s.damping == 0:
		return undamped, fd.Names{}, nil
	case s.cpml:
		layers := fd.Layers{Speed: s.speeds.most, Frequency: s.freq, Dt: s.dt}
		var seconds []string
		for axis, name := range axesOf[len(s.shape)] {
			layers.Points = append(layers.Points, [2]int{s.inside.Lo[axis], s.damping})
			seconds = append(seconds, "d"+name+name+"(u, order)")
		}
		s.layers, err = fd.NewCPML[T](s.grid, layers)
		return fmt.Sprintf(matched, strings.Join(seconds, ", ")), s.layers.Names(), err
	}
	for axis := range s.shape {
		p, err := stencil.NewProfile[T](s.grid, axis)
		if err != nil {
			return "", nil, err
		}
		s.profiles = append(s.profiles, p)
	}
	return damped, fd.Names{"profiles": s.profiles}, nil
}

// compile needs the time step. It has each step end with the source and then the receivers.
func (s *solver[T]) compile() error {
	equations, names, err := s.absorb()
	if err != nil {
		return err
	}
	maps.Copy(names, fd.Names{"u": s.u, "c": s.c, "order": s.order})
	s.gun, err = fd.NewSourcesWith(fd.Weighting{Sinc: s.sinc, Images: true}, s.u, s.c, s.source)
	if err != nil {
		return err
	}
	s.record, err = fd.NewReceiversWith(fd.Weighting{Sinc: s.sinc}, s.u, s.receivers()...)
	if err != nil {
		return err
	}
	fire := func(amplitudes []T) { amplitudes[0] = T(s.wavelet(s.clock.Step)) }
	s.step, err = fd.Compile(s.grid, equations, names,
		fd.WithClock(&s.clock), fd.Inject(s.gun, fire), fd.Record(s.record, s.recordEvery))
	return err
}

// turnTo puts the field at rest, and the source where the next shot has it.
func (s *solver[T]) turnTo(next *shot) error {
	s.shot = next
	s.clock.Step = 0
	for _, f := range append(s.layers.Memories(), s.u, s.u.Prev()) {
		if err := stencil.SetAll(f, T(0)); err != nil {
			return err
		}
	}
	return s.gun.Move(s.source)
}

// load fills the coefficients, which need the time step.
func (s *solver[T]) load() error {
	s.clock.Dt = s.dt
	for axis, p := range s.profiles {
		if err := p.Fill(func(i int) T { return T(s.damp(axis, i) / s.dt) }); err != nil {
			return err
		}
	}
	return s.loadSpeeds()
}

func (s *solver[T]) loadSpeeds() error {
	z := s.depthAxis()
	room := min(s.grid.Owned().Len(), chunkPoints)
	speeds, values := make([]float64, room), make([]T, room)
	damp := make([][]float64, len(s.padded))
	for axis, n := range s.padded {
		for i := range n {
			damp[axis] = append(damp[axis], s.damp(axis, i)/s.dt)
		}
	}
	for chunk := range s.grid.Owned().Chunks(chunkPoints) {
		part := s.inModel(chunk)
		if err := s.vp.read(speeds[:part.Len()], part); err != nil {
			return err
		}
		shape, depths := part.Shape(), chunk.Hi[z]-chunk.Lo[z]
		for n, column := range (stencil.Box{Lo: chunk.Lo[:z], Hi: chunk.Hi[:z]}).Points() {
			row, d := 0, 0.0
			for axis, i := range column {
				row, d = row*shape[axis]+s.nearest(axis, i)-part.Lo[axis], d+damp[axis][i]
			}
			for k := range depths {
				distance := s.dt * speeds[row*shape[z]+s.nearest(z, chunk.Lo[z]+k)-part.Lo[z]]
				square := distance * distance
				values[n*depths+k] = T(square / (1 + float64(square*(d+damp[z][chunk.Lo[z]+k]))))
			}
		}
		if err := s.c.Set(chunk, values[:chunk.Len()]); err != nil {
			return err
		}
	}
	return nil
}
