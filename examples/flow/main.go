// Flow solves the compressible Navier-Stokes equations by flux reconstruction on hexahedra.
// docs/guides/flow.md describes it, and --help lists its flags.
package main

import (
	"os"

	"github.com/halogo/halogo/bind"
)

func main() {
	o, mistake := readOptions(os.Args[1:])
	bind.Main(func(job *bind.Job) (err error) {
		defer catch(&err)
		switch {
		case mistake != nil:
			return badInput{mistake}
		case o.precision == 32:
			return simulate[float32](job, o)
		}
		return simulate[float64](job, o)
	})
}
