package main

import (
	"cmp"
	"maps"
	"slices"

	"github.com/halogo/halogo/stencil/element"
)

// interfaces is the work on joints and walls, in two phases.
//
// Where a joint lies between two ranks, the right side sends its state, and the left side sends the common flux back.
// So no gradient travels, and a joint has the same bits wherever it lies.
type interfaces struct {
	jumps  element.Part
	fluxes element.Part // first those that other ranks wait for
}

// The tags of the messages.
const (
	statesTag = iota
	fluxesTag
)

// spot is a point of a side, and contact a point of a joint or of a wall.
type (
	spot struct {
		side
		point int
	}
	contact struct{ left, right spot }
)

func (s *solver[T]) newInterfaces() interfaces {
	var send, jumps, receive, early, late, last []element.Part
	ours, theirs := s.contacts()
	for peer := range s.ranks {
		if contacts := theirs[peer]; len(contacts) > 0 {
			right := s.rightView(contacts)
			send = append(send, must(s.Send(right, peer, statesTag)))
			last = append(last, must(s.Recv(right, peer, fluxesTag)))
		}
		contacts := ours[peer]
		if len(contacts) == 0 {
			continue
		}
		names := s.leftViews(contacts)
		if peer == s.rank {
			names["right"] = s.rightView(contacts)
			jumps = append(jumps, s.compile(jointJump, names))
			late = append(late, s.compile(physics+jointFlux, names))
			continue
		}
		right := must(s.NewMatrix(1, variables, len(contacts)))
		names["right"] = right
		receive = append(receive, must(s.Recv(right, peer, statesTag)), s.compile(jointJump, names))
		early = append(early, s.compile(physics+jointFlux, names), must(s.Send(right, peer, fluxesTag)))
	}
	for _, name := range slices.Sorted(maps.Keys(s.walls)) {
		if contacts := s.wallContacts(name); len(contacts) > 0 {
			w, names := s.options.walls[name], s.leftViews(contacts)
			names["temperature"], names["sliding"] = w.temperature, w.velocity
			jumps = append(jumps, s.compile(physics+conditions[w.kind]+wallJump, names))
			late = append(late, s.compile(physics+conditions[w.kind]+wallFlux, names))
		}
	}
	return interfaces{
		jumps:  element.Unordered(slices.Concat(send, jumps, receive)...),
		fluxes: element.Unordered(slices.Concat(early, late, last)...),
	}
}

// contacts returns, by the other side's rank, those whose left side this rank has, and those of which
// it has only the right.
func (s *solver[T]) contacts() (ours, theirs [][]contact) {
	ours, theirs = make([][]contact, s.ranks), make([][]contact, s.ranks)
	for _, j := range s.joints {
		left, right := s.owner[j.left.element], s.owner[j.right.element]
		list := &ours[right]
		if left != s.rank && right != s.rank {
			continue
		} else if left != s.rank {
			list = &theirs[left]
		}
		for point := range s.onFace() {
			*list = append(*list, contact{spot{j.left, point}, spot{j.right, j.opposite(point, s.n)}})
		}
	}
	for _, list := range slices.Concat(ours, theirs) {
		s.arrange(list)
	}
	return ours, theirs
}

func (s *solver[T]) wallContacts(name string) (list []contact) {
	for _, side := range s.walls[name] {
		for point := 0; point < s.onFace() && s.owner[side.element] == s.rank; point++ {
			list = append(list, contact{left: spot{side, point}})
		}
	}
	s.arrange(list)
	return list
}

// arrange has neighbours in the list lie together in the left side's memory, so that a GPU's reads coalesce.
func (s *solver[T]) arrange(list []contact) {
	slices.SortFunc(list, func(a, b contact) int {
		i, j := s.place[a.left.element], s.place[b.left.element]
		return cmp.Or(i/element.Group-j/element.Group, a.left.face-b.left.face, a.left.point-b.left.point, i-j)
	})
}

// view returns that of a matrix at a row and an element for each contact.
func (s *solver[T]) view(m *element.Matrix[T], list []contact, at func(contact) (row, element int)) *element.View[T] {
	points := make([]element.Point[T], len(list))
	for i, c := range list {
		row, e := at(c)
		points[i] = element.Point[T]{Matrix: m, Row: row, Element: s.place[e]}
	}
	_, count, _ := m.Shape()
	return must(s.NewView(count, points))
}

func (s *solver[T]) rightView(list []contact) *element.View[T] {
	return s.view(s.onFaces, list, func(c contact) (int, int) {
		return c.right.face*s.onFace() + c.right.point, c.right.element
	})
}

// leftViews returns all that a kernel knows of the left sides.
func (s *solver[T]) leftViews(list []contact) element.Names {
	onLeading := func(m *element.Matrix[T]) *element.View[T] {
		rows, _, _ := m.Shape()
		rowsAFace := rows / len(s.leading)
		return s.view(m, list, func(c contact) (int, int) {
			return slices.Index(s.leading, c.left.face)*rowsAFace + c.left.point%rowsAFace, c.left.element
		})
	}
	left := s.view(s.onFaces, list, func(c contact) (int, int) {
		return c.left.face*s.onFace() + c.left.point, c.left.element
	})
	return element.Names{
		"left": left, "jump": onLeading(s.jumps), "geometry": onLeading(s.faceGeometry),
		"slopes": []any{onLeading(s.faceSlopes[0]), onLeading(s.faceSlopes[1]), onLeading(s.faceSlopes[2])},
	}
}
