package contract

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// busyHeaders returns where an if or a switch begins with a statement that is no := definition.
func busyHeaders(t *testing.T, path string, source any) []token.Position {
	t.Helper()
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, path, source, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	var found []token.Position
	for node := range ast.Preorder(file) {
		var init ast.Stmt
		switch statement := node.(type) {
		case *ast.IfStmt:
			init = statement.Init
		case *ast.SwitchStmt:
			init = statement.Init
		case *ast.TypeSwitchStmt:
			init = statement.Init
		}
		if init != nil && !isDefinition(init) {
			found = append(found, positions.Position(init.Pos()))
		}
	}
	return found
}

func isDefinition(statement ast.Stmt) bool {
	assignment, ok := statement.(*ast.AssignStmt)
	return ok && assignment.Tok == token.DEFINE
}

func TestHeadersOnlyDefine(t *testing.T) {
	const root = "../.."
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if filepath.Ext(path) == ".go" {
			for _, position := range busyHeaders(t, path, nil) {
				t.Errorf("%s: give this statement a line of its own; a header may only define, with :=", position)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestBusyHeadersAreFound(t *testing.T) {
	const source = `package p; func f() {
		if err := g(); err != nil {}
		if a = g(); a {}
		if a {} else if n++; a {}
		switch g(); {}
		switch a = g(); v := a.(type) {}
		switch v := a.(type) {}
	}`
	var lines []int
	for _, position := range busyHeaders(t, "example.go", source) {
		lines = append(lines, position.Line)
	}
	if want := []int{3, 4, 5, 6}; !slices.Equal(lines, want) {
		t.Errorf("got lines %v, want %v", lines, want)
	}
}
