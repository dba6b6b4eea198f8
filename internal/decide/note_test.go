package decide_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/pkg/profiles"
)

func withUsage(t *testing.T, catalogue string) *decide.Facts {
	return &decide.Facts{
		Settings: decide.Settings{
			Usage:      true,
			HelpURL:    "https://example.com/?a=b",
			JobPageURL: "https://example.com/$(A)",
		},
		Profiles:  testkit.Catalogue(t, catalogue),
		Namespace: testkit.Namespace(t, "{name: ci, labels: {gocdnext.io/ci: 'true'}}"),
	}
}

func TestTheNoteSaysWhereEachSizeCameFrom(t *testing.T) {
	facts := withUsage(t, `{name: p, default_mem_limit: 1Gi, max_mem: 4Gi, default_cpu_request: 1, max_duration: 90m,
		node_selector: {ci: ""}}`)
	facts.Baseline.NodeSelector = map[string]string{"fleet": "a"}
	pod := testkit.Pod(t, "{labels: {gocdnext.io/profile: p}}", "{requests: {memory: 2Gi}}")
	pod.Spec.NodeSelector = map[string]string{"disk": "fast"}
	require.NoError(t, decide.Mutate(pod, facts).Refusal)
	name := pod.Spec.Containers[0].Name
	assert.Equal(t, usage.Note{
		name + "/limits.memory": "default_mem_limit*",
		name + "/requests.cpu":  "default_cpu_request",
		"max_mem":               "4Gi",
		"max_duration":          "1h30m0s",
		"node_selector/ci":      "",
		"baseline/fleet":        "a",
		"own/disk":              "fast",
		"help":                  "https://example.com/?a=b",
		"page":                  "https://example.com/$(A)",
	}, usage.NoteOf(usage.Pairs(pod.Annotations[profiles.NoteAnnotation])))
	env := pod.Spec.Containers[0].Env
	assert.Equal(t, "metadata.uid", env[0].ValueFrom.FieldRef.FieldPath)
	assert.Equal(
		t,
		corev1.EnvVar{Name: "PODTAILOR_JOB_URL", Value: "https://example.com/$$(A)/jobs/$(" + env[0].Name + ")"},
		env[1],
	)
}

func TestASecondCallKeepsTheNote(t *testing.T) {
	facts := withUsage(
		t,
		"{name: p, default_mem_limit: 1Gi, max_mem: 64Gi, containers: {helper: {default_cpu_request: 1}}}",
	)
	for _, name := range testkit.Fixtures(t) {
		pod := testkit.Fixture(t, name)
		pod.Labels = labels.Merge(pod.Labels, labels.Set{profiles.ProfileLabel: "p"})
		if first := decide.Mutate(pod, facts); first.Refusal == nil {
			assert.Contains(t, pod.Annotations, profiles.NoteAnnotation, name)
			assert.Empty(t, decide.Mutate(pod, facts).Shaped.Changes, name)
		}
	}
}

func TestWhichPodsGetNoNote(t *testing.T) {
	facts := withUsage(t, "{name: default, default_mem_limit: 1Gi}")
	unrecorded := testkit.Pod(t, "{}", "{}")
	require.NotNil(t, decide.Mutate(unrecorded, facts).Shaped)
	assert.NotContains(t, unrecorded.Annotations, profiles.NoteAnnotation)
	assert.Empty(t, unrecorded.Spec.Containers[0].Env, "the link would lead nowhere")

	nearlyFull := testkit.Pod(t, "{labels: {gocdnext.io/profile: default}}", "{}")
	nearlyFull.Annotations = map[string]string{"a": strings.Repeat("x", 256<<10-100)}
	require.NoError(t, decide.Mutate(nearlyFull, facts).Refusal)
	assert.NotContains(t, nearlyFull.Annotations, profiles.NoteAnnotation)
}
