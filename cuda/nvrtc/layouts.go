package nvrtc

import (
	"debug/elf"
	"fmt"
	"slices"
	"strings"

	"github.com/halogo/halogo/internal/layout"
	"github.com/halogo/halogo/internal/native/rtc"
)

// probes returns the variables whose debugging information describes the kernels' parameters.
func probes(kernels []string) string {
	text := "#ifdef HALOGO_LAYOUTS\nextern \"C\" {\n__device__ void (*" + layout.Probe + ")();\n"
	for i, kernel := range kernels {
		text += fmt.Sprintf("__device__ halogo_signature::types_<decltype(&%s)>::type_ %s%d;\n", kernel, layout.Probe, i)
	}
	return text + "}\n#endif\n"
}

// withoutCode turns kernels into functions that nothing calls, for which no code is generated.
const withoutCode = `#undef __global__
#define __global__ __device__ inline
#undef __launch_bounds__
#define __launch_bounds__(...)
#undef __grid_constant__
#define __grid_constant__
`

// build compiles p, and describes its types.
func build(lib *rtc.Lib, p Program) (*Binary, error) {
	b, err := compile(lib, p)
	if err != nil {
		return nil, err
	}
	types, err := typesOf(lib, p, b)
	if err != nil {
		return nil, fmt.Errorf("nvrtc.Compile: describing the types of %s, by which launches are checked: %w", p.Name, err)
	}
	byKernel := map[string][]layout.Type{}
	for i, kernel := range p.Kernels {
		byKernel[kernel] = types.Parameters[fmt.Sprint(layout.Probe, i)]
	}
	types.Parameters = byKernel
	b.Layouts = types.Encode()
	return b, nil
}

// typesOf compiles p again with debugging information, which in the binary that runs would turn optimisation off.
func typesOf(lib *rtc.Lib, p Program, b *Binary) (layout.Program, error) {
	if len(b.Cubin) == 0 { // options such as -dlto leave nothing to launch
		return layout.Program{}, nil
	}
	file, err := layout.Open(b.Cubin)
	if err != nil {
		return layout.Program{}, err
	}
	types, err := layout.Read(file)
	if _, described := types.Parameters[layout.Probe]; described || !b.takesStructs() && !hasVariables(file) {
		return types, err
	}
	source := p.Source
	p.Kernels = nil
	p.Options = append(slices.Clone(p.Options), "-DHALOGO_LAYOUTS")
	if !slices.Contains(p.Options, "-G") && !slices.Contains(p.Options, "--device-debug") {
		p.Options = append(p.Options, "-G")
	}
	p.Source = withoutCode + source
	second, err := compile(lib, p)
	if err != nil { // some programs need their kernels to be kernels
		p.Source = source
		second, err = compile(lib, p)
	}
	if err == nil {
		file, err = layout.Open(second.Cubin)
	}
	if err != nil {
		return types, err
	}
	return layout.Read(file)
}

func (b *Binary) takesStructs() bool {
	isStruct := func(code int) bool { return code&7 == 0 && code>>4 > 0 }
	for _, signature := range b.Signatures {
		if slices.ContainsFunc(signature, isStruct) {
			return true
		}
	}
	return false
}

// hasVariables passes over those that the compiler adds.
func hasVariables(file *elf.File) bool {
	symbols, _ := file.Symbols() // a file without them has no variables
	return slices.ContainsFunc(symbols, func(s elf.Symbol) bool {
		added := strings.HasPrefix(s.Name, "$") || strings.HasPrefix(s.Name, ".") || strings.HasPrefix(s.Name, "__")
		return elf.ST_TYPE(s.Info) != elf.STT_FUNC && s.Size > 0 && !added
	})
}
