package nccl

import (
	"errors"
	"fmt"
	"math"
	"os"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/native/libnccl"
	"github.com/halogo/halogo/internal/track"
	"github.com/halogo/halogo/mpi"
)

// ID names a communicator that is yet to be made. It serves once.
type ID [128]byte

// NewID returns an ID, which the program must hand to all ranks. This process listens for them on a socket until
// they have come. If NCCL cannot be loaded, the error is a *[cuda.LibraryError].
func NewID() (ID, error) {
	lib, err := libnccl.Load()
	if err != nil {
		return ID{}, wrap("NewID", err)
	}
	var id libnccl.UniqueID
	err = lib.Check("ncclGetUniqueId", lib.GetUniqueId(&id))
	return id.Internal, wrap("NewID", err)
}

// New returns one rank of a communicator of the given size, once all its ranks have called with the same ID.
// Each needs a GPU of its own. Nothing compares the calls of these ranks.
func New(d *cuda.Device, id ID, rank, size int) (*Comm, error) {
	if rank < 0 || rank >= size || size > math.MaxInt32 {
		return nil, wrap("New", fmt.Errorf("there is no rank %d of %d", rank, size))
	}
	if id == (ID{}) {
		return nil, wrap("New", errors.New("the ID is zero: pass every rank the one that NewID gave to one of them"))
	}
	c, err := prepare(d)
	if err == nil {
		err = c.agree(nil, c.join(id, rank, size))
	}
	if err != nil {
		return nil, wrap("New", err)
	}
	return &Comm{comm: c}, nil
}

// FromMPI returns a communicator with the ranks of an MPI communicator, as in FromMPI(job.World, job.Device).
// It is collective. The result compares the ranks' calls on a duplicate of world, so close it before MPI ends.
func FromMPI(world *mpi.Comm, d *cuda.Device) (*Comm, error) {
	c, err := fromMPI(world, d)
	if err != nil {
		return nil, wrap("FromMPI", err)
	}
	return &Comm{comm: c}, nil
}

func fromMPI(world *mpi.Comm, d *cuda.Device) (*comm, error) {
	if world.RemoteGroup() != nil {
		return nil, errors.New("NCCL has no intercommunicators: give the Merge of this one")
	}
	var id ID
	c, err := prepare(d)
	if err == nil && world.Rank() == 0 {
		id, err = NewID()
	}
	if err := mpi.Agree(world, err); err != nil {
		return nil, err
	}
	if err := mpi.Bcast(world, id[:], 0); err != nil {
		return nil, err
	}
	if world.Size() == 1 {
		return c, c.agree(nil, c.join(id, 0, 1))
	}
	if c.hosts, err = world.Dup(); err != nil {
		return nil, err
	}
	return c, c.agree(world, c.join(id, world.Rank(), world.Size()))
}

// prepare finds what is wrong on this rank alone, before it would leave the others waiting inside NCCL.
func prepare(d *cuda.Device) (*comm, error) {
	if d == nil {
		return nil, errors.New("the device is nil, as a job's is when it has no GPU")
	}
	if os.Getenv("NCCL_COMM_BLOCKING") == "0" {
		return nil, errors.New("under NCCL_COMM_BLOCKING=0 calls return before their work is queued: unset it")
	}
	lib, err := libnccl.Load()
	if d.Properties().Simulated && (err != nil || !lib.HasSimulated()) { // installing NCCL would not help
		return nil, errors.New("the simulator has no NCCL: run on a GPU, and test with cudatest.RealDevice")
	}
	if err != nil {
		return nil, err
	}
	return &comm{lib: lib, gpu: d, device: track.DeviceOf(d)}, nil
}

func (c *comm) join(id ID, rank, size int) error {
	var handle uintptr
	result := c.lib.CommInitRank(c.device.Ctx, &handle, int32(size), libnccl.UniqueID{Internal: id}, int32(rank))
	if err := c.lib.Check("ncclCommInitRank", result); err != nil {
		return err
	}
	return c.adopt(handle)
}

// adopt needs an abort if it fails.
func (c *comm) adopt(handle uintptr) error {
	var rank, size int32
	c.lib.CommUserRank(handle, &rank) // these fail only on a handle that is not valid
	c.lib.CommCount(handle, &size)
	c.handle, c.rank, c.size = handle, int(rank), int(size)
	c.life = track.New(c.device, "NCCL communicator", 0, 0)
	track.Opened(c.life, "an NCCL communicator")
	return c.extrema.open(c.gpu)
}

// agree undoes a new communicator on all ranks of its parent, if it has failed on any.
func (c *comm) agree(parent *mpi.Comm, err error) error {
	if parent != nil {
		err = mpi.Agree(parent, err)
	}
	if err != nil && c.life != nil {
		err = errors.Join(err, c.abort())
	}
	if err != nil && c.hosts != nil {
		err = errors.Join(err, c.hosts.Close())
	}
	return err
}

// Split returns a communicator of the ranks with this one's colour, ordered by key and then by rank. A rank with
// a negative colour gets nil, on which every call is an error. It is collective, and waits for the work of c.
func (c *Comm) Split(colour, key int) (*Comm, error) {
	if c.isNil() {
		return nil, wrap("Comm.Split", errNoComm)
	}
	part, err := c.split(colour, key)
	if err != nil || colour < 0 {
		return nil, wrap("Comm.Split", err)
	}
	return &Comm{comm: part}, nil
}

func (c *comm) split(colour, key int) (part *comm, err error) {
	c.turn.Lock()
	defer c.turn.Unlock()
	if colour >= math.MaxInt32 || key != int(int32(key)) {
		err = fmt.Errorf("the colour %d or the key %d exceeds 31 bits", colour, key)
	}
	if err := c.compare(&call{name: "Comm.Split"}, err); err != nil {
		return nil, err
	}
	part = &comm{lib: c.lib, gpu: c.gpu, device: c.device}
	if c.hosts != nil {
		if part.hosts, err = c.hosts.Split(colour, key); err != nil {
			return nil, err
		}
	}
	if colour < 0 {
		colour = libnccl.NCCL_SPLIT_NOCOLOR
	}
	return part, part.agree(c.hosts, c.splitInto(part, colour, key))
}

func (c *comm) splitInto(part *comm, colour, key int) error {
	// NCCL may deadlock if it splits a communicator that has work under way.
	if err := (track.Hold{Use: c.use()}).Await(); err != nil {
		return err
	}
	var made uintptr
	err := c.withHandle(func(handle uintptr) error {
		return c.lib.Check("ncclCommSplit", c.lib.CommSplit(c.device.Ctx, handle, int32(colour), int32(key), &made, 0))
	})
	if err == nil && made != 0 {
		err = part.adopt(made)
	}
	return err
}
