package examples

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/internal/testing/mpirun"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
)

type flowSummary struct {
	Steps     int
	Kinetic   float64 `json:"kinetic_energy"`
	Enstrophy float64
	Density   float64
	Energy    float64 `json:"total_energy"`
	Distance  float64 `json:"l2_error"`
	Peak      float64 `json:"peak_time"`
}

// flowCommand has no launcher for 0 ranks. Of its arguments, the first are parted at spaces.
func flowCommand(t *testing.T, ranks int, flags string, more ...string) *exec.Cmd {
	cmd := exec.Command(build(t, "flow"), slices.Concat(strings.Fields(flags), more)...)
	if ranks > 0 {
		cmd = mpirun.All(t)[0].Command(t, 5*time.Minute, ranks, cmd.Args...)
	}
	return cmd
}

func flow(t *testing.T, ranks int, flags string, more ...string) (s flowSummary) {
	t.Helper()
	out := output(t, flowCommand(t, ranks, flags+" --json", more...))
	must.OK(t, json.Unmarshal([]byte(strings.Trim(out, "\x00")), &s))
	return s
}

// flowFails demands an exit code, and one line with some phrases.
func flowFails(t *testing.T, cmd *exec.Cmd, code int, phrases ...string) {
	t.Helper()
	out, _ := cmd.CombinedOutput()
	must.Say(t, errors.New(string(out)), phrases...)
	if cmd.ProcessState.ExitCode() != code || strings.Contains(string(out), "goroutine") {
		t.Errorf("%v ends with %v, want %d:\n%s", cmd, cmd.ProcessState, code, out)
	}
}

// briefly is for runs on the CPU that take less time than their kernels would to compile.
func briefly(t *testing.T) {
	t.Setenv("HALOGO_DEVICE", "cpu")
	t.Setenv("HALOGO_CC", "none")
}

func agree(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance*math.Abs(want)) {
		t.Errorf("%s is %v, want %v to %g", what, got, want, tolerance)
	}
}

const heatedWalls = "--degree 2 --dt 0.002 --viscosity 0.05 --wall floor=isothermal,70 --wall lid=isothermal,72,1,0,0.5 "

// The references are from PyFR 3.1 and its OpenMP back end, with the settings in ci/peers/flow.py. The first is what
// "python3 -m peers pyfr --device cpu --box 4 --dt 0.002" prints. For the others those settings had the flags' degree,
// step, viscosity and penalty, and the walls no-slp-isot-wall (with a cpTw of 3.5 T), no-slp-adia-wall and slp-adia-wall.
func TestFlowAgreesWithPyFR(t *testing.T) {
	onCPUAndRealGPU(t, func(t *testing.T) {
		check := func(s flowSummary, kinetic, enstrophy, tolerance float64) {
			t.Helper()
			agree(t, "the kinetic energy", s.Kinetic, kinetic, tolerance)
			agree(t, "the enstrophy", s.Enstrophy, enstrophy, tolerance)
		}
		if !testing.Short() {
			check(flow(t, 0, "--box 4 --degree 3 --dt 0.002 --steps 100"), 0.12489883040157654, 0.37578558088458885, 1e-12)
		}
		t.Setenv("HALOGO_CC", "none")
		heated := heatedWalls + "--steps 20 --mesh " + saved(t, channel().text("4.1"))
		check(flow(t, 0, heated), 0.12824178897830207, 0.6155764205698826, 1e-12)
		check(flow(t, 0, heated+" --precision 32"), 0.12824178897830207, 0.6155764205698826, 1e-5)
		adiabatic := "--degree 2 --dt 0.002 --viscosity 0.05 --wall floor=adiabatic --wall lid=adiabatic --steps 20 --mesh "
		check(flow(t, 0, adiabatic+saved(t, channel().text("2.2"))), 0.11312852241274605, 0.4167115818129842, 1e-12)

		// Gmsh made these curved meshes. The enstrophy is left out, as PyFR takes another state on a slip wall for it.
		references := []float64{0.20250925418634558, 0.2007685267364607, 0.206488777711437}
		for i, want := range references[:testenv.Extent(3, 1)] {
			flags := fmt.Sprintf("--mesh testdata/duct%d.msh --degree %[1]d --dt 0.0005 --steps 10 --viscosity 0", i+2)
			agree(t, flags, flow(t, 0, flags, "--wall", "side walls=slip").Kinetic, want, 1e-12)
		}
	})
}

