package validate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/validate"
)

func fieldsOf(faults []validate.Fault) (fields []string) {
	for _, fault := range faults {
		fields = append(fields, fault.Field)
	}
	return fields
}

func TestEachCapNamesItsFieldAndValue(t *testing.T) {
	const claim = "volumes: [{name: w, ephemeral: {volumeClaimTemplate: {spec: {resources: {requests: {storage: 2Gi}}}}}}]"
	for name, c := range map[string]struct{ profile, spec, field, message string }{
		"equal to the cap":                 {"max_mem: 1Gi", "containers: [{name: a, resources: {limits: {memory: 1024Mi}}}]", "", ""},
		"a limit":                          {"max_mem: 1Gi", "containers: [{name: a, resources: {limits: {memory: 2Gi}}}]", "max_mem", `container "a": memory limit 2Gi exceeds`},
		"a limit that is also the request": {"max_cpu: 1", "containers: [{name: a, resources: {limits: {cpu: 2}, requests: {cpu: 2}}}]", "max_cpu", "cpu limit 2 exceeds"},
		"a limit of zero":                  {"max_cpu: 1", "containers: [{name: a, resources: {limits: {cpu: 0}}}]", "max_cpu", "0 (unlimited)"},
		"a missing limit":                  {"max_ephemeral: 1Gi", "initContainers: [{name: i}]", "max_ephemeral", `container "i": a missing`},
		"the pod's own":                    {"max_cpu: 1", "resources: {limits: {cpu: 2}}", "max_cpu", "pod-level resources"},
		"the pod's own, within the containers' sum": {"max_cpu: 1", "{resources: {limits: {cpu: 2}}, containers: [{resources: {limits: {cpu: 1}}}, {resources: {limits: {cpu: 1}}}]}", "", ""},
		"a request that equals such a limit":        {"max_cpu: 1", "{resources: {limits: {cpu: 2}, requests: {cpu: 2}}, containers: [{resources: {limits: {cpu: 1}}}, {resources: {limits: {cpu: 1}}}]}", "max_cpu", "pod-level resources: cpu request 2"},
		"the total":                                 {"max_pod_cpu: 1", "containers: [{resources: {requests: {cpu: 600m}}}, {resources: {requests: {cpu: 600m}}}]", "max_pod_cpu", "total cpu request 1200m"},
		"an extended resource":                      {"extended_resources: {a.io/gpu: 1}", "containers: [{resources: {requests: {a.io/gpu: 2}}}]", "extended_resources[a.io/gpu]", "request 2 exceeds"},
		"a claim":                                   {"max_volume_size: 1Gi", claim, "max_volume_size", `volume "w": claim of 2Gi`},
	} {
		t.Run(name, func(t *testing.T) {
			faults := validate.Caps(
				&corev1.Pod{Spec: *testkit.Object[corev1.PodSpec](t, c.spec)},
				testkit.Profile(t, c.profile),
			)
			if c.field == "" {
				assert.Empty(t, faults)
				return
			}
			require.Equal(t, []string{c.field}, fieldsOf(faults))
			assert.Contains(t, faults[0].Message, c.message)
			assert.Contains(t, faults[0].Remedy, "larger profile")
			assert.True(t, faults[0].IsCap)
		})
	}
}

func TestChecksRunInOrderAndEachFaultHasItsOwnRemedy(t *testing.T) {
	pod := testkit.Pod(t, `{labels: {gocdnext.io/tag-linux: "true"}}`, "{limits: {cpu: 4}, requests: {cpu: 4}}")
	profile := testkit.Profile(t, "tags: [gpu]\nmax_pod_cpu: 2\nmax_cpu: 1")
	faults := validate.Check(validate.Input{Pod: pod, Profile: profile}).Faults
	require.Equal(t, []string{"max_cpu", "max_pod_cpu", "tags"}, fieldsOf(faults))
	assert.Equal(t, "send the job to a runner that has them", faults[2].Remedy)
	assert.False(t, faults[2].IsCap)
	assert.Equal(t, faults[:2], validate.Caps(pod, profile))
	assert.Empty(
		t,
		validate.Check(validate.Input{Pod: pod, Before: pod, Profile: profile}).Faults,
		"an update that changes nothing",
	)
	assert.Empty(t, validate.Check(validate.Input{Pod: pod}).Faults, "no profile")
}

