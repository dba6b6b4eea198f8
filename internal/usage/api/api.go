// Package api is how the CLI reads the record from the collector. It has no rights of its own: the collector listens on
// loopback, so only someone whom Kubernetes allows a port-forward can reach it.
package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/report"
	"github.com/podtailor/podtailor/internal/usage/store/runsfile"
)

// Port is where the collector listens, unless it is told otherwise.
const Port = 8082

// Each route takes a report.Query as JSON.
const (
	coveragePath = "/v1/coverage"
	totalsPath   = "/v1/totals"
	runsPath     = "/v1/runs"
)

// Record is what the API serves.
type Record interface {
	Coverage(ctx context.Context, period usage.Period) (usage.Coverage, error)
	Pods(ctx context.Context, period usage.Period) usage.Source
}

// Handler serves the record. costs, which may be nil, applies to a query that brings none.
func Handler(record Record, costs *report.Costs) http.Handler {
	routes := http.NewServeMux()
	// Reports wait their turn, so that they leave memory and connections for the recording.
	const atOnce, largestQuery = 2, 4 << 20
	turns := semaphore.NewWeighted(atOnce)
	handle := func(path string, answer func(context.Context, report.Query, http.ResponseWriter) error) {
		routes.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
			var query report.Query
			if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, largestQuery)).Decode(&query); err != nil {
				http.Error(w, "the query cannot be read: "+err.Error(), http.StatusBadRequest)
				return
			}
			err := turns.Acquire(r.Context(), 1)
			if err == nil {
				defer turns.Release(1)
				err = answer(r.Context(), query, w)
			}
			if err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
			}
		})
	}
	handle(coveragePath, func(ctx context.Context, query report.Query, w http.ResponseWriter) error {
		coverage, err := record.Coverage(ctx, query.Period)
		if err != nil {
			return err
		}
		return json.NewEncoder(w).Encode(coverage)
	})
	handle(totalsPath, func(ctx context.Context, query report.Query, w http.ResponseWriter) error {
		if query.Costs == nil {
			query.Costs = costs
		}
		totals, err := report.Total(record.Pods(ctx, query.Period), query)
		if err != nil {
			return err
		}
		return json.NewEncoder(w).Encode(totals)
	})
	handle(runsPath, func(ctx context.Context, query report.Query, w http.ResponseWriter) error {
		w.Header().Set("Content-Type", "text/csv")
		if err := runsfile.Write(w, record.Pods(ctx, query.Period)); err != nil {
			// Some of the file may have gone out. Only a broken connection keeps that from passing for the whole.
			panic(http.ErrAbortHandler)
		}
		return nil
	})
	return routes
}

// errorOf returns what a refusal says.
func errorOf(response *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(response.Body, 2<<10)) // The status will do.
	if response.StatusCode == http.StatusServiceUnavailable {
		return errors.New(strings.TrimSpace(string(text)))
	}
	return fmt.Errorf("it answers with status %d: %.200q", response.StatusCode, text)
}