func TestFlowConvergesAtOrderDegreePlusOne(t *testing.T) {
	onCPUAndRealGPU(t, func(t *testing.T) {
		t.Setenv("HALOGO_TUNE", "0")
		check := func(degree int, flags string, coarse, fine int) {
			t.Helper()
			distance := func(n int) float64 { return flow(t, 0, fmt.Sprintf(flags, n), "--degree", fmt.Sprint(degree)).Distance }
			order := math.Log(distance(coarse)/distance(fine)) / math.Log(float64(fine)/float64(coarse))
			if !(math.Abs(order-float64(degree+1)) < 0.25) {
				t.Errorf("%s converges at order %.3f with degree %d", flags, order, degree)
			}
		}
		const vortex = "--case vortex --time 0.2 --box %d,%[1]d,1"
		check(2, vortex, 10, testenv.Extent(40, 20))
		if !testing.Short() {
			check(3, vortex, 10, 20)
			check(4, vortex, 20, 30)
		}
		t.Setenv("HALOGO_CC", "none")
		check(2, "--case couette --time 0.2 --box 1,%d,1", 2, 4)
	})
}

// In curved elements whose faces meet in any way, a uniform stream stays as it is, and any flow keeps its totals.
func TestFlowConservesOnAWarpedMesh(t *testing.T) {
	briefly(t)
	flags := "--degree 2 --viscosity 0.05 --dt 0.002 --mesh " + saved(t, scrambled([3]int{3, 3, 3}, func(p [3]float64) [3]float64 {
		bump := 0.3 * math.Sin(p[0]+1) * math.Sin(p[1]+2) * math.Cos(p[2])
		return [3]float64{p[0] + bump, p[1] - bump, p[2] + 0.2*math.Sin(p[0])}
	}).text("2.2"))
	uniform := saved(t, "\ufeffflow := func(x, y, z, t) { return 2, vec(1, -2, 3), 5 } // no end of line")
	s := flow(t, 0, flags+" --steps 5 --start "+uniform)
	if agree(t, "the stream's kinetic energy", s.Kinetic, 14, 1e-13); !(s.Enstrophy < 1e-24) {
		t.Errorf("the stream has the enstrophy %g", s.Enstrophy)
	}
	before, after := flow(t, 0, flags+" --steps 0"), flow(t, 0, flags+" --steps 5")
	agree(t, "the density", after.Density, before.Density, 1e-14)
	agree(t, "the total energy", after.Energy, before.Energy, 1e-14)
	if after.Kinetic == before.Kinetic {
		t.Error("nothing has moved")
	}
}

func TestFlowIsTheSameOnAnyRanksAndDevice(t *testing.T) {
	cudatest.Device(t) // leaves its choice in the environment
	briefly(t)
	// The initial flow calls no function of a library, so its bits are the same everywhere.
	start := saved(t, "flow := func(x, y, z, t) { return 1 + x*y/90, vec(y, z*x/9, -x)/3, 70 + z }")
	flags := heatedWalls + "--steps 3 --start " + start + " --mesh " + saved(t, channel().text("2.2"))
	one := flow(t, 0, flags)
	if three := flow(t, 3, flags); three != one {
		t.Errorf("one rank has %+v, and three %+v", one, three)
	}
	const few = "--box 2,1,1 --degree 2 --steps 2"
	if one, three := flow(t, 0, few), flow(t, 3, few); three != one {
		t.Errorf("with two elements, one rank has %+v, and three %+v", one, three)
	}
	t.Run("gpu", func(t *testing.T) {
		if testing.Short() {
			flags = "--case couette --degree 2 --steps 0"
			one = flow(t, 0, flags)
		}
		t.Setenv("HALOGO_DEVICE", "cuda")
		if got := flow(t, testenv.Extent(2, 0), flags); got != one {
			t.Errorf("the CPU has %+v, and the GPU %+v", one, got)
		}
	})
}

func TestFlowDissipatesMostBetween8And9AndAHalf(t *testing.T) {
	cudatest.RealDevice(t)
	if peak := flow(t, 0, "--box 24 --time 10").Peak; peak < 8 || peak > 9.5 {
		t.Errorf("the dissipation peaks at t = %v", peak)
	}
}

