package wave

import (
	"errors"
	"math"
	"slices"

	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/segy"
)

// microseconds is the record's interval, in SEG-Y's unit.
func (t *shot) microseconds() float64 { return float64(t.recordEvery) * t.dt * 1e6 }

// checkSEGY finds now what the headers of a SEG-Y record could not hold.
func (t *shot) checkSEGY(world *mpi.Comm) error {
	interval := t.microseconds()
	switch {
	case !isSEGY(t.out):
	case slices.Max(t.extent) > math.MaxInt32/2 || t.start()*1e3 < -math.MaxInt16:
		return cli.Badf("SEG-Y cannot hold the model's size, or a start at %v s: give --out an HDF5 file", t.start())
	case math.Abs(interval-math.Round(interval)) > 1e-9*interval || interval > math.MaxInt16:
		say(world, "the record's interval, %.9g microseconds, is no whole number up to 32767, "+
			"so only programs that read revision 2 of SEG-Y will have it right", interval)
	}
	return nil
}

// recordInfo describes a SEG-Y record. Its traces begin with the field at rest, one interval before the first row.
func (t *shot) recordInfo() segy.Info {
	text := []string{"An acoustic shot by halogo wave. Positions are in m from the model's first", "point."}
	return segy.Info{
		Traces: t.receiverCount(), Samples: 1 + t.steps/t.recordEvery, Interval: t.microseconds(),
		Text: append(text, t.stamp()...),
	}
}

func (t *shot) traceHeader(trace int, receiver []float64) segy.Header {
	h := segy.Header{Shot: max(t.number, 1), Channel: trace + 1, Delay: t.start() * 1e3}
	z := t.depthAxis()
	for axis := range z {
		h.Source[axis], h.Receiver[axis] = t.source[axis], receiver[axis]
		h.Midpoint[axis] = (t.source[axis] + receiver[axis]) / 2
	}
	h.Source[2], h.Receiver[2] = t.source[z], receiver[z]
	h.Offset = h.Receiver[0] - h.Source[0]
	if z == 2 {
		h.Offset = math.Hypot(h.Offset, h.Receiver[1]-h.Source[1])
	}
	if z == 2 && t.positions == nil {
		h.Inline, h.Crossline = trace/t.shape[1]+1, trace%t.shape[1]+1
	}
	return h
}

// writeSEGY turns the log's rows into traces, as many rows at a time as hold that many samples. It is for rank 0.
func (s *solver[T]) writeSEGY(samples int) (err error) {
	receivers := s.receivers()
	header := func(trace int) segy.Header { return s.traceHeader(trace, receivers[trace]) }
	w, err := segy.Create[T](s.out, s.recordInfo(), header)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	count := len(receivers)
	most := min(s.traces.Rows(), max(1, samples/count))
	rows, traces := make([]T, most*count), make([]T, most*count)
	for first := 0; first < s.traces.Rows(); first += most {
		n := min(most, s.traces.Rows()-first)
		if err := s.traces.Read(first, rows[:n*count]); err != nil {
			return err
		}
		for trace := range count {
			for k := range n {
				traces[trace*n+k] = rows[k*count+trace]
			}
		}
		box := stencil.Box{Lo: []int{0, 1 + first}, Hi: []int{count, 1 + first + n}}
		if err := w.Write(box, traces[:n*count]); err != nil {
			return err
		}
	}
	return w.Commit()
}
