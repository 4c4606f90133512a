package cublas

import (
	"errors"
	"math"
	"time"
	"unsafe"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/native/dl"
	"github.com/halogo/halogo/internal/native/libblas/lt"
)

const (
	searching     = "NewMatmul"
	maxCandidates = 8
	timedRuns     = 3
)

// search fills the plan's layouts and methods. The trial's multiplication may be run at will.
func (p *plan) search(s *cuda.Stream, trial *call, m multiplication) error {
	var candidates [len(p.methods)][]lt.Algo
	err := trial.run(searching, func(q *session) {
		p.describe(q, m)
		for mode, method := range p.methods {
			candidates[mode] = p.propose(q, method.desc)
		}
	})
	if err != nil {
		return err
	}
	for mode, algos := range candidates {
		best := time.Duration(math.MaxInt64)
		err = wrap(searching, errors.New("cuBLASLt has no algorithm for these matrices: use Gemm"))
		found := false
		for _, algo := range algos {
			// A proposal may yet refuse to run, which matters only if all do.
			var took time.Duration
			if took, err = p.time(s, trial, &m, mode, algo); err == nil && took < best {
				best, p.methods[mode].algo, found = took, algo, true
			}
		}
		if !found {
			return err
		}
	}
	return nil
}

func (p *plan) describe(q *session, m multiplication) {
	element := [...]int32{lt.CUDA_R_32F, lt.CUDA_R_64F, lt.CUDA_C_32F, lt.CUDA_C_64F}[q.kind]
	compute := int32(lt.CUBLAS_COMPUTE_32F)
	if q.kind.real() == kindD {
		compute = lt.CUBLAS_COMPUTE_64F
	} else if q.tf32 {
		compute = lt.CUBLAS_COMPUTE_32F_FAST_TF32
	}
	for i, s := range p.shapes {
		q.did(q.lt.MatrixLayoutCreate(q.ctx, &p.layouts[i], element, uint64(s.cols), uint64(s.rows), s.stride))
	}
	for mode := range p.methods {
		desc := &p.methods[mode].desc
		if q.did(q.lt.MatmulDescCreate(q.ctx, desc, compute, element)) {
			setAttribute(q, q.lt.MatmulDescSetAttribute, *desc, lt.CUBLASLT_MATMUL_DESC_POINTER_MODE, int32(mode))
			setAttribute(q, q.lt.MatmulDescSetAttribute, *desc, lt.CUBLASLT_MATMUL_DESC_TRANSA, m.opB)
			setAttribute(q, q.lt.MatmulDescSetAttribute, *desc, lt.CUBLASLT_MATMUL_DESC_TRANSB, m.opA)
		}
	}
}

func setAttribute[V int32 | uint32 | uint64](q *session, set func(dl.Context, uintptr, int32, uintptr, uint64) int32, object uintptr, attribute int32, value V) {
	at := unsafe.Pointer(&q.host.values)
	*(*V)(at) = value
	q.did(set(q.ctx, object, attribute, uintptr(at), uint64(unsafe.Sizeof(value))))
}

// propose returns the algorithms that cuBLASLt's heuristics expect to be fastest.
func (p *plan) propose(q *session, desc uintptr) (algos []lt.Algo) {
	var wishes uintptr
	if q.err != nil || !q.did(q.lt.MatmulPreferenceCreate(q.ctx, &wishes)) {
		return nil
	}
	defer func() { q.did(q.lt.MatmulPreferenceDestroy(q.ctx, wishes)) }()
	set := q.lt.MatmulPreferenceSetAttribute
	setAttribute(q, set, wishes, lt.CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64(workspaceBytes))
	setAttribute(q, set, wishes, lt.CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, uint32(p.alignments[1]))
	setAttribute(q, set, wishes, lt.CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, uint32(p.alignments[0]))
	setAttribute(q, set, wishes, lt.CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, uint32(p.alignments[2]))
	setAttribute(q, set, wishes, lt.CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, uint32(p.alignments[2]))
	// Gauss's complex product by three real ones is faster, and can lose a small imaginary part.
	setAttribute(q, set, wishes, lt.CUBLASLT_MATMUL_PREF_IMPL_MASK, ^uint64(lt.CUBLASLT_NUMERICAL_IMPL_FLAGS_GAUSSIAN))

	var results [maxCandidates]lt.Heuristic
	var n int32
	a, b, c := p.layouts[0], p.layouts[1], p.layouts[2]
	if !q.did(q.lt.MatmulAlgoGetHeuristic(q.ctx, q.ltHandle, desc, b, a, c, c, wishes, maxCandidates, &results[0], &n)) {
		return nil
	}
	for _, r := range results[:n] {
		if r.State == 0 {
			algos = append(algos, r.Algo())
		}
	}
	return algos
}

// time returns how long the device takes for timedRuns products, after one that loads the kernel.
func (p *plan) time(s *cuda.Stream, trial *call, m *multiplication, mode int, algo lt.Algo) (took time.Duration, err error) {
	by := method{p.methods[mode].desc, algo}
	var marks [2]*cuda.Event
	for i, runs := range []int{1, timedRuns} {
		err = trial.run(searching, func(q *session) {
			alpha, beta := q.place(m.alpha, m.beta)
			if mode == lt.CUBLASLT_POINTER_MODE_DEVICE {
				alpha, beta = q.stage(0, m.alpha), q.stage(1, m.beta)
			}
			for range runs {
				p.multiply(q, &by, alpha, beta, m)
			}
		})
		if err != nil {
			return 0, err
		}
		if marks[i], err = s.Record(); err != nil {
			return 0, wrap(searching, err)
		}
		defer func() { err = errors.Join(err, marks[i].Close()) }()
	}
	took, err = marks[1].Since(marks[0])
	return took, wrap(searching, err)
}
