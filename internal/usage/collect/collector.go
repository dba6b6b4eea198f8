// Package collect is the collector: it follows job pods, and measures their containers by cAdvisor's series. It records
// each pod in the database, and each run in the ledger.
package collect

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/api"
	"github.com/podtailor/podtailor/internal/usage/ledger"
	"github.com/podtailor/podtailor/internal/usage/store"
)

// Options say where the collector reads and writes.
type Options struct {
	// Namespace is where podtailor is installed. The ledger's namespace is named after it.
	Namespace string
	// Prometheus, if it has a URL, is asked in place of the kubelets.
	Prometheus         PrometheusOptions
	KubeletInsecureTLS bool

	Database  Database
	Retention time.Duration
	// NodeLabels are recorded beside the usual ones.
	NodeLabels []string
	// Events has Warning events written on the pods that are in trouble.
	Events bool
}

const (
	reportEvery = 20 * time.Second
	// The records stay valid for validFor after a report. After a graceful stop they do for afterStop, which is enough
	// for a restart.
	validFor, afterStop = 2 * time.Minute, 30 * time.Second
	// flushFor is how long a stopping collector goes on writing. It is within the grace period that the chart gives.
	flushFor = 50 * time.Second
)

// Collector measures job pods and records them. A process has one.
type Collector struct {
	pods    cache.SharedIndexInformer
	nodes   nodes
	rooms   *rooms
	dynamic dynamic.Interface
	arc     *arcJobs
	tracker *tracker
	// The readings come from one of these, and the other is nil.
	kubelets   *kubelets
	prometheus *prometheusSource

	writer   *writer
	keeper   *keeper
	problems *problems
	health   health
	// warner is nil without events.
	warner *warner
	// countPod adds a pod that has ended to the metrics.
	countPod func(pod *usage.Pod, isShaped bool)

	// isListed is set once the tracker has every pod.
	isListed atomic.Bool
}

// New returns a collector that is ready to run, and registers its metrics.
func New(config *rest.Config, options Options, registry prometheus.Registerer) (*Collector, error) {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	watched := &shifts{}
	c := &Collector{
		pods:     cluster.JobPodInformer(client, func(pod *corev1.Pod) kube.Object { return jobPodOf(pod) }, watched),
		nodes:    newNodes(client, options.NodeLabels),
		arc:      newARCJobs(),
		problems: newProblems(),
		tracker:  newTracker(),
	}
	c.tracker.labelsOf, c.tracker.jobOf = c.nodes.labelsOf, c.arc.jobOf
	c.rooms = newRooms(client, c.nodes, c.problems)
	c.tracker.roomOf = c.rooms.of
	c.tracker.lastContact = watched.lastContact
	c.dynamic, err = dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	auto := promauto.With(registry)
	save := saverFor(client.CoreV1().ConfigMaps(ledger.NamespaceFor(options.Namespace)))
	c.writer = &writer{save: save, problems: c.problems, onRecord: newCounters(auto)}
	c.keeper = &keeper{
		database:       options.Database,
		retention:      options.Retention,
		problems:       c.problems,
		pods:           c.tracker,
		shifts:         watched,
		isListed:       c.Synced,
		recordFinished: c.recordFinished,
		fill:           func(ctx context.Context, db *store.DB) error { return fill(ctx, db, save) },
		pending:        map[string]*usage.Pod{},
	}
	c.countPod = newPodCounters(auto)
	if options.Events {
		// With a client of their own, events and the ledger's writes do not wait for each other.
		forEvents, err := coreclient.NewForConfig(config)
		if err != nil {
			return nil, err
		}
		c.warner = newWarner(forEvents, c.keeper, c.problems, newEventCounter(auto))
	}
	registerGauges(auto, c.writer, c.keeper, c.problems)
	if options.Prometheus.URL == "" {
		c.kubelets, err = newKubelets(config, options.KubeletInsecureTLS, c.nodes.addressOf, c.tracker, c.problems)
		return c, err
	}
	query, err := newQuerier(options.Prometheus)
	c.prometheus = newPrometheusSource(query, c.problems, c.record)
	return c, err
}

// Synced reports whether the pods are listed.
func (c *Collector) Synced() bool { return c.isListed.Load() }

// Record is what the API serves.
func (c *Collector) Record() api.Record { return c.keeper }

// Report notes how a task outside the collector is doing, for doctor. A nil error means that it works.
func (c *Collector) Report(subject string, err error) { c.problems.set(subject, err) }

