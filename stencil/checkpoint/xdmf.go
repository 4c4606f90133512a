package checkpoint

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
)

// A frame is one file of a series.
type frame struct {
	file     string // a base name, beside the XDMF file
	time     float64
	datasets []datasetInfo
}

// A datasetInfo places a dataset in space.
type datasetInfo struct {
	name, kind      string // the path without the leading slash; the type, as from hdf5.Dataset.Type
	shape           []int
	origin, spacing []float64
	positions       string // the group with those of each axis, if any is stretched
}

// xdmf describes the frames as one temporal collection. XDMF lists axes slowest first, as
// HDF5 does, and calls the fastest x: a viewer's x, y and z are a grid's axes from the last.
func xdmf(frames []frame) []byte {
	var b bytes.Buffer
	b.WriteString(xml.Header + `<Xdmf Version="2.0">
 <Domain>
  <Grid Name="series" GridType="Collection" CollectionType="Temporal">
`)
	// Viewers want the same structure at all times.
	several := slices.ContainsFunc(frames, func(f frame) bool { return len(f.grids()) > 1 })
	for _, f := range frames {
		grids, time := f.grids(), fmt.Sprintf("    <Time Value=\"%v\"/>\n", f.time)
		switch {
		case len(grids) == 0:
		case several:
			b.WriteString("   <Grid Name=\"grids\" GridType=\"Collection\" CollectionType=\"Spatial\">\n" + time)
			for _, write := range grids {
				write(&b, "")
			}
			b.WriteString("   </Grid>\n")
		default:
			grids[0](&b, time)
		}
	}
	b.WriteString("  </Grid>\n </Domain>\n</Xdmf>\n")
	return b.Bytes()
}

// grids returns what writes each of XDMF's, with an element for the time.
func (f frame) grids() (grids []func(b *bytes.Buffer, time string)) {
	for _, datasets := range byGrid(f.datasets) {
		grids = append(grids, func(b *bytes.Buffer, time string) { writeGrid(b, f.file, time, datasets) })
	}
	for _, c := range f.clouds() {
		grids = append(grids, c.write)
	}
	return grids
}

// byGrid groups the datasets that XDMF can describe by their points. One without a spacing lies on no grid.
func byGrid(datasets []datasetInfo) (grids [][]datasetInfo) {
	for _, d := range datasets {
		if !strings.HasPrefix(d.kind, "float") || len(d.spacing) == 0 ||
			len(d.shape) > 3 || slices.Contains(d.shape, 0) {
			continue
		}
		patch, _, _ := d.inView()
		i := slices.IndexFunc(grids, func(g []datasetInfo) bool {
			other, _, _ := g[0].inView()
			return other == patch && g[0].positions == d.positions && slices.Equal(g[0].shape, d.shape) &&
				slices.Equal(g[0].origin, d.origin) && slices.Equal(g[0].spacing, d.spacing)
		})
		if i < 0 {
			i, grids = len(grids), append(grids, nil)
		}
		grids[i] = append(grids[i], d)
	}
	return grids
}

// writeGrid always gives three axes: XDMF has no mesh of one, and readers disagree on where one of two lies.
func writeGrid(b *bytes.Buffer, file, time string, datasets []datasetInfo) {
	first := datasets[0]
	shape := threeAxes(first.shape, 1)
	topology, geometry, items := meshOf(first, file)
	name := first.name
	if patch, _, shown := first.inView(); shown {
		name = patch
	}
	fmt.Fprintf(b, `   <Grid Name="%s" GridType="Uniform">
%s    <Topology TopologyType="%s" Dimensions="%s"/>
    <Geometry GeometryType="%s">
%s    </Geometry>
`, escaped(name), time, topology, shape, geometry, items)
	for _, d := range datasets {
		label := d.name
		if _, values, shown := d.inView(); shown { // alike on all patches, for a viewer to colour them as one
			label = values
		}
		fmt.Fprintf(b, `    <Attribute Name="%s" AttributeType="Scalar" Center="Node">
     <DataItem Format="HDF" NumberType="Float" Precision="%d" Dimensions="%s">%s:/%s</DataItem>
    </Attribute>
`, escaped(label), widths[d.kind], shape, escaped(file), escaped(d.name))
	}
	b.WriteString("   </Grid>\n")
}

// meshOf returns the types of a dataset's topology and geometry, and the geometry's items.
func meshOf(d datasetInfo, file string) (topology, geometry, items string) {
	item := func(format string, n any, content string) string {
		const element = `     <DataItem Format="%s" NumberType="Float" Precision="8" Dimensions="%v">%s</DataItem>`
		return fmt.Sprintf(element+"\n", format, n, escaped(content))
	}
	if patch, _, shown := d.inView(); shown {
		for axis := range 3 {
			items += item("HDF", threeAxes(d.shape, 1), fmt.Sprint(file, ":/", patch, "/", positionValues, "/", axis))
		}
		return "3DSMesh", "X_Y_Z", items
	}
	if d.positions == "" {
		items = item("XML", 3, threeAxes(d.origin, 0)) + item("XML", 3, threeAxes(d.spacing, 1))
		return "3DCoRectMesh", "ORIGIN_DXDYDZ", items
	}
	for axis, n := range slices.Backward(d.shape) { // unlike all else, these go from x to z
		items += item("HDF", n, fmt.Sprint(file, ":/", d.positions, "/", axis))
	}
	return "3DRectMesh", "VXVYVZ", items + strings.Repeat(item("XML", 1, "0"), 3-len(d.shape))
}

// threeAxes lists the values, after as much padding as makes them three.
func threeAxes[T int | float64](values []T, padding T) string {
	all := append([]T{padding, padding, padding}, values...)
	return strings.Trim(fmt.Sprint(all[len(values):]), "[]")
}

func escaped(text string) string {
	var b strings.Builder
	_ = xml.EscapeText(&b, []byte(text)) // a Builder never fails
	return b.String()
}
