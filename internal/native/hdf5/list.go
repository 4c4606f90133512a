package hdf5

import (
	"fmt"
	"slices"
	"strings"

	"github.com/halogo/halogo/internal/native/hdf5/h5"
)

// Datasets returns the path of every dataset, without the leading slash, sorted.
// A group that several links reach is searched once, by preference under a hard
// link. Links that lead nowhere are passed over.
func (f *File) Datasets() (names []string, err error) {
	err = f.run("listing datasets", func(op *operation) error {
		names = op.datasets(f.id)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return names, nil
}

func (op *operation) datasets(file int64) []string {
	var names []string
	// Groups stay open to the end, so that a file behind an external link keeps its number.
	seen := map[[2][2]uint64]bool{}
	hard, symbolic := []string{"/"}, []string(nil)
	for len(hard)+len(symbolic) > 0 && op.err == nil {
		var prefix string
		if len(hard) > 0 {
			prefix, hard = hard[0], hard[1:]
		} else {
			prefix, symbolic = symbolic[0], symbolic[1:]
		}
		group := op.own(op.Oopen(file, prefix, h5.H5P_DEFAULT))
		var stat h5.Stat
		op.check(op.Gget_objinfo(group, ".", true, &stat))
		identity := [2][2]uint64{stat.Fileno, stat.Objno}
		if seen[identity] {
			continue
		}
		seen[identity] = true

		for _, link := range op.links(group) {
			path, queue := prefix+link, &hard
			op.check(op.Gget_objinfo(group, link, false, &stat))
			if stat.Type == h5.H5G_LINK || stat.Type == h5.H5G_UDLINK {
				if op.Gget_objinfo(file, path, true, &stat) < 0 {
					continue
				}
				queue = &symbolic
			}
			switch stat.Type {
			case h5.H5G_DATASET:
				names = append(names, path[1:])
			case h5.H5G_GROUP:
				*queue = append(*queue, path+"/")
			}
		}
	}
	slices.Sort(names)
	return names
}

// links returns the names in a group, sorted.
func (op *operation) links(group int64) []string {
	names, status := op.Members(group)
	op.check(status)
	slices.Sort(names)
	return names
}

// whyNotOpened explains the failure, just noted, to open name: it is absent, or the file is damaged.
func (op *operation) whyNotOpened(file int64, name string) error {
	cause := op.err
	op.err = nil
	names := op.datasets(file)
	if op.err != nil || slices.Contains(names, name) {
		return cause
	}
	if len(names) == 0 {
		return fmt.Errorf("%w; the file has none", ErrNoDataset)
	}
	const most = 10
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, fmt.Sprintf("%.100q", name))
	}
	list := strings.Join(shown, ", ")
	if len(names) > most {
		list += fmt.Sprintf(" and %d more", len(names)-most)
	}
	return fmt.Errorf("%w; the file has %s", ErrNoDataset, list)
}
