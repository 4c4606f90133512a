package cublas

import (
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/blas"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/api"
	"github.com/halogo/halogo/internal/native/libblas"
	"github.com/halogo/halogo/internal/track"
)

const (
	maxArguments = 5
	handleUses   = 2 // its life and its memory, which come before the arguments
)

// call checks a routine's arguments and collects their uses. It keeps the first
// fault, after which run does nothing but report it.
type call struct {
	handle *Handle
	stream *track.Stream
	kind   kind
	fault  string

	arguments [maxArguments]argument
	n         int
	more      []argument // those of lists, after the first of each
}

// argument is an operand that is not empty.
type argument struct {
	operand
	name   string
	writes bool
}

// use covers the operand from its first element to its last.
func (a *argument) use() track.Use {
	span := a.span
	span.Length = int(a.extent() * a.size)
	return track.Use{Span: span, Writes: a.writes}
}

func begin[T Number](h *Handle, s *cuda.Stream) call { return newCall(h, s, kindOf[T]()) }

func newCall(h *Handle, s *cuda.Stream, k kind) call {
	c := call{handle: h, stream: track.StreamOf(s), kind: k}
	if c.stream == nil {
		c.fail("the stream is nil, as a job's is when it has no GPU")
	}
	return c
}

func (c *call) fail(format string, args ...any) {
	if c.fault == "" {
		c.fault = fmt.Sprintf(format, args...)
	}
}

func (c *call) in(name string, o operand) operand  { return c.add(argument{o, name, false}) }
func (c *call) out(name string, o operand) operand { return c.add(argument{o, name, true}) }

func (c *call) add(a argument) operand {
	if c.holds(a) {
		for i := range c.n {
			c.apart(&c.arguments[i], &a)
		}
		c.arguments[c.n] = a
		c.n++
	}
	return a.operand
}

func (c *call) apart(a, b *argument) {
	if (a.writes || b.writes) && b.overlaps(a.operand) {
		c.fail("%s and %s overlap, and one is written", a.name, b.name)
	}
}

// holds checks one argument, and reports whether it is valid and has elements.
func (c *call) holds(a argument) bool {
	name, o := a.name, a.operand
	switch {
	case c.fault != "":
	case min(o.rows, o.cols, o.count) < 0:
		c.fail("%s has the negative size %d", name, min(o.rows, o.cols, o.count))
	case o.isVector && (o.stride == 0 || o.stride == math.MinInt64):
		c.fail("%s may not have an Inc of %d", name, o.stride)
	case !o.isVector && o.stride < max(1, o.cols):
		c.fail("%s has a Stride of %d, and needs at least %d", name, o.stride, max(1, o.cols))
	case o.step < 0:
		c.fail("%s has the negative Step %d", name, o.step)
	case o.empty():
	case o.span.Allocation == nil:
		c.fail("the buffer of %s is nil or was not made by package cuda", name)
	case o.span.Allocation.Device != c.stream.Device:
		c.fail("%s is on another device than the stream", name)
	case o.extent() > int64(o.span.Length)/o.size:
		c.fail("%s needs %d elements, and its buffer has %d", name, o.extent(), int64(o.span.Length)/o.size)
	case a.writes && o.overlapsItself():
		c.fail("the matrices of %s overlap, and are written", name)
	default:
		return true
	}
	return false
}

// forward refuses a negative increment, as gonum does for routines on one vector.
func (c *call) forward(name string, x operand) operand {
	if x.stride < 0 {
		c.fail("%s may not have an Inc of %d here: make it positive", name, x.stride)
	}
	return x
}

func (c *call) length(name string, x operand, n int64) {
	if x.rows != n {
		c.fail("%s has %d elements, and needs %d", name, x.rows, n)
	}
}

func (c *call) dimensions(name string, a shape, rows, cols int64) {
	if a.rows != rows || a.cols != cols {
		c.fail("%s is %d by %d, and must be %d by %d", name, a.rows, a.cols, rows, cols)
	}
}

// within32Bits is for the routines that have no form with sizes of 64 bits.
func (c *call) within32Bits(a operand) {
	if mulAdd(a.rows, a.stride, 0) > math.MaxInt32 {
		c.fail("a has %d rows with a Stride of %d, and must lie within 2^31 elements here", a.rows, a.stride)
	}
}

