package element

// ProgramOf shows the tests what NVRTC gets for a kernel of the user's own.
var ProgramOf = KernelSpec[float32].program
