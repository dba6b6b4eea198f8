package collect

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

// endedPod returns pod ci/job, which ran from one time until it was deleted at another.
func endedPod(t *testing.T, from, until time.Time) *tracked {
	pod := &tracked{}
	status := fmt.Sprintf("state: {running: {startedAt: %q}}", from.Format(time.RFC3339))
	pod.update(podWith(t, corev1.PodRunning, "abc", status), from)
	pod.end(until)
	return pod
}

// sourceWith returns a source that calls query in place of a server.
func sourceWith(t *testing.T, query querier, record func(*tracked)) *prometheusSource {
	source := newPrometheusSource(query, newProblems(), record)
	t.Cleanup(source.queue.ShutDown)
	return source
}

// measuredBy returns pod ci/job after 40 seconds, as the Prometheus of these options has it.
func measuredBy(t *testing.T, options PrometheusOptions) (*tracked, error) {
	query, err := newQuerier(options)
	if err != nil {
		return nil, err
	}
	pod := endedPod(t, start, after(40))
	return pod, sourceWith(t, query, nil).read(t.Context(), pod)
}

func TestPrometheusMeasuresARun(t *testing.T) {
	// stream has two samples, at 20 and 40 seconds into the run.
	stream := func(moreLabels string, first, second int) string {
		const labels = `"namespace": "ci", "pod": "job", "container": "main", "id": "/abc"`
		const format = `{"metric": {%s%s}, "values": [[%d, "%d"], [%d, "%d"]]}`
		return fmt.Sprintf(format, labels, moreLabels, after(20).Unix(), first, after(40).Unix(), second)
	}
	streams := map[string]string{
		rssSeries:   stream("", 900, 300),
		cpuSeries:   stream("", 5, 12) + "," + stream(`, "cpu": "cpu00"`, 100, 200),
		cacheSeries: "null",
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		series, selector, _ := strings.Cut(r.FormValue("query"), "{")
		assert.Contains(t, allSeries, series, "Google's service takes no pattern for a name")
		assert.Equal(t, `namespace="ci",pod="job",container!=""}[1m42s]`, selector)
		assert.Equal(t, strconv.FormatInt(after(41).Unix(), 10), r.FormValue("time"))
		_, _ = fmt.Fprintf(
			w,
			`{"status": "success", "data": {"resultType": "matrix", "result": [%s]}}`,
			streams[series],
		)
	}))
	defer server.Close()
	pod, err := measuredBy(t, PrometheusOptions{URL: server.URL})
	require.NoError(t, err)
	run := pod.rows(after(40))[0]
	assert.EqualValues(t, 900, run.MemPeak)
	assert.InDelta(t, 12, run.CPUSeconds, 1e-9)
}

func TestAManagedPrometheus(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		switch given := r.Header.Get("Authorization"); {
		case given != "Bearer hunter2" && user+" "+password != "ci hunter2":
			http.Error(w, `{"error": "no such token: `+given+`"}`, http.StatusUnauthorized)
		case r.Header.Get("X-Scope-OrgID") == "endless":
			_, _ = io.WriteString(w, strings.Repeat(" ", 5<<20))
		default:
			_, _ = io.WriteString(w, `{"data": {"result": []}}`)
		}
	}))
	defer server.Close()
	ca := filepath.Join(t.TempDir(), "ca.crt")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	require.NoError(t, os.WriteFile(ca, certificate, 0o600))
	type files = map[string]string
	for name, c := range map[string]struct {
		secret          files
		ca, tenant, err string
	}{
		"a token":             {files{"token": "hunter2\n"}, ca, "", ""},
		"a password":          {files{"username": "ci", "password": "hunter2"}, ca, "", ""},
		"a wrong token":       {files{"token": "hunter3"}, ca, "", "status 401; check the chart's usage.prometheus.secret"},
		"a misspelt key":      {files{"tokn": "hunter2"}, ca, "", "needs the key token"},
		"an unknown CA":       {files{"token": "hunter2"}, "", "", "certificate signed by unknown authority"},
		"an answer too large": {files{"token": "hunter2"}, ca, "endless", "passes the limit of 4 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			options := PrometheusOptions{server.URL, t.TempDir(), files{"X-Scope-OrgID": c.tenant}, c.ca}
			for key, value := range c.secret {
				require.NoError(t, os.WriteFile(filepath.Join(options.SecretDir, key), []byte(value), 0o600))
			}
			_, err := measuredBy(t, options)
			if c.err == "" {
				require.NoError(t, err)
				return
			}
			require.ErrorContains(t, err, c.err)
			assert.NotContains(t, err.Error(), "hunter")
		})
	}
}

func TestARunTooShortToMeasureIsNotAskedAbout(t *testing.T) {
	query := func(context.Context, string, time.Time) ([]model.SampleStream, error) {
		return nil, errors.New("asked")
	}
	assert.NoError(t, sourceWith(t, query, nil).read(t.Context(), endedPod(t, start, after(10))))
}

func TestAPodIsRecordedOnceWhateverPrometheusDoes(t *testing.T) {
	const failing = "cannot use Prometheus: down"
	for name, c := range map[string]struct {
		failures              int32
		stopAfter, recordedAt time.Duration
		peak                  int64
		problem               string
	}{
		"it is asked once the last scrape is stored": {0, time.Hour, 10 * time.Second, 900, ""},
		"a failure is tried again":                   {2, time.Hour, 30 * time.Second, 900, ""},
		"after two minutes the run is unmeasured":    {99, time.Hour, 2 * time.Minute, 0, failing},
		"a stop asks at once":                        {0, time.Second, time.Second, 900, ""},
		"and records the run even with no answer":    {99, time.Second, time.Second, 0, ""},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				end := time.Now()
				pod := endedPod(t, end.Add(-time.Minute), end)
				var queries atomic.Int32
				query := func(_ context.Context, query string, _ time.Time) ([]model.SampleStream, error) {
					if queries.Add(1) <= c.failures {
						return nil, errors.New("down")
					}
					labels := model.Metric{"namespace": "ci", "pod": "job", "container": "main"}
					last := model.SamplePair{Timestamp: model.TimeFromUnix(end.Unix()), Value: 900}
					if !strings.HasPrefix(query, rssSeries) {
						return nil, nil
					}
					return []model.SampleStream{{Metric: labels, Values: []model.SamplePair{last}}}, nil
				}
				var recordedAt []time.Duration
				record := func(*tracked) { recordedAt = append(recordedAt, time.Since(end)) }
				source := sourceWith(t, query, record)

				source.ask(pod)
				ctx, cancel := context.WithTimeout(t.Context(), c.stopAfter)
				defer cancel()
				source.run(ctx)

				assert.Equal(t, []time.Duration{c.recordedAt}, recordedAt)
				assert.Equal(t, c.peak, pod.rows(end)[0].MemPeak)
				assert.Equal(t, c.problem, source.problems.summary())
			})
		})
	}
}