func TestOnlyWhatGrowsIsJudgedOnAResize(t *testing.T) {
	for name, c := range map[string]struct {
		after         string
		grows, faulty bool
	}{
		"shrinking, still over the cap": {"{limits: {cpu: 3}}", false, false},
		"growing":                       {"{limits: {cpu: 5}}", true, true},
		"dropping the limit":            {"{}", true, true},
		"growing another resource":      {"{limits: {cpu: 4}, requests: {memory: 1Gi}}", true, false},
	} {
		t.Run(name, func(t *testing.T) {
			before, after := testkit.Pod(t, "{}", "{limits: {cpu: 4}}"), testkit.Pod(t, "{}", c.after)
			assert.Equal(t, c.grows, validate.Grows(before, after))
			assert.Equal(t, c.faulty, len(validate.Resize(before, after, testkit.Profile(t, "max_cpu: 2"))) > 0)
		})
	}
}

func TestTags(t *testing.T) {
	const needsGPU, declaresGPU = "annotations: {gocdnext.io/require-tags: gpu}", `labels: {gocdnext.io/tag-gpu: "true"}`
	for name, c := range map[string]struct{ pod, namespace, fault, warning string }{
		"the runner declares none":       {needsGPU, "", "", ""},
		"the pod declares it":            {needsGPU + ", " + declaresGPU, "", "", ""},
		"the namespace beats the pod":    {needsGPU + ", " + declaresGPU, "annotations: {gocdnext.io/tags: linux}", "lacks the tags gpu", ""},
		"a malformed need":               {"annotations: {gocdnext.io/require-tags: a b}", "", `require-tags: "a b" is not a tag`, ""},
		"a malformed list that matters":  {needsGPU, "annotations: {gocdnext.io/tags: a b}", `"a b" is not a tag`, ""},
		"a malformed list that does not": {"", "annotations: {gocdnext.io/tags: a b}", "", `"a b" is not a tag`},
	} {
		t.Run(name, func(t *testing.T) {
			result := validate.Check(
				validate.Input{
					Pod:       testkit.Pod(t, "{"+c.pod+"}", "{}"),
					Namespace: testkit.Namespace(t, "{"+c.namespace+"}"),
				},
			)
			if assert.Equal(t, c.fault != "", len(result.Faults) == 1) && c.fault != "" {
				assert.Contains(t, result.Faults[0].Message, c.fault)
				assert.NotEmpty(t, result.Faults[0].Remedy)
			}
			if assert.Equal(t, c.warning != "", len(result.Warnings) == 1) && c.warning != "" {
				assert.Contains(t, result.Warnings[0], c.warning)
			}
		})
	}
}

func TestOnlyThePlatformsOwnMemoryPressureTolerationPasses(t *testing.T) {
	const key = "key: node.kubernetes.io/memory-pressure, "
	for toleration, passes := range map[string]bool{
		key + "operator: Exists, effect: NoSchedule":                                  true,
		key + "operator: Exists":                                                      false,
		key + "operator: Exists, effect: NoExecute":                                   false,
		key + "value: x, effect: NoSchedule":                                          false,
		"key: node.kubernetes.io/disk-pressure, operator: Exists, effect: NoSchedule": false,
	} {
		pod := testkit.Pod(t, "{annotations: {gocdnext.io/closed-tolerations: 'true'}}", "{}")
		pod.Spec.Tolerations = []corev1.Toleration{*testkit.Object[corev1.Toleration](t, "{"+toleration+"}")}
		result := validate.Check(validate.Input{
			Pod: pod, Namespace: &corev1.Namespace{}, Profile: testkit.Profile(t, "allow: {tolerations: []}"),
		})
		assert.Equal(t, passes, len(result.Faults) == 0, toleration)
	}
}
