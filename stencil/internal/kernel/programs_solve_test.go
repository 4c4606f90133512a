package kernel_test

// The import adds the solvers' passes to those that NVRTC is tried on.
import _ "github.com/halogo/halogo/stencil/solve"