func TestFlowNamesTheElementThatFails(t *testing.T) {
	briefly(t)
	// Element 20 has its middle at (0, -2.1, 2.1). The jet there is so fast that a step makes the pressure negative.
	const flags = "--box 3 --degree 2 --dt 0.002 --steps 9 --start "
	hole := saved(t, "flow := func(x, y, z, t) { return 1, vec(0, 0, 0), where(abs(x) < 1 && y < -1.1 && z > 1.1, -3, 1) }")
	flowFails(t, flowCommand(t, 0, flags+hole), 2, "initial flow", "element 20,", "the pressure -3")
	jet := saved(t, `flow := func(x, y, z, t) {
		return 1, vec(where(abs(x) + abs(y + 2.1) + abs(z - 2.1) < 0.1, 50, 0), 0, 0), 1
	}`)
	for _, ranks := range []int{0, 3} {
		flowFails(t, flowCommand(t, ranks, flags+jet), 1, "in step 1,", "element 20,", "the pressure -", "--dt")
	}
}

func TestFlowRefusesBadFlags(t *testing.T) {
	briefly(t)
	for flags, want := range map[string]string{
		"--degree 5":                      "2, 3 or 4",
		"--dt 0":                          "positive",
		"--time NaN":                      "finite",
		"--time 1 --steps 1":              "not both",
		"--box 2,2":                       "or three",
		"--case jet":                      "couette, taylor-green, vortex",
		"--save-every 5":                  "--output",
		"--wall y0=sticky":                "adiabatic",
		"--wall y0=isothermal,-1":         "positive",
		"--wall y0=slip":                  `"y1" has no condition`,
		"--wall top=slip":                 `"top"`,
		"--mesh absent.msh":               "absent.msh",
		"--box 1 --start " + os.DevNull:   "must define flow",
		"--box 1 --time 1e30 --degree 2 ": "too many",
	} {
		flowFails(t, flowCommand(t, 0, flags), 2, want)
	}
}

func TestFlowReadsMeshesAsTheyAreSaved(t *testing.T) {
	briefly(t)
	const flags = heatedWalls + "--steps 1 --mesh "
	clean := channel().text("4.1")
	want := flow(t, 0, flags+saved(t, clean))
	untidy := strings.NewReplacer("\n", " \r\n\r\n", "$Entities", "$Comments\nnone\n$EndComments\n$Entities", " 1 4 0", " 1 -4 0")
	if got := flow(t, 0, flags+saved(t, "\ufeff"+strings.TrimSpace(untidy.Replace(clean)))); got != want {
		t.Errorf("an untidy file gives %+v, and a clean one %+v", got, want)
	}
	twice := channel()
	twice.hexes = append(twice.hexes, twice.hexes...)
	if got := flow(t, 0, flags+saved(t, twice.text("2.2"))); got != want {
		t.Errorf("a volume in two groups gives %+v, and in one %+v", got, want)
	}
}

func TestFlowRefusesBadMeshes(t *testing.T) {
	briefly(t)
	refused := func(text string, phrases ...string) {
		t.Helper()
		flowFails(t, flowCommand(t, 0, heatedWalls+"--mesh "+saved(t, text)), 2, phrases...)
	}
	spoiled := func(spoil func(m *testMesh), phrases ...string) {
		t.Helper()
		m := channel()
		spoil(m)
		refused(m.text("2.2"), phrases...)
	}
	spoiled(func(m *testMesh) { m.hexes[6] = slices.Concat(m.hexes[6][4:], m.hexes[6][:4]) }, "element 7,", "inside out")
	spoiled(func(m *testMesh) { m.hexes[6][0] = m.hexes[6][1] }, "element 7 ", "twice")
	spoiled(func(m *testMesh) { m.hexes[6][0] = 999 }, "element 7 ", "999")
	spoiled(func(m *testMesh) { m.hexes[6] = m.hexes[6][1:] }, "element 7 ", "7 nodes")
	spoiled(func(m *testMesh) { m.groups[2] = m.groups[2][1:] }, "element ", "no neighbour")
	spoiled(func(m *testMesh) { m.groups[2] = append(m.groups[2], m.groups[3][0]) }, "element ", "another boundary")
	spoiled(func(m *testMesh) { m.nodes[m.groups[0][0][0]-1][2] += 0.01 }, "element ", "misses")
	spoiled(func(m *testMesh) { m.names[1] = "periodic_9_r" }, "no single partner")
	spoiled(func(m *testMesh) { m.hexes = nil }, "no hexahedra")
	text := channel().text("2.2")
	refused(strings.Replace(text, "\n7 5 2", "\n7 4 2", 1), "element 7 ", "type 4")
	refused(strings.Replace(text, "2.2 0 8", "4.1 1 8", 1), "input:2:", "ASCII")
	refused(text[:len(text)-len("$EndElements\n")], "ends within")
	refused("solid cube\n", "input:1:", "Gmsh")
}

