package prune

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podtailor/podtailor/internal/metrics"
	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// fleet is a target in memory.
type fleet struct {
	*pruner
	annotated []*corev1.Namespace
	pods      []*watched
	// refusal is what each delete fails with.
	refusal   error
	deletions []time.Time
	events    []string
}

// add makes a namespace with pods that finished long ago.
func (f *fleet) add(namespace, age string, pods int) {
	annotations := map[string]string{profiles.PruneAfterAnnotation: age}
	meta := metav1.ObjectMeta{Name: namespace, Annotations: annotations}
	f.annotated = append(f.annotated, &corev1.Namespace{ObjectMeta: meta})
	for i := range pods {
		f.pods = append(f.pods, &watched{
			metav1.ObjectMeta{Namespace: namespace, UID: types.UID(namespace + strconv.Itoa(i))},
			podlife.Staleness{Reason: podlife.Finished},
		})
	}
}

func (f *fleet) namespaces() []*corev1.Namespace { return f.annotated }

func (f *fleet) jobPods(namespace string) []*watched {
	return slices.DeleteFunc(slices.Clone(f.pods), func(pod *watched) bool { return pod.Namespace != namespace })
}

func (f *fleet) delete(_ context.Context, pod *watched) error {
	f.deletions = append(f.deletions, time.Now())
	if f.refusal == nil {
		f.pods = slices.DeleteFunc(f.pods, func(other *watched) bool { return other == pod })
	}
	return f.refusal
}

func (f *fleet) announce(_ context.Context, about corev1.ObjectReference, eventType, reason, message string) {
	f.events = append(f.events, eventType+" "+reason+" on "+about.Kind+" "+about.Name+": "+message)
}

// runFor prunes for a little over this many seconds of the fake clock.
func (f *fleet) runFor(t *testing.T, seconds time.Duration) {
	ctx, cancel := context.WithTimeout(t.Context(), seconds*time.Second+time.Millisecond)
	defer cancel()
	f.run(ctx)
}

func TestThePruner(t *testing.T) {
	for name, test := range map[string]func(*testing.T, *fleet){
		"deletes ten pods a second in all, after a burst of ten": func(t *testing.T, f *fleet) {
			for i := range 10 {
				f.add("ci-"+strconv.Itoa(i), "1h", 10)
			}
			f.runFor(t, 60)
			assert.Empty(t, f.pods)
			assert.InDelta(t, 9, f.deletions[99].Sub(f.deletions[0]).Seconds(), 0.001)
		},
		"lets no backlog hold up another namespace": func(t *testing.T, f *fleet) {
			f.add("backlog", "1h", 1000)
			f.add("small", "1h", 1)
			f.runFor(t, 2)
			assert.Empty(t, f.jobPods("small"))
		},
		"tries a pod that it cannot delete once a minute": func(t *testing.T, f *fleet) {
			f.add("ci", "1h", 1)
			f.refusal = errors.New("forbidden")
			f.runFor(t, 150)
			assert.Len(t, f.deletions, 3)
			assert.Empty(t, f.events)
		},
		"looks again at once at a pod that had changed, and announces nothing": func(t *testing.T, f *fleet) {
			f.add("ci", "1h", 1)
			f.refusal = apierrors.NewConflict(corev1.Resource("pods"), "job", errors.New("changed"))
			f.runFor(t, 2)
			assert.Len(t, f.deletions, 2)
			assert.Empty(t, f.events)
		},
		"counts a pruned pod, and says why it went and what that frees": func(t *testing.T, f *fleet) {
			f.add("ci", "1h", 0)
			f.pods = append(f.pods, watchedOf(testkit.Object[corev1.Pod](t, `
metadata: {name: job, namespace: ci}
spec: {volumes: [{ephemeral: {volumeClaimTemplate: {spec: {resources: {requests: {storage: 5Gi}}}}}}]}
status: {phase: Failed}`)))
			pruned := metrics.PrunedPods.WithLabelValues("ci", "finished")
			before := testutil.ToFloat64(pruned)
			f.runFor(t, 1)
			assert.Equal(t, before+1, testutil.ToFloat64(pruned))
			want := "Normal Pruned on Pod job: pod job was deleted, having been finished for over 1h (" +
				profiles.PruneAfterAnnotation + "); this frees 5Gi of ephemeral claims"
			assert.Equal(t, []string{want}, f.events)
		},
		"counts an edited pod's wait from when it first saw it": func(t *testing.T, f *fleet) {
			f.add("ci", "1m", 0)
			f.pods = append(f.pods, watchedOf(testkit.Object[corev1.Pod](t, "metadata: {namespace: ci, generation: 2}")))
			f.runFor(t, 60)
			assert.Empty(t, f.deletions)
			f.runFor(t, 1)
			assert.Len(t, f.deletions, 1)
		},
		"counts from when it saw a pod's gate lifted": func(t *testing.T, f *fleet) {
			f.add("ci", "1m", 1)
			f.pods[0].Reason = ""
			f.runFor(t, 100)
			f.pods[0].Reason = podlife.Unscheduled
			f.runFor(t, 60)
			assert.Empty(t, f.deletions)
			f.runFor(t, 1)
			assert.Len(t, f.deletions, 1)
		},
		"complains once of a malformed age, and deletes nothing": func(t *testing.T, f *fleet) {
			f.add("ci", "soon", 1)
			f.runFor(t, 10)
			require.Len(t, f.events, 1)
			assert.Contains(t, f.events[0], "Warning InvalidPruneAge on Namespace ci: nothing is pruned")
			assert.Empty(t, f.deletions)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := &fleet{}
				f.pruner = newPruner(f)
				test(t, f)
			})
		})
	}
}
