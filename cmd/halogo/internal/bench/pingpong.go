package bench

/*
#include <stdint.h>

typedef uintptr_t word;

static int bounces(word send_entry, word recv_entry, int count, int rank, word buffer, int bytes, word type, word comm) {
	int (*send)(word, int, word, int, int, word) = (void *)send_entry;
	int (*recv)(word, int, word, int, int, word, void *) = (void *)recv_entry;
	int64_t status[4];
	int code = 0;
	for (int turn = rank; turn < rank + 2 * count && !code; turn++)
		code = turn % 2 ? recv(buffer, bytes, type, 1 - rank, 0, comm, status) : send(buffer, bytes, type, 1 - rank, 0, comm);
	return code;
}
*/
import "C"

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"unsafe"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/measure"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/native/libmpi"
	"github.com/halogo/halogo/mpi"
)

// pingpong times one way of a message between two ranks. C gets the same memory, library and thread level.
func pingpong(job *bind.Job, _ int) (all []result, err error) {
	comm, free, err := job.World.Lend()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, free()) }()
	lib, rank := libmpi.Started(), job.World.Rank()
	inC := func(count int, address uintptr, size int) error {
		return lib.Check("MPI_Send or MPI_Recv", int32(C.bounces(C.word(lib.Symbol("MPI_Send")), C.word(lib.Symbol("MPI_Recv")),
			C.int(count), C.int(rank), C.word(address), C.int(size), C.word(lib.Byte), C.word(comm))))
	}
	transport, _ := job.World.Transport()

	const largest = 16 << 20
	room, err := mpi.Alloc[byte](largest)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, mpi.Free(room)) }()

	for _, size := range []int{8, 64 << 10, 1 << 20, largest} {
		want, data := make([]byte, size), room[:size]
		_, _ = rand.NewChaCha8([32]byte{byte(len(all))}).Read(want) // it never fails
		if rank == 0 {
			copy(data, want)
		}
		if err := errors.Join(bounce(job.World, data), arrived(data, want)); err != nil {
			return nil, err
		}
		count := measure.Scaled(min(2000, 4<<20/size), 2)
		r, err := inRounds(job, fmt.Sprintf("%d bytes on the host", size), bounceRounds(), count,
			func() error { return bounce(job.World, data) },
			func() error { return inC(count, uintptr(unsafe.Pointer(&data[0])), size) })
		all = append(all, oneWay(r, size))
		if err == nil && transport == mpi.CUDAAware && size > 8 { // C cannot send device memory otherwise
			r, err = onDevice(job, want, inC)
			all = append(all, oneWay(r, size))
		}
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// bounceRounds is the number of rounds on the host. They are many and short, since the speed of shared memory drifts.
func bounceRounds() int { return measure.Scaled(151, 3) }

func onDevice(job *bind.Job, want []byte, inC func(count int, address uintptr, size int) error) (r result, err error) {
	const count = 20
	s, c := job.Stream, &closer{}
	defer c.close(&err)
	x, got := buffer[byte](c, s, len(want)), make([]byte, len(want))
	if err = c.err; err == nil && job.World.Rank() == 0 {
		err = x.Upload(s, want)
	}
	if err = errors.Join(err, bounce(job.World, x), x.Download(s, got), arrived(got, want)); err != nil {
		return r, err
	}
	return againstC(job, fmt.Sprintf("%d bytes on the device", len(want)), count, func() error { return bounce(job.World, x) }, func() error {
		return s.Lend(func(_ uintptr, at []uintptr) error { return inC(count, at[0], len(want)) }, cuda.Out(x))
	})
}

func bounce[B mpi.Buffer](c *mpi.Comm, buf B) (err error) {
	peer := 1 - c.Rank()
	for turn := c.Rank(); turn < c.Rank()+2 && err == nil; turn++ {
		if turn%2 == 0 {
			err = mpi.Send(c, buf, peer, 0)
		} else {
			_, err = mpi.Recv(c, buf, peer, 0)
		}
	}
	return err
}

func arrived(got, want []byte) error {
	if !bytes.Equal(got, want) {
		return errors.New("a message changed on its way")
	}
	return nil
}

func oneWay(r result, size int) result {
	r.Seconds, r.Least, r.Most, r.InC = r.Seconds/2, r.Least/2, r.Most/2, r.InC/2
	r.Rate = float64(size) / r.Seconds / 1e9
	return r
}
