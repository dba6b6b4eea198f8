package e2e_test

import (
	"net/http"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// pod returns a pod of the profile with this spec, whose containers get an image.
func (e *env) pod(profile, spec string) *corev1.Pod {
	e.t.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: e.ns,
			Name:      unique("job"),
			Labels:    labels.Set{profiles.ProfileLabel: profile},
		},
		Spec: *testkit.Object[corev1.PodSpec](e.t, spec),
	}
	if len(pod.Spec.Containers) == 0 {
		pod.Spec.Containers = []corev1.Container{{Name: "job"}}
	}
	for _, list := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range list {
			list[i].Image = "alpine"
		}
	}
	return pod
}

// asking is a pod whose one container has these resources.
func (e *env) asking(profile, resources string) *corev1.Pod {
	e.t.Helper()
	return e.pod(profile, "containers: [{name: job, resources: "+resources+"}]")
}

func (e *env) unlabelled(spec string) *corev1.Pod {
	e.t.Helper()
	pod := e.pod("", spec)
	pod.Labels = nil
	return pod
}

// fixture returns a runner's pod, moved to the namespace. Its owner does not exist, so the reference goes.
func (e *env) fixture(name string) *corev1.Pod {
	e.t.Helper()
	pod := testkit.Fixture(e.t, name)
	pod.Namespace, pod.OwnerReferences = e.ns, nil
	if account := pod.Spec.ServiceAccountName; account != "" {
		require.NoError(e.t, e.AddServiceAccount(e.t.Context(), e.ns, account))
	}
	return pod
}

func withProfile(pod *corev1.Pod, profile string) *corev1.Pod {
	pod.Labels[profiles.ProfileLabel] = profile
	return pod
}

type warnings []string

func (w *warnings) HandleWarningHeader(_ int, _, text string) { *w = append(*w, text) }

// submit creates a pod, and returns the warnings as one text.
func (e *env) submit(pod *corev1.Pod, dryRun ...string) (*corev1.Pod, string, error) {
	var heard warnings
	stored := &corev1.Pod{}
	err := e.Client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").
		VersionedParams(&metav1.CreateOptions{DryRun: dryRun}, metav1.ParameterCodec).
		Body(pod).WarningHandler(&heard).Do(e.t.Context()).Into(stored)
	return stored, strings.Join(heard, "\n"), err
}

// try creates a pod as a dry run.
func (e *env) try(pod *corev1.Pod) (*corev1.Pod, error) {
	stored, _, err := e.submit(pod, metav1.DryRunAll)
	return stored, err
}

func (e *env) admitted(pod *corev1.Pod) *corev1.Pod {
	e.t.Helper()
	stored, err := e.try(pod)
	require.NoError(e.t, err)
	return stored
}

// warned returns the warnings for a pod that is admitted.
func (e *env) warned(pod *corev1.Pod) string {
	e.t.Helper()
	_, heard, err := e.submit(pod, metav1.DryRunAll)
	require.NoError(e.t, err)
	return heard
}

func (e *env) create(pod *corev1.Pod) *corev1.Pod {
	e.t.Helper()
	stored, _, err := e.submit(pod)
	require.NoError(e.t, err)
	return stored
}

func (e *env) refused(pod *corev1.Pod, phrases ...string) {
	e.t.Helper()
	_, err := e.try(pod)
	e.isRefusal(err, phrases...)
}

func (e *env) isRefusal(err error, phrases ...string) {
	e.t.Helper()
	require.ErrorContains(e.t, err, `podtailor.gocdnext.io" denied the request`)
	var status apierrors.APIStatus
	require.ErrorAs(e.t, err, &status)
	assert.EqualValues(e.t, http.StatusBadRequest, status.Status().Code)
	for _, phrase := range phrases {
		assert.ErrorContains(e.t, err, phrase)
	}
}

func (e *env) scheduled(pod *corev1.Pod) string {
	e.t.Helper()
	e.eventually(func(c *assert.CollectT) {
		require.NoError(c, e.get(pod.Namespace, pod.Name, pod))
		assert.NotEmpty(c, pod.Spec.NodeName, pod.Status.Conditions)
	})
	return pod.Spec.NodeName
}
