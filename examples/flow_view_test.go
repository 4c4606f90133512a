package examples

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/xml"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/halogo/halogo/internal/native/hdf5"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
)

func needHDF5(t *testing.T) {
	if _, _, err := hdf5.Library(); err != nil {
		testenv.Missing(t, testenv.HDF5, err)
	}
}

// vtkFile is what the tests read of a collection, a file of pieces or a piece.
type vtkFile struct {
	Times []struct {
		File string `xml:"file,attr"`
	} `xml:"Collection>DataSet"`
	Pieces []struct {
		Source string `xml:",attr"`
	} `xml:"PUnstructuredGrid>Piece"`
	Points string   `xml:"UnstructuredGrid>Piece>Points>DataArray"`
	Values []string `xml:"UnstructuredGrid>Piece>PointData>DataArray"`
	Cells  []string `xml:"UnstructuredGrid>Piece>Cells>DataArray"`
}

func readVTK(t *testing.T, path ...string) (f vtkFile) {
	must.OK(t, xml.Unmarshal(must.Get(os.ReadFile(filepath.Join(path...))), &f))
	return f
}

func vtkArray[T any](t *testing.T, text string) []T {
	data := must.Get(base64.StdEncoding.DecodeString(text))
	values := make([]T, int(binary.LittleEndian.Uint64(data))/binary.Size(*new(T)))
	must.OK(t, binary.Read(bytes.NewReader(data[8:]), binary.LittleEndian, values))
	return values
}

// checkFlowViews demands that the first of some times fills the box with a flow whose second velocity is x*z/9 + y.
func checkFlowViews(t *testing.T, dir string, times int) {
	list := readVTK(t, dir, "flow.pvd").Times
	if len(list) != times {
		t.Fatalf("ParaView gets the times %v", list)
	}
	var volume float64
	for _, piece := range readVTK(t, dir, list[0].File).Pieces {
		f := readVTK(t, dir, "views", piece.Source)
		points, velocity := vtkArray[[3]float64](t, f.Points), vtkArray[[3]float32](t, f.Values[1])
		for _, c := range vtkArray[[8]int64](t, f.Cells[0]) {
			first := points[c[0]]
			volume += (points[c[1]][0] - first[0]) * (points[c[3]][1] - first[1]) * (points[c[4]][2] - first[2])
		}
		for i, p := range points {
			if want := p[0]*p[2]/9 + p[1]; !(math.Abs(float64(velocity[i][1])-want) < 1e-6) {
				t.Fatalf("at %v the views have the velocity %v", p, velocity[i])
			}
		}
	}
	agree(t, "the volume in the views", volume, 8*math.Pi*math.Pi*math.Pi, 1e-12)
}
