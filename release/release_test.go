package main

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podtailor/podtailor/internal/testkit"
)

// The tests on the real node build a whole release for their own platform, and run it.

func TestKrewFindsTheProgramInAWindowsArchive(t *testing.T) {
	windows, r := platform{"windows", "arm64"}, &release{version: "1.2.3", files: map[string][]byte{}}
	archive, err := zipped(fstest.MapFS{windows.programName(): {Data: []byte("program"), Mode: 0o755}})
	require.NoError(t, err)
	r.files[r.archiveName(windows)] = archive
	require.NoError(t, r.addKrewManifest([]platform{windows}, "https://example.com/v1.2.3"))

	offered := testkit.Object[krewPlugin](t, string(r.files["podtailor.yaml"])).Spec.Platforms[0]
	assert.Equal(t, map[string]string{"os": "windows", "arch": "arm64"}, offered.Selector.MatchLabels)
	assert.Equal(t, "https://example.com/v1.2.3/podtailor_1.2.3_windows_arm64.zip", offered.URI)
	assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256(archive)), offered.SHA256)
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	require.NoError(t, err)
	program, err := fs.ReadFile(files, offered.Bin)
	require.NoError(t, err)
	assert.Equal(t, "program", string(program))
}

func TestOnlyAnEarlierReleasesFilesAreRemoved(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "notes.txt"), nil, 0o644))
	for _, name := range []string{"old.tgz", "new.tgz"} {
		require.NoError(t, (&release{files: map[string][]byte{name: nil}}).write(dir))
	}
	left, err := fs.Glob(os.DirFS(dir), "*")
	require.NoError(t, err)
	assert.Equal(t, []string{checksums, "new.tgz", "notes.txt"}, left)
}

func TestTheDockerfileHasTheSameUser(t *testing.T) {
	assert.Contains(t, string(testkit.Read(t, "Dockerfile")), "\nUSER "+imageUser+"\n")
}

func TestAnUnknownPlatformIsRefused(t *testing.T) {
	assert.ErrorContains(t, run(t.TempDir(), "linux/amd64,macos/arm64", ""), `"macos/arm64" is not one of`)
}
