package stencil_test

import (
	"go/build"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
)

func TestInternalPackagesImportNoPublicOneAboveThem(t *testing.T) {
	if testenv.Root() == "" {
		testenv.Missing(t, testenv.Headers, "the sources are in the checkout")
	}
	const public = "github.com/halogo/halogo/stencil"
	packages := 0
	must.OK(t, filepath.WalkDir("internal", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || strings.HasSuffix(dir, "test") { // test support acts as a user does
			return err
		}
		if len(must.Get(filepath.Glob(filepath.Join(dir, "*.go")))) == 0 {
			return nil
		}
		packages++
		for _, path := range must.Get(build.ImportDir(dir, 0)).Imports {
			above := strings.HasPrefix(path, public) && !strings.HasPrefix(path, public+"/internal/")
			if above || strings.HasSuffix(path, "test") {
				t.Errorf("stencil/%s imports %s", dir, path)
			}
		}
		return nil
	}))
	if packages == 0 {
		t.Error("no package was found")
	}
}
