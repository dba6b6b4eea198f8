//go:build unix

package cli_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podtailor/podtailor/internal/testkit/heavy"
	"github.com/podtailor/podtailor/pkg/profiles"
)

func TestLintFollowsLinksAndReadsEachFileOnce(t *testing.T) {
	dir, elsewhere := folder(t, "a.yaml", "name: a"), folder(t, "b.yaml", "name: b\nmax_mem: lots")
	for link, target := range map[string]string{"linked": elsewhere, "again": elsewhere, "loop": dir, "same.yaml": "a.yaml", "broken": "nowhere"} {
		require.NoError(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	assert.Equal(t, "2 profiles: 1 error, 1 warning\n", run(t, "", "lint", dir).stdout)
}

func TestLintDoesNotWaitOnAPipe(t *testing.T) {
	dir := folder(t, "a.yaml", "name: a")
	pipe := filepath.Join(dir, "pipe.yaml")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	assert.Contains(t, run(t, "", "lint", dir).stderr, "pipe.yaml is a pipe, socket or device")
	go func() { assert.NoError(t, os.WriteFile(pipe, []byte("name: b"), 0o600)) }()
	assert.Equal(t, 0, run(t, "", "lint", pipe).code, "one that is named and written to is read")
	assert.Contains(t, run(t, "", "lint", pipe).stderr, "nothing has opened for writing")
}

func TestLintPassesOverALockFile(t *testing.T) {
	assert.Equal(
		t,
		result{0, "1 profile: 0 errors, 0 warnings\n", ""},
		run(t, "", "lint", "--strict", folder(t, "a.yaml", "name: a", "package-lock.json", heavy.LockFile())),
	)
}

func TestAFilesNameStaysText(t *testing.T) {
	for _, name := range []string{"\x1b[2J.yaml", "\u009b2J.yaml", "a\n::stop-commands::x.yaml", "::stop-commands::x.yaml", " ::add-mask::x.yaml", "a##[error]x.yaml", "a###[[x.yaml"} {
		t.Chdir(folder(t, name, "name: a\nmax_mem: lots"))
		for _, args := range [][]string{{"lint", "."}, {"lint", "-o", "github", "."}, {"lint", "-o", "json", "."}, {"lint", "no" + name}, {"list", "--profiles", "."}, {"import", "gitlab", name}} {
			got := run(t, "", args...)
			assert.NotRegexp(t, `[\x1b\x{9b}]|##\[|(?m:^\s*::[^e])`, got.stdout+got.stderr, "%q", args)
		}
		var report struct{ Faults profiles.Faults }
		require.NoError(t, json.Unmarshal([]byte(run(t, "", "lint", "-o", "json", ".").stdout), &report))
		assert.Equal(t, name, report.Faults[0].File)
	}
}
