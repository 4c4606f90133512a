package cuda

import (
	"bytes"
	"errors"
	"fmt"
	"unsafe"

	"github.com/halogo/halogo/internal/native/cu"
	"github.com/halogo/halogo/internal/native/dl"
)

// liveLaunch is a node of a graph whose Live arguments are read again at each replay.
type liveLaunch struct {
	kernel  *Kernel
	node    uintptr
	params  cu.KernelNode
	args    map[int]Arg
	block   argBlock
	applied []byte // the arguments that the executable has
}

// noteLive follows the capture of a launch, whose arguments are still in the stream's block.
func (r *recording) noteLive(s *Stream, k *Kernel, params cu.KernelNode, args []any) error {
	l := &liveLaunch{kernel: k, params: params, args: map[int]Arg{}}
	for i, arg := range args {
		if a, ok := arg.(Arg); ok && a.live != nil {
			l.args[i] = a
		}
	}
	if len(l.args) == 0 {
		return nil
	}
	d := s.device.t
	var status int32
	var id, count uint64
	var graph, last uintptr
	if err := d.Check("cuStreamGetCaptureInfo", d.Lib.StreamGetCaptureInfo(d.Ctx, s.t.Handle, &status, &id, &graph, &last, &count)); err != nil {
		return err
	}
	if count != 1 {
		return errors.New("the driver does not say which node the launch became")
	}
	l.node, l.block, l.applied = *(*uintptr)(dl.Pointer(last)), newArgBlock(k, argBlock{}), bytes.Clone(s.args.values[:k.size])
	copy(l.block.values, l.applied)
	for i := range k.params {
		l.block.pointers[i] = uintptr(unsafe.Pointer(&l.block.values[k.params[i].offset]))
	}
	l.params.KernelParams = uintptr(unsafe.Pointer(&l.block.pointers[0]))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.live = append(r.live, l)
	return nil
}

// refresh gives the executable the arguments' present values, if they have changed.
func (l *liveLaunch) refresh(exec uintptr) error {
	d := l.kernel.module.device.t
	for i, a := range l.args {
		p := &l.kernel.params[i]
		if err := p.store(l.block.of(p), a, d); err != nil {
			return fmt.Errorf("argument %d of %s: %w", i+1, l.kernel.name, err)
		}
	}
	if bytes.Equal(l.block.values, l.applied) {
		return nil
	}
	err := d.Check("cuGraphExecKernelNodeSetParams", d.Lib.GraphExecKernelNodeSetParams(d.Ctx, exec, l.node, &l.params))
	if err == nil {
		copy(l.applied, l.block.values)
	}
	return err
}
