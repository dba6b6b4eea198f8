package collect

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/why"
)

// warning is a concern about one pod, which waits to be written as an event.
type warning struct {
	pod *usage.Pod
	// row is the container that it is about, for a concern that has one.
	row int
}

// Each concern has a queue of its own, so that a thousand pods which wait for nodes do not delay the warning of a kill.
const (
	mostQueued                  = 500
	eventsPerSecond, eventBurst = 5, 25
)

// warner writes Warning events on pods, which GitLab prints in the log of a job that fails.
type warner struct {
	events   coreclient.EventsGetter
	record   why.Record
	problems *problems
	// results counts the events by their reason, and by what became of them.
	results *prometheus.CounterVec
	queues  map[concern]chan warning
}

func newWarner(
	events coreclient.EventsGetter,
	record why.Record,
	found *problems,
	results *prometheus.CounterVec,
) *warner {
	w := &warner{events, record, found, results, map[concern]chan warning{}}
	for _, c := range concerns {
		w.queues[c] = make(chan warning, mostQueued)
	}
	return w
}

// look queues a warning for each concern that the pod has newly given. It never blocks. w may be nil.
func (w *warner) look(pod *tracked) {
	if w == nil {
		return
	}
	now := time.Now()
	for _, c := range concerns {
		if pod.warned.has(c) {
			continue
		}
		// One for which the queue has no room is tried again, for as long as the pod is followed.
		row, isGiven := pod.gives(c, now)
		switch {
		case !isGiven:
		case len(w.queues[c]) < mostQueued:
			pod.warned.add(c)
			w.queues[c] <- warning{pod.snapshot(now), row}
		case !pod.Facts.Gone.IsZero():
			w.results.WithLabelValues(c.reason(), "dropped").Inc()
		}
	}
}

// run writes events until ctx ends. Some concerns come with time alone, so it has the pods looked at every second.
func (w *warner) run(ctx context.Context, pods *tracker) {
	for _, c := range concerns {
		go w.serve(ctx, c)
	}
	for kube.Sleep(ctx, time.Second) {
		pods.each(w.look)
	}
}

func (w *warner) serve(ctx context.Context, c concern) {
	limiter := rate.NewLimiter(eventsPerSecond, eventBurst)
	for {
		select {
		case <-ctx.Done():
			return
		case queued := <-w.queues[c]:
			if answer := w.answer(ctx, c, queued); answer != nil && limiter.Wait(ctx) == nil {
				w.write(ctx, c, answer)
			}
		}
	}
}

// answer returns nil if there is nothing to warn of after all.
func (w *warner) answer(ctx context.Context, c concern, queued warning) *why.Answer {
	facts := why.Facts{Pod: queued.pod}
	var err error
	if c != hasNoNode && c != cannotStart {
		facts.Earlier, err = w.runsBefore(ctx, queued.pod)
	}
	// The other warnings are better without the job's past than late. This one rests on it.
	const mostTries = 5
	for try := 1; err != nil && c == wasKilledBefore && kube.Sleep(ctx, time.Second); try++ {
		if try == mostTries {
			w.results.WithLabelValues(c.reason(), "failed").Inc()
			break
		}
		facts.Earlier, err = w.runsBefore(ctx, queued.pod)
	}
	switch c {
	case nearsItsLimit:
		return why.NearItsLimit(facts, queued.row)
	case isThrottled:
		return why.Throttled(facts, queued.row)
	case wasKilledBefore:
		return why.KilledBefore(facts)
	default:
		return why.Explain(facts)
	}
}

func (w *warner) runsBefore(ctx context.Context, pod *usage.Pod) ([]*usage.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	return w.record.RunsBefore(ctx, pod, why.RecentRuns)
}

func (w *warner) write(ctx context.Context, c concern, answer *why.Answer) {
	const tries = 3
	event := eventOf(c, answer)
	var err error
	for try := 0; try < tries && kube.Sleep(ctx, time.Duration(try)*time.Second); try++ {
		timed, cancel := context.WithTimeout(ctx, 5*time.Second)
		_, err = w.events.Events(event.Namespace).Create(timed, event, metav1.CreateOptions{})
		cancel()
		// An earlier collector may have written it. A namespace that is being deleted takes no more.
		isOver := apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
		if apierrors.IsAlreadyExists(err) || isOver {
			return
		}
		if err == nil || apierrors.IsForbidden(err) {
			break
		}
	}
	w.problems.set("the API server for events", err)
	if err != nil {
		slog.Debug("could not write an event", "namespace", event.Namespace, "pod", answer.Pod, "error", err)
		w.results.WithLabelValues(c.reason(), "failed").Inc()
		return
	}
	w.results.WithLabelValues(c.reason(), "written").Inc()
}

// eventOf names the event after the pod and the concern, so that it is written once however often collectors restart.
func eventOf(c concern, answer *why.Answer) *corev1.Event {
	message := answer.Text()
	if answer.Page != "" {
		message += " This job's page: " + answer.Page
	}
	now := metav1.Now()
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: answer.Namespace,
			Name:      fmt.Sprintf("%s.%s.%s", kube.AppName, answer.UID, strings.ToLower(c.reason())),
		},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: "v1", Kind: "Pod", Namespace: answer.Namespace, Name: answer.Pod, UID: types.UID(answer.UID),
		},
		Type:           corev1.EventTypeWarning,
		Reason:         c.reason(),
		Message:        message,
		Source:         corev1.EventSource{Component: kube.AppName},
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	}
}
