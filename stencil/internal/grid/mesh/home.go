package mesh

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/relay"
	"github.com/halogo/halogo/internal/track"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/device"
)

// Policy is what a user asks of all work in a home.
type Policy struct {
	Reproducible bool // sums and transforms do not depend on the ranks or the device
	NoTransfers  bool // data may not move between host and device unasked; see Home.Implicit
}

// Home is where distributed things live, be they a grid's or an element back end's:
// a device, a communicator of their own, and the list of all that is open.
type Home struct {
	Policy
	Device device.Device
	Comm   *mpi.Comm
	Link   *relay.Link // nil if MPI carries device memory

	what  string
	world *mpi.Comm // the job's, which tells whether two homes have the same ranks

	mu       sync.Mutex
	services map[any]io.Closer
	children []io.Closer
	closed   bool
}

// NewHome takes over a communicator with all the job's ranks. Messages call the home what. One rank needs no
// transport unless it is looped, and sends to itself. It is collective.
func NewHome(job *bind.Job, comm *mpi.Comm, what string, policy Policy, looped bool) (*Home, error) {
	d, err := device.Open(job.World, job.Stream)
	var l *relay.Link
	if err == nil && job.Stream != nil && (comm.Size() > 1 || looped) {
		l, _, err = relay.Open(job.World, comm, job.Stream.Device())
	}
	if err != nil {
		return nil, errors.Join(err, comm.Close())
	}
	return &Home{Policy: policy, Device: d, Comm: comm, Link: l, what: what, world: job.World, services: map[any]io.Closer{}}, nil
}

// Usable reports a home that is closed.
func (h *Home) Usable() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return fmt.Errorf("%s: %w", h.what, cuda.ErrClosed)
	}
	return nil
}

// SameJob reports whether two homes have the same ranks and the same stream.
func (h *Home) SameJob(o *Home) bool {
	return h.world == o.world && h.Device.Stream() == o.Device.Stream()
}

// Service returns what the home keeps under key, which start makes on first need. It is closed with the home.
func (h *Home) Service(key any, start func() io.Closer) io.Closer {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.services[key] == nil {
		h.services[key] = start()
	}
	return h.services[key]
}

// Keep has the home close c, unless it is disowned first. It is local.
func (h *Home) Keep(c io.Closer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.children = append(h.children, c)
}

// Adopt finishes the collective making of c: if that failed on any rank, it
// closes c and returns the error on all. Otherwise the home keeps c.
func (h *Home) Adopt(c io.Closer, err error) error {
	h.Keep(c)
	if err = mpi.Agree(h.Comm, err); err != nil {
		_ = c.Close() // the first error is the one that matters
	}
	return err
}

// Disown starts the closing of c. It is an error if c is closed already.
func (h *Home) Disown(c io.Closer) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	i := slices.Index(h.children, c)
	if i < 0 {
		return cuda.ErrClosed
	}
	h.children = slices.Delete(h.children, i, i+1)
	return nil
}

// Close closes the home and all that is still open in it.
func (h *Home) Close() error {
	err := h.Usable()
	if err != nil {
		return err
	}
	h.mu.Lock()
	children := slices.Clone(h.children)
	h.closed = true
	h.mu.Unlock()
	for _, c := range slices.Backward(children) {
		h.mu.Lock()
		open := slices.Contains(h.children, c) // an operator closes its own fields
		h.mu.Unlock()
		if open {
			err = errors.Join(err, c.Close())
		}
	}
	for _, s := range h.services {
		err = errors.Join(err, s.Close())
	}
	return errors.Join(err, h.Link.Close(), h.Device.Close(), h.Comm.Close())
}

// ErrTransfer means that data would have moved between host and device unasked, in a home that forbids it.
var ErrTransfer = track.ErrTransfer

// Implicit is called before a transfer that the user has not asked for by name. If the home is on a GPU
// and forbids those, it returns an error that says what would have moved, and the cure.
func (h *Home) Implicit(what, cure string) error {
	if !h.NoTransfers || !h.Device.Traits().Queues {
		return nil
	}
	return fmt.Errorf("%w, but %s: %s, or make the %s without stencil.NoImplicitTransfers", ErrTransfer, what, cure, h.what)
}

// Direct is Implicit for device memory that is about to be sent, which MPI may stage. All ranks get the same answer.
func (h *Home) Direct(what string) error {
	transport, reason := h.Comm.Transport()
	if !h.NoTransfers || h.Link != nil || transport == mpi.CUDAAware {
		return nil
	}
	return h.Implicit(fmt.Sprintf("MPI would stage %s through the host (%s)", what, reason), "use a CUDA-aware MPI")
}

// Replayer returns one whose graphs take their turns under a tag, and which keeps at most so many, or with 0 all.
func (h *Home) Replayer(tag, most int) device.Replayer {
	return device.Replayer{Device: h.Device, Link: h.Link, Tag: tag, Most: most}
}

// OneGroup refuses an intercommunicator, on which each group would get the other's sums.
func OneGroup(c *mpi.Comm) error {
	if c.RemoteGroup() != nil {
		return errors.New("this is an intercommunicator: give an ordinary one, such as that of its Merge")
	}
	return nil
}

// Agree is mpi.Agree, but a rank's own error keeps its cause.
func Agree(c *mpi.Comm, err error) error { return cmp.Or(err, mpi.Agree(c, err)) }

// AgreeOn is [Agree], and then [SameEverywhere].
func AgreeOn(c *mpi.Comm, err error, what, description string) error {
	if err := Agree(c, err); err != nil {
		return err
	}
	return SameEverywhere(c, what, description)
}

// SameEverywhere is collective, and fails on all ranks unless they give the same description of what they make.
func SameEverywhere(c *mpi.Comm, what, description string) error {
	if err := OneGroup(c); err != nil {
		return err
	}
	all, err := mpi.AllgatherText(c, description)
	if rank := slices.IndexFunc(all, func(d string) bool { return d != all[0] }); rank > 0 {
		return fmt.Errorf("%w: ranks 0 and %d describe different %s, %s and %s: give all the global one",
			mpi.ErrMismatch, rank, what, all[0], all[rank])
	}
	return err
}
