package wave

import (
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/halogo/halogo/internal/testing/must"
)

// parse reads positions for a model of 5 km.
func parse(text string, axes int) ([]float64, error) {
	return readPositions(strings.NewReader(text), axes, inModel)
}

func inModel(position []float64) error {
	if slices.Max(position) > 5000 {
		return errors.New("outside")
	}
	return nil
}

func TestPositionsAsPeopleWriteThem(t *testing.T) {
	for name, text := range map[string]string{
		"commas":           "10.5,20\n1200,0.25",
		"spaced commas":    "10.5, 20\n1200 ,\t0.25,\n",
		"blanks":           "  10.5   20\n1.2e3\t 2.5D-1  \n",
		"tabs":             "x [m]\tz [m]\r10,5\t20\r1200\t0,25\r",
		"decimal commas":   "10,5 20\n1200 0,25\n",
		"spreadsheet":      "\ufeffsep=;\r\nLine 7;\r\n;\r\nX (m);Z (m)\r\n10,5;20,0\r\n;\r\n1200,000;0,250\r\n",
		"quotes":           "\"x\",\"z\"\n\"10,5\",\"20\"\n\"1200\",\"0,25\"\n",
		"comments":         "####\n### Line 1 ###\n# x and z of 2 geophones, 1 km apart\n% 1,2\n10.5 20 # first\n\n// 3 4\n1200 0.25\n",
		"other names":      "offset,level\n10.5,20\n1200,0.25\n",
		"other order":      "Survey 2024\nname depth_m x_m\nR1 20 10.5\nR2 0.25 1200\n",
		"index and notes":  ",x,z,note\n0,10.5,20,\"wet, loose\"\n1,1200,0.25,\n",
		"numpy":            "# z x\n20 10.5\n0.25 1200\n",
		"marks in names":   "name,x,z\nWell #1,10.5,20 # first\n# R2,200,20\n##3,1,2\nA // B % 5!,1200,0.25\n",
		"quoted mark":      "name,x,z\n\"#1\",10.5,20\n\"# a note, as saved\",,\n\"# 2\" , \"1200\" , 0.25\n",
		"mark in header":   "Station #;x;z # local\n1;10.5;20\n2;1200;0.25\n",
		"names and tabs":   "name\tnote\tx\tz\nWell 1 2\t\t10.5\t20\nB\t\t1200\t0.25\n",
		"label":            "# columns: z x\n20,10.5\n0.25,1200\n",
		"label and units":  "% Columns = depth [m], x [m]\n20 10.5\n0.25 1200\n",
		"camel case":       "RecZ,RecX\n20,10.5\n0.25,1200\n",
		"unit column":      "x,z,unit,dip (deg),lon,lat\n10.5,20,m,3,4,52\n1200,0.25,Metres\n",
		"row of units":     "x,z\n[m],[m]\n10.5,20\n1200,0.25\n",
		"lines in a cell":  "\"z\n(m)\",x,note\n20,10.5,\"wet,\n\n\"\"loose\"\"\"\n0.25,1200,5\" pipe\n",
		"markdown":         "| x | z |\n|---|--:|\n| 10.5 | 20 |\n| 1200 | 0.25 |\n",
		"sentence":         "Receivers at x and z\n10.5,20\n1200,0.25\n",
		"numbers in title": "Survey 12 2024\nx,z\n10.5,20\n1200,0.25\n",
		"harmless units":   "# dd/mm/yyyy, speeds in km/s, 5 cm spikes\nx,z\n10.5,20\n1200,0.25\n",
		"three decimals":   "10.500\t20.000\n1200.000\t0.250\n",
		"utf-16":           "\xff\xfe1\x000\x00.\x005\x00\t\x002\x000\x00\n\x001\x002\x000\x000\x00\t\x00.\x002\x005\x00",
	} {
		got, err := parse(text, 2)
		if diff := cmp.Diff([]float64{10.5, 20, 1200, 0.25}, got); diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
	if diff := cmp.Diff([]float64{1.5, 2.5, 3}, must.Get(parse("z;x;y\n3;1,5;2,5", 3))); diff != "" {
		t.Error(diff)
	}
}

func TestDoubtfulPositionsNameTheirLine(t *testing.T) {
	for text, phrases := range map[string][]string{
		"":                                     {"no position"},
		"x,z\n# none\n":                        {"no position"},
		"\x89HDF\r\n\x1a\n\x00":                {"not text"},
		"1O,20\n30,40":                         {"line 1", `"1O"`},
		"10m,20m\n30,40":                       {"line 1", `"10m"`},
		"10,20\r\n\r\nx,z":                     {"line 3", `"x"`},
		"x,z\n#N/A,#REF!\n1,2":                 {"line 2", "#N/A"},
		"1,2\n#DIV/0!,2":                       {"line 2", "#DIV/0!"},
		"10,20\n30":                            {"line 2", "1 value"},
		"10,20\n,40":                           {"line 2", "not a plain number"},
		"x,z\n10,5,20,5":                       {"line 2", "4 values"},
		"1 2 3":                                {"line 1", "2 axes"},
		"x,y,z\n1,2,3":                         {"line 1", "the model has x,z"},
		"depth,offset\n1,2":                    {"line 1", "column 1"},
		"x (km);z (km)\n1;2":                   {"line 1", "metres"},
		"name,x,z\nA,100 m,20 m\nB,1,2":        {"line 2", `"100 m"`},
		"name,x,z\nA,n/a,n/a\nB,1,2":           {"line 2", `"n/a"`},
		"name,x,z\nA\nB,1,2":                   {"line 2", "1 value"},
		"name,x,z\nA,,\nB,1,2":                 {"line 2", "1 value"},
		"name,x,z\nA,n/a,n/a\nname,x,z\nB,1,2": {"line 2"},
		"name,x,z\nA,ten,two\n":                {"line 2", "no position"},
		"n/a,n/a\n1,2":                         {"line 1", `"n/a"`},
		"A 1 2\nname x z\nB 3 4":               {"line 1", "above the header"},
		"name,x,z\n#1,10,20\nB,1,2":            {"line 2", "a row or a comment"},
		"name,x,z\nB,1,2\n% 5,n/a,20":          {"line 3", "a row or a comment"},
		"x,z,note\n1,2,\"\n3,4,\"\n":           {"line 2", "quote"},
		"x,z,note\n1,2,\"wet":                  {"line 2", "quote"},
		"name,x,z\nA,1,2\nTotal,1,2":           {"line 3", "remove it"},
		"x,z,Einheit\n1,2,km":                  {"line 2", "another unit"},
		"x (°),z\n1,2":                         {"line 1", "metres"},
		"x (10^3 m),z\n1,2":                    {"line 1", "metres"},
		"x_µm,z\n1,2":                          {"line 1", "metres"},
		"# lon depth\n1 2":                     {"line 1", "degrees"},
		"1.250;20.000":                         {"line 1", "thousands"},
		"A,1,2":                                {"line 1", "need a header"},
		"x (ftUS),z (ftUS)\n1,2":               {"line 1", "metres"},
		"x (mi),z\n1,2":                        {"line 1", "metres"},
		"x [furlong],z\n1,2":                   {"line 1", "furlong"},
		"XKm ZKm\n1 2":                         {"line 1", "km"},
		"x_in,z_in\n1,2":                       {"line 1", "x_in"},
		"x,z\nft,ft\n1,2":                      {"line 2", "ft"},
		"lon,lat\n1,2":                         {"line 1", "metres"},
		"# longitude latitude\n1 2":            {"line 1", "degrees"},
		"x,elevation\n1,2":                     {"line 1", "z down"},
		"ix,iz\n1,2":                           {"line 1", "metres"},
		"x,z,unit\n1,2,m\n3,4,km":              {"line 3", "another unit"},
		"Positions in km\nx,z\n100,20":         {"line 1", "km"},
		"x,z\n100,20\n# units: feet":           {"line 3", "feet"},
		"1,2 # km":                             {"line 1", "km"},
		"# every 0.5 km\n0.5,0.02\n1,0.02":     {"line 1", "km"},
		"# every 50 ft\n50,20":                 {"line 1", "ft"},
		"# depth, then offset\n1 2":            {"line 2", "z,x", "header"},
		"# 1: z\n# 2: x\n1 2":                  {"line 3", "z,x", "header"},
		"1 2\n# z x\n3 4":                      {"line 2", "another order"},
		"0,1\n10,20":                           {"line 1", "pandas"},
		"x=100,z=20\n1,2":                      {"line 1", `"x=100"`, "title"},
		"x=100 z=20\n1,2":                      {"line 1", "title"},
		"R1 z: 20,x 100\n1,2":                  {"line 1", "title"},
		"E100;D20\n1;2":                        {"line 1", `"E100"`},
		"# unit: furlong\n1,2":                 {"line 1", "furlong"},
		"Units are chains\nx,z\n1,2":           {"line 1", "chains"},
		"1,2 # uom=rod":                        {"line 1", "rod"},
		"# positions in grid points\n1,2":      {"line 1", "grid points"},
		"1,250;20":                             {"line 1", "thousands"},
		"1,250;2,500":                          {"line 1", "thousands"},
		"1.250;20":                             {"line 1", "thousands"},
		"1.250\t1.500":                         {"line 1", "thousands"},
		"1,2\n5001,2":                          {"line 2", "outside"},
		strings.Repeat("a\n", 2000):            {"no position"},
		"10\t20\n1,200\t20":                    {"line 2", "thousands"},
		"1.200;20\n10,5;20":                    {"line 1", "line 2", "thousands"},
		"\"1,200.5\",20\n10,20\n":              {"line 1", "thousands"},
	} {
		must.Say(t, must.Err(parse(text, 2)), phrases...)
	}
}

func TestPositionsThatOnlySeemDoubtful(t *testing.T) {
	for text, want := range map[string][]float64{
		"x,z\n0,1":                    {0, 1},
		"1.250,20":                    {1.25, 20},
		"1,25;20":                     {1.25, 20},
		"100,125;2,500":               {100.125, 2.5},
		"Survey 2024 line 7\n1,2":     {1, 2},
		"# source: x=5, z=7\n1,2":     {1, 2},
		"# units: x and z in m\n1,2":  {1, 2},
		"Source x=5, z=7\nz1,x1\n2,1": {1, 2},
		"# Units: SI\n1,2":            {1, 2},
		"1.250;20.5":                  {1.25, 20.5},
		"100.125\t2.500":              {100.125, 2.5},
	} {
		if got, err := parse(text, 2); !slices.Equal(got, want) || err != nil {
			t.Errorf("%q gives %v and %v", text, got, err)
		}
	}
}

func TestEmptyLinesTakeNoMemory(t *testing.T) {
	text := io.MultiReader(strings.NewReader(strings.Repeat("\n", 2<<20)), strings.NewReader("1,2"))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	got := must.Get(readPositions(text, 2, inModel))
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 1<<20 || len(got) != 2 {
		t.Errorf("it took %d bytes to read %v", used, got)
	}
}
