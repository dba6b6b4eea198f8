package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

// Postgres is the address of a PostgreSQL database. It prints as nothing, since it may hold a password.
type Postgres struct{ config *pgx.ConnConfig }

// errBadURL stands in for the parser's errors, which quote the text.
var errBadURL = errors.New(
	"is not a URL such as postgres://user:password@host/database; in the password, write @ / ? # and % as %40 %2F %3F %23 and %25",
)

// ParsePostgres reads a URL, or libpq's list of keywords.
func ParsePostgres(text string) (*Postgres, error) {
	text = strings.TrimSpace(text)
	config, err := pgx.ParseConfig(text)
	if err != nil {
		return nil, errBadURL
	}
	// After such a character in the password, its rest would be taken for a host or a database, which errors quote.
	scheme, rest, _ := strings.Cut(text, "://")
	login, _, hasLogin := strings.Cut(rest, "@")
	isURL := scheme == "postgres" || scheme == "postgresql"
	if isURL && hasLogin && (strings.Count(rest, "@") > 1 || strings.ContainsAny(login, "/?#")) {
		return nil, errBadURL
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 5 * time.Second
	}
	return &Postgres{config}, nil
}

// Open connects, and brings the database to this release's format. A new record begins at the time given.
func (p *Postgres) Open(ctx context.Context, begins time.Time) (*DB, error) {
	d := &DB{sql: stdlib.OpenDB(*p.config)}
	d.sql.SetMaxOpenConns(mostConnections)
	if err := d.migrate(ctx, goose.DialectPostgres, begins); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// mostConnections leaves one for the writer beside the readers that the API, the pages and the events allow.
const mostConnections = 10
