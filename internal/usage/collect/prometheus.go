package collect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"k8s.io/client-go/util/workqueue"
)

// prometheusSource asks a Prometheus for the samples of each pod that has ended.
type prometheusSource struct {
	api      promv1.API
	problems *problems
	record   func(*tracked, time.Time)
	queue    workqueue.TypedDelayingInterface[*question]

	mu sync.Mutex
	// open holds the questions that have no answer yet. The queue drops those that are not due when it is shut down.
	open map[*question]bool
}

type question struct {
	pod *tracked
	end time.Time
}

const (
	// settle lets the last scrape reach storage.
	settle = 10 * time.Second
	// After patience, a run is recorded as unmeasured.
	patience      = 2 * time.Minute
	maxQuestions  = 20_000
	longestWindow = 24 * time.Hour
	askers        = 4
)

func newPrometheusSource(address string, found *problems, record func(*tracked, time.Time)) (*prometheusSource, error) {
	client, err := api.NewClient(api.Config{Address: address})
	return &prometheusSource{
		api:      promv1.NewAPI(client),
		problems: found,
		record:   record,
		queue:    workqueue.NewTypedDelayingQueue[*question](),
		open:     map[*question]bool{},
	}, err
}

func (p *prometheusSource) ask(pod *tracked, end time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.open) >= maxQuestions {
		p.record(pod, end)
		return
	}
	q := &question{pod, end}
	p.open[q] = true
	p.queue.AddAfter(q, settle)
}

// run answers questions until ctx ends, and then those that are left, with what Prometheus has by then.
func (p *prometheusSource) run(ctx context.Context) {
	context.AfterFunc(ctx, p.queue.ShutDown)
	var asking sync.WaitGroup
	for range askers {
		asking.Go(func() { p.answer(ctx) })
	}
	asking.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settle)
	defer cancel()
	p.mu.Lock()
	defer p.mu.Unlock()
	for q := range p.open {
		_ = p.read(ctx, q) // Without an answer the run is recorded as unmeasured.
		p.record(q.pod, q.end)
	}
}

func (p *prometheusSource) answer(ctx context.Context) {
	for q, closed := p.queue.Get(); !closed && ctx.Err() == nil; q, closed = p.queue.Get() {
		var err error
		if time.Since(q.end) < patience {
			err = p.read(ctx, q)
			p.problems.set("Prometheus", err)
		}
		p.queue.Done(q)
		if err != nil {
			p.queue.AddAfter(q, settle)
			continue
		}
		p.record(q.pod, q.end)
		p.mu.Lock()
		delete(p.open, q)
		p.mu.Unlock()
	}
}

// read asks for raw samples, which keep cAdvisor's own times.
func (p *prometheusSource) read(ctx context.Context, q *question) error {
	start, end := q.end, time.Time{}
	for _, run := range q.pod.runs(q.end) {
		start, end = slices.MinFunc(
			[]time.Time{start, run.Start},
			time.Time.Compare,
		), slices.MaxFunc(
			[]time.Time{end, run.End()},
			time.Time.Compare,
		)
	}
	if end.Sub(start) < shortestRun {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	// A status counts whole seconds.
	window := model.Duration(min(end.Sub(start).Round(time.Second)+2*time.Second, longestWindow))
	answer, _, err := p.api.Query(
		ctx,
		fmt.Sprintf(
			`{__name__=~%q,namespace=%q,pod=%q,container!=""}[%s]`,
			strings.Join(allSeries, "|"),
			q.pod.Namespace,
			q.pod.Name,
			window,
		),
		end.Add(time.Second),
	)
	if err != nil {
		return err
	}
	streams, _ := answer.(model.Matrix) // Any other answer has no samples.
	// A run this long has been scraped, unless the series are dropped.
	if surely := 3 * time.Minute; len(streams) > 0 {
		p.problems.set("the series in Prometheus", nil)
	} else if end.Sub(start) > surely {
		p.problems.set(
			"the series in Prometheus",
			fmt.Errorf("it has no %s or the like for pod %s/%s", maxUsageSeries, q.pod.Namespace, q.pod.Name),
		)
	}
	for key, byTime := range readingsOf(streams) {
		for _, at := range slices.Sorted(maps.Keys(byTime)) {
			q.pod.read(key, *byTime[at])
		}
	}
	return nil
}

func readingsOf(streams model.Matrix) map[seriesKey]map[model.Time]*reading {
	all := map[seriesKey]map[model.Time]*reading{}
	for _, stream := range streams {
		key, isWanted := keyOf(func(name string) string { return string(stream.Metric[model.LabelName(name)]) })
		if !isWanted {
			continue
		}
		if all[key] == nil {
			all[key] = map[model.Time]*reading{}
		}
		for _, sample := range stream.Values {
			if all[key][sample.Timestamp] == nil {
				all[key][sample.Timestamp] = &reading{at: sample.Timestamp.Time()}
			}
			all[key][sample.Timestamp].set(string(stream.Metric[model.MetricNameLabel]), float64(sample.Value))
		}
	}
	return all
}
