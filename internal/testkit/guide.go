package testkit

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Guide is a page of the manual that a reader follows from top to bottom.
type Guide struct {
	// Files holds the yaml blocks whose first line is a file's name, by that name.
	Files map[string]string
	Steps []Step
}

// Step is an sh block. Shown is the text block after it, if there is one: lines that it prints, with ... for any text.
type Step struct{ Commands, Shown string }

var (
	codeBlock = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")
	namedFile = regexp.MustCompile(`^# (\S+\.yaml)\n`)
)

// ReadGuide reads a page.
func ReadGuide(t testing.TB, page string) Guide {
	t.Helper()
	guide := Guide{Files: map[string]string{}}
	for _, block := range codeBlock.FindAllStringSubmatch(string(Read(t, page)), -1) {
		switch language, body := block[1], block[2]; language {
		case "sh":
			guide.Steps = append(guide.Steps, Step{Commands: body})
		case "text":
			guide.Steps[len(guide.Steps)-1].Shown = body
		case "yaml":
			if name := namedFile.FindStringSubmatch(body); name != nil {
				guide.Files[name[1]] = body
			}
		}
	}
	return guide
}

// Follow saves the files in the folder, has shell run all the steps as one script, and checks what each printed. Only a
// step that is shown to print an error may fail.
func (g Guide) Follow(t testing.TB, dir string, shell func(script string) (printed string)) {
	t.Helper()
	for name, text := range g.Files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	}
	const between = "-- the end of a step --\n"
	var script strings.Builder
	for _, step := range g.Steps {
		if strings.HasPrefix(strings.ToLower(step.Shown), "error") {
			script.WriteString("set +e\n")
		}
		script.WriteString(step.Commands + "set -e; echo " + between)
	}
	printed := strings.Split(shell(script.String()), between)
	require.Len(t, printed, len(g.Steps)+1)
	for i, step := range g.Steps {
		for line := range strings.Lines(step.Shown) {
			words := strings.ReplaceAll(regexp.QuoteMeta(strings.Join(strings.Fields(line), " ")), `\.\.\.`, ".*")
			assert.Regexp(t, strings.ReplaceAll(words, " ", " +"), printed[i])
		}
	}
}
