package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/podtailor/podtailor/internal/usage/store"
	"github.com/podtailor/podtailor/internal/usage/store/runsfile"
)

// RestoreOptions are the flags of `webhook restore`, which adds the runs file on its standard input to the record. It
// is no route of the collector's API, so that the right to read the record is not the right to write to it.
type RestoreOptions struct{ DatabaseFile string }

// AddFlags registers the flags.
func (o *RestoreOptions) AddFlags(flags *pflag.FlagSet) {
	const help = "add the pods to this SQLite `file` (default: PostgreSQL at $" + postgresVariable + ")"
	flags.StringVar(&o.DatabaseFile, "database", "", help)
}

// Check finds the mistakes that parsing the flags cannot.
func (o *RestoreOptions) Check() error {
	database, err := databaseAt(o.DatabaseFile)
	if err == nil && database == nil {
		return errors.New("give --database, which the chart's claim has at /var/lib/podtailor/record.db")
	}
	return err
}

// Level returns the lowest level that is logged.
func (o *RestoreOptions) Level() slog.Level { return slog.LevelInfo }

// Run restores the pods, while the collector goes on recording.
func (o *RestoreOptions) Run(ctx context.Context) error {
	backup, err := runsfile.Open("<stdin>", os.Stdin, 0)
	if err != nil {
		return err
	}
	db, err := o.open(ctx)
	if err != nil {
		return err
	}
	count, err := db.Restore(ctx, backup.Pods())
	if err == nil {
		fmt.Printf("Restored %d pods.\n", count)
	}
	return errors.Join(err, db.Close())
}

func (o *RestoreOptions) open(ctx context.Context) (*store.DB, error) {
	if o.DatabaseFile != "" {
		return store.SQLite(o.DatabaseFile).OpenBeside(ctx)
	}
	postgres, err := databaseAt("")
	if err != nil {
		return nil, err
	}
	return postgres.Open(ctx, time.Now())
}
