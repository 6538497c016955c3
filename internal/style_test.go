package internal

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// TestNoHiddenSteps refuses two ways to pack a step into a line where a reader would not look for one.
func TestNoHiddenSteps(t *testing.T) {
	packages := listPackages(t, "-export", "-deps")
	files := token.NewFileSet()
	compiled := importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(packages[path].Export)
	})
	for path, p := range packages {
		if !isOurs(path) {
			continue
		}
		var parsed []*ast.File
		for _, name := range p.GoFiles {
			file, err := parser.ParseFile(files, filepath.Join(p.Dir, name), nil, 0)
			if err != nil {
				t.Fatal(err)
			}
			parsed = append(parsed, file)
		}
		info := &types.Info{Types: map[ast.Expr]types.TypeAndValue{}}
		if _, err := (&types.Config{Importer: compiled}).Check(path, files, parsed, info); err != nil {
			t.Fatal(err)
		}
		for _, file := range parsed {
			for node := range ast.Preorder(file) {
				if fault := hiddenStep(node, info); fault != "" {
					t.Errorf("%s: %s", files.Position(node.Pos()), fault)
				}
			}
		}
	}
}

func hiddenStep(node ast.Node, info *types.Info) (fault string) {
	switch node := node.(type) {
	case *ast.CallExpr:
		choosesError := types.ExprString(node.Fun) == "cmp.Or" && info.TypeOf(node).String() == "error"
		if choosesError && slices.ContainsFunc(node.Args, mayHaveEffect) {
			return "cmp.Or runs every call, even after one has failed; check each error on its own line"
		}
	case *ast.IfStmt:
		if node.Init != nil && !feeds(node.Init, node.Cond) {
			return "the initialiser does more than compute what the condition tests; give it its own line"
		}
	}
	return ""
}

// mayHaveEffect reports whether an expression is a call, other than of context.Cause, which only reads.
func mayHaveEffect(expression ast.Expr) bool {
	call, is := expression.(*ast.CallExpr)
	return is && types.ExprString(call.Fun) != "context.Cause"
}

// feeds reports whether a statement assigns one expression to local variables, one of which the condition reads.
func feeds(statement ast.Stmt, condition ast.Expr) bool {
	assignment, is := statement.(*ast.AssignStmt)
	if !is || len(assignment.Rhs) != 1 || assignment.Tok != token.DEFINE && assignment.Tok != token.ASSIGN {
		return false
	}
	var assigned []string
	for _, target := range assignment.Lhs {
		variable, is := target.(*ast.Ident)
		if !is {
			return false
		}
		assigned = append(assigned, variable.Name)
	}
	for node := range ast.Preorder(condition) {
		if variable, is := node.(*ast.Ident); is && slices.Contains(assigned, variable.Name) {
			return true
		}
	}
	return false
}
