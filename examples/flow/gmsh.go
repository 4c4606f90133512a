package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
)

const byteOrderMark = "\ufeff"

// The orders of Gmsh's types of element.
var (
	hexOrders  = map[int]int{5: 1, 12: 2, 92: 3, 93: 4}
	quadOrders = map[int]int{3: 1, 10: 2, 36: 3, 37: 4}
	edgeTypes  = []int{15, 1, 8, 26, 27, 28} // points and lines
)

// tagged is a physical group, or an entity of the geometry. Each dimension has tags of its own.
type tagged struct{ dimension, tag int }

// gmshReader reads the ASCII formats 2.2 and 4.1. Its methods stop at a mistake, through check.
type gmshReader struct {
	*mesh
	lines   *bufio.Scanner
	line    int
	words   []string // that are left of the line
	version string
	names   map[tagged]string // of the physical groups
	groups  map[tagged][]int  // of the entities
	places  map[int]int       // of the nodes, by their tags
	orders  map[int][]int     // of a hexahedron's nodes, by its order
	seen    map[string]bool   // the hexahedra's nodes
}

// readGmsh takes all hexahedra for the fluid, and each physical group of quadrilaterals for a boundary.
func readGmsh(path string) (*mesh, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // it was only read
	r := &gmshReader{
		mesh: &mesh{boundaries: map[string][]facet{}}, lines: bufio.NewScanner(file),
		names: map[tagged]string{}, groups: map[tagged][]int{}, places: map[int]int{},
		orders: map[int][]int{}, seen: map[string]bool{},
	}
	r.lines.Buffer(nil, math.MaxInt32)
	if err := r.sections(); err != nil {
		return nil, fmt.Errorf("%s:%d: %w", path, r.line, err)
	} else if len(r.hexes) == 0 {
		return nil, fmt.Errorf("%s has no hexahedra: put the volume in a physical group, and mesh it in 3D", path)
	}
	// The two formats list one mesh's elements in different orders.
	slices.SortStableFunc(r.hexes, func(a, b hex) int { return cmp.Compare(a.label, b.label) })
	return r.mesh, nil
}

func (r *gmshReader) sections() (err error) {
	defer catch(&err)
	readers := map[string]func(){
		"$MeshFormat": r.format, "$PhysicalNames": r.physicalNames, "$Entities": r.entities,
		"$Nodes": r.nodeList, "$Elements": r.elementList,
	}
	for r.scan() {
		section := r.words[0]
		if !strings.HasPrefix(section, "$") || r.version == "" && section != "$MeshFormat" && section != "$Comments" {
			return errors.New("expected a section of a Gmsh mesh, of which $MeshFormat comes first")
		} else if section == "$PartitionedEntities" {
			return errors.New("the mesh is partitioned: save it whole")
		}
		read, end := readers[section], "$End"+section[1:]
		if read != nil {
			read()
		}
		for r.next(); r.words[0] != end; r.next() {
			if read != nil {
				return fmt.Errorf("expected %s", end)
			}
		}
	}
	return nil
}

// scan goes on to the next line that is not blank, if there is one.
func (r *gmshReader) scan() bool {
	for r.lines.Scan() {
		r.line++
		r.words = strings.Fields(strings.TrimPrefix(r.lines.Text(), byteOrderMark))
		if len(r.words) > 0 {
			return true
		}
	}
	check(r.lines.Err())
	return false
}

func (r *gmshReader) next() *gmshReader {
	if !r.scan() {
		check(errors.New("the file ends within a section"))
	}
	return r
}

func (r *gmshReader) word() string {
	if len(r.words) == 0 {
		check(errors.New("the line ends early"))
	}
	word := r.words[0]
	r.words = r.words[1:]
	return word
}

func (r *gmshReader) integer() int {
	word := r.word()
	n, err := strconv.Atoi(word)
	if err != nil {
		check(fmt.Errorf("expected a whole number, not %q", word))
	}
	return n
}

// list reads a count, and as many whole numbers.
func (r *gmshReader) list() (all []int) {
	for range r.integer() {
		all = append(all, r.integer())
	}
	return all
}

func (r *gmshReader) position() (p point) {
	for axis := range p {
		word := r.word()
		x, err := strconv.ParseFloat(word, 64)
		if err != nil || !finite(x) {
			check(fmt.Errorf("expected a finite coordinate, not %q", word))
		}
		p[axis] = x
	}
	return p
}

