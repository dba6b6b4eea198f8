// Package api is how the CLI reads the record from the collector. It has no rights of its own: the collector listens on
// loopback, so only someone whom Kubernetes allows a port-forward can reach it.
package api

import (
	"cmp"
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
	"github.com/podtailor/podtailor/internal/usage/why"
)

// Port is where the collector listens, unless it is told otherwise.
const Port = 8082

// Each route takes JSON: a why.Reference for whyPath, and a report.Query for the others.
const (
	coveragePath = "/v1/coverage"
	totalsPath   = "/v1/totals"
	overviewPath = "/v1/overview"
	runsPath     = "/v1/runs"
	whyPath      = "/v1/why"
)

// Record is what the API serves.
type Record interface {
	why.Record
	Coverage(ctx context.Context, period usage.Period) (usage.Coverage, error)
	Pods(ctx context.Context, period usage.Period) usage.Source
}

// Handler serves the record. costs, which may be nil, applies to a query that brings none.
func Handler(record Record, costs *report.Costs) http.Handler {
	// Reports wait their turn, so that they leave memory and connections for the recording. A question about one pod
	// does not wait behind them.
	reports, questions := semaphore.NewWeighted(2), semaphore.NewWeighted(1)
	coverage := func(ctx context.Context, query report.Query) (usage.Coverage, error) {
		return record.Coverage(ctx, query.Period)
	}
	totals := func(ctx context.Context, query report.Query) (*report.Totals, error) {
		query.Costs = cmp.Or(query.Costs, costs)
		return report.Total(record.Pods(ctx, query.Period), query)
	}
	overview := func(ctx context.Context, query report.Query) (*report.Overview, error) {
		query.Costs = cmp.Or(query.Costs, costs)
		return report.Survey(record.Pods(ctx, query.Period), query)
	}
	answer := func(ctx context.Context, reference why.Reference) (*why.Answer, error) {
		return why.Lookup(ctx, record, costs, reference)
	}
	runs := func(ctx context.Context, query report.Query, w http.ResponseWriter) error {
		w.Header().Set("Content-Type", "text/csv")
		if err := runsfile.Write(w, record.Pods(ctx, query.Period)); err != nil {
			// Some of the file may have gone out. Only a broken connection keeps that from passing for the whole.
			panic(http.ErrAbortHandler)
		}
		return nil
	}
	routes := http.NewServeMux()
	routes.Handle("POST "+coveragePath, inTurn(reports, asJSON(coverage)))
	routes.Handle("POST "+totalsPath, inTurn(reports, asJSON(totals)))
	routes.Handle("POST "+overviewPath, inTurn(reports, asJSON(overview)))
	routes.Handle("POST "+runsPath, inTurn(reports, runs))
	routes.Handle("POST "+whyPath, inTurn(questions, asJSON(answer)))
	return routes
}

// route answers a query of type Q.
type route[Q any] = func(ctx context.Context, query Q, w http.ResponseWriter) error

func asJSON[Q, A any](answerTo func(context.Context, Q) (A, error)) route[Q] {
	return func(ctx context.Context, query Q, w http.ResponseWriter) error {
		answer, err := answerTo(ctx, query)
		if err != nil {
			return err
		}
		return json.NewEncoder(w).Encode(answer)
	}
}

// statusNoPod tells a pod that is not on record from a route that is not there.
const statusNoPod = http.StatusGone

// inTurn reads the query, and answers it once it has a turn.
func inTurn[Q any](turns *semaphore.Weighted, answer route[Q]) http.Handler {
	const largestQuery = 4 << 20
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var query Q
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, largestQuery)).Decode(&query); err != nil {
			http.Error(w, "the query cannot be read: "+err.Error(), http.StatusBadRequest)
			return
		}
		err := turns.Acquire(r.Context(), 1)
		if err == nil {
			defer turns.Release(1)
			err = answer(r.Context(), query, w)
		}
		if errors.Is(err, why.ErrNotFound) {
			http.Error(w, err.Error(), statusNoPod)
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
}

// errorOf returns what a refusal says.
func errorOf(response *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(response.Body, 2<<10)) // The status will do.
	switch response.StatusCode {
	case statusNoPod:
		return why.ErrNotFound
	case http.StatusServiceUnavailable:
		return errors.New(strings.TrimSpace(string(text)))
	}
	return fmt.Errorf("it answers with status %d: %.200q", response.StatusCode, text)
}
