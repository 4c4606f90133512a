package checkpoint

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/halogo/halogo/stencil/internal/table"
)

// cloud is a set of particles in a frame, as a viewer gets it.
type cloud struct {
	file, name string
	count      int
	columns    []string // their paths within the set's group
	reversed   bool     // a viewer's x, y and z are the axes from the last, as they are for a grid's fields
}

// clouds returns the frame's sets that have particles.
func (f frame) clouds() (clouds []cloud) {
	for _, counts := range f.datasets {
		name, medium, _ := strings.Cut(counts.name, "/")
		if medium != table.OnGrid && medium != table.OnDomain {
			continue
		}
		c := cloud{file: f.file, name: name, reversed: medium == table.OnGrid}
		for _, d := range f.datasets {
			if column, within := strings.CutPrefix(d.name, name+"/"); within && column != medium {
				c.count, c.columns = d.shape[0], append(c.columns, column)
			}
		}
		if c.count > 0 {
			clouds = append(clouds, c)
		}
	}
	return clouds
}

// entriesOf returns the columns of a vector.
func (c cloud) entriesOf(vector string) []string {
	return slices.DeleteFunc(slices.Clone(c.columns), func(column string) bool { return path.Dir(column) != vector })
}

func (c cloud) item(column string) string {
	const element = `     <DataItem Format="HDF" NumberType="Float" Precision="8" Dimensions="%d">%s</DataItem>` + "\n"
	return fmt.Sprintf(element, c.count, escaped(c.file+":/"+c.name+"/"+column))
}

// write shows the particles at their attribute named position, or else at s.
func (c cloud) write(b *bytes.Buffer, time string) {
	axes := c.entriesOf(positionValues)
	if len(axes) == 0 || len(axes) > 3 {
		if axes = c.entriesOf("s"); c.reversed {
			slices.Reverse(axes)
		}
	}
	fmt.Fprintf(b, `   <Grid Name="%s" GridType="Uniform">
%s    <Topology TopologyType="Polyvertex" NumberOfElements="%d" NodesPerElement="1"/>
    <Geometry GeometryType="X_Y_Z">
`, escaped(c.name), time, c.count)
	for _, axis := range axes {
		b.WriteString(c.item(axis))
	}
	for range 3 - len(axes) {
		fmt.Fprintf(b, "     <DataItem ItemType=\"Function\" Function=\"$0 - $0\" Dimensions=\"%d\">\n %s     </DataItem>\n", c.count, c.item("id"))
	}
	b.WriteString("    </Geometry>\n")
	for _, column := range c.columns {
		fmt.Fprintf(b, "    <Attribute Name=\"%s\" AttributeType=\"Scalar\" Center=\"Node\">\n%s    </Attribute>\n", escaped(column), c.item(column))
	}
	b.WriteString("   </Grid>\n")
}
