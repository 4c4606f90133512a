// Command gen writes NAME_gen.go for each table NAME.table in the current
// folder. It runs under go generate.
package main

import (
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/halogo/halogo/internal/native/bindgen"
)

func main() {
	paths, _ := filepath.Glob("*.table") // only a malformed pattern fails
	for _, path := range paths {
		if err := expand(path); err != nil {
			log.Fatal(err)
		}
	}
}

func expand(path string) error {
	table, err := bindgen.Load(path)
	if err != nil {
		return err
	}
	source, err := table.Generate(os.Getenv("GOPACKAGE"))
	if err != nil {
		return err
	}
	return os.WriteFile(strings.TrimSuffix(path, ".table")+"_gen.go", source, 0o644)
}
