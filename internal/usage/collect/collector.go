// Package collect is the collector: it follows job pods, measures their containers by cAdvisor's series, and records
// each run in the ledger.
package collect

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/usage/ledger"
)

// Options say where the collector reads and writes.
type Options struct {
	// Namespace is where podtailor is installed. The ledger's namespace is named after it.
	Namespace string
	// PrometheusURL, if set, is asked in place of the kubelets.
	PrometheusURL      string
	KubeletInsecureTLS bool
}

const (
	reportEvery = 20 * time.Second
	// The records stay valid for validFor after a report. After a graceful stop they do for afterStop, which is enough
	// for a restart.
	validFor, afterStop = 2 * time.Minute, 30 * time.Second
	// flushFor is how long a stopping collector goes on writing. It is within the grace period that the chart gives.
	flushFor = 50 * time.Second
)

// Collector measures the runs of job pods and records them. A process has one.
type Collector struct {
	pods     cache.SharedIndexInformer
	tracker  *tracker
	writer   *writer
	problems *problems
	// The readings come from one of these, and the other is nil.
	kubelets   *kubelets
	prometheus *prometheusSource
}

// New returns a collector that is ready to run, and registers its metrics.
func New(config *rest.Config, options Options, registry prometheus.Registerer) (*Collector, error) {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	c := &Collector{
		pods:     cluster.JobPodInformer(client, func(pod *corev1.Pod) kube.Object { return jobPodOf(pod) }),
		problems: newProblems(),
		tracker:  newTracker(),
	}
	auto := promauto.With(registry)
	c.writer = &writer{
		save:     saverFor(client.CoreV1().ConfigMaps(ledger.NamespaceFor(options.Namespace))),
		problems: c.problems,
		onRecord: newCounters(auto),
	}
	registerGauges(auto, c.writer, c.problems)
	if options.PrometheusURL != "" {
		c.prometheus, err = newPrometheusSource(options.PrometheusURL, c.problems, c.writer.record)
	} else {
		c.kubelets, err = newKubelets(config, options.KubeletInsecureTLS, nodeGetterFor(client), c.tracker, c.problems)
	}
	return c, err
}

// Synced reports whether the pods are listed.
func (c *Collector) Synced() bool { return c.pods.HasSynced() }

// Run collects until ctx ends, and then records the runs that are waiting.
func (c *Collector) Run(ctx context.Context) error {
	var measuring sync.WaitGroup
	if c.kubelets != nil {
		c.tracker.onEnd = c.writer.record
		c.tracker.onNode = func(node string) { go c.kubelets.follow(ctx, node) }
	} else {
		c.tracker.onEnd = c.prometheus.ask
		c.tracker.onNode = func(string) {}
		measuring.Go(func() { c.prometheus.run(ctx) })
	}
	if _, err := c.pods.AddEventHandler(c.podHandler()); err != nil {
		return err
	}
	measuring.Go(func() { c.pods.RunWithContext(ctx) })
	measuring.Go(func() { c.keepReporting(ctx) })

	// The writer outlives ctx. Once measuring has stopped, it has flushFor to write what is waiting.
	flushing, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	stopped, stop := context.WithCancel(flushing)
	go func() {
		defer stop()
		measuring.Wait()
		time.AfterFunc(flushFor, giveUp)
	}()
	c.writer.run(flushing, stopped)
	c.report(flushing, afterStop)
	return nil
}

// podHandler passes the informer's events on to the tracker.
func (c *Collector) podHandler() cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(added any) { c.change(nil, added.(*jobPod), false) },
		UpdateFunc: func(before, now any) { c.change(before.(*jobPod), now.(*jobPod), false) },
		DeleteFunc: func(deleted any) {
			if missed, ok := deleted.(cache.DeletedFinalStateUnknown); ok {
				deleted = missed.Obj
			}
			c.change(deleted.(*jobPod), deleted.(*jobPod), true)
		},
	}
}

func (c *Collector) change(before, now *jobPod, isDeleted bool) {
	c.tracker.change(before, now, isDeleted)
	// With kubelets, it is the goroutine that follows a node that releases it.
	if c.kubelets == nil {
		c.tracker.release(now.node)
	}
}

// keepReporting renews the collector's status until ctx ends. It also has every page trimmed once a day, so that old
// runs go from pages that get no new ones.
func (c *Collector) keepReporting(ctx context.Context) {
	if !cache.WaitForCacheSync(ctx.Done(), c.Synced) {
		return
	}
	for trimmed := time.Now(); ctx.Err() == nil; kube.Sleep(ctx, reportEvery) {
		c.report(ctx, validFor)
		if time.Since(trimmed) > 24*time.Hour {
			trimmed = time.Now()
			for page := range ledger.Pages {
				c.writer.add(page)
			}
		}
	}
}

// report writes the collector's status, which tells admission that it may use the records for that much longer.
func (c *Collector) report(ctx context.Context, validity time.Duration) {
	err := c.writer.save(ctx, ledger.StatusName, func(object *corev1.ConfigMap) (bool, error) {
		status := ledger.Status{ValidUntil: time.Now().Add(validity).UTC(), Problem: c.problems.summary()}
		status.Encode(object)
		return true, nil
	})
	c.problems.set("ConfigMap "+ledger.StatusName, err)
}
