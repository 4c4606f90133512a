package node

import (
	"fmt"
	"os"
	"slices"

	"github.com/halogo/halogo/internal/native/cc"
	"github.com/halogo/halogo/mpi"
)

// ExecutorEnv chooses how the CPU runs kernels: "auto", "compiled" or "interpreted".
const ExecutorEnv = "HALOGO_CPU"

// Executor says how a job's CPUs run kernels.
type Executor struct {
	Compiler *cc.Compiler // nil if they are interpreted
	Reason   string       // why they are
	Eager    bool         // even a kernel that does little work is compiled
}

// String describes the executor to a user.
func (e Executor) String() string {
	if e.Compiler == nil {
		return "interpreted, which is slow, because " + e.Reason
	}
	return fmt.Sprintf("compiled by %s %s", e.Compiler.Path, e.Compiler.Version)
}

// AgreeOnExecutor returns the compiler if every rank has one. The functions of C's library and those of Go
// round differently, so a mixture would make results depend on the ranks. It is collective.
func AgreeOnExecutor(c *mpi.Comm) (e Executor, err error) {
	var lack error
	switch setting := os.Getenv(ExecutorEnv); setting {
	case "", "auto":
		e.Compiler, lack = cc.Find()
	case "compiled":
		e.Eager = true
		e.Compiler, err = cc.Find()
	case "interpreted":
		lack = fmt.Errorf("%s asks for it", ExecutorEnv)
	default:
		err = fmt.Errorf("%s is %q, and must be auto, compiled or interpreted", ExecutorEnv, setting)
	}
	if err = mpi.Agree(c, err); err != nil {
		return Executor{}, err
	}
	if lack != nil {
		e.Reason = lack.Error()
	}
	reasons, err := mpi.AllgatherText(c, e.Reason)
	if rank := slices.IndexFunc(reasons, func(r string) bool { return r != "" }); rank >= 0 && lack == nil {
		return Executor{Reason: fmt.Sprintf("on rank %d %s", rank, reasons[rank])}, nil
	}
	return e, err
}
