package wave

import (
	"math"

	"github.com/halogo/halogo/cmd/halogo/internal/cli"
)

const about = `Fires one shot or many in a 2-D or 3-D velocity model and records the acoustic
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

func defineFlags(c *cli.Command) *settings {
	s := &settings{
		order: 8, damping: 40, precision: 32, freq: 10, receiverDepth: math.NaN(), recordEvery: 1, out: "shot.h5",
		saving: saving{every: 1000, keep: 3},
	}
	s.defineModel(c)
	s.defineScheme(c)
	s.defineSurvey(c)
	s.defineOutput(c)
	return s
}

func (s *settings) defineModel(c *cli.Command) {
	c.File(&s.model, "model FILE[:DATASET]",
		"speeds in a SEG-Y or HDF5 file; without DATASET, its only one (default: a built-in layered model with a dome)")
	c.Text(&s.units, "units UNIT", "a unit of speed",
		"of the speeds in --model, such as m/s, km/s or ft/s (default: the dataset's units attribute, or else m/s)")
	c.Offer("units", "m/s", "km/s", "ft/s")
	c.Text(&s.axes, "axes LIST", "a list of axes",
		"the axes of --model as h5py shows them, such as z,x; -z if the bottom comes first "+
			"(default: by the names of the dataset's dimensions, or else x,z or x,y,z)")
	cli.Numbers(c, &s.shape, "shape NX,[NY,]NZ",
		"points of the built-in model (default: 401,201), or of a SEG-Y model whose headers do not tell them")
	cli.Numbers(c, &s.spacing, "spacing H[,H...]", "distance between points, one number or one an axis "+
		"(default: the dataset's spacing attribute, or by SEG-Y's headers; 10 in the built-in model)")
}

func (s *settings) defineScheme(c *cli.Command) {
	cli.Number(c, &s.order, "order N", "order of accuracy in space, even, from 2 to 16 (default: 8)",
		func(n int) string { return cli.Want(n >= 2 && n <= 16 && n%2 == 0, "an even number from 2 to 16") })
	cli.Number(c, &s.dt, "dt SECONDS", "time step (default: 0.9 of the stability limit, "+
		"2/(vmax*sqrt(sum over axes of sum|w|/h^2)), where w are the weights of the difference)", cli.Positive[float64])
	cli.Number(c, &s.steps, "steps N", "time steps (default: as many as the wavelet takes to reach the bottom "+
		"and return, at the mean of the least and the greatest speed)", cli.Positive[int])
	cli.Number(c, &s.damping, "damping N", "points of absorbing padding on each side, 0 for none (default: 40)",
		notNegative)
	cli.Number(c, &s.damping, "cpml N",
		"points of a perfectly matched layer on each side, such as 20, in place of --damping (default: none)",
		func(n int) string { return cli.Want(n >= 2, "2 or more") })
	c.Flags().BoolVar(&s.freeSurface, "free-surface", false, "make the top a free surface, without padding (default: off)")
	cli.Number(c, &s.precision, "precision 32|64", "bits of a value (default: 32)",
		func(n int) string { return cli.Want(n == 32 || n == 64, "32 or 64") })
	c.Offer("precision", "32", "64")
}

func (s *settings) defineSurvey(c *cli.Command) {
	cli.Number(c, &s.freq, "freq HZ", "peak frequency of the Ricker wavelet, which peaks at time 1/freq (default: 10)",
		cli.Positive[float64])
	c.File(&s.waveletFile, "wavelet FILE", "the source's wavelet, as one SEG-Y trace, or as text with a time "+
		"and an amplitude a line, or amplitudes alone (default: Ricker's, at --freq)")
	cli.Number(c, &s.waveletDt, "wavelet-dt SECONDS", "time between the samples of --wavelet (default: the file's)",
		cli.Positive[float64])
	cli.Numbers(c, &s.source, "source X,[Y,]Z", "position of the source (default: the middle, two points below the top)")
	c.File(&s.shotFile, "shots FILE", "positions of many sources, listed as for --receivers; each is fired "+
		"alone, into files such as shot-0001.h5 (default: one shot, at --source)")
	cli.Number(c, &s.groups, "groups N", "groups of ranks, which each fire one of --shots at a time "+
		"(default: the most of one size that all have a shot)", cli.Positive[int])
	cli.Number(c, &s.receiverDepth, "receiver-depth Z",
		"depth of the receivers, one for each column of the model (default: two points below the top)", nil)
	c.File(&s.receiverFile, "receivers FILE", "positions of the receivers, one X,[Y,]Z a line, as CSV or plain text "+
		"(default: one for each column of the model, at --receiver-depth)")
	cli.Number(c, &s.recordEvery, "record-every N", "record after every N-th step (default: 1)", cli.Positive[int])
	cli.Number(c, &s.sinc, "sinc R",
		"radius of a windowed sinc for the source and the receivers, from 2 to 8, such as 4 (default: multilinear weights)",
		func(n int) string { return cli.Want(n >= 2 && n <= 8, "from 2 to 8") })
}

func (s *settings) defineOutput(c *cli.Command) {
	c.File(&s.out, "out FILE",
		"HDF5 file for /receivers and the last field, /u, or SEG-Y file for the record and its geometry (default: shot.h5)")
	c.File(&s.png, "png FILE", "picture of the model, the last field and the record (default: none)")
	c.Folder(&s.folder, "checkpoint DIR", "folder for checkpoints, the last step's included (default: none)")
	cli.Number(c, &s.every, "every N", "steps between checkpoints (default: 1000)", cli.Positive[int])
	cli.Number(c, &s.keep, "keep N", "how many checkpoints stay, 0 for all (default: 3)", notNegative)
	c.Flags().BoolVar(&s.resume, "resume", false, "continue from the newest good checkpoint, if there is one, "+
		"and keep the files of --shots that are written (default: off)")
}

func notNegative(n int) string { return cli.Want(n >= 0, "0 or more") }

// settle fills in what follows from which flags are given, and checks that they fit together.
func (s *settings) settle(c *cli.Command) error {
	s.cpml = c.Given("cpml")
	switch {
	case (c.Given("units") || c.Given("axes")) && s.model == "":
		return cli.Badf("--units and --axes describe a file, and need --model")
	case c.Given("units") && metresASecond(s.units) == 0:
		return cli.Badf("--units is %q, but must be a unit of speed, such as m/s, km/s or ft/s", s.units)
	case c.Given("receivers") && c.Given("receiver-depth"):
		return cli.Badf("--receivers gives each receiver its depth, and so excludes --receiver-depth")
	case c.Given("resume") && s.folder == "" && s.shotFile == "":
		return cli.Badf("--resume needs --checkpoint DIR, or --shots")
	}
	for _, p := range [][2]string{{"shots", "source"}, {"wavelet", "freq"}, {"cpml", "damping"}} {
		if c.Given(p[0]) && c.Given(p[1]) {
			return cli.Badf("--%s takes the place of --%s: give one of them", p[0], p[1])
		}
	}
	needs := [][2]string{
		{"every", "checkpoint"}, {"keep", "checkpoint"}, {"groups", "shots"}, {"wavelet-dt", "wavelet"},
	}
	for _, p := range needs {
		if c.Given(p[0]) && !c.Given(p[1]) {
			return cli.Badf("--%s needs --%s", p[0], p[1])
		}
	}
	return nil
}

func (s settings) needsHDF5() bool {
	return !isSEGY(s.out) || s.folder != "" || s.model != "" && !isSEGY(s.model)
}
