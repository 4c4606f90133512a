package libmpi

/*
#include <stdint.h>

static void log_errors_alone(uintptr_t set) { ((int (*)(const char *, const char *))set)("LOG_LEVEL", "error"); }
*/
import "C"

import (
	"os"

	"github.com/halogo/halogo/internal/native/dl"
)

// QuietUCX keeps a UCX that the library has loaded from printing warnings, unless the user has chosen its level.
func QuietUCX() {
	if os.Getenv("UCX_LOG_LEVEL") != "" {
		return
	}
	for _, ucs := range dl.Loaded(dl.Spec{Files: []string{"libucs.so.0"}}) {
		if set := ucs.Symbol("ucs_global_opts_set_value"); set != 0 {
			C.log_errors_alone(C.uintptr_t(set))
		}
	}
}
