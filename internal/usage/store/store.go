// Package store is the database that holds the record of every job pod, in SQLite or PostgreSQL. Beneath it, runsfile
// holds the same record as CSV.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/pressly/goose/v3"
)

// Version is the format that this release writes, which is the number of its last migration.
const Version = 1

//go:embed migrations/*.sql
var migrations embed.FS

// ErrNewer is the error of a database that this release must leave alone.
var ErrNewer = errors.New("it was written by a newer podtailor; upgrade this one, or restore a backup")

// DB is an open record. It is safe for concurrent use.
type DB struct {
	sql *sql.DB
	// file is nil for PostgreSQL.
	file *file
	// writing lets one transaction write at a time, as SQLite requires.
	writing sync.Mutex
}

// migrate brings the database to Version. A new record begins at the time given.
func (d *DB) migrate(ctx context.Context, dialect goose.Dialect, begins time.Time) error {
	files, _ := fs.Sub(migrations, "migrations") // The path is well formed.
	provider, err := goose.NewProvider(dialect, d.sql, files, goose.WithTableName("format_versions"))
	if err != nil {
		return err
	}
	version, err := provider.GetDBVersion(ctx)
	if err != nil {
		return err
	}
	if version > Version {
		return fmt.Errorf("its format has version %d: %w", version, ErrNewer)
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	const begin = `INSERT INTO record (id, began, complete_since, is_filled) VALUES (1, $1, $1, 0) ON CONFLICT DO NOTHING`
	_, err = d.sql.ExecContext(ctx, begin, begins.Unix())
	return err
}

// write runs the changes in one transaction.
func (d *DB) write(ctx context.Context, change func(*sql.Tx) error) error {
	d.writing.Lock()
	defer d.writing.Unlock()
	tx, err := d.sql.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // After a commit it does nothing.
	if d.file != nil {
		err = d.file.keepReserve(ctx, tx)
	}
	if err == nil {
		err = change(tx)
	}
	if err != nil {
		return err
	}
	return tx.Commit()
}

// exec runs one statement that changes something.
func (d *DB) exec(ctx context.Context, statement string, arguments ...any) error {
	return d.write(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, statement, arguments...)
		return err
	})
}

// Close ends the connections, and lets another collector have the file.
func (d *DB) Close() error {
	err := d.sql.Close()
	if d.file != nil && d.file.lock != nil {
		err = errors.Join(err, d.file.lock.Close())
	}
	return err
}
