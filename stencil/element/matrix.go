package element

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"unsafe"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// Group is the number of elements that lie together in memory. A slice of a matrix's elements
// starts on a multiple of it.
const Group = 32

// storage is an allocation, and the unit of dependencies.
//
// A row has a group of elements for the first variable, the same group for the second, and so on; then the next group.
// So rows start on 128-byte lines. What pads the last group may hold anything: only products and messages touch it.
type storage[T stencil.Real] struct {
	device.Array[T]
	len      int
	constant bool
	scratch  bool
	shape    string // of a scratch matrix, for errors
	users    int    // of a constant
}

// Matrix has a value for each of its rows, variables and elements. A row is usually a point of the reference element.
type Matrix[T stencil.Real] struct {
	backend                   *Backend[T]
	life                      *resource
	storage                   *storage[T]
	origin, stride            int
	rows, variables, elements int
	firstRow                  int // in the storage
	slice                     bool
	ragged                    bool // its last group goes on in the matrix that it is a slice of
}

// NewMatrix returns zeros. A rank may have no elements.
func (b *Backend[T]) NewMatrix(rows, variables, elements int) (*Matrix[T], error) {
	m, err := b.matrix(rows, variables, elements)
	return m, wrap("Backend.NewMatrix", err)
}

// shaped returns a matrix without storage.
func (b *Backend[T]) shaped(rows, variables, elements int) (*Matrix[T], error) {
	const most, mostValues = 1 << 31, 1 << 40
	if err := b.usable(); err != nil {
		return nil, err
	} else if rows < 1 || variables < 1 || elements < 0 || max(rows, variables, elements) >= most {
		return nil, fmt.Errorf("a matrix cannot have %d rows, %d variables and %d elements", rows, variables, elements)
	} else if float64(rows)*float64(variables)*float64(elements+Group) > mostValues {
		return nil, fmt.Errorf("a matrix of %d rows, %d variables and %d elements: %w",
			rows, variables, elements, cuda.ErrOutOfMemory)
	}
	m := &Matrix[T]{backend: b, rows: rows, variables: variables, elements: elements}
	m.stride = m.width()
	return m, nil
}

func (b *Backend[T]) matrix(rows, variables, elements int) (*Matrix[T], error) {
	m, err := b.shaped(rows, variables, elements)
	if err != nil {
		return nil, err
	}
	s := &storage[T]{len: max(Group, rows*m.stride)}
	if s.Array, err = device.NewArray[T](b.home.Device, s.len); err != nil {
		return nil, fmt.Errorf("a matrix of %v: %w", m, err)
	}
	m.storage, m.life = s, newResource(b.home, "matrix")
	m.life.own(func() error { return s.Free() })
	return m, nil
}

// NewConstant returns a matrix that nothing can write, with values as for [Matrix.Set]. Equal ones share their memory.
func (b *Backend[T]) NewConstant(rows, variables, elements int, values []T) (*Matrix[T], error) {
	m, err := b.constant(rows, variables, elements, values)
	return m, wrap("Backend.NewConstant", err)
}

func (b *Backend[T]) constant(rows, variables, elements int, values []T) (*Matrix[T], error) {
	m, err := b.shaped(rows, variables, elements)
	if err == nil {
		err = m.fits(values)
	}
	if err != nil {
		return nil, err
	}
	laid := make([]T, max(Group, rows*m.stride))
	m.runs(func(at, dense, n int) { copy(laid[at:][:n], values[dense:]) })
	key := sha256.Sum256(bytesOf(laid))
	s := b.constants[key]
	if s == nil {
		s = &storage[T]{len: len(laid), constant: true}
		if s.Array, err = device.ArrayOf(b.home.Device, laid); err != nil {
			return nil, err
		}
		b.constants[key] = s
	}
	s.users++
	m.storage, m.life = s, newResource(b.home, "matrix")
	m.life.own(func() error {
		if s.users--; s.users > 0 {
			return nil
		}
		delete(b.constants, key)
		return s.Free()
	})
	return m, nil
}

func bytesOf[T stencil.Real](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*elem.Size[T]())
}

// width is that of a row, with its padding.
func (m *Matrix[T]) width() int { return geom.RoundUp(m.elements, Group) * m.variables }

// index returns where the first variable of an element lies in the storage. The others follow a Group apart.
func (m *Matrix[T]) index(row, element int) int {
	return m.origin + row*m.stride + element/Group*Group*m.variables + element%Group
}

// runs lists the values that lie together: where in the storage, where in the order of Set, and how many.
func (m *Matrix[T]) runs(f func(at, dense, n int)) {
	for row := range m.rows {
		for e := 0; e < m.elements; e += Group {
			for v := range m.variables {
				f(m.index(row, e)+v*Group, (row*m.variables+v)*m.elements+e, min(Group, m.elements-e))
			}
		}
	}
}

// usable reports what forbids using the matrix's values in any way.
func (m *Matrix[T]) usable() error {
	err := m.open()
	if err == nil && m.storage.scratch {
		return errScratch
	}
	return err
}

// open is usable for the calls that take a scratch matrix too.
func (m *Matrix[T]) open() error {
	if m == nil || m.life == nil {
		return errors.New("the matrix is nil")
	}
	return m.life.usable()
}

