package collect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"k8s.io/client-go/transport"
)

// PrometheusOptions say how to reach a Prometheus.
type PrometheusOptions struct {
	URL string
	// SecretDir, if set, has the file token, or the files username and password. They are read for each request.
	SecretDir string
	Headers   map[string]string
	// CAFile, if set, replaces the public roots.
	CAFile string
}

// sign adds the credentials and the headers to a request.
func (o PrometheusOptions) sign(request *http.Request) error {
	for name, value := range o.Headers {
		request.Header.Set(name, value)
	}
	if o.SecretDir == "" {
		return nil
	}
	read := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(o.SecretDir, name)) // A Secret has only some of the keys.
		return strings.TrimSpace(string(text))
	}
	switch token, username, password := read("token"), read("username"), read("password"); {
	case token != "":
		request.Header.Set("Authorization", "Bearer "+token)
	case username != "" && password != "":
		request.SetBasicAuth(username, password)
	default:
		return errors.New("the Secret for Prometheus needs the key token, or the keys username and password")
	}
	return nil
}

// querier evaluates a query for a range of samples, as of the time at.
type querier func(ctx context.Context, query string, at time.Time) ([]model.SampleStream, error)

// newQuerier uses neither of Prometheus' own clients. One reads an answer of any size. The other links Go's templates,
// which keep the linker from dropping unused methods, and so cost the admission server 14 MiB.
func newQuerier(o PrometheusOptions) (querier, error) {
	trusting, err := transport.New(&transport.Config{TLS: transport.TLSConfig{CAFile: o.CAFile}})
	if err != nil {
		return nil, err
	}
	client := &http.Client{Transport: trusting}
	address, err := url.JoinPath(o.URL, "api/v1/query")
	return func(ctx context.Context, query string, at time.Time) ([]model.SampleStream, error) {
		form := url.Values{"query": {query}, "time": {strconv.FormatInt(at.Unix(), 10)}}
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(form.Encode()))
		if err != nil {
			return nil, err
		}
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		if err := o.sign(request); err != nil {
			return nil, err
		}
		response, err := client.Do(request)
		if err != nil {
			return nil, err
		}
		defer func() { _ = response.Body.Close() }() // It was only read.
		return streamsIn(response)
	}, err
}

func streamsIn(response *http.Response) ([]model.SampleStream, error) {
	// A day of one series, for ten containers, takes under a mebibyte.
	const largest = 4 << 20
	body, err := io.ReadAll(io.LimitReader(response.Body, largest+1))
	if err != nil {
		return nil, err
	}
	if len(body) > largest {
		return nil, fmt.Errorf("its answer passes the limit of %d MiB", largest>>20)
	}
	var answer struct {
		Error string
		Data  struct{ Result []model.SampleStream }
	}
	err = json.Unmarshal(body, &answer)
	switch code := response.StatusCode; {
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		// Its own words are left out, since they may quote the token.
		return nil, fmt.Errorf("it answers with status %d; check the chart's usage.prometheus.secret", code)
	case code != http.StatusOK:
		return nil, fmt.Errorf("it answers with status %d: %.300q", code, answer.Error)
	case err != nil:
		return nil, fmt.Errorf("its answer is not a list of series: %w", err)
	}
	return answer.Data.Result, nil
}
