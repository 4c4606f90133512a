package bind

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/mpi"
)

// compiled is what rank 0 sends.
type compiled struct {
	Binary  *nvrtc.Binary
	Refusal *nvrtc.Error
}

// Compile is [cuda.Device.Compile] as a collective call, for jobs so large that
// their ranks would swamp a shared cache. Rank 0 alone compiles its p, once for
// each architecture in the job, and needs NVRTC. The others receive the cubin, or the error.
func (j *Job) Compile(p nvrtc.Program) (*cuda.Module, error) {
	if j == nil {
		return nil, errors.New("bind.Job.Compile: the job is nil")
	}
	var arch string
	if j.Device != nil {
		arch = j.Device.Properties().Arch
	}
	archs, err := mpi.AllgatherText(j.World, arch)
	if err != nil {
		return nil, err
	}
	if slices.Contains(archs, "") {
		return nil, fmt.Errorf("bind.Job.Compile: %w on rank %d", cuda.ErrNoGPU, slices.Index(archs, ""))
	}
	slices.Sort(archs)
	var mine *nvrtc.Binary
	for _, each := range slices.Compact(archs) {
		binary, err := j.share(p, each)
		if err != nil {
			return nil, fmt.Errorf("bind.Job.Compile: %w", err)
		}
		if each == arch {
			mine = binary
		}
	}
	module, err := j.Device.LoadBinary(mine)
	if err = mpi.Agree(j.World, err); err != nil && module != nil {
		return nil, errors.Join(err, module.Close())
	}
	return module, err
}

func (j *Job) share(p nvrtc.Program, arch string) (*nvrtc.Binary, error) {
	var c compiled
	var message bytes.Buffer
	var err error
	if j.World.Rank() == 0 {
		if c.Binary, err = nvrtc.Compile(p, arch); err == nil || errors.As(err, &c.Refusal) {
			err = gob.NewEncoder(&message).Encode(c)
		}
	}
	if err := mpi.Agree(j.World, err); err != nil {
		return nil, err
	}
	size := []int{message.Len()}
	if err := mpi.Bcast(j.World, size, 0); err != nil {
		return nil, err
	}
	data := append(message.Bytes(), make([]byte, size[0]-message.Len())...)
	if err := mpi.Bcast(j.World, data, 0); err != nil {
		return nil, err
	}
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&c); err != nil {
		return nil, err
	}
	if c.Refusal != nil {
		return nil, c.Refusal
	}
	return c.Binary, nil
}