func (c *call) sameCount(name string, a, b operand) {
	if a.count != b.count {
		c.fail("a and %s have the different Counts %d and %d", name, a.count, b.count)
	}
}

func (c *call) counts(names string, a, b, dst operand) {
	if a.count != dst.count || b.count != dst.count {
		c.fail("%s have the different Counts %d, %d and %d", names, a.count, b.count, dst.count)
	}
}

// under returns the dimensions of op(a).
func (s shape) under(op int32) shape {
	if op != libblas.CUBLAS_OP_N {
		s.rows, s.cols = s.cols, s.rows
	}
	return s
}

// op returns cuBLAS's name for t, in which a real matrix is never conjugated.
func (c *call) op(t blas.Transpose) int32 {
	switch {
	case t == blas.NoTrans:
		return libblas.CUBLAS_OP_N
	case t == blas.ConjTrans && c.kind.complex():
		return libblas.CUBLAS_OP_C
	case t != blas.Trans && t != blas.ConjTrans:
		c.fail("the transpose %q is none of blas.NoTrans, blas.Trans and blas.ConjTrans", t)
	}
	return libblas.CUBLAS_OP_T
}

// cuBLAS is column-major, so it sees every matrix transposed: triangles and sides change places.

func (c *call) fill(u blas.Uplo) int32 {
	if u == blas.Upper {
		return libblas.CUBLAS_FILL_MODE_LOWER
	}
	if u != blas.Lower {
		c.fail("the Uplo %q is neither blas.Upper nor blas.Lower", u)
	}
	return libblas.CUBLAS_FILL_MODE_UPPER
}

// side also checks that the square a fits that side of b.
func (c *call) side(s blas.Side, a, b operand) int32 {
	side, n := c.sideOf(s, b)
	c.dimensions("a", a.shape, n, n)
	return side
}

// sideOf also returns the order of a matrix that fits that side of b.
func (c *call) sideOf(s blas.Side, b operand) (side int32, n int64) {
	if s == blas.Left {
		return libblas.CUBLAS_SIDE_RIGHT, b.rows
	}
	if s != blas.Right {
		c.fail("the side %q is neither blas.Left nor blas.Right", s)
	}
	return libblas.CUBLAS_SIDE_LEFT, b.cols
}

func (c *call) diag(d blas.Diag) int32 {
	if d == blas.Unit {
		return libblas.CUBLAS_DIAG_UNIT
	}
	if d != blas.NonUnit {
		c.fail("the Diag %q is neither blas.Unit nor blas.NonUnit", d)
	}
	return libblas.CUBLAS_DIAG_NON_UNIT
}

// ready reports why the call cannot run. The handle comes last, so that the
// other checks can be tested where there is no cuBLAS.
func (c *call) ready() error {
	switch {
	case c.fault != "":
		return errors.New(c.fault)
	case c.handle == nil || c.handle.session == nil:
		return errNoHandle
	case c.handle.session.device != c.stream.Device:
		return errors.New("the stream is on another device than the handle")
	}
	return nil
}

// run queues all that body issues as one operation of the stream.
func (c *call) run(routine string, body func(q *session)) error {
	if err := c.ready(); err != nil {
		return wrap(routine, err)
	}
	h := c.handle
	var room [handleUses + maxArguments]track.Use
	uses := append(room[:0], track.Use{Span: h.life.Whole(), Writes: true}, track.Use{Span: h.memory.Whole(), Writes: true})
	for i := range c.n {
		uses = append(uses, c.arguments[i].use())
	}
	for i := range c.more {
		uses = append(uses, c.more[i].use())
	}
	var failure error
	err := c.stream.Enqueue(uses, func() error {
		failure = h.session.issue(c.stream, c.kind, uses, body)
		c.stream.NoteLaunch(routine)
		return nil // the uses count even so: the steps before a failed one are queued
	})
	if err == nil {
		err = failure
	}
	if err == nil {
		err = c.stream.Settle()
	}
	return wrap(routine, err)
}

var wrap = api.Wrapper("cublas")
