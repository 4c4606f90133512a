package mesh

import "github.com/halogo/halogo/cuda"

// Memory tells which array each level of a field has on a GPU. Unlike a stamp, it recurs as the levels rotate.
type Memory[T Number] [levels]*cuda.Buffer[T]

// Memory is the same for all the field's levels.
func (f *Field[T]) Memory() (m Memory[T]) {
	for level := range m {
		m[level] = f.store.arrays[level].Device
	}
	return m
}

// Version grows when the field's layout or seams change, and so its exchanges and the kernels that suit it.
func (f *Field[T]) Version() int { return f.store.version }

// Clears reports whether the exchange has yet to clear ghosts that were written, now or once its fields
// have advanced into the given next levels. That happens only once, and so must not be captured.
func (e *Exchange[T]) Clears(next []*Field[T]) bool {
	for _, n := range e.needs {
		if n.Field.array().scribbled {
			return true
		}
		for _, f := range next {
			if a := &f.store.arrays; f.store == n.Field.store && (a[present].scribbled || a[previous].scribbled || a[f.level].scribbled) {
				return true
			}
		}
	}
	return false
}

// Launches returns how many the last filling of clean ghosts took.
func (e *Exchange[T]) Launches() int {
	if r := e.routes[Fill]; r != nil {
		return len(r.before.batches) + len(r.after.batches)
	}
	return 0
}