// Shape returns the number of rows, variables and elements.
func (m *Matrix[T]) Shape() (rows, variables, elements int) {
	if m == nil {
		return 0, 0, 0
	}
	return m.rows, m.variables, m.elements
}

// String gives the shape.
func (m *Matrix[T]) String() string {
	rows, variables, elements := m.Shape()
	return describe(rows, variables, elements)
}

func describe(rows, variables, elements int) string {
	return fmt.Sprintf("%d rows, %d variables and %d elements", rows, variables, elements)
}

// Rows returns the slice with those from lo up to hi. A slice shares the matrix's memory, and is closed with it.
func (m *Matrix[T]) Rows(lo, hi int) (*Matrix[T], error) {
	if err := m.open(); err != nil {
		return nil, wrap("Matrix.Rows", err)
	} else if lo < 0 || hi <= lo || hi > m.rows {
		return nil, fmt.Errorf("element.Matrix.Rows: those from %d up to %d are not some of %d", lo, hi, m.rows)
	}
	s := *m
	s.origin, s.firstRow, s.rows, s.slice = m.index(lo, 0), m.firstRow+lo, hi-lo, true
	return &s, nil
}

// Elements returns the slice with those from lo, which is a multiple of [Group], up to hi.
func (m *Matrix[T]) Elements(lo, hi int) (*Matrix[T], error) {
	if err := m.usable(); err != nil {
		return nil, wrap("Matrix.Elements", err)
	} else if lo < 0 || hi < lo || hi > m.elements || lo%Group != 0 {
		return nil, fmt.Errorf("element.Matrix.Elements: those from %d up to %d are not among %d, or do not start on a multiple of %d",
			lo, hi, m.elements, Group)
	}
	s := *m
	s.origin, s.elements, s.slice, s.ragged = m.index(0, lo), hi-lo, true, hi%Group != 0 && (hi < m.elements || m.ragged)
	return &s, nil
}

func (m *Matrix[T]) fits(values []T) error {
	if len(values) != m.rows*m.variables*m.elements {
		return fmt.Errorf("%d values do not fit %v", len(values), m)
	}
	return nil
}

// extent returns the storage from the matrix's first value to the end of its last group.
func (m *Matrix[T]) extent() (part device.Array[T], n int, err error) {
	n = (m.rows-1)*m.stride + m.width()
	part, err = m.storage.Slice(m.origin, m.origin+n)
	return part, n, err
}

// onHost shows f the matrix's extent, and takes it back if it is written.
func (m *Matrix[T]) onHost(written bool, f func(extent []T)) error {
	if m.elements == 0 {
		return nil
	}
	part, n, err := m.extent()
	if err != nil {
		return err
	} else if part.Device == nil {
		f(part.Host)
		return nil
	}
	host := make([]T, n)
	if !written || m.ragged || m.stride != m.width() { // it has others' values too
		err = part.Values(host)
	}
	if f(host); err == nil && written {
		err = part.Assign(host)
	}
	return err
}

// Set replaces all values. That of a row r, a variable v and an element e is values[(r*variables + v)*elements + e].
func (m *Matrix[T]) Set(values []T) error {
	err := m.usable()
	if err == nil {
		err = errors.Join(m.writable(), m.fits(values))
	}
	if err == nil {
		err = m.onHost(true, func(extent []T) { m.runs(func(at, dense, n int) { copy(extent[at-m.origin:][:n], values[dense:]) }) })
	}
	return wrap("Matrix.Set", err)
}

// Values returns a copy of them, in the order of Set.
func (m *Matrix[T]) Values() ([]T, error) {
	if err := m.usable(); err != nil {
		return nil, wrap("Matrix.Values", err)
	}
	values := make([]T, m.rows*m.variables*m.elements)
	if err := m.onHost(false, func(extent []T) { m.runs(func(at, dense, n int) { copy(values[dense:][:n], extent[at-m.origin:]) }) }); err != nil {
		return nil, wrap("Matrix.Values", err)
	}
	return values, nil
}

func (m *Matrix[T]) writable() error {
	if m.storage.constant {
		return errors.New("a constant matrix cannot be written")
	}
	return nil
}

// vector returns the values without the padding, as vector algebra takes them: the whole groups, and the last one.
func (m *Matrix[T]) vector() []algebra.Flat {
	whole := m.elements / Group
	part := func(lines, length, origin int) algebra.Flat {
		return algebra.Flat{Array: m.storage.Ref(), Size: geom.Vec{m.rows, lines, length}, Place: graph.Place{Origin: origin, Plane: m.stride, Row: Group}}
	}
	parts := []algebra.Flat{part(1, whole*m.variables*Group, m.origin)}
	if rest := m.elements % Group; rest > 0 {
		parts = append(parts, part(m.variables, rest, m.index(0, whole*Group)))
	}
	return parts
}

// Close frees the matrix. Its slices and views, and all work on them, can then no longer be used.
func (m *Matrix[T]) Close() error {
	if err := m.open(); err != nil {
		return wrap("Matrix.Close", err)
	} else if m.slice {
		return errors.New("element.Matrix.Close: a slice is closed with its matrix")
	}
	return wrap("Matrix.Close", m.life.Close())
}
