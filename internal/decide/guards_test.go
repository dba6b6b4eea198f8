package decide_test

import (
	"encoding/json"
	"strings"
	"testing"

	applier "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/validate"
)

// withSpec returns a pod of the profile p, with one container unless the spec has others.
func withSpec(t *testing.T, spec string) *corev1.Pod {
	return merged(t, asking(t, "p", "{}"), "{spec: {"+spec+"}}")
}

func merged(t *testing.T, pod *corev1.Pod, patch string) *corev1.Pod {
	document, err := json.Marshal(pod)
	require.NoError(t, err)
	asJSON, err := yaml.YAMLToJSON([]byte(patch))
	require.NoError(t, err)
	document, err = applier.MergePatch(document, asJSON)
	require.NoError(t, err)
	return testkit.Object[corev1.Pod](t, string(document))
}

func factsWith(t *testing.T, catalogue string) *decide.Facts {
	facts := &decide.Facts{
		Profiles:  testkit.Catalogue(t, catalogue),
		Namespace: testkit.Namespace(t, "{name: ci}"),
		Requester: "runner",
	}
	facts.Baseline.Tolerations = []corev1.Toleration{{Key: "fleet", Operator: "Exists"}}
	facts.Classes = func() validate.Classes {
		return validate.Classes{
			DefaultPriorities:  []string{"usual"},
			RuntimeTolerations: map[string][]corev1.Toleration{"sandbox": {{Key: "sandbox", Operator: "Exists"}}},
		}
	}
	return facts
}

func assertRefusal(t *testing.T, refusal error, want string) {
	t.Helper()
	if want == "" {
		assert.NoError(t, refusal)
	} else {
		assert.ErrorContains(t, refusal, want)
	}
}

const (
	closed     = "allow: {tolerations: [], extended_resources: [], service_accounts: [], priority_classes: []}"
	privileged = "containers: [{name: job, securityContext: {privileged: true}}]"
	gpu        = "containers: [{name: job, resources: {limits: {example.com/gpu: 1}}}]"
)

func TestGuards(t *testing.T) {
	const trusted = "required_node_affinity: [{key: trusted, operator: In, values: ['yes']}]"
	for name, c := range map[string]struct{ profile, spec, refusal string }{
		"a plain pod":                      {closed + ", pod_security: baseline", "", ""},
		"privileged, under baseline":       {"pod_security: baseline", privileged, `privileged (container "job" must not set`},
		"privileged, once that is dropped": {"pod_security: baseline, drop_privileged: true", privileged, ""},
		"root, under restricted":           {"pod_security: restricted", "", "runAsNonRoot"},
		"warn mode lifts no guard":         {"pod_security: baseline, enforcement: warn", "hostPID: true", "host namespaces"},
		"a mount that needs privileges": {
			"drop_privileged: true", "containers: [{name: job, volumeMounts: [{name: v, mountPath: /v, mountPropagation: Bidirectional}]}]", "Bidirectional"},
		"a toleration of every taint":   {"allow: {tolerations: [ci-*]}", "tolerations: [{operator: Exists}]", "a toleration of every taint"},
		"the same, with *":              {"allow: {tolerations: ['*']}", "tolerations: [{operator: Exists}]", ""},
		"a listed toleration":           {"allow: {tolerations: [ci-*]}", "tolerations: [{key: ci-only}]", ""},
		"the profile's own toleration":  {closed + ", tolerations: [{key: pool, value: a}]", "", ""},
		"its key with another value":    {closed + ", tolerations: [{key: pool, value: a}]", "tolerations: [{key: pool, operator: Exists}]", `taint "pool"`},
		"the API server's toleration":   {closed, "tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute}]", ""},
		"that of the profile's class":   {closed + ", runtime_class: sandbox", "tolerations: [{key: sandbox, operator: Exists}]", ""},
		"that of the pod's own class":   {closed, "runtimeClassName: sandbox, tolerations: [{key: sandbox, operator: Exists}]", `taint "sandbox"`},
		"that of an allowed resource":   {"allow: {tolerations: []}", gpu + ", tolerations: [{key: example.com/gpu, operator: Exists, effect: NoSchedule}]", ""},
		"nodeName":                      {closed, "nodeName: a", "skips the scheduler"},
		"nodeName, where it is allowed": {"allow: {tolerations: [], node_name: true}", "nodeName: a", ""},
		"a GPU":                         {closed, gpu, `the resource "example.com/gpu"`},
		"a GPU that the profile gives":  {closed + ", extended_resources: {example.com/gpu: 1}", gpu, ""},
		"more GPUs, in warn mode":       {closed + ", enforcement: warn, extended_resources: {example.com/gpu: 1}", strings.Replace(gpu, "limits: {example.com/gpu: 1}", "requests: {example.com/gpu: 8}", 1), "more of the resource"},
		"none of an invented resource": {
			"allow: {tolerations: [], extended_resources: ['*']}", strings.Replace(gpu, "1", "0", 1) + ", tolerations: [{key: example.com/gpu, operator: Exists, effect: NoSchedule}]", `taint "example.com/gpu"`},
		"a device claim":                     {closed, "resourceClaims: [{name: a, resourceClaimTemplateName: gpu}]", "resourceclaimtemplates/gpu"},
		"an account":                         {closed, "serviceAccountName: admin", `the service account "admin"`},
		"an account by its old field":        {closed, "serviceAccount: admin", `the service account "admin"`},
		"an account that is replaced":        {closed + ", service_account: ci", "serviceAccountName: admin", ""},
		"a priority class":                   {closed, "priorityClassName: urgent", `the priority class "urgent"`},
		"the default priority class":         {closed, "priorityClassName: usual", ""},
		"a selector that contradicts":        {trusted, "nodeSelector: {trusted: 'no'}", "contradicts profile required_node_affinity"},
		"required affinity, on a pinned pod": {trusted, "nodeName: a", ""},
	} {
		t.Run(name, func(t *testing.T) {
			pod := withSpec(t, c.spec)
			assertRefusal(t, admit(pod.DeepCopy(), factsWith(t, "{name: p, "+c.profile+"}")).Refusal, c.refusal)
			pod.Labels["app.kubernetes.io/component"] = "affinity-assistant"
			assertRefusal(t, admit(pod, factsWith(t, "{name: p, "+c.profile+"}")).Refusal, c.refusal)
		})
	}
	t.Run("a pod that skipped mutation", func(t *testing.T) {
		for _, fields := range []string{"drop_privileged: true", closed, trusted} {
			assert.Error(
				t,
				decide.Validate(withSpec(t, privileged), factsWith(t, "{name: p, "+fields+"}")).Refusal,
				fields,
			)
		}
	})
}

