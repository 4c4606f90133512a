// Package demo holds what some examples share: it draws fields, and stops at errors.
//
// All ranks call [Curves] and [Map]. Rank 0 writes the picture to NAME.png, and its numbers to NAME.txt.
package demo

import (
	"fmt"
	"os"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/palette/moreland"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"

	"github.com/halogo/halogo/stencil"
)

// Check panics at an error, which bind.Main then prints as it ends all ranks.
func Check(err error) {
	if err != nil {
		panic(err)
	}
}

// Must returns v, and checks the error.
func Must[T any](v T, err error) T {
	Check(err)
	return v
}

const width = 20 * vg.Centimeter

// Curves draws fields of one axis over their indices, with a label each. The text has a line for each field.
func Curves(name string, fields []*stencil.Field[float64], labels ...string) error {
	p := plot.New()
	p.X.Label.Text = "cell"
	p.Legend.Top = true
	var rows [][]float64
	for i, f := range fields {
		values, err := f.Gather(f.Grid().Bounds())
		if err != nil {
			return err
		}
		if len(values) == 0 {
			continue
		}
		if err := addCurve(p, i, 1, values, labels[i]); err != nil {
			return err
		}
		rows = append(rows, values)
	}
	if rows == nil {
		return nil
	}
	return save(name, p, width*0.6, rows)
}

// Series draws values over time, from 0 on. One rank calls it.
func Series(name string, dt float64, values []float64, label string) error {
	p := plot.New()
	p.X.Label.Text = "time"
	p.Legend.Top = true
	if err := addCurve(p, 0, dt, values, label); err != nil {
		return err
	}
	return save(name, p, width*0.6, [][]float64{values})
}

func addCurve(p *plot.Plot, number int, spacing float64, values []float64, label string) error {
	points := make(plotter.XYs, len(values))
	for j, value := range values {
		points[j] = plotter.XY{X: float64(j) * spacing, Y: value}
	}
	line, err := plotter.NewLine(points)
	if err != nil {
		return err
	}
	line.Color, line.Width = plotutil.DarkColors[number%len(plotutil.DarkColors)], 1.5
	p.Add(line)
	p.Legend.Add(label, line)
	return nil
}

// Map draws a field of two axes, red where it is positive and blue where it is negative.
// The text has a line for each index of the first axis.
func Map(name string, f *stencil.Field[float64], label string) error {
	values, err := f.Gather(f.Grid().Bounds())
	if err != nil || len(values) == 0 {
		return err
	}
	if err := plotter.CheckFloats(values...); err != nil {
		return fmt.Errorf("%s: %w", label, err)
	}
	shape := f.Grid().Shape()
	rows := slices.Collect(slices.Chunk(values, shape[1]))
	colours := plotter.NewHeatMap(table(rows), moreland.SmoothBlueRed().Palette(255))
	p := plot.New()
	p.Title.Text = fmt.Sprintf("%s, from %.3g to %.3g", label, colours.Min, colours.Max)
	colours.Max = max(colours.Max, -colours.Min, 1e-300)
	colours.Min = -colours.Max
	colours.Rasterized = true
	p.Add(colours)
	p.HideAxes()
	return save(name, p, width*vg.Length(shape[1])/vg.Length(shape[0])+p.Title.TextStyle.Height(label), rows)
}

// table is a plotter.GridXYZ.
type table [][]float64

func (t table) Dims() (int, int)   { return len(t), len(t[0]) }
func (t table) X(i int) float64    { return float64(i) }
func (t table) Y(j int) float64    { return float64(j) }
func (t table) Z(i, j int) float64 { return t[i][j] }

func save(name string, p *plot.Plot, height vg.Length, rows [][]float64) error {
	var text []byte
	for _, row := range rows {
		for _, value := range row {
			text = fmt.Append(text, value, " ")
		}
		text[len(text)-1] = '\n'
	}
	if err := os.WriteFile(name+".txt", text, 0o666); err != nil {
		return err
	}
	return p.Save(width, height, name+".png")
}
