package internal_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podtailor/podtailor/e2e/tools"
)

// A header may declare variables, as in `if err := f(); err != nil`. Any other statement needs a line of its own.
func TestNoHeaderHidesAChange(t *testing.T) {
	files := token.NewFileSet()
	checkHeader := func(node ast.Node) bool {
		var header ast.Stmt
		switch statement := node.(type) {
		case *ast.IfStmt:
			header = statement.Init
		case *ast.SwitchStmt:
			header = statement.Init
		}
		if header != nil {
			assignment, isAssignment := header.(*ast.AssignStmt)
			assert.True(t, isAssignment && assignment.Tok == token.DEFINE, files.Position(header.Pos()).String())
		}
		return true
	}
	require.NoError(t, filepath.WalkDir(tools.Path(), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err == nil {
			ast.Inspect(file, checkHeader)
		}
		return err
	}))
}
