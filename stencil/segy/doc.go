// Package segy reads and writes SEG-Y files, of revisions 0 to 2, whose traces all have one length.
//
// A file is an array of the shape (traces, samples), with a [Header] for each trace. [Read] and [Writer.Write]
// move any box of that array, so each rank reads only its own part. All calls are local, and none needs a job.
//
// Traces and samples count from 0. Bytes of a header count from 1, as in the standard. Values keep the file's
// units, with the headers' scalars applied.
//
// The sizes that a header states are checked against the file's before anything is allocated for them.
package segy

import "fmt"

// wrap names the call and the file.
func wrap(call, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("segy.%s: %s: %w", call, name, err)
}
