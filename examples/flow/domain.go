package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/halogo/halogo/mpi"
)

// domain is a checked mesh, with this rank's part in it.
type domain struct {
	*mesh
	connections
	partition
	rank, ranks int

	// A face leads if it is the left side of a joint, or lies on a wall, in any element. Only there does the scheme
	// need jumps and gradients. In a mesh whose elements all face the same way, that is three of the six.
	leading []int
}

func newDomain(world *mpi.Comm, o *options) (*domain, error) {
	d := &domain{rank: world.Rank(), ranks: world.Size()}
	if err := mpi.Agree(world, d.load(o)); err != nil {
		return nil, badInput{err}
	}
	d.partition = share(d.mesh, d.rank, d.ranks)
	var leads [len(faces)]bool
	for _, j := range d.joints {
		leads[j.left.face] = true
	}
	for _, sides := range d.walls {
		for _, s := range sides {
			leads[s.face] = true
		}
	}
	for face := range faces {
		if leads[face] {
			d.leading = append(d.leading, face)
		}
	}
	return d, nil
}

func (d *domain) load(o *options) (err error) {
	if o.mesh == "" {
		d.mesh = newBox(o.low, o.high, o.cells, o.walls)
	} else if d.mesh, err = readGmsh(o.mesh); err != nil {
		return err
	}
	if d.connections, err = connect(d.mesh); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(o.walls)) {
		if d.walls[name] == nil {
			return fmt.Errorf("--wall names the boundary %q, and those that the mesh has are [%s]", name, listed(d.walls))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.walls)) {
		if _, given := o.walls[name]; !given {
			return fmt.Errorf("the boundary %q has no condition: give --wall '%[1]s=KIND', with %s", name, wallKinds)
		}
	}
	return nil
}
