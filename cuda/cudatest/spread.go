package cudatest

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/halogo/halogo/cuda"
)

// openLeastUsed spreads the test processes of a host over its GPUs. Each takes
// the lowest free slot, a lock that lasts until it ends, and the GPU of that
// number modulo their count. Where locks fail, its process id chooses.
func openLeastUsed() (*cuda.Device, error) {
	devices, err := cuda.Devices()
	if err != nil {
		return nil, err
	}
	for slot := 0; len(devices) > 1 && slot < 1024; slot++ {
		path := filepath.Join(os.TempDir(), fmt.Sprintf("halogo-test-%d-slot-%d", os.Getuid(), slot))
		fd, err := syscall.Open(path, syscall.O_RDWR|syscall.O_CREAT|syscall.O_CLOEXEC|syscall.O_NOFOLLOW, 0o600)
		if err != nil {
			break
		}
		if syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB) == nil {
			return cuda.Open(slot % len(devices))
		}
		_ = syscall.Close(fd) // nothing was written
	}
	return cuda.Open(os.Getpid() % len(devices))
}
