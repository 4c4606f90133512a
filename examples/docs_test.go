package examples

import (
	"errors"
	"flag"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/halogo/halogo/internal/testing/must"
)

var withGorgonia = flag.Bool("gorgonia", false, "check gorgonia's names in the docs too, which takes the CGO flags of ci/gorgonia")

const (
	module   = "github.com/halogo/halogo"
	adapter  = module + "/cuda/gorgoniacu"
	gorgonia = "gorgonia.org/cu"
)

// A fragment may use these packages, and all of halogo's, without importing them.
var otherPackages = []string{
	"context", "errors", "fmt", "math", "slices", "testing",
	"gonum.org/v1/gonum/blas", "gonum.org/v1/gonum/mat", "gonum.org/v1/gonum/optimize",
}

// A fragment may use these variables without declaring them.
const usualVariables = "var (ctx context.Context; job *bind.Job; grid *stencil.Grid; n, steps int; err error)"

// manual returns the text of the README and of each page, by its path from the root.
func manual(t *testing.T) map[string]string {
	root := needCheckout(t)
	pages := map[string]string{}
	for _, pattern := range []string{"README.md", "docs/*.md", "docs/*/*.md"} {
		for _, file := range must.Get(filepath.Glob(filepath.Join(root, pattern))) {
			pages[must.Get(filepath.Rel(root, file))] = string(must.Get(os.ReadFile(file)))
		}
	}
	return pages
}

// block is a fenced block of a page.
type block struct {
	page     string
	line     int // of the opening fence
	language string
	comment  string // the HTML comment on the line above, without its marks
	code     string
}

var fence = regexp.MustCompile("^[ \t>]*(?:```+|~~~+) *(\\w*)")

// split returns a page's fenced blocks, and its prose.
func split(page, text string) (blocks []block, prose string) {
	lines := strings.SplitAfter(text, "\n")
	for i := 0; i < len(lines); i++ {
		opening := fence.FindStringSubmatch(lines[i])
		if opening == nil {
			if !strings.HasPrefix(lines[i], "    ") { // which is code too
				prose += lines[i]
			}
			continue
		}
		b := block{page: page, line: i + 1, language: opening[1]}
		if comment, ok := strings.CutPrefix(lines[max(i-1, 0)], "<!-- "); ok {
			b.comment = strings.TrimSuffix(comment, " -->\n")
		}
		for i++; i < len(lines) && !fence.MatchString(lines[i]); i++ {
			b.code += lines[i]
		}
		blocks = append(blocks, b)
	}
	return blocks, prose
}

// checker type-checks against the compiler's own export data, so that nothing is linked.
type checker struct {
	root     string
	fset     *token.FileSet
	compiled types.Importer
	adapter  *types.Package
	public   []string // halogo's packages
}

func newChecker(t *testing.T) *checker {
	c := &checker{root: needCheckout(t), fset: token.NewFileSet(), public: []string{adapter}}
	list := func(args ...string) []string {
		cmd := exec.Command("go", append([]string{"list"}, args...)...)
		cmd.Dir = c.root
		return strings.Fields(output(t, cmd))
	}
	for _, p := range list("-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, "./...") {
		if !strings.Contains(p, "/internal/") {
			c.public = append(c.public, p)
			// go test does not see what go list reads, and would keep a cached pass after the package changes.
			must.Get(os.ReadDir(filepath.Join(c.root, strings.TrimPrefix(p, module))))
		}
	}

	// This compiles the examples too, which is what makes an excerpt right.
	flags := []string{"-export", "-deps", "-f", "{{.ImportPath}}={{.Export}}"}
	entries := list(slices.Concat(flags, []string{"./examples/..."}, c.public[1:], otherPackages)...)
	if *withGorgonia {
		entries = append(list(slices.Concat([]string{"-C", "cuda/gorgoniacu"}, flags, []string{gorgonia})...), entries...)
	}
	exports := map[string]string{}
	for _, entry := range entries {
		p, file, _ := strings.Cut(entry, "=")
		exports[p] = file
	}
	c.compiled = importer.ForCompiler(c.fset, "gc", func(p string) (io.ReadCloser, error) { return os.Open(exports[p]) })

	// The adapter is a module of its own, which builds only with CUDA's headers, so its declarations come from its source.
	var files []*ast.File
	for _, file := range must.Get(filepath.Glob(filepath.Join(c.root, "cuda", "gorgoniacu", "*.go"))) {
		if !strings.HasSuffix(file, "_test.go") {
			files = append(files, must.Get(parser.ParseFile(c.fset, file, nil, 0)))
		}
	}
	config := types.Config{Importer: c, IgnoreFuncBodies: true, Error: func(error) {}}
	c.adapter, _ = config.Check(adapter, c.fset, files, nil) // ci/gorgonia finds its errors
	return c
}

