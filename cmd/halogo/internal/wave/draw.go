package wave

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/cmd/halogo/internal/picture"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
)

// thin returns the stride that leaves no more of n points than a picture can show, and how many it leaves.
func thin(n int) (stride, kept int) {
	const most = 2048 // over a panel's pixels
	stride = (n + most - 1) / most
	return stride, (n + stride - 1) / stride
}

// draw writes the picture: in 3-D, of the vertical plane nearest to the source.
func (s *solver[T]) draw(job *bind.Job) (err error) {
	z, y, drawing := s.depthAxis(), 0, job.World.Rank() == 0
	section := stencil.Box{Lo: slices.Clone(s.inside.Lo), Hi: slices.Clone(s.inside.Hi)}
	wavelet := fmt.Sprintf("%g Hz", s.freq)
	if s.signature != nil {
		wavelet = filepath.Base(s.waveletFile)
	}
	p := picture.Shot{
		Title: fmt.Sprintf("Acoustic shot, %s model: %s, order %d", filepath.Base(s.vp.name), wavelet, s.order),
		Time:  s.start() + float64(s.steps)*s.dt, SourceX: s.source[0], SourceZ: s.source[z],
		ReceiverZ: s.receiverDepth, Receivers: s.positions,
	}
	if z == 2 {
		y = int(math.Round(s.source[1] / s.spacing[1]))
		section.Lo[1], section.Hi[1] = section.Lo[1]+y, section.Lo[1]+y+1
		p.Section = fmt.Sprintf("y = %g m", float64(y)*s.spacing[1])
	}

	across, columns := thin(s.shape[0])
	down, rows := thin(s.shape[z])
	p.Model = picture.Panel{Columns: columns, Rows: rows, DX: float64(across) * s.spacing[0], DY: float64(down) * s.spacing[z]}
	p.Wavefield = p.Model
	for chunk := range section.Chunks(chunkPoints) {
		field, failed := s.u.Gather(chunk)
		if err = errors.Join(err, failed); err != nil || !drawing {
			continue
		}
		part, speeds := s.inModel(chunk), make([]float64, chunk.Len())
		err = s.vp.read(speeds, part)
		for n, index := range part.Points() {
			if index[0]%across == 0 && index[z]%down == 0 {
				p.Model.Values, p.Wavefield.Values = append(p.Model.Values, speeds[n]), append(p.Wavefield.Values, float64(field[n]))
			}
		}
	}
	if drawing && err == nil {
		if p.Record, err = s.recordPanel(y); err == nil {
			err = cli.WriteFile(s.png, p.WritePNG)
		}
	}
	return mpi.Agree(job.World, err)
}

// recordPanel reads the rows that are drawn. It shows the file's receivers, numbered from 1, or else those of the plane y.
func (s *solver[T]) recordPanel(y int) (picture.Panel, error) {
	count, first, pitch := s.rowShape()[0], 0.0, s.spacing[0]
	if s.positions != nil {
		y, first, pitch = 0, 1, 1
	}
	across, columns := thin(count)
	down, rows := thin(s.traces.Rows())
	interval := float64(s.recordEvery) * s.dt
	p := picture.Panel{
		Values: make([]float64, columns*rows), Columns: columns, Rows: rows,
		X0: first, DX: float64(across) * pitch, Y0: s.start() + interval, DY: float64(down) * interval,
	}
	row := make([]T, s.receiverCount())
	planes := len(row) / count
	for j := range rows {
		if err := s.traces.Read(j*down, row); err != nil {
			return p, err
		}
		for i := range columns {
			p.Values[i*rows+j] = float64(row[i*across*planes+y])
		}
	}
	return p, nil
}
