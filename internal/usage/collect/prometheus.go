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
	query    querier
	problems *problems
	record   func(*tracked, time.Time)
	queue    workqueue.TypedDelayingInterface[*question]

	mu sync.Mutex
	// open holds the questions that have no answer yet. The queue cannot tell them, because when it is shut down it
	// drops those that are not due.
	open map[*question]bool
}

// querier evaluates a query for a range of samples, as of the time at.
type querier func(ctx context.Context, query string, at time.Time) (model.Matrix, error)

// question is a pod that has ended, and whose samples are still to be fetched.
type question struct {
	pod *tracked
	end time.Time
}

const (
	// settle is the wait before each attempt, which lets the last scrape reach storage.
	settle = 10 * time.Second
	// patience is how long after a pod's end the attempts stop. Its runs are then recorded as unmeasured.
	patience      = 2 * time.Minute
	maxQuestions  = 20_000
	longestWindow = 24 * time.Hour
	askers        = 4
	// A pod that ran for longer than surelyScraped has samples, unless Prometheus drops the series.
	surelyScraped = 3 * time.Minute
)

func newPrometheusSource(address string, found *problems, record func(*tracked, time.Time)) (*prometheusSource, error) {
	client, err := api.NewClient(api.Config{Address: address})
	server := promv1.NewAPI(client)
	query := func(ctx context.Context, query string, at time.Time) (model.Matrix, error) {
		answer, _, err := server.Query(ctx, query, at)
		streams, _ := answer.(model.Matrix) // Any other answer has no samples.
		return streams, err
	}
	return &prometheusSource{
		query:    query,
		problems: found,
		record:   record,
		queue:    workqueue.NewTypedDelayingQueue[*question](),
		open:     map[*question]bool{},
	}, err
}

// ask queues a question about a pod that has ended. If too many are open, the pod is recorded at once, unmeasured.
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

// answer takes questions from the queue until ctx ends. It records each pod, or queues it again if Prometheus failed.
func (p *prometheusSource) answer(ctx context.Context) {
	for {
		q, isClosed := p.queue.Get()
		if isClosed || ctx.Err() != nil {
			return
		}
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

// read fetches the samples of the question's pod, and gives them to the pod's meters.
func (p *prometheusSource) read(ctx context.Context, q *question) error {
	start, end := q.span()
	length := end.Sub(start)
	if length < shortestRun {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	query, at := queryFor(q.pod, start, end)
	streams, err := p.query(ctx, query, at)
	if err != nil {
		return err
	}
	const subject = "the series in Prometheus"
	if len(streams) > 0 {
		p.problems.set(subject, nil)
	} else if length > surelyScraped {
		missing := fmt.Errorf("it has no %s or the like for pod %s/%s", maxUsageSeries, q.pod.Namespace, q.pod.Name)
		p.problems.set(subject, missing)
	}
	for key, byTime := range readingsOf(streams) {
		for _, at := range slices.Sorted(maps.Keys(byTime)) {
			q.pod.read(key, *byTime[at])
		}
	}
	return nil
}

// span returns when the first of the pod's runs started, and when the last ended.
func (q *question) span() (start, end time.Time) {
	start = q.end
	for _, run := range q.pod.runs(q.end) {
		if run.Start.Before(start) {
			start = run.Start
		}
		if run.End().After(end) {
			end = run.End()
		}
	}
	return start, end
}

// queryFor returns the query for a pod's samples from start to end, and the time as of which to evaluate it. It asks
// for raw samples, which keep cAdvisor's own times.
func queryFor(pod *tracked, start, end time.Time) (query string, at time.Time) {
	// A status counts whole seconds, so the window has a second to spare on each side.
	window := model.Duration(min(end.Sub(start).Round(time.Second)+2*time.Second, longestWindow))
	const format = `{__name__=~%q,namespace=%q,pod=%q,container!=""}[%s]`
	query = fmt.Sprintf(format, strings.Join(allSeries, "|"), pod.Namespace, pod.Name, window)
	return query, end.Add(time.Second)
}

// readingsOf joins the samples that share a container and a time into one reading.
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
