package collect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/common/model"
	"k8s.io/client-go/util/workqueue"
)

// prometheusSource asks a Prometheus for the samples of each pod that has ended.
type prometheusSource struct {
	query    querier
	problems *problems
	record   func(*tracked)
	queue    workqueue.TypedDelayingInterface[*question]

	mu sync.Mutex
	// open holds the questions that have no answer yet. The queue cannot tell them, because when it is shut down it
	// drops those that are not due.
	open map[*question]bool
}

// question is a pod that has ended, and whose samples are still to be fetched.
type question struct {
	pod *tracked
	// asked is when the question was first put.
	asked time.Time
}

const (
	// settle is the wait before each attempt, which lets the last scrape reach storage.
	settle = 10 * time.Second
	// patience is how long after a pod's end the attempts stop. Its runs are then recorded as unmeasured.
	patience      = 2 * time.Minute
	maxQuestions  = 20_000
	longestWindow = 24 * time.Hour
	askers        = 4
)

func newPrometheusSource(query querier, found *problems, record func(*tracked)) *prometheusSource {
	return &prometheusSource{
		query:    query,
		problems: found,
		record:   record,
		queue:    workqueue.NewTypedDelayingQueue[*question](),
		open:     map[*question]bool{},
	}
}

// ask queues a question about a pod that has ended. If too many are open, the pod is recorded at once, unmeasured.
func (p *prometheusSource) ask(pod *tracked) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.open) >= maxQuestions {
		p.record(pod)
		return
	}
	q := &question{pod, time.Now()}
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
		_ = p.read(ctx, q.pod) // Without an answer the run is recorded as unmeasured.
		p.record(q.pod)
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
		if time.Since(q.asked) < patience {
			err = p.read(ctx, q.pod)
			p.problems.set("Prometheus", err)
		}
		p.queue.Done(q)
		if err != nil {
			p.queue.AddAfter(q, settle)
			continue
		}
		p.record(q.pod)
		p.mu.Lock()
		delete(p.open, q)
		p.mu.Unlock()
	}
}

// read fetches the samples of a pod, and gives them to its meters. It asks for each series by itself, since Google's
// service takes no pattern for a name.
func (p *prometheusSource) read(ctx context.Context, pod *tracked) error {
	start, end := span(pod)
	if end.Sub(start) < shortestRun {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	containers := runtimeIDs{}
	containers.add(pod)
	// A status counts whole seconds, so the window has a second to spare on each side. Raw samples keep cAdvisor's
	// own times, which are by the node's clock.
	window := model.Duration(min(end.Sub(start).Round(time.Second)+pod.ahead+2*time.Second, longestWindow))
	readings := readingsByTime{}
	for _, series := range allSeries {
		query := fmt.Sprintf(`%s{namespace=%q,pod=%q,container!=""}[%s]`, series, pod.Namespace, pod.Name, window)
		streams, err := p.query(ctx, query, end.Add(pod.ahead+time.Second))
		if err != nil {
			return err
		}
		readings.add(series, streams, containers)
	}
	now := time.Now()
	for container, byTime := range readings {
		for _, at := range slices.Sorted(maps.Keys(byTime)) {
			pod.read(container, *byTime[at], now)
		}
	}
	return nil
}

// span returns when the first of the pod's containers began its work, and when the pod was gone. It starts a little
// early, so that it holds the reading that says how much CPU an ARC runner had used while it waited.
func span(pod *tracked) (start, end time.Time) {
	end = pod.Facts.Gone
	start = end
	for _, row := range pod.rows(end) {
		if !row.NeverRan && row.Seconds >= shortestRun.Seconds() {
			start = earliest(start, row.Start.Add(-time.Minute))
		}
	}
	return start, end
}

// readingsByTime joins the samples that share a container and a time into one reading.
type readingsByTime map[string]map[model.Time]*reading

func (all readingsByTime) add(series string, streams []model.SampleStream, containers runtimeIDs) {
	// That is a day's worth at one a second, and bounds the memory that a wrong answer can take.
	const mostReadings = 100_000
	for _, stream := range streams {
		key, isWanted := keyOf(func(name string) string { return string(stream.Metric[model.LabelName(name)]) })
		if !isWanted || !containers.has(key) {
			continue
		}
		if all[key.container] == nil {
			all[key.container] = map[model.Time]*reading{}
		}
		byTime := all[key.container]
		for _, sample := range stream.Values {
			if byTime[sample.Timestamp] == nil && len(byTime) < mostReadings/len(containers) {
				byTime[sample.Timestamp] = &reading{at: sample.Timestamp.Time()}
			}
			if r := byTime[sample.Timestamp]; r != nil {
				r.set(series, float64(sample.Value))
			}
		}
	}
}