func TestEverySamplePodThatIsNotPrivilegedFitsClosedGuards(t *testing.T) {
	// What a runner really sends of its own.
	needs := map[string]string{
		"arc-plain":               "service account",
		"arc-kubernetes-runner":   "service account",
		"arc-kubernetes-step":     "nodeName",
		"arc-kubernetes-workflow": "nodeName",
		"gocdnext-isolated":       `taint "ci-only"`,
		"gocdnext-service":        `taint "ci-only"`,
	}
	for _, name := range testkit.Fixtures(t) {
		t.Run(name, func(t *testing.T) {
			pod := testkit.Fixture(t, name)
			metav1.SetMetaDataLabel(&pod.ObjectMeta, profiles.ProfileLabel, "p")
			refusal := admit(pod.DeepCopy(), factsWith(t, "{name: p, pod_security: baseline, "+closed+"}")).Refusal
			if testkit.IsPrivileged(pod) {
				assert.Error(t, refusal)
			} else {
				assertRefusal(t, refusal, needs[name])
			}
			assert.NoError(t, admit(pod, factsWith(t, `{name: p, pod_security: baseline, drop_privileged: true,
  allow: {tolerations: [ci-only], node_name: true, service_accounts: [default, linux-gha-rs-*], extended_resources: [], priority_classes: []}}`)).Refusal)
		})
	}
}

func TestATrialWarnsOnlyOfWhatWouldBeRefused(t *testing.T) {
	const shaped = `{metadata: {managedFields: [{fieldsV1: {"f:spec": {"f:containers": {'k:{"name":"job"}': {}}}}}]}}`
	for name, c := range map[string]struct {
		profile string
		pod     *corev1.Pod
		warning string
	}{
		"the job's own limit":    {"max_mem: 16Gi, trial: {max_mem: 8Gi}", asking(t, "p", "{limits: {memory: 12Gi}}"), "memory limit 12Gi exceeds profile max_mem 8Gi"},
		"a limit from the cap":   {"max_mem: 16Gi, trial: {max_mem: 8Gi}", merged(t, withSpec(t, ""), shaped), ""},
		"a limit from a default": {"default_mem_limit: 12Gi, trial: {max_mem: 8Gi}", merged(t, withSpec(t, ""), shaped), ""},
		"no limit at all":        {"trial: {max_mem: 8Gi}", withSpec(t, ""), ""},
		"our claim":              {"workspace_size: 10Gi, trial: {max_volume_size: 1Gi}", merged(t, withSpec(t, ""), shaped), ""},
		"a pod-level limit that we copy": {
			"max_mem: 16Gi, trial: {max_mem: 4Gi}",
			merged(t, withSpec(t, "resources: {limits: {memory: 8Gi}}"), strings.Replace(shaped, `"f:containers"`, `"f:resources": {"f:limits": {"f:memory": {}}}, "f:containers"`, 1)), "8Gi exceeds"},
		"the job's claim, of our size": {
			"workspace_size: 50Gi, trial: {max_volume_size: 10Gi}",
			withSpec(t, "volumes: [{name: data, ephemeral: {volumeClaimTemplate: {spec: {resources: {requests: {storage: 50Gi}}}}}}]"), `volume "data"`},
		"pod security":            {"trial: {pod_security: baseline}", withSpec(t, privileged), "privileged"},
		"what the profile gives":  {"tolerations: [{key: a}], service_account: ci, priority_class: x, trial: {" + closed + "}", withSpec(t, ""), ""},
		"what the job brings too": {"tolerations: [{key: a}], trial: {" + closed + "}", withSpec(t, "tolerations: [{key: b}]"), `taint "b"`},
	} {
		t.Run(name, func(t *testing.T) {
			verdict := admit(c.pod, factsWith(t, "{name: p, "+c.profile+"}"))
			require.NoError(t, verdict.Refusal)
			assert.Equal(t, c.warning == "", len(verdict.Warnings) == 0, verdict.Warnings)
			assert.Contains(t, verdict.TrialReason(), c.warning)
			assert.NotContains(t, c.pod.Annotations, profiles.ClosedTolerationsAnnotation)
		})
	}
	t.Run("the profile's own cap still binds", func(t *testing.T) {
		assertRefusal(
			t,
			admit(
				asking(t, "p", "{limits: {memory: 200Gi}}"),
				factsWith(t, "{name: p, max_mem: 16Gi, trial: {max_mem: 8Gi}}"),
			).Refusal,
			"max_mem 16Gi",
		)
	})
}

