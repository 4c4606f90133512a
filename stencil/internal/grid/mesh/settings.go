package mesh

import (
	"cmp"
	"fmt"
	"hash/crc32"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/api"
)

// Settings is what the options of package stencil set.
type Settings struct {
	Policy
	Spacing, Origin         []float64
	Periodic, Looped, Ranks []int
	Coordinates             map[int]Positions // by axis
}

// Positions is those of an axis's points.
type Positions []float64

// String is short, as ranks compare it.
func (p Positions) String() string {
	return fmt.Sprintf("%d positions with the checksum %x", len(p), crc32.ChecksumIEEE(fmt.Append(nil, []float64(p))))
}

// Settle applies some options, and checks that all ranks have the same ones, the same shape and one kind of device.
// It is collective.
func Settle[Option ~func(*Settings)](job *bind.Job, what string, shape []int, options []Option) (s Settings, err error) {
	s.Spacing, s.Origin, s.Coordinates = []float64{1}, []float64{0}, map[int]Positions{}
	err = api.Apply(&s, options)
	where := " on a GPU" // the devices send different messages
	if job.Stream == nil {
		where = " on the CPU"
	}
	return s, cmp.Or(SameEverywhere(job.World, what, fmt.Sprint(shape, s, err != nil)+where), err)
}
