package prune

import (
	"context"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// fleet is a target in memory.
type fleet struct {
	*pruner
	annotated  []*corev1.Namespace
	pods       []*watched
	refuses    bool
	deletions  []time.Time
	complaints int
}

// add makes a namespace with pods that finished long ago.
func (f *fleet) add(namespace, age string, pods int) {
	f.annotated = append(
		f.annotated,
		&corev1.Namespace{
			ObjectMeta: metav1.ObjectMeta{
				Name:        namespace,
				Annotations: map[string]string{profiles.PruneAfterAnnotation: age},
			},
		},
	)
	for i := range pods {
		f.pods = append(
			f.pods,
			&watched{
				metav1.ObjectMeta{Namespace: namespace, UID: types.UID(namespace + strconv.Itoa(i))},
				podlife.Staleness{Reason: podlife.Finished},
			},
		)
	}
}

func (f *fleet) namespaces() []*corev1.Namespace { return f.annotated }

func (f *fleet) jobPods(namespace string) []*watched {
	return slices.DeleteFunc(slices.Clone(f.pods), func(pod *watched) bool { return pod.Namespace != namespace })
}

func (f *fleet) delete(_ context.Context, pod *watched, _ time.Duration) bool {
	f.deletions = append(f.deletions, time.Now())
	f.pods = slices.DeleteFunc(f.pods, func(other *watched) bool { return other == pod && !f.refuses })
	return !f.refuses
}

func (f *fleet) complain(context.Context, *corev1.Namespace, error) { f.complaints++ }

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
			f.refuses = true
			f.runFor(t, 150)
			assert.Len(t, f.deletions, 3)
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
			assert.Equal(t, 1, f.complaints)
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