func (c *checker) Import(p string) (*types.Package, error) {
	if p == adapter {
		return c.adapter, nil
	}
	return c.compiled.Import(p)
}

// check returns what is wrong with a block. A block of Go is one of these:
//
//   - an excerpt, under <!-- from FILE -->: whole lines of that example, in order, with "// ..." where some are left out;
//   - a whole file, which has a package clause;
//   - a fragment: statements of a function that returns an error. <!-- var x T; ... --> declares its free names.
func (c *checker) check(b block) error {
	if b.language != "go" {
		if !slices.Contains([]string{"text", "console", "sh", "json", "cpp", "python", "mermaid"}, b.language) {
			return fmt.Errorf("%s:%d: the block is marked %q: mark it go, or text if it is not Go", b.page, b.line, b.language)
		}
		return nil
	}
	if file, ok := strings.CutPrefix(b.comment, "from examples/"); ok {
		return c.checkExcerpt(b, filepath.Join(c.root, "examples", file))
	}

	source := fmt.Sprintf("//line %s:%d\n%s", b.page, b.line+1, b.code)
	fragment := !regexp.MustCompile(`(?m)^package \w+$`).MatchString(b.code)
	if fragment {
		imports := slices.Concat(c.public, otherPackages)
		if strings.Contains(b.code, "gorgoniacu.") {
			imports = append(imports, gorgonia)
		}
		source = fmt.Sprintf("package p\nimport (\"%s\")\n%s\nfunc _() error {\n//line %s:%d\n%s\n{\n%s}\nreturn nil\n}",
			strings.Join(imports, `"; "`), usualVariables, b.page, b.line-1, b.comment, b.code)
	}
	file, err := parser.ParseFile(c.fset, "", source, 0)
	if err != nil {
		return err
	}
	tolerated := regexp.MustCompile("declared and not used|imported and not used")
	var errs []error
	config := types.Config{Importer: c, Error: func(err error) {
		// Where an import fails, go/types accepts any use of that package, and checks all else.
		absent := !*withGorgonia && strings.Contains(err.Error(), "could not import "+gorgonia)
		if !absent && (!fragment || !tolerated.MatchString(err.Error())) {
			errs = append(errs, err)
		}
	}}
	_, _ = config.Check("p", c.fset, []*ast.File{file}, nil)
	return errors.Join(errs...)
}

func (c *checker) checkExcerpt(b block, file string) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return fmt.Errorf("%s:%d: %w", b.page, b.line, err)
	}
	indent := regexp.MustCompile(`(?m)^\t+`)
	rest := indent.ReplaceAllString(string(text), "")
	for part := range strings.SplitSeq(indent.ReplaceAllString(b.code, ""), "// ...\n") {
		var found bool
		if _, rest, found = strings.Cut("\n"+rest, "\n"+part); !found {
			return fmt.Errorf("%s:%d: %s lacks these lines:\n%s", b.page, b.line, file, part)
		}
	}
	return nil
}

var (
	codeSpan      = regexp.MustCompile("`[^`]+`")
	qualifiedName = regexp.MustCompile(`\b\w+(\.[A-Z]\w*)+`)
)

