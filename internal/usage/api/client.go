package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/report"
	"github.com/podtailor/podtailor/internal/usage/why"
)

// Client reads from the collector at a URL.
type Client struct{ URL string }

// Coverage says how complete the record is in the period. It gives up on a collector that does not answer in time.
func (c Client) Coverage(ctx context.Context, period usage.Period) (*usage.Coverage, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return fetch[usage.Coverage](ctx, c, coveragePath, report.Query{Period: period})
}

// Totals has the collector sum up its pods.
func (c Client) Totals(ctx context.Context, query report.Query) (*report.Totals, error) {
	return fetch[report.Totals](ctx, c, totalsPath, query)
}

// Overview has the collector survey its pods for the usage page.
func (c Client) Overview(ctx context.Context, query report.Query) (*report.Overview, error) {
	return fetch[report.Overview](ctx, c, overviewPath, query)
}

// Why has the collector explain one pod. It fails with why.ErrNotFound if that is not on record.
func (c Client) Why(ctx context.Context, reference why.Reference) (*why.Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	return fetch[why.Answer](ctx, c, whyPath, reference)
}

// Runs returns the pods of the period as a runs file. Reading it fails if it is cut short.
func (c Client) Runs(ctx context.Context, period usage.Period) (io.ReadCloser, error) {
	return post(ctx, c, runsPath, report.Query{Period: period})
}

func fetch[T, Q any](ctx context.Context, c Client, path string, query Q) (*T, error) {
	body, err := post(ctx, c, path, query)
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }() // It was only read.
	answer := new(T)
	if err := json.NewDecoder(body).Decode(answer); err != nil {
		return nil, fmt.Errorf("its answer cannot be read: %w", err)
	}
	return answer, nil
}

func post[Q any](ctx context.Context, c Client, path string, query Q) (io.ReadCloser, error) {
	encoded, err := json.Marshal(query)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(
		ctx,
		http.MethodPost,
		strings.TrimSuffix(c.URL, "/")+path,
		bytes.NewReader(encoded),
	)
	if err != nil {
		return nil, errors.New("--collector is not a URL such as http://127.0.0.1:8082")
	}
	response, err := http.DefaultClient.Do(request)
	if failure, isURLs := errors.AsType[*url.Error](err); isURLs {
		return nil, failure.Err
	} else if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, errors.Join(errorOf(response), response.Body.Close())
	}
	return response.Body, nil
}
