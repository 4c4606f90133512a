package mesh

// AppendArrays adds numbers that tell which array each level of a field has. Unlike a stamp, they recur as the levels rotate.
func (f *Field[T]) AppendArrays(key []int) []int {
	for level := range f.store.arrays {
		key = append(key, f.store.arrays[level].serial)
	}
	return key
}

// Version grows when the field's layout or seams change, or its ghosts are written or cleared, and so its exchanges change.
func (f *Field[T]) Version() int { return f.store.version + f.store.scribbles }

// Launches returns how many the last filling of clean ghosts took.
func (e *Exchange[T]) Launches() int {
	if r := e.routes[Fill]; r != nil {
		return len(r.before) + len(r.after)
	}
	return 0
}

// Due is work on a field, a profile or a scalar that has been put off, and that any use of it must wait for.
type Due struct{ Work func() error }

// Settle does the work, if there is any.
func (d *Due) Settle() error {
	if d.Work == nil {
		return nil
	}
	return d.Work()
}

// Due returns what the field's next use waits for.
func (f *Field[T]) Due() *Due { return &f.store.due }

// Due returns what the profile's next use waits for.
func (p *Profile[T]) Due() *Due { return &p.due }
