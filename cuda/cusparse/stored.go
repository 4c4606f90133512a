package cusparse

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"gonum.org/v1/gonum/blas"

	"github.com/halogo/halogo/cublas"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/api"
	"github.com/halogo/halogo/internal/source"
	"github.com/halogo/halogo/internal/track"
)

// stored is a copy of a matrix on the device. Nothing else can reach its arrays, so their checks stay true.
type stored[T cublas.Number, I Index] struct {
	session *session
	life    *track.Allocation // stands for the session and the descriptors, so that work and graphs keep them

	rows, cols       int
	longest          int // of the rows, in entries
	offsets, columns *cuda.Buffer[I]
	values           *cuda.Buffer[T]

	given     int             // the number of Values of the CSR
	sources   *cuda.Buffer[I] // where each value lies among those, or nil if the order is the same
	conjugate bool

	set, gather, product *cuda.Kernel

	mu       sync.Mutex // held throughout a call
	routines map[layout]*routine
	owned    []io.Closer
	closed   bool
}

var (
	errNoMatrix = errors.New("the matrix is nil or was not made by this package")
	errNoStream = errors.New("the stream is nil, as a job's is when it has no GPU")
)

func outsideCaptures(s *cuda.Stream) error {
	switch t := track.StreamOf(s); {
	case t == nil:
		return errNoStream
	case t.Capturing():
		return fmt.Errorf("%w; call it before", cuda.ErrCapturing)
	}
	return nil
}

// open stores op(p), for a CSR with so many values, and then calls finish. After a failure nothing is left open.
func (m *stored[T, I]) open(s *cuda.Stream, p pattern[I], t blas.Transpose, given int, finish func() error) (err error) {
	if p, err = p.under(t); err != nil {
		return err
	}
	device := track.StreamOf(s).Device
	if m.session, err = takeSession(device); err != nil {
		return err
	}
	m.session.kind = kindOf[T]()
	m.life = track.New(device, "sparse matrix", 0, 0)
	track.Opened(m.life, "a sparse matrix")
	m.rows, m.cols, m.given, m.conjugate = p.rows, p.cols, given, t == blas.ConjTrans
	for i := 1; i < len(p.offsets); i++ {
		m.longest = max(m.longest, int(p.offsets[i]-p.offsets[i-1]))
	}
	m.routines = map[layout]*routine{}
	defer func() {
		if err != nil {
			err = errors.Join(err, m.close())
		}
	}()
	if err := errors.Join(m.loadKernels(s.Device()), m.store(s, p)); err != nil {
		return err
	}
	return finish()
}

func (m *stored[T, I]) loadKernels(d *cuda.Device) error {
	module, err := d.Compile(source.CSR[T, I]())
	if err != nil {
		return err
	}
	m.owned = append(m.owned, module)
	for name, kernel := range map[string]**cuda.Kernel{"csr_set": &m.set, "csr_gather": &m.gather, "csr_product": &m.product} {
		if *kernel, err = module.Kernel(name); err != nil {
			return err
		}
	}
	return nil
}

func (m *stored[T, I]) store(s *cuda.Stream, p pattern[I]) (err error) {
	if m.offsets, err = m.upload(s, p.offsets); err != nil {
		return err
	}
	if m.columns, err = m.upload(s, p.columns); err != nil {
		return err
	}
	if p.sources != nil {
		if m.sources, err = m.upload(s, p.sources); err != nil {
			return err
		}
	}
	m.values, err = allocate[T](&m.owned, s, len(p.columns))
	return err
}

// allocate returns an uninitialised buffer, and adds it to those that are to be closed.
func allocate[E any](owned *[]io.Closer, s *cuda.Stream, n int) (*cuda.Buffer[E], error) {
	b, err := cuda.Alloc[E](s, n, cuda.Uninitialized)
	if err == nil {
		*owned = append(*owned, b)
	}
	return b, err
}

func (m *stored[T, I]) upload(s *cuda.Stream, indices []I) (*cuda.Buffer[I], error) {
	b, err := allocate[I](&m.owned, s, len(indices))
	if err != nil {
		return nil, err
	}
	return b, b.Upload(s, indices)
}

// call runs f with the matrix to itself.
func (m *stored[T, I]) call(s *cuda.Stream, f func() error) error {
	if m.life == nil {
		return errNoMatrix
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch t := track.StreamOf(s); {
	case m.closed:
		return fmt.Errorf("the matrix: %w", cuda.ErrClosed)
	case t == nil:
		return errNoStream
	case t.Device != m.life.Device:
		return errors.New("the stream is on another device than the matrix")
	}
	return f()
}

// checkOperands checks the input x and the output y of a product or a solve.
func (m *stored[T, I]) checkOperands(x, y *dense[T]) error {
	if err := x.check(m.life.Device, m.cols, x.Cols); err != nil {
		return err
	}
	if err := y.check(m.life.Device, m.rows, x.Cols); err != nil {
		return err
	}
	return y.apart(x.name, x.span)
}

func (m *stored[T, I]) checkValues(values *cuda.Buffer[T]) error {
	if err := onDevice(m.life.Device, "the values", spanOf(values)); err != nil {
		return err
	}
	if values.Len() != m.given {
		return fmt.Errorf("there are %d values, and the CSR had %d", values.Len(), m.given)
	}
	return nil
}

// copyValues takes the matrix's entries from the Values of a CSR.
func (m *stored[T, I]) copyValues(s *cuda.Stream, values *cuda.Buffer[T]) error {
	if m.sources == nil {
		return cuda.Copy(s, m.values, values)
	}
	return m.pick(s, m.values, values, m.sources)
}

func (m *stored[T, I]) pick(s *cuda.Stream, dst, values *cuda.Buffer[T], sources *cuda.Buffer[I]) error {
	n := dst.Len()
	return m.gather.Launch(s, cuda.Over(n), cuda.Out(dst), cuda.In(values), cuda.In(sources), n, m.conjugate)
}

func (m *stored[T, I]) close() error {
	if m.life == nil {
		return errNoMatrix
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	err := m.life.Close(m.destroy)
	m.closed = true
	return errors.Join(err, closeAll(&m.owned))
}

func closeAll(owned *[]io.Closer) (err error) {
	for _, c := range *owned {
		err = errors.Join(err, c.Close())
	}
	*owned = nil
	return err
}

func (m *stored[T, I]) destroy() error {
	defer m.session.giveBack()
	m.session.err = nil
	for _, r := range m.routines {
		r.destroy()
	}
	return m.session.err
}

var wrap = api.Wrapper("cusparse")
