package bench

import (
	"fmt"

	"github.com/halogo/halogo/bind"
)

// overlap times the wave step on a periodic cube whose slow axes pass through MPI,
// and then on the cube with zero edges, which on one rank exchanges nothing.
func overlap(job *bind.Job, size int) ([]result, error) {
	with, err := waveScheme(cube(size), 8, true).time(job)
	if err != nil {
		return nil, err
	}
	without, err := waveScheme(cube(size), 8, false).time(job)
	if err != nil {
		return nil, err
	}
	transport, _ := job.World.Transport()
	with.Case += fmt.Sprintf(", periodic, two axes through %s MPI, %.3f times the next", transport, with.Seconds/without.Seconds)
	if job.World.Size() == 1 {
		without.Case += ", no exchange"
	} else {
		without.Case += ", zero edges"
	}
	return []result{with, without}, nil
}
