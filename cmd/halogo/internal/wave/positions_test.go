package wave

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/halogo/halogo/internal/testing/must"
)

func anywhere([]float64) error { return nil }

func TestPositionsAsPeopleWriteThem(t *testing.T) {
	for name, text := range map[string]string{
		"commas":          "10.5,20\n1200,0.25",
		"spaced commas":   "10.5, 20\n1200 ,\t0.25,\n",
		"blanks":          "  10.5   20\n1.2e3\t 2.5D-1  \n",
		"tabs":            "x [m]\tz [m]\r10,5\t20\r1200\t0,25\r",
		"decimal commas":  "10,5 20\n1200 0,25\n",
		"spreadsheet":     "\ufeffsep=;\r\nLine 7;\r\n;\r\nX (m);Z (m)\r\n10,5;20,0\r\n;\r\n1200,000;0,250\r\n",
		"quotes":          "\"x\",\"z\"\n\"10,5\",\"20\"\n\"1200\",\"0,25\"\n",
		"comments":        "####\n### Line 1 ###\n# x and z of 2 geophones, 1 km apart\n% 1,2\n10.5 20 # first\n\n// 3 4\n1200 0.25\n",
		"other names":     "offset,level\n10.5,20\n1200,0.25\n",
		"other order":     "Survey 2024\nname depth_m x_m\nR1 20 10.5\nR2 0.25 1200\n",
		"index and notes": ",x,z,note\n0,10.5,20,\"wet, loose\"\n1,1200,0.25,\n",
		"numpy":           "# z x\n20 10.5\n0.25 1200\n",
		"utf-16":          "\xff\xfe1\x000\x00.\x005\x00\t\x002\x000\x00\n\x001\x002\x000\x000\x00\t\x00.\x002\x005\x00",
	} {
		got, err := parsePositions(text, 2, anywhere)
		if diff := cmp.Diff([][]float64{{10.5, 20}, {1200, 0.25}}, got); diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
	if diff := cmp.Diff([][]float64{{1.5, 2.5, 3}}, must.Get(parsePositions("z;x;y\n3;1,5;2,5", 3, anywhere))); diff != "" {
		t.Error(diff)
	}
}

func TestDoubtfulPositionsNameTheirLine(t *testing.T) {
	for text, phrases := range map[string][]string{
		"":                        {"no position"},
		"x,z\n# none\n":           {"no position"},
		"\x89HDF\r\n\x1a\n\x00":   {"not text"},
		"1O,20\n30,40":            {"line 1", `"1O"`},
		"10m,20m\n30,40":          {"line 1", `"10m"`},
		"10,20\r\n\r\nx,z":        {"line 3", `"x"`},
		"x,z\n#N/A,#REF!\n1,2":    {"line 2", "#N/A"},
		"1,2\n#DIV/0!,2":          {"line 2", "#DIV/0!"},
		"10,20\n30":               {"line 2", "1 value"},
		"10,20\n,40":              {"line 2", "not a plain number"},
		"x,z\n10,5,20,5":          {"line 2", "4 values"},
		"1 2 3":                   {"line 1", "2 axes"},
		"x,y,z\n1,2,3":            {"line 1", "the model has x,z"},
		"depth,offset\n1,2":       {"line 1", "column 1"},
		"x (km);z (km)\n1;2":      {"line 1", "metres"},
		"10\t20\n1,200\t20":       {"line 2", "thousands"},
		"1.200;20\n10,5;20":       {"line 1", "line 2", "thousands"},
		"\"1,200.5\",20\n10,20\n": {"line 1", "thousands"},
	} {
		must.Say(t, must.Err(parsePositions(text, 2, anywhere)), phrases...)
	}
}