func TestFlowChecksElementsAllOver(t *testing.T) {
	briefly(t)
	flags := "--degree 2 --steps 1 --start " + saved(t, "flow := func(x, y, z, t) { return 2, vec(1, -2, 3), 5 }") + " --mesh "
	// at picks a node by how many of its coordinates are in the middle of the box, and how many on its sides.
	at := func(inner, outer int) func([3]float64) bool {
		return func(p [3]float64) bool {
			counts := map[float64]int{}
			for _, x := range p {
				counts[math.Round(math.Abs(x))]++
			}
			return counts[0] == inner && counts[3] == outer
		}
	}
	for _, count := range []int{8, 1} { // the second has neighbours of a lower order
		s := flow(t, 0, flags+saved(t, quadratic(count).moved(0.1, at(0, 0))))
		agree(t, "the stream's kinetic energy", s.Kinetic, 14, 1e-13)
		for _, picks := range []func([3]float64) bool{at(1, 0), at(0, 1), at(0, 2)} {
			mesh := saved(t, quadratic(count).moved(0.05, picks))
			flowFails(t, flowCommand(t, 0, flags+mesh), 2, "element 1,", "meets that of element", "curved")
		}
	}
	// The corner in the middle of the box folds once it has moved by a third of an edge.
	flow(t, 0, flags+saved(t, quadratic(0).moved(0.33*math.Pi, at(3, 0))))
	flowFails(t, flowCommand(t, 0, flags+saved(t, quadratic(0).moved(0.34*math.Pi, at(3, 0)))), 2, "element ", "folded")
}

func TestFlowQuotesOnlyTheUsersText(t *testing.T) {
	briefly(t)
	for body, want := range map[string]string{
		"return 1, vec(0, 0, 0, 1), 1 }":         "three entries",
		"return 1, vec(0, 0), 1 }":               "three entries",
		"return 1, x, 1 }":                       "three entries",
		"return 1, vec(0, 0, 0) }":               "three results",
		"return 1, vec(0, 0, 0), 1":              "brackets",
		"\n\treturn 1, vec(0, speed, 0), 1\n}\n": "input: line 2, column 19",
	} {
		cmd := flowCommand(t, 0, "--box 1 --degree 2 --start "+saved(t, "flow := func(x, y, z, t) {"+body))
		out, _ := cmd.CombinedOutput()
		quotes := strings.Contains(string(out), "column")
		if cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), want) || quotes != strings.Contains(want, "column") {
			t.Errorf("%q ends with %v:\n%s", body, cmd.ProcessState, out)
		}
	}
}

func TestFlowKeepsACasesWallsAndKnowsWhenItIsExact(t *testing.T) {
	briefly(t)
	const couette = "--case couette --degree 2 --dt 0.001 --steps 2 "
	plain, walled := flow(t, 0, couette), flow(t, 0, couette+"--wall z0=slip --wall z1=slip")
	agree(t, "the enstrophy between slip walls", walled.Enstrophy, plain.Enstrophy, 1e-6)
	const vortex = "--case vortex --degree 2 --steps 0 "
	for flags, exact := range map[string]bool{
		couette + "--viscosity 0.1 --gamma 1.2 --prandtl 1":     true,
		couette + "--wall y0=isothermal,1":                      true,
		couette + "--wall y0=adiabatic":                         false,
		vortex + "--box 2 --gamma 1.2":                          true,
		vortex + "--box 2 --viscosity 0.5":                      false,
		vortex + "--box 2 --wall x0=slip --wall x1=slip":        false,
		vortex + "--mesh " + saved(t, quadratic(0).text("2.2")): false,
	} {
		if distance := flow(t, 0, flags).Distance; (distance > 0) != exact {
			t.Errorf("%s has the error %v", flags, distance)
		}
	}
}

