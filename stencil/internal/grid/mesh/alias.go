package mesh

import (
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// Alias returns a field over a box of values in another's array, whose rows start on whole vectors. It serves
// vector algebra alone, and is never closed. Its size is the rank's own affair, so making it is local.
func Alias[T Number](g *Grid, a device.Array[T], size geom.Vec, layout geom.Layout) *Field[T] {
	local := &Grid{geometry: g.geometry, owned: geom.Box{Hi: size}, cart: g.cart, home: g.home}
	local.geometry.Shape = size
	s := &store[T]{grid: local, layout: layout, copies: 1}
	s.arrays[present].Array, s.views[present] = a, Field[T]{s, present}
	return &s.views[present]
}
