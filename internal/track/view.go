package track

import "reflect"

// View is a span of elements. The public buffer types embed it through
// Handle, which lets other packages of this module reach it and users not.
type View struct {
	Span
	Elem reflect.Type
}

// Handle hides a View.
type Handle struct{ v View }

// Hide wraps v.
func Hide(v View) Handle { return Handle{v} }

func (h *Handle) view() *View { return &h.v }

// Viewer is a type that embeds Handle.
type Viewer interface{ view() *View }

// Peek is Reveal without the copy. The view must not be changed.
func Peek(h *Handle) *View { return &h.v }

// Reveal returns the view that m hides.
func Reveal(m Viewer) View { return *m.view() }
