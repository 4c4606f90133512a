// Package longrun tests that long runs leave host and device memory flat.
package longrun

/*
#include <malloc.h>

static void trim(void) {
#ifdef __GLIBC__
	malloc_trim(0);
#endif
}
*/
import "C"

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
)

// Resident returns the bytes of the process that are in memory, those of C libraries and the driver too.
// Go and malloc first give back their idle pages, which a leak could fill unseen.
func Resident() (int64, error) {
	debug.FreeOSMemory()
	C.trim()
	file, err := os.Open("/proc/self/smaps") // the total in statm may lag by megabytes on many cores
	if err != nil {
		return 0, err
	}
	var total, kib int64
	lines := bufio.NewScanner(file)
	for err == nil && lines.Scan() {
		if bytes.HasPrefix(lines.Bytes(), []byte("Rss:")) {
			_, err = fmt.Sscanf(lines.Text(), "Rss: %d kB", &kib)
			total += kib << 10
		}
	}
	if err == nil && total == 0 {
		err = errors.New("/proc/self/smaps shows no resident memory")
	}
	return total, errors.Join(err, lines.Err(), file.Close())
}
