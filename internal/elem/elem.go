// Package elem describes the element types that device memory and messages may hold.
package elem

import (
	"fmt"
	"reflect"
	"unsafe"
)

// Check refuses a type whose bytes would mean nothing on a device or on another rank.
func Check(t reflect.Type) error {
	if t.Size() == 0 {
		return fmt.Errorf("element type %v is empty", t)
	}
	if !plain(t) {
		return fmt.Errorf("element type %v holds pointers: use numbers, or arrays and structs of them", t)
	}
	return nil
}

func plain(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return plain(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			if !plain(t.Field(i).Type) {
				return false
			}
		}
		return true
	default:
		return t.Kind() >= reflect.Bool && t.Kind() <= reflect.Complex128
	}
}

// Class is the family of a type. The values are shared with csrc/kernels/signature.h.
type Class int

// The classes.
const (
	Other Class = iota
	Signed
	Unsigned
	Float
	Bool
)

// ClassOf returns the family of a kind.
func ClassOf(k reflect.Kind) Class {
	switch {
	case k == reflect.Bool:
		return Bool
	case k >= reflect.Int && k <= reflect.Int64:
		return Signed
	case k >= reflect.Uint && k <= reflect.Uintptr:
		return Unsigned
	case k == reflect.Float32 || k == reflect.Float64:
		return Float
	}
	return Other
}

// Size returns the bytes of a T.
func Size[T any]() int {
	var zero T
	return int(unsafe.Sizeof(zero))
}
