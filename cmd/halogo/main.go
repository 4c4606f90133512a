// Command halogo checks an installation, runs a wave simulation, solves a Poisson problem and measures its speed.
package main

import (
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/halogo/halogo/cmd/halogo/internal/bench"
	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/cmd/halogo/internal/doctor"
	"github.com/halogo/halogo/cmd/halogo/internal/parity"
	"github.com/halogo/halogo/cmd/halogo/internal/poisson"
	"github.com/halogo/halogo/cmd/halogo/internal/wave"
	"github.com/halogo/halogo/internal/launch"
	"github.com/halogo/halogo/mpi"
)

func main() {
	root := &cobra.Command{
		Use:  "halogo",
		Long: "halogo's tools and solvers. Under mpirun, each command runs on all ranks.",
		RunE: func(*cobra.Command, []string) error { return errors.New("name a command") },

		// A mistake gets one line, below.
		SilenceErrors:      true,
		SilenceUsage:       true,
		DisableSuggestions: true,
	}
	root.AddCommand(doctor.Command(), wave.Command(), poisson.Command(), parity.Command(), bench.Command())
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), "FlagUsages", "FlagUsagesWrapped 100"))
	if launch.Detect().Rank != 0 {
		root.SetOut(io.Discard) // help needs no MPI
	}

	// A command that starts its job ends the process, so an error here is the command line's.
	if command, err := root.ExecuteC(); err != nil {
		if !cli.IsBad(err) { // the commands' own messages have their cure
			err = cli.Badf("%w (see %s --help)", err, command.CommandPath())
		}
		mpi.Main(func(*mpi.Comm) error { return err }) // so that many ranks print one line
	}
}
