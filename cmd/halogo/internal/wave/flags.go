package wave

import (
	"flag"
	"math"
	"strings"

	"github.com/halogo/halogo/cmd/halogo/internal/cli"
)

const about = `usage: halogo wave [flags]

Fires one shot or many in a 2-D or 3-D velocity model and records the acoustic
wave. Units are m, s and m/s. Lists are comma-separated in axis order, x,z or
x,y,z, where z is depth. Positions count from the model's first point, and may
lie between points. A file is SEG-Y if its name ends in .sgy or .segy.

With --checkpoint, SIGTERM, SIGINT or SIGUSR1 to any rank makes all ranks save
and exit with code 75.`

// settings are the flags. Zero, nil or NaN stands for a default that depends on the model.
type settings struct {
	model, units, axes               string
	shape                            []int
	spacing, source                  []float64
	order, steps, damping, precision int
	dt, freq, receiverDepth          float64
	sinc                             int
	cpml                             bool // the padding is a matched layer
	freeSurface                      bool
	out, png                         string
	receiverFile                     string
	recordEvery, groups              int
	shotFile, waveletFile            string
	waveletDt                        float64
	saving
}

// saving is the flags about checkpoints.
type saving struct {
	folder      string
	every, keep int
	resume      bool
}

func readFlags(args []string) (settings, *cli.Flags) {
	s := settings{order: 8, damping: 40, precision: 32, freq: 10, receiverDepth: math.NaN(), recordEvery: 1, saving: saving{every: 1000, keep: 3}}
	f := cli.NewFlags("wave", about)
	f.StringVar(&s.model, "model", "",
		"`FILE[:DATASET]`: speeds in a SEG-Y or HDF5 file; without DATASET, its only one\n"+
			"(default: a built-in layered model with a dome)")
	f.StringVar(&s.units, "units", "", "`UNIT`: of the speeds in --model, such as m/s, km/s or ft/s\n"+
		"(default: the dataset's units attribute, or else m/s)")
	f.StringVar(&s.axes, "axes", "", "`LIST`: the axes of --model as h5py shows them, such as z,x; "+
		"-z if the bottom comes first\n(default: by the names of the dataset's dimensions, or else x,z or x,y,z)")
	cli.Numbers(f, &s.shape, "shape", "`NX,[NY,]NZ`: points of the built-in model (default: 401,201),\n"+
		"or of a SEG-Y model whose headers do not tell them")
	cli.Numbers(f, &s.spacing, "spacing", "`H[,H...]`: distance between points, one number or one an axis\n"+
		"(default: the dataset's spacing attribute, or by SEG-Y's headers; 10 in the built-in model)")
	cli.Number(f, &s.order, "order", "`N`: order of accuracy in space, even, from 2 to 16 (default: 8)", func(n int) string {
		return cli.Want(n >= 2 && n <= 16 && n%2 == 0, "an even number from 2 to 16")
	})
	cli.Number(f, &s.dt, "dt", "`SECONDS`: time step (default: 0.9 of the stability limit,\n2/(vmax*sqrt(sum over axes of sum|w|/h^2)), where w are the weights of the difference)", cli.Positive[float64])
	cli.Number(f, &s.steps, "steps", "`N`: time steps (default: as many as the wavelet takes to reach the bottom\nand return, at the mean of the least and the greatest speed)", cli.Positive[int])
	cli.Number(f, &s.freq, "freq", "`HZ`: peak frequency of the Ricker wavelet, which peaks at time 1/freq (default: 10)",
		cli.Positive[float64])
	cli.Numbers(f, &s.source, "source", "`X,[Y,]Z`: position of the source (default: the middle, two points below the top)")
	cli.Number(f, &s.receiverDepth, "receiver-depth", "`Z`: depth of the receivers, one for each column of the model\n(default: two points below the top)", nil)
	cli.Number(f, &s.damping, "damping", "`N`: points of absorbing padding on each side, 0 for none (default: 40)", func(n int) string {
		return cli.Want(n >= 0, "0 or more")
	})
	cli.Number(f, &s.damping, "cpml", "`N`: points of a perfectly matched layer on each side, such as 20,\n"+
		"in place of --damping (default: none)", func(n int) string { return cli.Want(n >= 2, "2 or more") })
	cli.Number(f, &s.sinc, "sinc", "`R`: radius of a windowed sinc for the source and the receivers, from 2 to 8,\n"+
		"such as 4 (default: multilinear weights)",
		func(n int) string { return cli.Want(n >= 2 && n <= 8, "from 2 to 8") })
	f.BoolVar(&s.freeSurface, "free-surface", false, "make the top a free surface, without padding (default: off)")
	cli.Number(f, &s.precision, "precision", "`32|64`: bits of a value (default: 32)", func(n int) string {
		return cli.Want(n == 32 || n == 64, "32 or 64")
	})
	f.StringVar(&s.out, "out", "shot.h5", "`FILE`: HDF5 file for /receivers and the last field, /u,\n"+
		"or SEG-Y file for the record and its geometry (default: shot.h5)")
	f.StringVar(&s.png, "png", "", "`FILE`: picture of the model, the last field and the record (default: none)")
	f.StringVar(&s.receiverFile, "receivers", "", "`FILE`: positions of the receivers, one X,[Y,]Z a line, as CSV or plain text\n(default: one for each column of the model, at --receiver-depth)")
	cli.Number(f, &s.recordEvery, "record-every", "`N`: record after every N-th step (default: 1)", cli.Positive[int])
	f.StringVar(&s.waveletFile, "wavelet", "",
		"`FILE`: the source's wavelet, as one SEG-Y trace, or as text with a time\n"+
			"and an amplitude a line, or amplitudes alone (default: Ricker's, at --freq)")
	cli.Number(f, &s.waveletDt, "wavelet-dt", "`SECONDS`: time between the samples of --wavelet (default: the file's)",
		cli.Positive[float64])
	f.StringVar(&s.shotFile, "shots", "",
		"`FILE`: positions of many sources, listed as for --receivers; each is fired\n"+
			"alone, into files such as shot-0001.h5 (default: one shot, at --source)")
	cli.Number(f, &s.groups, "groups", "`N`: groups of ranks, which each fire one of --shots at a time\n"+
		"(default: the most of one size that all have a shot)", cli.Positive[int])
	f.StringVar(&s.folder, "checkpoint", "", "`DIR`: folder for checkpoints, the last step's included (default: none)")
	cli.Number(f, &s.every, "every", "`N`: steps between checkpoints (default: 1000)", cli.Positive[int])
	cli.Number(f, &s.keep, "keep", "`N`: how many checkpoints stay, 0 for all (default: 3)", func(n int) string {
		return cli.Want(n >= 0, "0 or more")
	})
	f.BoolVar(&s.resume, "resume", false, "continue from the newest good checkpoint, if there is one,\n"+
		"and keep the files of --shots that are written (default: off)")
	f.ReadFlagsOnly(args)
	given := map[string]bool{}
	f.Visit(func(fl *flag.Flag) { given[fl.Name] = true })
	s.cpml = given["cpml"]
	if err := s.checkCombination(f, given); err != nil {
		cli.Fail(err)
	}
	return s, f
}