// checkNames returns an error for each name in the prose, such as `cuda.Buffer.Slice` or
// `Buffer.Slice`, that starts with a package or a type of halogo and does not exist.
func (c *checker) checkNames(page, prose string) error {
	starts := map[string][]types.Object{}
	for _, p := range c.public {
		pkg := must.Get(c.Import(p))
		starts[pkg.Name()] = append(starts[pkg.Name()], types.NewPkgName(token.NoPos, nil, pkg.Name(), pkg))
		for _, name := range pkg.Scope().Names() {
			if o, ok := pkg.Scope().Lookup(name).(*types.TypeName); ok && o.Exported() {
				starts[name] = append(starts[name], o)
			}
		}
	}
	var errs []error
	for _, name := range qualifiedName.FindAllString(strings.Join(codeSpan.FindAllString(prose, -1), ""), -1) {
		parts := strings.Split(name, ".")
		leads := func(o types.Object) bool { return hasMembers(o, parts[1:]) }
		if from := starts[parts[0]]; from != nil && !slices.ContainsFunc(from, leads) {
			errs = append(errs, fmt.Errorf("%s: there is no %s", page, name))
		}
	}
	return errors.Join(errs...)
}

func hasMembers(o types.Object, names []string) bool {
	for _, name := range names {
		if p, ok := o.(*types.PkgName); ok {
			o = p.Imported().Scope().Lookup(name)
		} else {
			o, _, _ = types.LookupFieldOrMethod(o.Type(), true, nil, name)
		}
		if o == nil {
			return false
		}
	}
	return true
}

func (c *checker) checkPage(page, text string) error {
	blocks, prose := split(page, text)
	errs := []error{c.checkNames(page, prose)}
	for _, b := range blocks {
		errs = append(errs, c.check(b))
	}
	return errors.Join(errs...)
}

func TestDocsCodeCompiles(t *testing.T) {
	c := newChecker(t)
	pages := manual(t)
	for _, page := range slices.Sorted(maps.Keys(pages)) {
		if err := c.checkPage(page, pages[page]); err != nil {
			t.Error(err)
		}
	}

	t.Run("mistakes are caught", func(t *testing.T) {
		for text, want := range map[string]string{
			"\n```go\n\ngrid.Shapes()\n```\n":                               "page.md:5: grid.Shapes undefined",
			"```go\nstep.Run()\n```\n":                                      "undefined: step",
			"<!-- var step *fd.Step -->\n```go\nstep.Repeat()\n```\n":       "not enough arguments",
			"\n```go\nstencil.NewField[int](grid)\n```\n":                   "does not satisfy",
			"\n```go\nfor {\n```\n":                                         "expected",
			"\n```go\ngorgoniacu.Borrow()\n```\n":                           "undefined: gorgoniacu.Borrow",
			"```go\npackage main\nimport \"fmt\"\nfunc main() {}\n```\n":    "not used",
			"<!-- from examples/heat/main.go -->\n```go\nstep.Run()\n```\n": "lacks these lines",
			"```\ngrid.Shape()\n```\n":                                      "mark it go",
			"See `fd.Step.Walk`.":                                           "no fd.Step.Walk",
			"See `Grid.Shapes()`.":                                          "no Grid.Shapes",
		} {
			must.Say(t, c.checkPage("page.md", "\n"+text), want)
		}
	})
}

var (
	link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func TestDocsLinksLeadSomewhere(t *testing.T) {
	pages := manual(t)
	for page, text := range pages {
		if path.Base(page) != "README.md" && !strings.Contains(pages["docs/README.md"], "]("+strings.TrimPrefix(page, "docs/")+")") {
			t.Errorf("the manual's index does not list %s", page)
		}
		_, prose := split(page, text)
		for _, m := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose, ""), -1) {
			target, anchor := page, m[2]
			if m[1] != "" {
				target = path.Join(path.Dir(page), m[1])
			}
			isAnchor := func(h []string) bool {
				return anchor == strings.ReplaceAll(strings.ToLower(punctuation.ReplaceAllString(h[1], "")), " ", "-")
			}
			_, err := os.Stat(filepath.Join(needCheckout(t), target))
			if err != nil || anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(pages[target], -1), isAnchor) {
				t.Errorf("%s: the link to %s leads nowhere", page, m[0][1:])
			}
		}
	}
}
