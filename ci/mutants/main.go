// Command mutants writes an overlay for go build that holds many changes to the source at once, so that one test
// binary serves for all of them. Change n, counted from 0, is in force where HALOGO_MUTANT is n.
//
//	mutants FOLDER FILE OLD NEW [FILE OLD NEW]...
//
// A change replaces the first OLD in FILE, which must lie in a function. The overlay is FOLDER/overlay.json.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

type change struct {
	number   int
	old, new string
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "mutants:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args)%3 != 1 {
		return errors.New("the arguments are FOLDER FILE OLD NEW [FILE OLD NEW]")
	}
	folder := args[0]
	changes := map[string][]change{}
	for n, words := range slices.Collect(slices.Chunk(args[1:], 3)) {
		changes[words[0]] = append(changes[words[0]], change{n, words[1], words[2]})
	}
	replace := map[string]string{}
	for file, list := range changes {
		source, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		text, err := withChanges(string(source), list)
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		replace[file] = filepath.Join(folder, fmt.Sprint(list[0].number, ".go"))
		if err := os.WriteFile(replace[file], []byte(text), 0o644); err != nil {
			return err
		}
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(folder, "overlay.json"), overlay, 0o644)
}

// withChanges starts each function that has a change with a branch into a changed copy of its body.
func withChanges(source string, changes []change) (string, error) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "", source, 0)
	if err != nil {
		return "", err
	}
	offset := func(p token.Pos) int { return files.Position(p).Offset }
	insertions := map[int]string{offset(file.Name.End()): `; import mutantos "os"`}
	for _, c := range changes {
		at := strings.Index(source, c.old)
		holds := func(d ast.Decl) bool {
			f, ok := d.(*ast.FuncDecl)
			return ok && f.Body != nil && offset(f.Body.Lbrace) < at && at < offset(f.Body.Rbrace)
		}
		i := slices.IndexFunc(file.Decls, holds)
		if i < 0 {
			return "", fmt.Errorf("no function has: %s", c.old)
		}
		f := file.Decls[i].(*ast.FuncDecl)
		start := offset(f.Body.Lbrace)
		results := source[offset(f.Type.Params.End()):start]
		body := source[start:at] + c.new + source[at+len(c.old):offset(f.Body.End())]
		call := "func()" + results + body + "()"
		branch := "return " + call
		if f.Type.Results == nil {
			branch = call + "; return"
		}
		insertions[start+1] += fmt.Sprintf("\nif mutantos.Getenv(\"HALOGO_MUTANT\") == \"%d\" { %s }\n", c.number, branch)
	}
	for _, at := range slices.Backward(slices.Sorted(maps.Keys(insertions))) {
		source = source[:at] + insertions[at] + source[at:]
	}
	return source, nil
}
