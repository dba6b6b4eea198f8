package store_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/usage/store"
	"github.com/podtailor/podtailor/internal/usage/store/runsfile"
)

func newFile(t *testing.T) (store.SQLite, database) {
	file := store.SQLite(filepath.Join(t.TempDir(), "a record?.db"))
	return file, database{opener: file}
}

func TestOnlyOneCollectorHasAFile(t *testing.T) {
	file, d := newFile(t)
	first := d.open(t)
	_, err := file.Open(t.Context(), began)
	require.ErrorIs(t, err, store.ErrInUse)

	beside, err := file.OpenBeside(t.Context())
	require.NoError(t, err, "a restore is no collector")
	require.NoError(t, beside.Close())
	require.NoError(t, first.Close())
	d.open(t)
}

func TestTheNextCollectorMayBeAnotherUserOfTheGroup(t *testing.T) {
	file, d := newFile(t)
	require.NoError(t, d.open(t).Save(t.Context(), podsEachMinute(1)))
	for _, suffix := range []string{"", "-wal", "-shm", ".lock"} {
		info, err := os.Stat(string(file) + suffix)
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o660), info.Mode(), suffix)
	}
}

func TestADamagedFileIsSetAside(t *testing.T) {
	for name, damage := range map[string]func(whole []byte) []byte{
		"it is no database": func([]byte) []byte { return bytes.Repeat([]byte("text "), 1000) },
		"it is cut short":   func(whole []byte) []byte { return whole[:len(whole)/2] },
		"its middle is lost": func(whole []byte) []byte {
			clear(whole[len(whole)/2:][:64<<10])
			return whole
		},
	} {
		t.Run(name, func(t *testing.T) {
			file, d := newFile(t)
			db := d.open(t)
			require.NoError(t, db.Save(t.Context(), podsEachMinute(1000)))
			require.NoError(t, db.Close())
			whole, err := os.ReadFile(string(file))
			require.NoError(t, err)
			damaged := damage(whole)
			require.NoError(t, os.WriteFile(string(file), damaged, 0o600))

			assert.Empty(t, all(t, d.open(t)))
			require.Len(t, file.Damaged(), 1)
			kept, err := os.ReadFile(file.Damaged()[0])
			require.NoError(t, err)
			assert.True(t, bytes.Equal(damaged, kept), "it is kept as it was")
		})
	}
}

// The files hold the same pods as format version 1 wrote them, and must open in every later release. Never write them
// anew.
func TestAFileOfVersion1OpensWhole(t *testing.T) {
	const frozen = "internal/usage/store/testdata/version1"
	file, d := newFile(t)
	require.NoError(t, os.WriteFile(string(file), testkit.Read(t, frozen+".db"), 0o600))
	export, err := runsfile.Open("export", bytes.NewReader(testkit.Read(t, frozen+".csv")), 0)
	require.NoError(t, err)
	stored := all(t, d.open(t))
	assert.Len(t, stored, 20)
	assert.Equal(t, testkit.PodsOf(t, export.Pods()), stored)
}
