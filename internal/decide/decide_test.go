package decide_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

const fleet = `
- {name: default, default_mem_limit: 1Gi, max_mem: 2Gi}
- {name: small, default_mem_limit: 2Gi, max_mem: 2Gi, tags: [linux]}
- {name: lenient, max_mem: 2Gi, enforcement: warn, tags: [linux]}
- {name: private, allowed_namespaces: [other]}
- {name: copied, allowed_namespaces: [ci], secrets: {A: "{{secret:A}}"}}`

func factsIn(t *testing.T, namespace string) *decide.Facts {
	return &decide.Facts{
		Profiles:  testkit.Catalogue(t, fleet),
		Namespace: testkit.Namespace(t, "{name: ci, "+namespace+"}"),
	}
}

func asking(t *testing.T, profile, resources string) *corev1.Pod {
	return testkit.Pod(t, "{labels: {gocdnext.io/profile: '"+profile+"'}}", resources)
}

func admit(pod *corev1.Pod, facts *decide.Facts) decide.Verdict {
	return decide.Admit(pod, facts, func(*corev1.Pod) error { return nil })
}

func TestWhichProfileAPodGets(t *testing.T) {
	const ci, withDefault = `labels: {gocdnext.io/ci: "true"}, `, "annotations: {gocdnext.io/default-profile: small}"
	for name, c := range map[string]struct {
		labels, namespace string
		kind              decide.Kind
		limit, refusal    string
	}{
		"the label's":               {"gocdnext.io/profile: small", "", decide.Named, "2Gi", ""},
		"an empty label":            {"gocdnext.io/profile: ''", "", decide.Fallback, "1Gi", ""},
		"no label, outside CI":      {"", withDefault, decide.LeftAlone, "0", ""},
		"no label, in CI":           {"", ci, decide.Fallback, "1Gi", ""},
		"the namespace's default":   {"", ci + withDefault, decide.NamespaceDefault, "2Gi", ""},
		"an unknown name":           {"gocdnext.io/profile: huge", "", decide.Named, "0", "this job may use: copied, default, lenient, small"},
		"one for another namespace": {"gocdnext.io/profile: private", "", decide.Named, "0", `may not use profile "private"`},
		"one of gocdnext's own":     {"gocdnext.io/profile: huge, app.kubernetes.io/managed-by: gocdnext-agent", "", decide.LeftAlone, "0", ""},
	} {
		t.Run(name, func(t *testing.T) {
			pod := testkit.Pod(t, "{labels: {"+c.labels+"}}", "{}")
			verdict := admit(pod, factsIn(t, c.namespace))
			assert.Equal(t, c.kind, verdict.Kind)
			assert.Equal(t, c.limit, pod.Spec.Containers[0].Resources.Limits.Memory().String())
			if c.refusal == "" {
				assert.NoError(t, verdict.Refusal)
			} else {
				assert.ErrorContains(t, verdict.Refusal, c.refusal)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	const overCap, windowsOnly = "{limits: {memory: 4Gi}}", "annotations: {gocdnext.io/tags: windows}"
	t.Run("list every fault with its own remedy, in both hooks", func(t *testing.T) {
		const want = `container "job": memory limit 4Gi exceeds profile max_mem 2Gi (profile "small"); ask for no more than the cap, or choose a larger profile` + "\n" +
			`the runner lacks the tags linux: it declares windows, by annotation gocdnext.io/tags of namespace "ci"; send the job to a runner that has them`
		assert.EqualError(t, decide.Validate(asking(t, "small", overCap), factsIn(t, windowsOnly)).Refusal, want)
		assert.EqualError(
			t,
			decide.Mutate(
				asking(t, "small", "{requests: {memory: 1Gi}, limits: {memory: 4Gi}}"),
				factsIn(t, windowsOnly),
			).Refusal,
			want,
		)
	})
	t.Run("of a value that admission filled wait for the second hook", func(t *testing.T) {
		pod := asking(t, "small", overCap)
		pod.ManagedFields = testkit.Pod(
			t,
			`{managedFields: [{fieldsV1: {"f:spec": {"f:containers": {'k:{"name":"job"}': {}}}}}]}`,
			"{}",
		).ManagedFields
		assert.NoError(t, decide.Mutate(pod.DeepCopy(), factsIn(t, "")).Refusal)
		assert.Error(t, decide.Validate(pod, factsIn(t, "")).Refusal)
	})
	t.Run("are lifted by warn mode, for caps only", func(t *testing.T) {
		verdict := admit(asking(t, "lenient", overCap), factsIn(t, ""))
		require.NoError(t, verdict.Refusal)
		assert.True(t, verdict.IsOverCap())
		assert.Len(t, verdict.Warnings, 1)
		assert.ErrorContains(
			t,
			decide.Validate(asking(t, "lenient", overCap), factsIn(t, windowsOnly)).Refusal,
			"lacks the tags",
		)
	})
	t.Run("of a missing limit are no warning in warn mode", func(t *testing.T) {
		verdict := admit(asking(t, "lenient", "{}"), factsIn(t, ""))
		assert.False(t, verdict.IsOverCap())
		assert.Empty(t, verdict.Warnings)
		assert.Len(t, verdict.Lifted, 1)
	})
	t.Run("spare a pod that the revision before would admit", func(t *testing.T) {
		facts := factsIn(t, "")
		facts.Earlier = func(name string) []*profiles.Entry {
			return []*profiles.Entry{nil, testkit.Catalogue(t, "{name: small, max_mem: 4Gi}").Lookup(name)}
		}
		shaped := asking(t, "small", overCap)
		assert.ErrorContains(t, decide.Validate(shaped, facts).Refusal, "max_mem 2Gi", "not where the job itself asked")
		shaped.ManagedFields = []metav1.ManagedFieldsEntry{
			{FieldsV1: metav1.NewFieldsV1(`{"f:spec": {"f:containers": {"k:{\"name\":\"job\"}": {}}}}`)},
		}
		assert.NoError(t, decide.Validate(shaped, facts).Refusal)
		assert.ErrorContains(
			t,
			decide.Validate(asking(t, "small", "{limits: {memory: 5Gi}}"), facts).Refusal,
			"max_mem 2Gi",
		)
	})
	t.Run("include a secret that cannot be copied", func(t *testing.T) {
		facts := factsIn(t, "")
		facts.CheckCopy = decide.Globals{}.Check
		assert.ErrorContains(t, admit(asking(t, "copied", "{}"), facts).Refusal, "global secret A does not exist")
		assert.NoError(t, admit(asking(t, "small", "{}"), facts).Refusal)
	})
	t.Run("include the API server's own", func(t *testing.T) {
		invalid := errors.New("invalid")
		assert.Equal(
			t,
			invalid,
			decide.Admit(asking(t, "small", "{}"), factsIn(t, ""), func(*corev1.Pod) error { return invalid }).Refusal,
		)
	})
}

func TestUpdates(t *testing.T) {
	for name, c := range map[string]struct{ from, to, limit, refusal string }{
		"growing within the cap":         {"small", "small", "2Gi", ""},
		"growing past it":                {"small", "small", "3Gi", "exceeds profile max_mem"},
		"changing the label":             {"small", "lenient", "1Gi", "cannot be added, changed or removed"},
		"shrinking with no profile left": {"gone", "gone", "512Mi", ""},
		"growing with no profile left":   {"gone", "gone", "2Gi", "may shrink but not grow"},
	} {
		t.Run(name, func(t *testing.T) {
			refusal := decide.Update(
				asking(t, c.from, "{limits: {memory: 1Gi}}"),
				asking(t, c.to, "{limits: {memory: "+c.limit+"}}"),
				factsIn(t, ""),
			).Refusal
			if c.refusal == "" {
				assert.NoError(t, refusal)
			} else {
				assert.ErrorContains(t, refusal, c.refusal)
			}
		})
	}
}

func TestANamespacesMistakesHaveACauseAndARemedy(t *testing.T) {
	const ci = `labels: {gocdnext.io/ci: "true"}, `
	for metadata, remedy := range map[string]string{
		"labels: {gocdnext.io/ci: 'yes'}":                          `write "true"`,
		"annotations: {gocdnext.io/default-profile: small}":        `add the label gocdnext.io/ci: "true"`,
		ci + "annotations: {gocdnext.io/default-profile: 'a; b'}":  "create it, or name another",
		ci + "annotations: {gocdnext.io/default-profile: private}": "add it to allowed_namespaces",
		"annotations: {gocdnext.io/tags: 'a; b'}":                  "separate tags with commas, as in linux,docker",
		"annotations: {gocdnext.io/prune-after: 'soon; or later'}": "write it with a unit, like 90m, 24h or 7d",
	} {
		t.Run(metadata, func(t *testing.T) {
			facts := factsIn(t, metadata)
			faults := decide.CheckNamespace(facts.Namespace, facts.Profiles)
			require.Len(t, faults, 1)
			assert.Contains(t, faults[0].Cause, `namespace "ci"`)
			assert.Equal(t, remedy, faults[0].Remedy)
		})
	}
}
