// Package nils checks the rule for nil: a call that can return an error does, and any other returns zero values.
package nils

import (
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// Receivers calls every method of each nil pointer, with zero arguments.
func Receivers(t testing.TB, pointers ...any) {
	t.Helper()
	for _, pointer := range pointers {
		v := reflect.ValueOf(pointer)
		for i := range v.NumMethod() {
			method := v.Method(i)
			var args []reflect.Value
			for n := range method.Type().NumIn() {
				args = append(args, reflect.Zero(method.Type().In(n)))
			}
			if method.Type().IsVariadic() {
				args = args[:len(args)-1]
			}
			refuses(t, v.Type().String()+"."+v.Type().Method(i).Name, method, args)
		}
	}
}

// Arguments calls f once for each pointer, function or interface among its good arguments, with nil in its place.
func Arguments(t testing.TB, f any, good ...any) {
	t.Helper()
	function := reflect.ValueOf(f)
	var args []reflect.Value
	for _, arg := range good {
		args = append(args, reflect.ValueOf(arg))
	}
	name := runtime.FuncForPC(function.Pointer()).Name()
	for i, arg := range args {
		if arg.Kind() == reflect.Pointer || arg.Kind() == reflect.Func {
			changed := slices.Clone(args)
			changed[i] = reflect.Zero(arg.Type())
			refuses(t, name+" with a nil "+arg.Type().String(), function, changed)
		}
	}
}

func refuses(t testing.TB, name string, f reflect.Value, args []reflect.Value) {
	t.Helper()
	defer func() {
		if cause := recover(); cause != nil {
			t.Errorf("%s panics: %v", name, cause)
		}
	}()
	for _, result := range f.Call(args) {
		if result.Type() == reflect.TypeFor[error]() {
			if err, _ := result.Interface().(error); err == nil || !strings.Contains(err.Error(), "nil") {
				t.Errorf("%s returns %v, not an error about nil", name, err)
			}
		} else if !result.IsZero() {
			t.Errorf("%s returns %v", name, result)
		}
	}
}
