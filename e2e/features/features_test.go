package features

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// testsIn returns the top-level test functions of a package, by name.
func testsIn(t *testing.T, dir string) map[string]*ast.FuncDecl {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*_test.go"))
	if err != nil {
		t.Fatal(err)
	}
	tests := map[string]*ast.FuncDecl{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for _, declaration := range file.Decls {
			function, ok := declaration.(*ast.FuncDecl)
			if ok && function.Recv == nil && strings.HasPrefix(function.Name.Name, "Test") {
				tests[function.Name.Name] = function
			}
		}
	}
	return tests
}

// skipsItself reports whether a test always skips in make test. A skip in a subtest or a branch does not count.
func skipsItself(test *ast.FuncDecl) bool {
	for _, statement := range test.Body.List {
		expression, ok := statement.(*ast.ExprStmt)
		if !ok {
			continue
		}
		call, ok := expression.X.(*ast.CallExpr)
		if !ok {
			continue
		}
		switch callee := call.Fun.(type) {
		case *ast.Ident:
			if callee.Name == "onlyInFullRun" {
				return true
			}
		case *ast.SelectorExpr:
			if strings.HasPrefix(callee.Sel.Name, "Skip") {
				return true
			}
		}
	}
	return false
}

func TestEveryNamedTestExistsAndIsRun(t *testing.T) {
	for _, list := range []struct {
		dir   string
		names []string
	}{{"..", Tests()}, {"..", DriverTests()}, {"../cluster", FleetTests()}} {
		tests := testsIn(t, list.dir)
		chosen := regexp.MustCompile(pattern(list.names))
		for _, name := range list.names {
			switch test := tests[name]; {
			case test == nil:
				t.Errorf("%s is not a test in %s", name, list.dir)
			case skipsItself(test) || !chosen.MatchString(name):
				t.Errorf("make test does not run %s", name)
			}
		}
	}
}

func TestEveryFeatureHasATest(t *testing.T) {
	for _, feature := range table {
		if len(feature.Tests)+len(feature.Fleet) == 0 {
			t.Errorf("%s has no test", feature.Name)
		}
	}
}

// runScript runs scripts/test.sh with stand-ins for go and weed. The stand-in for go runs the given shell command.
func runScript(t *testing.T, suite, goCommand string) (string, error) {
	t.Helper()
	bin := t.TempDir()
	for _, name := range []string{"go", "weed"} {
		if err := os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+goCommand), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	script := exec.Command("../../scripts/test.sh", suite)
	script.Env = append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"))
	output, err := script.CombinedOutput()
	return string(output), err
}

func TestTheScriptRunsEachScope(t *testing.T) {
	for suite, wants := range map[string][]string{
		"features": {"-race -short", "./e2e -driver gvisor -scope features", "./e2e -driver qemu -scope features", "./e2e/cluster -scope features"},
		"full":     {"-race -short", "./e2e -driver gvisor -scope all", "./e2e -driver qemu -scope driver", "./e2e/cluster -scope all", "onkvm"},
	} {
		output, err := runScript(t, suite, `echo "$@"`)
		if err != nil {
			t.Fatalf("%s: %v\n%s", suite, err, output)
		}
		for _, want := range append(wants, "-run TestDriver", "in all") {
			if !strings.Contains(output, want) {
				t.Errorf("%s lacks %q:\n%s", suite, want, output)
			}
		}
	}
}

func TestOneFailedStageFailsTheScript(t *testing.T) {
	output, err := runScript(t, "features", `case "$*" in *cluster*) exit 1 ;; esac`)
	if err == nil || strings.Count(output, "FAILED") != 1 || strings.Count(output, "passed") != 4 {
		t.Errorf("got %v:\n%s", err, output)
	}
}
