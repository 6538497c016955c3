package httpapi

import (
	"go/ast"
	"go/parser"
	"go/token"
	"slices"
	"strings"
	"testing"

	"cubby/internal/core"
)

// codesIn returns the values of a file's Code constants, which reflection cannot list.
func codesIn(t *testing.T, path string) (codes []string) {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	for node := range ast.Preorder(file) {
		if spec, ok := node.(*ast.ValueSpec); ok && strings.HasPrefix(spec.Names[0].Name, "Code") {
			codes = append(codes, strings.Trim(spec.Values[0].(*ast.BasicLit).Value, `"`))
		}
	}
	slices.Sort(codes)
	return codes
}

func TestEveryCodeHasAStatusAndAClientConstant(t *testing.T) {
	codes, known := codesIn(t, "../../core/errors.go"), codesIn(t, "../../../client/errors.go")
	if len(codes) != len(statuses) || !slices.Equal(codes, known) {
		t.Errorf("there are %d statuses; the server has %v, and the client %v", len(statuses), codes, known)
	}
	for _, code := range codes {
		failure := newFailure(core.Code(code), "")
		status := failure.GetStatus()
		if status < 400 || (failure.GetHeaders().Get("Retry-After") != "") != (status == 429 || status == 503) {
			t.Errorf("%s has status %d and headers %v", code, status, failure.GetHeaders())
		}
	}
}
