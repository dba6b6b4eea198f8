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

	"github.com/prometheus/common/config"
	"github.com/prometheus/common/model"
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

// httpConfig returns the options as Prometheus' own client takes them.
func (o PrometheusOptions) httpConfig() (config.HTTPClientConfig, error) {
	c := config.HTTPClientConfig{
		TLSConfig:   config.TLSConfig{CAFile: o.CAFile},
		ProxyConfig: config.ProxyConfig{ProxyFromEnvironment: true},
		HTTPHeaders: &config.Headers{Headers: map[string]config.Header{}},
	}
	for name, value := range o.Headers {
		c.HTTPHeaders.Headers[name] = config.Header{Values: []string{value}}
	}
	file := func(name string) (path string, exists bool) {
		path = filepath.Join(o.SecretDir, name)
		_, err := os.Stat(path)
		return path, err == nil
	}
	token, hasToken := file("token")
	username, hasUsername := file("username")
	password, hasPassword := file("password")
	switch {
	case o.SecretDir == "":
	case hasToken:
		c.Authorization = &config.Authorization{CredentialsFile: token}
	case hasUsername && hasPassword:
		c.BasicAuth = &config.BasicAuth{UsernameFile: username, PasswordFile: password}
	default:
		return c, errors.New("the Secret for Prometheus needs the key token, or the keys username and password")
	}
	err := c.Validate()
	return c, err
}

// querier evaluates a query for a range of samples, as of the time at.
type querier func(ctx context.Context, query string, at time.Time) ([]model.SampleStream, error)

// newQuerier does not use Prometheus' API client, which reads an answer of any size.
func newQuerier(o PrometheusOptions) (querier, error) {
	settings, err := o.httpConfig()
	if err != nil {
		return nil, err
	}
	client, err := config.NewClientFromConfig(settings, "prometheus")
	if err != nil {
		return nil, err
	}
	address, err := url.JoinPath(o.URL, "api/v1/query")
	return func(ctx context.Context, query string, at time.Time) ([]model.SampleStream, error) {
		form := url.Values{"query": {query}, "time": {strconv.FormatInt(at.Unix(), 10)}}
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(form.Encode()))
		if err != nil {
			return nil, err
		}
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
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