// Run collects until ctx ends, and then records what is waiting.
func (c *Collector) Run(ctx context.Context) error {
	var measuring, storing sync.WaitGroup
	c.tracker.onChange = c.saveUnfinished
	if c.kubelets != nil {
		c.tracker.onEnd = func(pod *tracked) {
			c.warner.look(pod)
			c.record(pod)
		}
		c.tracker.onNode = func(node string) { go c.kubelets.follow(ctx, node) }
	} else {
		c.tracker.onEnd = func(pod *tracked) {
			c.saveUnfinished(pod)
			c.prometheus.ask(pod)
		}
		c.tracker.onNode = func(string) {}
		measuring.Go(func() { c.prometheus.run(ctx) })
	}
	handler, err := c.pods.AddEventHandler(c.podHandler())
	if err != nil {
		return err
	}
	measuring.Go(func() { c.watchPods(ctx, handler) })
	measuring.Go(func() { c.keepReporting(ctx) })
	if c.warner != nil {
		measuring.Go(func() { c.warner.run(ctx, c.tracker) })
	}

	// The writers outlive ctx. Once measuring has stopped, they have flushFor to write what is waiting.
	flushing, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	stopped, stop := context.WithCancel(flushing)
	storing.Go(func() { c.writer.run(flushing, stopped) })
	storing.Go(func() { c.keeper.run(flushing, stopped) })
	measuring.Wait()
	c.tracker.refresh(true)
	time.AfterFunc(flushFor, giveUp)
	stop()
	storing.Wait()
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	c.report(last, afterStop)
	return nil
}

// saveUnfinished saves what is known so far, so that it outlives this collector.
func (c *Collector) saveUnfinished(pod *tracked) {
	c.keeper.put(pod.record(pod.stage(), time.Now()))
	c.warner.look(pod)
	c.writer.recordKills(pod)
	c.writer.recordStranding(pod)
}

// record saves a pod that has ended and been measured.
func (c *Collector) record(pod *tracked) {
	record := pod.record(usage.Final, pod.Facts.Gone)
	c.keeper.put(record)
	// One that had already ended when it was first seen has been counted by an earlier collector.
	if pod.wasFollowed {
		c.countPod(record, pod.IsShaped)
	}
	c.writer.record(pod)
	c.health.observe(pod)
}

// recordFinished records again the pods that have finished and still exist, as a collector does when it starts.
func (c *Collector) recordFinished() {
	for _, pod := range kube.Typed[*jobPod](c.pods.GetStore().List()) {
		if pod.hasFinished && !c.tracker.has(pod.Facts.UID) {
			c.change(nil, pod, false)
		}
	}
}

// watchPods follows the pods until ctx ends.
func (c *Collector) watchPods(ctx context.Context, handler cache.ResourceEventHandlerRegistration) {
	// The nodes and the runners come first, since a pod that has finished is recorded at once. But pods are not missed
	// for want of them.
	const patience = 10 * time.Second
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var hasRunners atomic.Bool
	go c.nodes.RunWithContext(ctx)
	go c.rooms.run(ctx)
	go c.arc.watch(ctx, c.dynamic, c.problems, func() { hasRunners.Store(true) })
	cache.WaitForCacheSync(waiting.Done(), c.nodes.HasSynced, hasRunners.Load)

	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { c.pods.RunWithContext(ctx) })
	c.isListed.Store(cache.WaitForCacheSync(ctx.Done(), handler.HasSynced))
}

// podHandler passes the informer's events on to the tracker.
func (c *Collector) podHandler() cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(added any) { c.change(nil, added.(*jobPod), false) },
		UpdateFunc: func(before, now any) { c.change(before.(*jobPod), now.(*jobPod), false) },
		DeleteFunc: func(deleted any) {
			if missed, ok := deleted.(cache.DeletedFinalStateUnknown); ok {
				c.tracker.vanish(missed.Obj.(*jobPod))
				return
			}
			c.change(deleted.(*jobPod), deleted.(*jobPod), true)
		},
	}
}

func (c *Collector) change(before, now *jobPod, isDeleted bool) {
	c.tracker.change(before, now, isDeleted)
	// With kubelets, it is the goroutine that follows a node that releases it.
	if c.kubelets == nil {
		c.tracker.release(now.Facts.Node)
	}
}

// keepReporting renews the collector's status until ctx ends. It also has every page trimmed once a day, so that old
// runs go from pages that get no new ones.
func (c *Collector) keepReporting(ctx context.Context) {
	if !cache.WaitForCacheSync(ctx.Done(), c.Synced) {
		return
	}
	for trimmed := time.Now(); ctx.Err() == nil; kube.Sleep(ctx, reportEvery) {
		c.problems.set("the watch of job pods", c.keeper.shifts.silence())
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
		status := ledger.Status{
			ValidUntil: time.Now().Add(validity).UTC(),
			Problem:    c.problems.summary(),
			Notices:    c.notices(),
		}
		status.Encode(object)
		return true, nil
	})
	c.problems.set("ConfigMap "+ledger.StatusName, err)
}

func (c *Collector) notices() []ledger.Notice {
	notices := c.health.notices()
	if file, isFile := c.keeper.database.(store.SQLite); isFile {
		for _, path := range file.Damaged() {
			notices = append(notices, ledger.Notice{
				Message: fmt.Sprintf(
					"the database was damaged, and is set aside as %s; the record has begun afresh",
					path,
				),
				Remedy: "restore a backup if you have one, and delete that file",
			})
		}
	}
	return notices
}
