package cublas

import (
	"errors"
	"fmt"
	"sync"

	"gonum.org/v1/gonum/blas"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/native/libblas/lt"
	"github.com/halogo/halogo/internal/track"
)

// Matmul is a [Gemm] of fixed dimensions, by the cuBLASLt algorithm that was
// fastest for them. Another search may choose another, which may round differently.
type Matmul[T Number] struct{ plan }

type plan struct {
	handle     *Handle
	tA, tB     blas.Transpose
	shapes     [3]shape   // of a, b and c, as are the next two
	alignments [3]uintptr // in bytes
	layouts    [3]uintptr
	methods    [2]method // by pointer mode, which not every algorithm can change

	mu   sync.RWMutex
	open bool
}

type method struct {
	desc uintptr
	algo lt.Algo
}

var errNoPlan = errors.New("the plan is nil or was not made by NewMatmul")

// NewMatmul times the algorithms that cuBLASLt proposes for op(a)*op(b) into c,
// and so waits for the stream. It reads a and b, and leaves c alone: the trials
// write to a temporary matrix of the same size.
func NewMatmul[T Number](h *Handle, s *cuda.Stream, tA, tB blas.Transpose, a, b, c General[T]) (*Matmul[T], error) {
	const routine = searching
	r := begin[T](h, s)
	m := r.multiplication(tA, tB, 1, a.operand(), b.operand(), 0, c.operand())
	if r.fault == "" && r.stream.Capturing() {
		return nil, wrap(routine, fmt.Errorf("%w: the search waits for the device; make the plan before the capture", cuda.ErrCapturing))
	}
	if err := r.ready(); err != nil {
		return nil, wrap(routine, err)
	}
	p := &Matmul[T]{plan{handle: h, tA: tA, tB: tB, open: true}}
	for i, o := range [...]operand{m.a, m.b, m.c} {
		address := o.address() | 16 // no kernel loads more than 16 bytes at a time
		p.shapes[i], p.alignments[i] = o.shape, address&-address
	}
	track.Opened(p, "a cuBLASLt plan")
	if m.c.empty() || m.k == 0 {
		return p, nil
	}
	scratch, err := cuda.Alloc[T](s, int(m.c.extent()), cuda.Uninitialized)
	if err != nil {
		return nil, errors.Join(wrap(routine, err), p.Close())
	}
	c.Data = scratch
	trial := begin[T](h, s)
	err = p.search(s, &trial, trial.multiplication(tA, tB, 1, a.operand(), b.operand(), 0, c.operand()))
	if err = errors.Join(err, scratch.Close()); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// Run sets c to alpha*op(a)*op(b) + beta*c. The matrices must have the dimensions
// and strides of the plan's, and addresses no less aligned, up to 16 bytes.
func (p *Matmul[T]) Run(s *cuda.Stream, alpha Scalar, a, b General[T], beta Scalar, c General[T]) error {
	const routine = "Matmul.Run"
	if p == nil || p.handle == nil {
		return wrap(routine, errNoPlan)
	}
	p.mu.RLock()
	defer p.mu.RUnlock()
	if !p.open {
		return wrap(routine, cuda.ErrClosed)
	}
	r := begin[T](p.handle, s)
	m := r.multiplication(p.tA, p.tB, alpha, a.operand(), b.operand(), beta, c.operand())
	for i, o := range [...]operand{m.a, m.b, m.c} {
		switch want := p.shapes[i]; {
		case o.shape != want:
			r.fail("%c is %d by %d with a Stride of %d, and the plan is for %d by %d with %d", "abc"[i], o.rows, o.cols, o.stride, want.rows, want.cols, want.stride)
		case !o.empty() && o.address()%p.alignments[i] != 0:
			r.fail("%c does not start on a multiple of %d bytes, as the plan's did: plan with this matrix", "abc"[i], p.alignments[i])
		}
	}
	return r.run(routine, func(q *session) {
		if q.scaled(m.alpha, m.k, m.beta, m.c, 0) {
			return
		}
		mode := lt.CUBLASLT_POINTER_MODE_HOST
		if m.alpha.onDevice() || m.beta.onDevice() {
			mode = lt.CUBLASLT_POINTER_MODE_DEVICE
		}
		alpha, beta := q.place(m.alpha, m.beta)
		p.multiply(q, &p.methods[mode], alpha, beta, &m)
	})
}

// multiply gives cuBLASLt the transposed equation, as Gemm does cuBLAS.
func (p *plan) multiply(q *session, by *method, alpha, beta uintptr, m *multiplication) {
	a, b, c := p.layouts[0], p.layouts[1], p.layouts[2]
	q.did(q.lt.Matmul(q.ctx, q.ltHandle, by.desc, alpha, m.b.address(), b, m.a.address(), a,
		beta, m.c.address(), c, m.c.address(), c, &by.algo, q.memory, workspaceBytes, q.stream))
}

// Close frees the plan. Work that is queued or captured does not need it.
func (p *Matmul[T]) Close() error {
	const routine = "Matmul.Close"
	if p == nil || p.handle == nil {
		return wrap(routine, errNoPlan)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.open {
		return wrap(routine, cuda.ErrClosed)
	}
	p.open = false
	track.Closed(p)
	var err error
	q := p.handle.session // of which only the parts that never change are used
	for _, layout := range p.layouts {
		if layout != 0 {
			err = errors.Join(err, q.lib.Check("cublasLtMatrixLayoutDestroy", q.lt.MatrixLayoutDestroy(q.ctx, layout)))
		}
	}
	for _, m := range p.methods {
		if m.desc != 0 {
			err = errors.Join(err, q.lib.Check("cublasLtMatmulDescDestroy", q.lt.MatmulDescDestroy(q.ctx, m.desc)))
		}
	}
	return wrap(routine, err)
}
