package source

import "slices"

var passes []string

// AnnouncePass notes a kernel that is made from pass.cu.tmpl. It is for package initialisation alone.
func AnnouncePass(name string) { passes = append(passes, name) }

// Passes returns the names that the packages linked into this program have announced.
func Passes() []string { return slices.Clone(passes) }