func TestARefusalNamesWhatWouldFitAndWhereToAsk(t *testing.T) {
	facts := factsWith(t, `
- {name: p, max_mem: 2Gi}
- {name: too-small, max_mem: 4Gi}
- {name: guarded, pod_security: baseline}
- {name: large, max_mem: 16Gi}
- {name: mine, allowed_jobs: [{requesters: [runner]}]}
- {name: theirs, allowed_jobs: [{requesters: [other]}], secrets: {A: {secret: key, key: k}}}
- {name: elsewhere, allowed_namespaces: [other]}`)
	facts.HelpURL = "https://example.com/ci"
	const spec = "hostPID: true, containers: [{name: job, resources: {limits: {memory: 8Gi}}}]"
	for _, asked := range []string{"p", "unknown", "theirs"} {
		pod := withSpec(t, spec)
		pod.Labels[profiles.ProfileLabel] = asked
		assert.Regexp(
			t,
			"\nprofiles that would fit, and that this job may use: large, mine\nfor help, see https://example.com/ci$",
			admit(pod, facts).Refusal,
		)
	}
	refusal := admit(withSpec(t, "imagePullSecrets: [{name: key}]"), facts).Refusal
	assert.ErrorContains(t, refusal, "no other profile that this job may use would fit it")
	assert.NotContains(t, refusal.Error(), "theirs")
}

func TestSuggestionsSayWhatItCannotKnow(t *testing.T) {
	const daemon = "containers: [{name: job, image: a}, {name: dind, image: docker, securityContext: {privileged: true}}]"
	facts := factsWith(
		t,
		"[{name: p, pod_security: baseline}, {name: drops, drop_privileged: true}, {name: builds, allowed_jobs: [{requesters: [runner]}]}]",
	)
	assert.Regexp(t, "may use: builds$", admit(withSpec(t, daemon), facts).Refusal)
	facts.AnyRequester = true
	assert.Regexp(t, `may use: builds \(the requester was not checked\)$`, admit(withSpec(t, daemon), facts).Refusal)

	facts = factsWith(t, "[{name: p, pod_security: baseline, service_account: ci}, {name: open}]")
	pod := merged(
		t,
		withSpec(t, "hostPID: true"),
		`{metadata: {managedFields: [{fieldsV1: {"f:spec": {"f:containers": {'k:{"name":"job"}': {}}}}}]}}`,
	)
	assert.ErrorContains(t, admit(pod, facts).Refusal, "profiles that seem to fit")
}

func TestAnEarlierRevisionExcusesOnlyWhatItGave(t *testing.T) {
	for name, c := range map[string]struct{ before, now, spec, refusal string }{
		"its toleration":        {"tolerations: [{key: a}], " + closed, closed, "", ""},
		"the job's toleration":  {"", closed, "tolerations: [{key: a}]", `taint "a"`},
		"the lack of a mark":    {"", closed, "", ""},
		"the job's host access": {"", "pod_security: baseline", "hostPID: true", "host namespaces"},
		"access":                {"", "allowed_jobs: [{requesters: [other]}]", "", "may not use"},
	} {
		t.Run(name, func(t *testing.T) {
			earlier := factsWith(t, "{name: p, "+c.before+"}")
			facts := factsWith(t, "{name: p, "+c.now+"}")
			pod := withSpec(t, c.spec)
			facts.Earlier = func(name string) []*profiles.Entry { return []*profiles.Entry{earlier.Profiles.Lookup(name)} }
			require.NoError(t, decide.Mutate(pod, earlier).Refusal)
			assertRefusal(t, decide.Validate(pod, facts).Refusal, c.refusal)
		})
	}
}

func TestTheMarkOfClosedTolerationsCannotBeRemoved(t *testing.T) {
	before := testkit.Pod(t, "{annotations: {gocdnext.io/closed-tolerations: 'true'}}", "{}")
	overwritten := testkit.Pod(t, "{annotations: {gocdnext.io/closed-tolerations: other}}", "{}")
	assert.NoError(t, decide.Update(before, overwritten, nil).Refusal)
	assert.ErrorContains(t, decide.Update(before, testkit.Pod(t, "{}", "{}"), nil).Refusal, "cannot be removed")
}
