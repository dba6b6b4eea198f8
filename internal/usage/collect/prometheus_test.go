package collect

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

// runningPod returns pod ci/job, which has been running since start.
func runningPod(t *testing.T) *tracked {
	pod := &tracked{}
	pod.update(podWith(t, corev1.PodRunning, "abc", running))
	return pod
}

// sourceWith returns a source that calls query in place of a server.
func sourceWith(t *testing.T, query querier, record func(*tracked, time.Time)) *prometheusSource {
	source, err := newPrometheusSource("", newProblems(), record)
	require.NoError(t, err)
	t.Cleanup(source.queue.ShutDown)
	source.query = query
	return source
}

func TestPrometheusMeasuresARun(t *testing.T) {
	// stream has two samples, at 20 and 40 seconds into the run.
	stream := func(series, moreLabels string, first, second int) string {
		const format = `{"metric": {"__name__": %q, "container": "main", "id": "/abc"%s}, "values": [[%d, "%d"], [%d, "%d"]]}`
		return fmt.Sprintf(format, series, moreLabels, after(20).Unix(), first, after(40).Unix(), second)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Contains(t, r.FormValue("query"), `namespace="ci",pod="job",container!=""}[42s]`)
		assert.Equal(t, strconv.FormatInt(after(41).Unix(), 10), r.FormValue("time"))
		const format = `{"status": "success", "data": {"resultType": "matrix", "result": [%s, %s, %s]}}`
		memory, cpu := stream(rssSeries, "", 900, 300), stream(cpuSeries, "", 5, 12)
		oneCore := stream(cpuSeries, `, "cpu": "cpu00"`, 1, 2)
		_, _ = fmt.Fprintf(w, format, memory, cpu, oneCore)
	}))
	defer server.Close()
	source, err := newPrometheusSource(server.URL, newProblems(), nil)
	require.NoError(t, err)
	defer source.queue.ShutDown()

	pod := runningPod(t)
	require.NoError(t, source.read(t.Context(), &question{pod, after(40)}))
	run := pod.runs(after(40))[0]
	assert.EqualValues(t, 900, run.MemPeak)
	assert.InDelta(t, 12, run.CPUSeconds, 1e-9)
}

func TestWhenPrometheusHasNoSamples(t *testing.T) {
	const dropped = "cannot use the series in Prometheus: " +
		"it has no container_memory_max_usage_bytes or the like for pod ci/job"
	for name, c := range map[string]struct {
		seconds, queries int
		problem          string
	}{
		"a run too short to measure is not asked about": {10, 0, ""},
		"a run of a minute may have had no scrape":      {60, 1, ""},
		"a long run shows that the series are dropped":  {600, 1, dropped},
	} {
		t.Run(name, func(t *testing.T) {
			queries := 0
			query := func(context.Context, string, time.Time) (model.Matrix, error) {
				queries++
				return nil, nil
			}
			source := sourceWith(t, query, nil)
			require.NoError(t, source.read(t.Context(), &question{runningPod(t), after(c.seconds)}))
			assert.Equal(t, c.queries, queries)
			assert.Equal(t, c.problem, source.problems.summary())
		})
	}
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
				end, pod := time.Now(), runningPod(t)
				pod.containers[0].Start = end.Add(-time.Minute)
				var queries atomic.Int32
				query := func(context.Context, string, time.Time) (model.Matrix, error) {
					attempt := queries.Add(1)
					if attempt <= c.failures {
						return nil, errors.New("down")
					}
					labels := model.Metric{model.MetricNameLabel: rssSeries, "container": "main"}
					last := model.SamplePair{Timestamp: model.TimeFromUnix(end.Unix()), Value: 900}
					return model.Matrix{{Metric: labels, Values: []model.SamplePair{last}}}, nil
				}
				var recordedAt []time.Duration
				record := func(*tracked, time.Time) { recordedAt = append(recordedAt, time.Since(end)) }
				source := sourceWith(t, query, record)

				source.ask(pod, end)
				ctx, cancel := context.WithTimeout(t.Context(), c.stopAfter)
				defer cancel()
				source.run(ctx)

				assert.Equal(t, []time.Duration{c.recordedAt}, recordedAt)
				assert.Equal(t, c.peak, pod.runs(end)[0].MemPeak)
				assert.Equal(t, c.problem, source.problems.summary())
			})
		})
	}
}