func (s settings) checkCombination(f *cli.Flags, given map[string]bool) error {
	switch {
	case given["checkpoint"] && (s.folder == "" || strings.HasPrefix(s.folder, "--")): // as when a script's variable is unset
		return cli.Badf("--checkpoint needs a folder, not %q", s.folder)
	case (given["units"] || given["axes"]) && s.model == "":
		return cli.Badf("--units and --axes describe a file, and need --model")
	case given["units"] && metresASecond(s.units) == 0:
		return cli.Badf("--units is %q, but must be a unit of speed, such as m/s, km/s or ft/s", s.units)
	case given["receivers"] && given["receiver-depth"]:
		return cli.Badf("--receivers gives each receiver its depth, and so excludes --receiver-depth")
	case given["resume"] && s.folder == "" && s.shotFile == "":
		return cli.Badf("--resume needs --checkpoint DIR, or --shots")
	}
	for _, name := range []string{"receivers", "shots", "wavelet"} {
		if given[name] && f.Lookup(name).Value.String() == "" {
			return cli.Badf("--%s needs a file", name)
		}
	}
	for _, p := range [][2]string{{"shots", "source"}, {"wavelet", "freq"}, {"cpml", "damping"}} {
		if given[p[0]] && given[p[1]] {
			return cli.Badf("--%s takes the place of --%s: give one of them", p[0], p[1])
		}
	}
	needs := [][2]string{
		{"every", "checkpoint"}, {"keep", "checkpoint"}, {"groups", "shots"}, {"wavelet-dt", "wavelet"},
	}
	for _, p := range needs {
		if given[p[0]] && !given[p[1]] {
			return cli.Badf("--%s needs --%s", p[0], p[1])
		}
	}
	return nil
}

func (s settings) needsHDF5() bool {
	return !isSEGY(s.out) || s.folder != "" || s.model != "" && !isSEGY(s.model)
}
