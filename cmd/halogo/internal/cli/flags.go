package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/halogo/halogo/bind"
)

// Command is a command with its flags, among them the three that every command has.
//
// A flag is defined by its name and the form of its value, as in "out FILE". Its usage states its default.
type Command struct {
	*cobra.Command
	Backend  bind.Backend
	json     bool
	jsonFile string
	paths    map[string]*string // the values of the flags that name files and folders
}

// New adds the common flags to c. Unless c has Args of its own, it takes nothing but flags.
func New(c *cobra.Command) *Command {
	const usage = "where to compute; sim is the simulator (default: auto, the GPU if there is one)"
	return newCommand(c, usage, "auto", "cpu", "cuda", "sim")
}

// NewForGPU is New for a command that needs a GPU, and can do with the simulator.
func NewForGPU(c *cobra.Command) *Command {
	return newCommand(c, "the GPU, or the simulator (default: auto, the GPU)", "auto", "cuda", "sim")
}

func newCommand(inner *cobra.Command, deviceUsage string, devices ...string) *Command {
	c := &Command{Command: inner, Backend: bind.Auto, paths: map[string]*string{}}
	if c.Args == nil {
		c.Args = flagsOnly
	}
	c.Choice("device", deviceUsage, devices, func(device string) { c.Backend = bind.Backend(device) })
	c.Flags().BoolVar(&c.json, "json", false, "print the result as one JSON object (default: text)")
	c.File(&c.jsonFile, jsonFileFlag+" FILE",
		"also write the result there as JSON, which no launcher can then alter (default: none)")
	return c
}

func flagsOnly(_ *cobra.Command, words []string) error {
	if len(words) > 0 {
		return fmt.Errorf("unexpected argument %q: a list has commas and no spaces, and a switch takes no value", words[0])
	}
	return nil
}

// Given reports whether the command line has the flag.
func (c *Command) Given(name string) bool { return c.Flags().Changed(name) }

// value is a pflag.Value. It shows no default, since the usage has that.
type value struct {
	form string
	set  func(text string) error
}

func (v value) Set(text string) error { return v.set(text) }
func (v value) Type() string          { return v.form }
func (value) String() string          { return "" }

// Func defines a flag whose value goes to set, and returns its name.
func (c *Command) Func(flag, usage string, set func(text string) error) (name string) {
	name, form, _ := strings.Cut(flag, " ")
	c.Flags().Var(value{form, set}, name, usage)
	return name
}

// Offer has a shell offer these values for a flag.
func (c *Command) Offer(name string, values ...string) {
	c.complete(name, values, cobra.ShellCompDirectiveNoFileComp)
}

func (c *Command) complete(name string, values []string, others cobra.ShellCompDirective) {
	cobra.CheckErr(c.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, others)))
}

// Choice defines a flag that takes one of some words.
func (c *Command) Choice(name, usage string, words []string, set func(word string)) {
	c.Func(name+" "+strings.Join(words, "|"), usage, func(text string) error {
		if !slices.Contains(words, text) {
			last := len(words) - 1
			return fmt.Errorf("use %s or %s", strings.Join(words[:last], ", "), words[last])
		}
		set(text)
		return nil
	})
	c.Offer(name, words...)
}

// Text defines a flag that takes what, such as "a formula", and returns its name.
// It refuses what a script passes when its variable is unset: nothing, or the next flag.
func (c *Command) Text(dst *string, flag, what, usage string) (name string) {
	return c.Func(flag, usage, func(text string) error {
		if strings.TrimSpace(text) == "" || strings.HasPrefix(text, "--") {
			return errors.New("it needs " + what)
		}
		*dst = text
		return nil
	})
}

// File defines a flag that takes a file's path.
func (c *Command) File(dst *string, flag, usage string) {
	name := c.Text(dst, flag, "a file", usage)
	c.paths[name] = dst
	c.complete(name, nil, cobra.ShellCompDirectiveDefault)
}

// Folder defines a flag that takes a folder's path.
func (c *Command) Folder(dst *string, flag, usage string) {
	name := c.Text(dst, flag, "a folder", usage)
	c.paths[name] = dst
	c.complete(name, nil, cobra.ShellCompDirectiveFilterDirs)
}

// Numbers defines a flag that takes comma-separated finite numbers. If it is not given, *dst stays as it is.
func Numbers[T int | float64](c *Command, dst *[]T, flag, usage string) {
	c.Func(flag, usage, func(text string) error {
		*dst = nil
		for word := range strings.SplitSeq(text, ",") {
			x, err := number[T](word)
			if err != nil {
				return err
			}
			*dst = append(*dst, x)
		}
		return nil
	})
}

// Number defines a flag that takes one finite number, for which valid, if not nil, returns "" or what is wanted instead.
func Number[T int | float64](c *Command, dst *T, flag, usage string, valid func(T) string) {
	c.Func(flag, usage, func(text string) (err error) {
		if *dst, err = number[T](text); err == nil && valid != nil && valid(*dst) != "" {
			err = errors.New("it must be " + valid(*dst))
		}
		return err
	})
}

// Positive is a check for Number.
func Positive[T int | float64](x T) string { return Want(x > 0, "positive") }

// Want returns what is wanted unless ok.
func Want(ok bool, wanted string) string {
	if ok {
		return ""
	}
	return wanted
}

func number[T int | float64](text string) (T, error) {
	x, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || math.IsNaN(x-x) {
		return 0, fmt.Errorf("%q is not a finite number", text)
	}
	if _, whole := any(T(0)).(int); whole && (x != math.Trunc(x) || math.Abs(x) > math.MaxInt32) {
		return 0, fmt.Errorf("%q is not a whole number below 2^31", text)
	}
	return T(x), nil
}
