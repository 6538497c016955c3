package internal

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// goPackage is what `go list` says of a package.
type goPackage struct {
	ImportPath, Dir, Doc      string
	Export                    string
	GoFiles, Imports, Deps    []string
	TestImports, XTestImports []string
}

// listPackages runs `go list` on the whole module, and returns the packages by their import paths.
func listPackages(t *testing.T, flags ...string) map[string]goPackage {
	t.Helper()
	fields := "-json=ImportPath,Dir,Doc,Export,GoFiles,Imports,Deps,TestImports,XTestImports"
	cmd := exec.CommandContext(t.Context(), "go", append(append([]string{"list", fields}, flags...), "cubby/...")...)
	cmd.Stderr = os.Stderr
	if len(flags) == 0 {
		// With cgo on, as under a plain go install, whatever would link libc shows.
		cmd.Env = append(os.Environ(), "CGO_ENABLED=1")
	}
	output, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string]goPackage{}
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var p goPackage
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		packages[p.ImportPath] = p
		if isOurs(p.ImportPath) {
			invalidateCacheOnChange(t, p)
		}
	}
	return packages
}

// invalidateCacheOnChange looks at a package's files, since the test cache sees only what this process reads.
func invalidateCacheOnChange(t *testing.T, p goPackage) {
	t.Helper()
	entries, err := os.ReadDir(p.Dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if _, err := os.Stat(filepath.Join(p.Dir, entry.Name())); err != nil {
			t.Fatal(err)
		}
	}
}
