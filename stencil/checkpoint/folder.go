package checkpoint

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/halogo/halogo/internal/atomicfile"
	"github.com/halogo/halogo/internal/claim"
	"github.com/halogo/halogo/internal/native/hdf5"
)

const viewerFile = "series.xmf"

var (
	checkpointName = regexp.MustCompile(`^step-(\d+)\.h5$`)
	leftoverName   = regexp.MustCompile(`^(step-\d+\.h5|series\.xmf|log)\.partial-\w+$`)
)

// folder is the files of a series, which rank 0 alone looks after. It touches none that it did not name.
type folder struct {
	dir     string
	keep    int
	claim   *claim.Claim  // nil while the folder cannot be written
	damaged []int         // the steps that were passed over, until they are set aside
	frames  map[int]frame // what the viewer's file says of each step
}

func fileName(step int) string { return fmt.Sprintf("step-%010d.h5", step) }

func (f *folder) path(step int) string { return filepath.Join(f.dir, fileName(step)) }

func (f *folder) open() error {
	if err := os.MkdirAll(f.dir, 0o777); err != nil {
		return err
	}
	if err := f.hold(); errors.Is(err, claim.ErrTaken) {
		return err
	}
	_, err := f.steps() // a folder that is read-only or full can still be resumed from
	return err
}

// hold precedes each change. It claims the folder and clears what killed saves left, or checks the claim.
func (f *folder) hold() (err error) {
	if f.claim != nil {
		return f.claim.Check()
	}
	if f.claim, err = claim.Take(f.dir); err != nil {
		return err
	}
	files, err := os.ReadDir(f.dir)
	for _, file := range files {
		if leftoverName.MatchString(file.Name()) {
			_ = os.Remove(filepath.Join(f.dir, file.Name())) // at worst it stays
		}
	}
	return err
}

func (f *folder) steps() (steps []int, err error) {
	files, err := os.ReadDir(f.dir)
	for _, file := range files {
		if match := checkpointName.FindStringSubmatch(file.Name()); match != nil {
			if step, err := strconv.Atoi(match[1]); err == nil && fileName(step) == file.Name() {
				steps = append(steps, step)
			}
		}
	}
	slices.Sort(steps)
	return steps, err
}

// admits refuses a step that a later Resume would pass by, for another run's.
func (f *folder) admits(step int) error {
	if err := f.hold(); err != nil {
		return err
	}
	steps, err := f.steps()
	for _, other := range slices.Backward(steps) {
		if other > step && !slices.Contains(f.damaged, other) {
			return fmt.Errorf("%s is later than step %d: resume from it, or use another folder", f.path(other), step)
		}
	}
	return err
}

func (f *folder) setAside() error {
	for ; len(f.damaged) > 0; f.damaged = f.damaged[1:] {
		path := f.path(f.damaged[0])
		if err := os.Rename(path, path+".damaged"); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return nil
}

// tidy follows a save. It lists the checkpoints that stay for viewers, and only then removes the others.
func (f *folder) tidy(step int, h header) error {
	f.frames[step] = h.frame(step)
	steps, err := f.steps()
	if err = errors.Join(err, f.hold()); err != nil {
		return err
	}
	steps = slices.DeleteFunc(steps, func(other int) bool { return other > step }) // whatever has come, the one just saved stays
	first := 0
	if f.keep > 0 {
		first = max(0, len(steps)-f.keep)
	}
	err = writeWhole(filepath.Join(f.dir, viewerFile), xdmf(f.timeline(steps[first:])))
	for _, old := range steps[:first] {
		err = errors.Join(err, os.Remove(f.path(old)))
		delete(f.frames, old)
	}
	if err != nil {
		return fmt.Errorf("%s is saved, but: %w", f.path(step), err)
	}
	return nil
}

// timeline returns the steps' frames. Viewers show one for each time, so unless the times rise, the steps stand in for them.
func (f *folder) timeline(steps []int) []frame {
	var byTime, byStep []frame
	rising, last := true, math.Inf(-1)
	for _, step := range steps {
		if frame, ok := f.frame(step); ok {
			rising, last = rising && frame.time > last && !math.IsInf(frame.time, 1), frame.time
			byTime = append(byTime, frame)
			frame.time = float64(step)
			byStep = append(byStep, frame)
		}
	}
	if rising {
		return byTime
	}
	return byStep
}

// frame reads that of an earlier job's checkpoint once. It reports false for one that is damaged.
func (f *folder) frame(step int) (frame, bool) {
	if _, known := f.frames[step]; !known {
		if file, err := hdf5.Open(f.path(step)); err == nil {
			if h, err := readHeader(file); err == nil {
				f.frames[step] = h.frame(step)
			}
			_ = file.Close() // it was only read
		}
	}
	frame, known := f.frames[step]
	return frame, known
}

func (h header) frame(step int) frame {
	f := frame{file: fileName(step), time: h.attrs[timeAttr].(float64)}
	for _, d := range h.datasets {
		if !h.holdsCoefficients(d.datasetInfo) {
			f.datasets = append(f.datasets, d.datasetInfo)
		}
	}
	slices.SortFunc(f.datasets, func(a, b datasetInfo) int { return strings.Compare(a.name, b.name) })
	return f
}

func writeWhole(path string, data []byte) error {
	draft, err := atomicfile.New(path)
	if err != nil {
		return err
	}
	defer draft.Discard()
	if err := os.WriteFile(draft.Path, data, 0o666); err != nil {
		return err
	}
	return draft.Commit()
}