func (r *gmshReader) format() {
	r.version = r.next().word()
	if r.version != "2.2" && r.version != "4.1" || r.integer() != 0 {
		check(errors.New("save the mesh as ASCII, in the format 2.2 or 4.1"))
	}
}

func (r *gmshReader) physicalNames() {
	for range r.next().integer() {
		group := tagged{r.next().integer(), r.integer()}
		r.names[group] = strings.ToLower(strings.Trim(strings.Join(r.words, " "), `"`))
	}
}

func (r *gmshReader) entities() {
	counts := []int{r.next().integer(), r.integer(), r.integer(), r.integer()}
	for dimension, count := range counts {
		for range count {
			entity := tagged{dimension, r.next().integer()}
			for range min(6, 3+3*dimension) { // a position, or a bounding box
				r.word()
			}
			r.groups[entity] = r.list()
		}
	}
}

func (r *gmshReader) nodeList() {
	add := func(tag int) {
		if _, taken := r.places[tag]; taken {
			check(fmt.Errorf("node %d is there twice", tag))
		}
		r.places[tag] = len(r.places)
	}
	for range r.next().integer() {
		r.next()
		if r.version == "2.2" {
			add(r.integer())
			r.nodes = append(r.nodes, r.position())
			continue
		}
		block := []int{r.integer(), r.integer(), r.integer(), r.integer()}
		for range block[3] {
			add(r.next().integer())
		}
		for range block[3] {
			r.nodes = append(r.nodes, r.next().position())
		}
	}
}

func (r *gmshReader) elementList() {
	for range r.next().integer() {
		r.next()
		if r.version == "2.2" {
			label, kind, tags := r.integer(), r.integer(), r.list()
			r.element(label, kind, tags[:min(1, len(tags))])
			continue
		}
		entity, kind := tagged{r.integer(), r.integer()}, r.integer()
		for range r.integer() {
			r.element(r.next().integer(), kind, r.groups[entity])
		}
	}
}

// element reads one whose nodes are the rest of the line.
func (r *gmshReader) element(label, kind int, groups []int) {
	switch {
	case hexOrders[kind] > 0:
		order := hexOrders[kind]
		r.addHex(label, order, r.nodesOf(label, (order+1)*(order+1)*(order+1)))
	case quadOrders[kind] > 0:
		order := quadOrders[kind]
		r.addFacet(facet{label, [4]int(r.nodesOf(label, (order+1)*(order+1)))}, groups)
	case !slices.Contains(edgeTypes, kind):
		check(fmt.Errorf("element %d has Gmsh's type %d; the mesh may have only hexahedra of 8, 27, 64 or 125 nodes, "+
			"and their faces", label, kind))
	}
}

func (r *gmshReader) nodesOf(label, count int) []int {
	if len(r.words) != count {
		check(fmt.Errorf("element %d has %d nodes, and its type has %d", label, len(r.words), count))
	}
	nodes := make([]int, count)
	for i := range nodes {
		tag := r.integer()
		place, known := r.places[tag]
		if !known {
			check(fmt.Errorf("element %d has the node %d, which the mesh lacks", label, tag))
		} else if slices.Contains(nodes[:i], place) {
			check(fmt.Errorf("element %d has the node %d twice", label, tag))
		}
		nodes[i] = place
	}
	return nodes
}

func (r *gmshReader) addHex(label, order int, nodes []int) {
	key := fmt.Sprint(nodes)
	if r.seen[key] { // format 2.2 lists an element again for each of its groups
		return
	}
	r.seen[key] = true
	if r.orders[order] == nil {
		r.orders[order] = gmshOrder(order)
	}
	h := hex{label: label, order: order, nodes: make([]int, len(nodes))}
	for i, place := range r.orders[order] {
		h.nodes[place] = nodes[i]
	}
	r.hexes = append(r.hexes, h)
}

// addFacet gives a group without a name its number for one.
func (r *gmshReader) addFacet(q facet, groups []int) {
	for _, tag := range groups {
		if tag = max(tag, -tag); tag != 0 { // the sign gives an orientation
			name := cmp.Or(r.names[tagged{2, tag}], strconv.Itoa(tag))
			r.boundaries[name] = append(r.boundaries[name], q)
		}
	}
}
