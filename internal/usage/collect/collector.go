// Package collect is the collector: it follows job pods, measures their containers by cAdvisor's series, and records each run in the ledger.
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
	// Namespace is the installation's.
	Namespace string
	// PrometheusURL, if set, is asked in place of the kubelets.
	PrometheusURL      string
	KubeletInsecureTLS bool
}

const (
	reportEvery = 20 * time.Second
	// The records stay valid this long after a report, and afterStop after a graceful stop, which is enough for a restart.
	validFor, afterStop = 2 * time.Minute, 30 * time.Second
	// flushFor is within the grace period that the chart gives.
	flushFor = 50 * time.Second
)

// Collector is one process's work.
type Collector struct {
	pods     cache.SharedIndexInformer
	tracker  *tracker
	writer   *writer
	problems *problems
	// Only one of these is set.
	kubelets   *kubelets
	prometheus *prometheusSource
}

// New registers the collector's metrics.
func New(config *rest.Config, options Options, registry prometheus.Registerer) (*Collector, error) {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	auto := promauto.With(registry)
	c := &Collector{
		pods:     cluster.JobPodInformer(client, func(pod *corev1.Pod) kube.Object { return jobPodOf(pod) }),
		problems: &problems{bySubject: map[string]error{}},
		tracker:  &tracker{byNode: map[string]map[cache.ObjectName]*tracked{}},
	}
	c.writer = &writer{
		configMaps: client.CoreV1().ConfigMaps(ledger.NamespaceFor(options.Namespace)),
		problems:   c.problems,
		onRecord:   newCounters(auto),
	}
	auto.NewGaugeFunc(
		prometheus.GaugeOpts{Name: "podtailor_usage_backlog", Help: "Runs that are waiting to be recorded."},
		func() float64 { return float64(c.writer.backlog()) },
	)
	auto.NewGaugeFunc(
		prometheus.GaugeOpts{
			Name: "podtailor_usage_problems",
			Help: "Kubelets, Prometheus and pages of records that the collector cannot use.",
		},
		func() float64 { return float64(c.problems.count()) },
	)
	if options.PrometheusURL != "" {
		c.prometheus, err = newPrometheusSource(options.PrometheusURL, c.problems, c.writer.record)
	} else {
		c.kubelets, err = newKubelets(config, options.KubeletInsecureTLS, client, c.tracker, c.problems)
	}
	return c, err
}

// Synced reports whether the pods are listed.
func (c *Collector) Synced() bool { return c.pods.HasSynced() }

// Run collects until ctx ends, and then records the runs that are waiting.
func (c *Collector) Run(ctx context.Context) error {
	var measuring sync.WaitGroup
	if c.kubelets != nil {
		c.tracker.onEnd, c.tracker.onNode = c.writer.record, func(node string) { go c.kubelets.follow(ctx, node) }
	} else {
		c.tracker.onEnd, c.tracker.onNode = c.prometheus.ask, func(string) {}
		measuring.Go(func() { c.prometheus.run(ctx) })
	}
	if _, err := c.pods.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(added any) { c.change(nil, added.(*jobPod), false) },
		UpdateFunc: func(before, now any) { c.change(before.(*jobPod), now.(*jobPod), false) },
		DeleteFunc: func(deleted any) {
			if missed, ok := deleted.(cache.DeletedFinalStateUnknown); ok {
				deleted = missed.Obj
			}
			c.change(deleted.(*jobPod), deleted.(*jobPod), true)
		},
	}); err != nil {
		return err
	}
	measuring.Go(func() { c.pods.RunWithContext(ctx) })
	measuring.Go(func() { c.keepReporting(ctx) })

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

func (c *Collector) change(before, now *jobPod, isDeleted bool) {
	c.tracker.change(before, now, isDeleted)
	if c.kubelets == nil {
		c.tracker.release(now.node) // Otherwise the node's reader does that.
	}
}

// keepReporting also has every page trimmed once a day, so that old runs go from pages that get no new ones.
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

func (c *Collector) report(ctx context.Context, validity time.Duration) {
	c.problems.set(
		"ConfigMap "+ledger.StatusName,
		c.writer.save(ctx, ledger.StatusName, func(object *corev1.ConfigMap) (bool, error) {
			ledger.Status{ValidUntil: time.Now().Add(validity).UTC(), Problem: c.problems.summary()}.Encode(object)
			return true, nil
		}),
	)
}
