package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pressly/goose/v3"
	"golang.org/x/sys/unix"
	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// SQLite is the path of a database file.
type SQLite string

// ErrInUse is the error of a file that another collector has open.
var ErrInUse = errors.New("another collector has it open")

var errFailedCheck = errors.New("it fails SQLite's check")

// file is an open SQLite file.
type file struct {
	path string
	// lock keeps other collectors out. It is nil for a restore.
	lock *os.File
}

// Open creates the file if need be, and brings it to this release's format. A new record begins at the time given.
func (s SQLite) Open(ctx context.Context, begins time.Time) (*DB, error) {
	path, err := filepath.Abs(string(s))
	if err != nil {
		return nil, err
	}
	lock, err := lockFile(path + ".lock")
	if err != nil {
		return nil, err
	}
	d, err := openFile(ctx, &file{path, lock}, begins)
	if IsDamaged(err) {
		err = setAside(path)
		if err == nil {
			d, err = openFile(ctx, &file{path, lock}, begins)
		}
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return d, nil
}

// OpenBeside opens the file while a collector may have it, for a restore. SQLite has the two write in turn.
func (s SQLite) OpenBeside(ctx context.Context) (*DB, error) {
	path, err := filepath.Abs(string(s))
	if err == nil {
		_, err = os.Stat(path)
	}
	if err != nil {
		return nil, err
	}
	return openFile(ctx, &file{path: path}, time.Now())
}

// lockFile takes a lock that lasts until the file is closed, or the process ends.
func lockFile(path string) (*os.File, error) {
	lock, err := createForGroup(path)
	if err != nil {
		return nil, err
	}
	err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		err = ErrInUse
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// createForGroup opens a file, and lets its group write to it. On OpenShift the next collector may be another user.
func createForGroup(path string) (*os.File, error) {
	const mode = 0o660
	opened, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, mode)
	if err == nil {
		_ = opened.Chmod(mode) // Only the owner may, who then has done it already.
	}
	return opened, err
}

// pageSize is large, since a pod takes most of a kilobyte and the rest of a small page would be wasted.
const pageSize = 16 << 10

func openFile(ctx context.Context, f *file, begins time.Time) (*DB, error) {
	created, err := createForGroup(f.path)
	if err != nil {
		return nil, err
	}
	info, err := created.Stat()
	err = errors.Join(err, created.Close())
	if err != nil {
		return nil, err
	}
	settings := url.Values{
		"_pragma": {
			"busy_timeout(10000)",
			fmt.Sprintf("page_size(%d)", pageSize),
			"journal_size_limit(8388608)",
			"wal_autocheckpoint(250)",
			"temp_store(memory)",
		},
		"_txlock": {"immediate"},
	}
	address := url.URL{Scheme: "file", Path: f.path, RawQuery: settings.Encode()}
	connections, err := sql.Open("sqlite", address.String())
	if err != nil {
		return nil, err
	}
	connections.SetMaxOpenConns(mostConnections)
	d := &DB{sql: connections, file: f}
	// Checking a large file would keep pods waiting. Damage to that is found when it is met.
	const largestChecked = 256 << 20
	if info.Size() <= largestChecked {
		err = d.check(ctx)
	}
	if err == nil {
		// With a write-ahead log, a report does not hold up the recording.
		_, err = connections.ExecContext(ctx, "PRAGMA journal_mode = WAL")
	}
	if err == nil {
		err = d.migrate(ctx, goose.DialectSQLite3, begins)
	}
	if err != nil {
		return nil, errors.Join(err, connections.Close())
	}
	return d, nil
}

func (d *DB) check(ctx context.Context) error {
	var verdict string
	err := d.sql.QueryRowContext(ctx, "PRAGMA quick_check(1)").Scan(&verdict)
	if err == nil && verdict != "ok" {
		return errFailedCheck
	}
	return err
}

// codeOf returns SQLite's primary code for an error, or 0.
func codeOf(err error) int {
	if failure, isSQLites := errors.AsType[*sqlite.Error](err); isSQLites {
		return failure.Code() & 0xff
	}
	return 0
}

// IsDamaged reports whether an error shows that the SQLite file is damaged.
func IsDamaged(err error) bool {
	return codeOf(err) == codes.SQLITE_CORRUPT || codeOf(err) == codes.SQLITE_NOTADB || errors.Is(err, errFailedCheck)
}

// IsFull reports whether an error shows that the SQLite file's disk is full.
func IsFull(err error) bool { return codeOf(err) == codes.SQLITE_FULL }

const damagedMark = ".damaged-"

// SetAside closes a damaged file and renames it, so that the next Open starts a new one.
func (d *DB) SetAside() error {
	_ = d.sql.Close() // A damaged file may not close cleanly, and is kept as it then is.
	return errors.Join(setAside(d.file.path), d.file.lock.Close())
}

func setAside(path string) error {
	aside := path + damagedMark + time.Now().UTC().Format("20060102T150405.000Z")
	// The log goes first, since SQLite would take one that was left behind for the new file's.
	for _, suffix := range []string{"-wal", "-shm", ""} {
		if err := os.Rename(path+suffix, aside+suffix); err != nil && !errors.Is(err, os.ErrNotExist) {
			return fmt.Errorf("setting a damaged file aside: %w", err)
		}
	}
	return nil
}

// Damaged lists the files that have been set aside, and are still there.
func (s SQLite) Damaged() (paths []string) {
	folder := filepath.Dir(string(s))
	entries, _ := os.ReadDir(folder) // Opening the database reports that.
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, filepath.Base(string(s))+damagedMark) && strings.HasSuffix(name, "Z") {
			paths = append(paths, filepath.Join(folder, name))
		}
	}
	return paths
}

// keepReserve stops the file from growing into the last of the disk. Even deleting a pod needs room for the log.
func (f *file) keepReserve(ctx context.Context, tx *sql.Tx) error {
	const reserve = 16 << 20
	var disk unix.Statfs_t
	if err := unix.Statfs(f.path, &disk); err != nil {
		return err
	}
	var pages, size int64
	err := tx.QueryRowContext(ctx, "SELECT * FROM pragma_page_count(), pragma_page_size()").Scan(&pages, &size)
	if err != nil {
		return err
	}
	const mostPages = 1<<32 - 2
	room := max(0, int64(disk.Bavail)*int64(disk.Bsize)-reserve) // The types differ by platform.
	// A pragma takes no parameter.
	_, err = tx.ExecContext(ctx, fmt.Sprintf("PRAGMA max_page_count = %d", min(pages+room/size, mostPages)))
	return err
}

// Temporary returns a file in a new temporary folder, and the way to remove that. It first removes the folders that
// killed collectors have left.
func Temporary() (_ SQLite, remove func(), err error) {
	const prefix, name = "podtailor-record-", "record.db"
	left, _ := filepath.Glob(filepath.Join(os.TempDir(), prefix+"*", name)) // The pattern is well formed.
	for _, path := range left {
		if lock, err := lockFile(path + ".lock"); err == nil {
			_ = errors.Join(os.RemoveAll(filepath.Dir(path)), lock.Close()) // The next collector tries again.
		}
	}
	folder, err := os.MkdirTemp("", prefix)
	return SQLite(filepath.Join(folder, name)), func() { _ = os.RemoveAll(folder) }, err
}
