package main

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/xml"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/mpi"
)

// writeView writes each rank's piece of the present state, the file that joins them, and the list of times.
func (f *folder[T]) writeView() {
	dir := filepath.Join(f.options.output, "views")
	pieceName := func(rank int) string { return fmt.Sprintf("step-%010d-%d.vtu", f.done, rank) }
	piece := f.piece()
	err := os.MkdirAll(dir, 0o777)
	if err == nil {
		err = writeVTK(filepath.Join(dir, pieceName(f.rank)), tag("UnstructuredGrid").with(piece))
	}
	check(mpi.Agree(f.world, err))

	check(f.onFirstRank(func() error {
		whole := tag("PUnstructuredGrid").with(announced(piece.Children[0]), announced(piece.Children[1]))
		for rank := range f.ranks {
			whole = whole.with(tag("Piece", "Source", pieceName(rank)))
		}
		if err := writeVTK(filepath.Join(dir, fmt.Sprintf(viewName, f.done)), whole); err != nil {
			return err
		}
		return f.listViews(dir)
	}))
}

const viewName = "step-%010d.pvtu"

// listViews relies on setAside, which leaves only the views of this run.
func (f *folder[T]) listViews(dir string) error {
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	list := tag("Collection")
	for _, file := range files {
		var step int
		_, err := fmt.Sscanf(file.Name(), viewName, &step)
		if err == nil && file.Name() == fmt.Sprintf(viewName, step) && step <= f.done {
			list = list.with(tag("DataSet", "timestep", float64(step)*f.dt, "file", "views/"+file.Name()))
		}
	}
	return writeVTK(filepath.Join(f.options.output, "flow.pvd"), list)
}

// piece cuts each element into as many plain hexahedra along an axis as its degree, with values at their corners.
func (s *solver[T]) piece() node {
	const hexahedron = 12 // VTK's, whose corners have Gmsh's order
	samples, n := even(s.n-1), float64(s.n)
	values, count := must(s.u.Values()), len(s.mine)
	toSamples, positions := resampling(s.points, samples), s.sampler(samples)
	var points []float64
	var density, velocity, pressure []float32
	var corners, ends []int64
	q := mat.NewDense(s.inVolume(), variables, nil)
	for place, e := range s.mine {
		q.Apply(func(row, v int, _ float64) float64 { return float64(values[(row*variables+v)*count+place]) }, q)
		for state := range slices.Chunk(product(toSamples, q).RawMatrix().Data, variables) {
			rho, v, p := s.options.primitive(state)
			density, pressure = append(density, float32(rho)), append(pressure, float32(p))
			velocity = append(velocity, float32(v[0]), float32(v[1]), float32(v[2]))
		}
		points = append(points, positions(e).RawMatrix().Data...)
		for _, at := range cube(s.n - 1) {
			for _, corner := range gmshCorners {
				within := at[0] + s.n*(at[1]+s.n*at[2]) + int(corner.dot(point{1, n, n * n}))
				corners = append(corners, int64(place*s.inVolume()+within))
			}
			ends = append(ends, int64(len(corners)))
		}
	}
	return tag("Piece", "NumberOfPoints", len(density), "NumberOfCells", len(ends)).with(
		tag("Points").with(array("position", "Float64", 3, points)),
		tag("PointData").with(
			array("density", "Float32", 1, density),
			array("velocity", "Float32", 3, velocity),
			array("pressure", "Float32", 1, pressure)),
		tag("Cells").with(
			array("connectivity", "Int64", 1, corners),
			array("offsets", "Int64", 1, ends),
			array("types", "UInt8", 1, slices.Repeat([]uint8{hexahedron}, len(ends)))))
}

// node is an element of XML.
type node struct {
	XMLName  xml.Name
	Attrs    []xml.Attr `xml:",any,attr"`
	Text     []byte     `xml:",innerxml"`
	Children []node
}

// tag takes each attribute's name and then its value.
func tag(name string, attrs ...any) node {
	n := node{XMLName: xml.Name{Local: name}}
	for pair := range slices.Chunk(attrs, 2) {
		n.Attrs = append(n.Attrs, xml.Attr{Name: xml.Name{Local: fmt.Sprint(pair[0])}, Value: fmt.Sprint(pair[1])})
	}
	return n
}

func (n node) with(children ...node) node {
	n.Children = append(n.Children, children...)
	return n
}

func array(name, kind string, components int, values any) node {
	bytes := binary.LittleEndian.AppendUint64(nil, uint64(binary.Size(values)))
	n := tag("DataArray", "Name", name, "type", kind, "NumberOfComponents", components, "format", "binary")
	n.Text = base64.StdEncoding.AppendEncode(nil, must(binary.Append(bytes, binary.LittleEndian, values)))
	return n
}

// announced returns a piece's arrays as the file that joins the pieces lists them.
func announced(n node) node {
	outline := node{XMLName: xml.Name{Local: "P" + n.XMLName.Local}, Attrs: n.Attrs}
	for _, child := range n.Children {
		outline = outline.with(announced(child))
	}
	return outline
}

func writeVTK(path string, content node) error {
	file := tag("VTKFile", "type", content.XMLName.Local, "version", "1.0", "byte_order", "LittleEndian", "header_type", "UInt64")
	return writeWhole(path, func(w io.Writer) error { return xml.NewEncoder(w).Encode(file.with(content)) })
}
