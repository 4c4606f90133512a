package csrc_test

import (
	"fmt"
	"log"

	"github.com/halogo/halogo/csrc"
)

func Example() {
	folders, err := csrc.Files.ReadDir(".")
	if err != nil {
		log.Panic(err)
	}
	for _, folder := range folders {
		fmt.Println(folder.Name())
	}
	// Output:
	// frames
	// kernels
	// sim
}
