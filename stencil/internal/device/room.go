package device

// Room is scratch memory that grows.
type Room[T any] struct {
	Array[T]
	len int
}

// Len returns how many values there is room for.
func (r *Room[T]) Len() int { return r.len }

// Reserve makes room for n values, and for one at least. If the room grows, its values are lost.
func (r *Room[T]) Reserve(d Device, n int) (err error) {
	if n = max(n, 1); n <= r.len {
		return nil
	}
	if err = r.Free(); err == nil {
		r.Array, err = NewArray[T](d, n)
	}
	if err == nil {
		r.len = n
	}
	return err
}

// Free releases the memory. The room may grow again.
func (r *Room[T]) Free() error {
	r.len = 0
	return r.Array.Free()
}
