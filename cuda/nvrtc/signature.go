package nvrtc

import (
	"regexp"
	"strconv"

	"github.com/halogo/halogo/csrc"
)

// signatureSource follows every program. It is embedded, so reading it cannot fail.
var signatureSource = func() string {
	text, _ := csrc.Files.ReadFile("kernels/signature.h")
	return string(text)
}()

// signatureName is a kernel whose linker name spells the parameter types of the given one.
func signatureName(kernel string) string {
	return "halogo_signature::probe_<halogo_signature::of_<decltype(&" + kernel + ")>::type_>"
}

var signatureCode = regexp.MustCompile(`Lx(\d+)E`)

// parseSignature reads the integers in such a linker name.
func parseSignature(symbol string) []int {
	var codes []int
	for _, m := range signatureCode.FindAllStringSubmatch(symbol, -1) {
		code, _ := strconv.Atoi(m[1]) // digits alone
		codes = append(codes, code)
	}
	return codes
}
