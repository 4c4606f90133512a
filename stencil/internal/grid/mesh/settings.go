package mesh

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/halogo/halogo/bind"
)

// Settings is what the options of package stencil set.
type Settings struct {
	Policy
	Spacing, Origin         []float64
	Periodic, Looped, Ranks []int
}

// Settle applies some options, and checks that all ranks have the same ones, the same shape and one kind of device.
// It is collective.
func Settle[Option ~func(*Settings)](job *bind.Job, what string, shape []int, options []Option) (s Settings, err error) {
	s.Spacing, s.Origin = []float64{1}, []float64{0}
	for _, option := range options {
		if option == nil {
			err = errors.New("an option is nil")
		} else {
			option(&s)
		}
	}
	where := " on a GPU" // the devices send different messages
	if job.Stream == nil {
		where = " on the CPU"
	}
	return s, cmp.Or(SameEverywhere(job.World, what, fmt.Sprint(shape, s, err != nil)+where), err)
}
