package cuda

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

// checkImage refuses an image that is shorter than its header says. The driver is told no size, and would read past the end.
func checkImage(image []byte) error {
	le := binary.LittleEndian
	var header [64]byte
	copy(header[:], image)
	var need uint64
	switch {
	case len(image) == 0:
		return errors.New("the image is empty")
	case bytes.HasPrefix(image, []byte("\x7fELF")): // its two tables come last
		programs := le.Uint64(header[32:]) + uint64(le.Uint16(header[54:]))*uint64(le.Uint16(header[56:]))
		sections := le.Uint64(header[40:]) + uint64(le.Uint16(header[58:]))*uint64(le.Uint16(header[60:]))
		need = max(64, programs, sections)
	case le.Uint32(header[:]) == 0xba55ed50: // a fatbin
		need = max(16, uint64(le.Uint16(header[6:]))+le.Uint64(header[8:]))
	case bytes.HasPrefix(image, []byte("HALOSIM\x00")):
		need = 16 + le.Uint64(header[8:])
	}
	if need > uint64(len(image)) {
		return fmt.Errorf("the image is truncated: it has %d bytes of %d", len(image), need)
	}
	return nil
}