func TestFlowStartsAgainAfterAFailure(t *testing.T) {
	needHDF5(t)
	briefly(t)
	dir := t.TempDir()
	read := func(name string) string { return string(must.Get(os.ReadFile(filepath.Join(dir, name)))) }
	flags := "--box 2 --degree 2 --output " + dir
	flowFails(t, flowCommand(t, 2, flags+" --dt 0.06 --steps 200 --view-every 1"), 1, "another --output")
	table, views := read("energy.csv"), len(readVTK(t, dir, "flow.pvd").Times)
	if last := fmt.Sprintf("\n%v,", float64(views-1)*0.06); views < 3 || !strings.Contains(table, last) || strings.Contains(table, "NaN") {
		t.Errorf("after %d views, the failed run has the energies\n%s", views, table)
	}
	must.OK(t, os.WriteFile(filepath.Join(dir, "views", "notes"), []byte("mine"), 0o666))
	flow(t, 0, flags+" --dt 0.01 --steps 7")
	if list := readVTK(t, dir, "flow.pvd").Times; len(list) != 1 {
		t.Errorf("ParaView gets the times %v", list)
	}
	if table := read("energy.csv"); strings.Count(table, "\n") != 3 || !strings.Contains(table, "\n0.07,") {
		t.Errorf("seven steps have the energies\n%s", table)
	}
	if read("earlier-1/energy.csv") != table || read("views/notes") != "mine" {
		t.Error("a file has changed")
	}
	for _, view := range readVTK(t, dir, "earlier-1", "flow.pvd").Times {
		readVTK(t, dir, "earlier-1", "views", readVTK(t, dir, "earlier-1", view.File).Pieces[1].Source)
	}
}

func TestFlowResumesOnlyWithTheSameBoundaries(t *testing.T) {
	needHDF5(t)
	briefly(t)
	m, flags := channel(), heatedWalls+"--steps 1 --output "+t.TempDir()+" --mesh "
	flow(t, 0, flags+saved(t, m.text("2.2")))
	slices.Reverse(m.groups[2])
	flow(t, 0, flags+saved(t, m.text("4.1")))
	m.names[2], m.names[3] = m.names[3], m.names[2]
	flowFails(t, flowCommand(t, 0, flags+saved(t, m.text("2.2"))), 2, "boundary groups", "another --output")
}

func TestFlowResumesOnOtherRanks(t *testing.T) {
	needHDF5(t)
	briefly(t)
	whole, parts := t.TempDir(), t.TempDir()
	start := saved(t, "flow := func(x, y, z, t) { return 2, vec(1, x*z/9 + y, 0), 100 }")
	flags := "--box 3,2,2 --degree 2 --dt 0.002 --sample-every 2 --view-every 4 --save-every 2 --start " + start + " --output "
	want := flow(t, 0, flags+whole+" --steps 6")
	flow(t, 3, flags+parts+" --steps 3")
	if got := flow(t, 2, flags+parts+" --steps 6"); got != want {
		t.Errorf("the resumed run has %+v, and the whole one %+v", got, want)
	}
	read := func(dir, name string) string { return string(must.Get(os.ReadFile(filepath.Join(dir, name)))) }
	if table := read(parts, "energy.csv"); table != read(whole, "energy.csv") || strings.Count(table, "\n") != 5 {
		t.Errorf("the resumed run has the energies\n%s", table)
	}
	if !strings.HasPrefix(read(parts, "energy.png"), "\x89PNG") {
		t.Error("there is no plot")
	}
	checkFlowViews(t, parts, 4)
	flowFails(t, flowCommand(t, 0, flags+parts+" --steps 5"), 2, "past step 5")
	flowFails(t, flowCommand(t, 0, flags+parts+" --steps 9 --viscosity 0.01"), 2, "viscosity was")
	flowFails(t, flowCommand(t, 0, flags+parts+" --steps 9 --box 2,3,2"), 2, "mesh was")
}
