// Package relay carries the stencil layer's device memory between ranks by NCCL, so that the host never waits for a message.
//
// NCCL has no tags and compares nothing, and a call that another rank lacks hangs the device. So the hosts take
// a [Link.Turn] by MPI before they queue such work. A difference between ranks then shows where it would without NCCL.
//
// The nil Link stands for MPI as the transport.
package relay

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nccl"
	"github.com/halogo/halogo/internal/launch"
	"github.com/halogo/halogo/internal/track"
	"github.com/halogo/halogo/mpi"
)

// Link is one grid's or back end's use of the job's NCCL communicator.
type Link struct {
	*shared
	hosts *mpi.Comm // of the user, with all the job's ranks
}

// shared serves all the links of a job. Two communicators on one GPU would deadlock if goroutines used them at once.
type shared struct {
	job   job
	users int // guarded by open
	comm  *nccl.Comm
	side  *cuda.Stream // whose blocks start before those of a kernel that fills the GPU
	queue queue

	failed atomic.Bool // the work of some turn
}

type job struct {
	world *mpi.Comm
	gpu   *cuda.Device
}

var open = struct {
	sync.Mutex
	jobs map[job]*shared
}{jobs: map[job]*shared{}}

// Open returns a link if the job's transport and its GPUs call for one, and says why or why not. Hosts is a
// communicator with the ranks of world, which stays the caller's. It is collective.
func Open(world, hosts *mpi.Comm, gpu *cuda.Device) (l *Link, reason string, err error) {
	key := job{world, gpu}
	s := retain(key)
	wanted, reason, err := choose(world, gpu, s != nil)
	if wanted && s == nil {
		s, err = connect(key)
		if asked, _ := askedTransport(world); err != nil && asked == mpi.Auto {
			return nil, err.Error(), nil
		}
	}
	if s != nil {
		l = &Link{s, hosts}
	}
	if err != nil {
		return nil, "", errors.Join(err, l.Close())
	}
	return l, reason, nil
}

func retain(key job) *shared {
	open.Lock()
	defer open.Unlock()
	s := open.jobs[key]
	if s != nil {
		s.users++
	}
	return s
}

func askedTransport(world *mpi.Comm) (t mpi.Transport, origin string) {
	name, origin := launch.AskedTransport(world)
	return mpi.Transport(name), origin
}

// choose gives all ranks the same answer.
func choose(world *mpi.Comm, gpu *cuda.Device, connected bool) (wanted bool, reason string, err error) {
	asked, origin := askedTransport(world)
	all, err := mpi.AllgatherText(world, fmt.Sprintf("%s %t/%s", asked, connected, gpu.Properties().UUID))
	if err != nil {
		return false, "", err
	}
	first, _, _ := strings.Cut(all[0], "/")
	odd := slices.IndexFunc(all, func(other string) bool { return !strings.HasPrefix(other, first) })
	switch {
	case odd > 0 && slices.ContainsFunc(all, func(other string) bool { return strings.Contains(other, "true/") }):
		return false, "", fmt.Errorf("%w: ranks 0 and %d have closed different grids", mpi.ErrMismatch, odd)
	case odd > 0:
		return false, fmt.Sprintf("ranks 0 and %d ask for different transports", odd), nil
	case asked != mpi.Auto:
		return asked == mpi.NCCL, fmt.Sprintf("%s asks for %s", origin, asked), nil
	case world.Size() == 1:
		return false, "there is one rank", nil
	}
	slices.Sort(all)
	if len(slices.Compact(all)) < world.Size() {
		return false, "some ranks share a GPU", nil
	}
	return true, "each rank has its own GPU", nil
}

func connect(key job) (*shared, error) {
	side, err := key.gpu.NewPriorityStream(1)
	var comm *nccl.Comm
	if err = mpi.Agree(key.world, err); err == nil {
		comm, err = nccl.FromMPI(key.world, key.gpu)
	}
	if err != nil {
		_ = side.Close() // it is unused, or nil
		return nil, err
	}
	s := &shared{job: key, users: 1, comm: comm, side: side}
	s.queue.moved.L = &s.queue.mu
	open.Lock()
	defer open.Unlock()
	open.jobs[key] = s
	return s, nil
}

// Close is collective. The job's last link frees the communicator.
func (l *Link) Close() error {
	if l == nil || !l.release() {
		return nil
	}
	err := l.leave()
	if err != nil { // as when this rank has failed, and the others are elsewhere
		_ = l.comm.Abort()
	}
	return errors.Join(err, l.side.Close())
}

// patience is how long a rank whose work has failed waits for the others to close too.
const patience = time.Second

// leave closes the communicator. If this rank's part of some work was never queued, or its device has a fault, the
// other hosts may be waiting for their devices for ever. It must then get past its deferred calls, to end the job.
func (s *shared) leave() error {
	_, fault := s.job.gpu.FreeBytes() // any call that reaches the driver tells of one
	if fault == nil && !s.failed.Load() {
		return s.comm.Close()
	}
	closed := make(chan error, 1)
	go func() { closed <- s.comm.Close() }()
	select {
	case err := <-closed:
		return err
	case <-time.After(patience):
		return errors.New("this rank's work under NCCL has failed, and the others have not come to close: " +
			"return the first error, to end the job")
	}
}

func (s *shared) release() (last bool) {
	open.Lock()
	defer open.Unlock()
	s.users--
	if s.users == 0 {
		delete(open.jobs, s.job)
	}
	return s.users == 0
}

// Message returns a send or a receive that waits for the last work on its buffer, and for nothing that is queued later.
func Message[T any](buf *cuda.Buffer[T], peer int, sends bool) nccl.Message {
	track.Reveal(buf).Allocation.MakeEager()
	if sends {
		return nccl.To(peer, buf)
	}
	return nccl.From(peer, buf)
}

// Exchange queues messages that follow the work on their buffers, beside whatever else s holds. All ranks must call,
// even without messages.
func (l *Link) Exchange(s *cuda.Stream, tag int, messages []nccl.Message) error {
	exchange := func(s *cuda.Stream) error {
		if len(messages) == 0 {
			return nil
		}
		return nccl.Exchange(l.comm.Unchecked(), s, messages...)
	}
	if track.StreamOf(s).Capturing() {
		return exchange(s)
	}
	return l.Turn(tag, Ballot{What: "an exchange"}, func(int) error { return exchange(l.side) })
}

// Allgather queues that collective on s.
func Allgather[T any](l *Link, s *cuda.Stream, dst, src *cuda.Buffer[T]) error {
	gather := func(int) error { return nccl.Allgather(l.comm.Unchecked(), s, dst, src) }
	if track.StreamOf(s).Capturing() {
		return gather(0)
	}
	return l.Turn(Collective, Ballot{What: "a sum", Times: src.Len()}, gather)
}
