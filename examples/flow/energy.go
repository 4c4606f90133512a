package main

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

var columns = []string{"time", "kinetic_energy", "enstrophy", "density", "total_energy"}

func (s sample) row() []float64 {
	return []float64{s.Time, s.Kinetic, s.Enstrophy, s.Density, s.Energy}
}

// dissipation returns the rate at which the kinetic energy falls, between each two samples.
func dissipation(samples []sample) (rates plotter.XYs) {
	for i := 1; i < len(samples); i++ {
		a, b := samples[i-1], samples[i]
		rates = append(rates, plotter.XY{X: (a.Time + b.Time) / 2, Y: (a.Kinetic - b.Kinetic) / (b.Time - a.Time)})
	}
	return rates
}

// peakOf returns where a curve is highest, unless that is at one of its ends.
func peakOf(curve plotter.XYs) (x float64, found bool) {
	if len(curve) == 0 {
		return 0, false
	}
	top := slices.MaxFunc(curve, func(a, b plotter.XY) int { return cmp.Compare(a.Y, b.Y) })
	return top.X, top != curve[0] && top != curve[len(curve)-1]
}

// writeEnergy writes energy.csv and energy.png.
func writeEnergy(dir string, samples []sample, viscosity float64) error {
	records := [][]string{columns}
	for _, s := range samples {
		var record []string
		for _, value := range s.row() {
			record = append(record, fmt.Sprint(value))
		}
		records = append(records, record)
	}
	err := writeWhole(filepath.Join(dir, "energy.csv"), func(w io.Writer) error { return csv.NewWriter(w).WriteAll(records) })
	if err != nil {
		return err
	}
	return writeWhole(filepath.Join(dir, "energy.png"), func(w io.Writer) error { return drawEnergy(w, samples, viscosity) })
}

// drawEnergy shows the dissipation beside the part of it that the resolved vorticity accounts for.
func drawEnergy(w io.Writer, samples []sample, viscosity float64) error {
	var kinetic, resolved plotter.XYs
	for _, s := range samples {
		kinetic = append(kinetic, plotter.XY{X: s.Time, Y: s.Kinetic})
		resolved = append(resolved, plotter.XY{X: s.Time, Y: 2 * viscosity * s.Enstrophy / s.Density})
	}
	left, right := plot.New(), plot.New()
	left.Title.Text, right.Title.Text = "Mean kinetic energy", "Dissipation"
	left.X.Label.Text, right.X.Label.Text = "time", "time"
	right.Legend.Top, right.Legend.Left = true, true
	if err := plotutil.AddLines(left, kinetic); err != nil {
		return err
	}
	if err := plotutil.AddLines(right, "-dE/dt", dissipation(samples), "from the enstrophy", resolved); err != nil {
		return err
	}
	picture := vgimg.New(28*vg.Centimeter, 11*vg.Centimeter)
	margin := 4 * vg.Millimeter
	tiles := draw.Tiles{Rows: 1, Cols: 2, PadX: margin, PadLeft: margin, PadRight: margin, PadTop: margin, PadBottom: margin}
	panels := plot.Align([][]*plot.Plot{{left, right}}, tiles, draw.New(picture))
	left.Draw(panels[0][0])
	right.Draw(panels[0][1])
	_, err := vgimg.PngCanvas{Canvas: picture}.WriteTo(w)
	return err
}
