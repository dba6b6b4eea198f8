package e2e_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/cli/preview"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

const closedGuards = "pod_security: baseline\nallow: {tolerations: [], extended_resources: [], service_accounts: [], priority_classes: []}\n"

func (e *env) tolerate(pod *corev1.Pod, key string) error {
	return e.Objects.Patch(e.t.Context(), pod.DeepCopy(), client.RawPatch(types.JSONPatchType,
		[]byte(`[{"op": "add", "path": "/spec/tolerations/-", "value": {"key": "`+key+`", "operator": "Exists"}}]`)))
}

func TestGuardsOnCreation(t *testing.T) {
	e := onShared(t)
	closed := e.profile(closedGuards)
	e.refused(
		e.pod(
			closed,
			"{tolerations: [{operator: Exists}], containers: [{name: job, securityContext: {privileged: true}, resources: {limits: {nvidia.com/gpu: 8}}}]}",
		),
		"breaks profile pod_security baseline",
		"a toleration of every taint",
		`the resource "nvidia.com/gpu"`,
	)

	dropping := e.profile(
		strings.Replace(
			closedGuards,
			"tolerations: []",
			"tolerations: [ci-only], node_name: true",
			1,
		) + "drop_privileged: true\nservice_account: default",
	)
	for _, name := range testkit.Fixtures(t) {
		assert.False(t, testkit.IsPrivileged(e.admitted(withProfile(e.fixture(name), dropping))), name)
	}
	e.otherMutator(
		"z",
		`[{"op": "add", "path": "/spec/containers/-", "value": {"name": "proxy", "image": "envoy", "securityContext": {"privileged": true}}}]`,
	)
	e.refused(e.pod(closed, ""), `container "proxy" must not set securityContext.privileged=true`)
	assert.False(t, testkit.IsPrivileged(e.admitted(e.pod(dropping, ""))))
}

func TestRequiredAffinityDecidesTheNode(t *testing.T) {
	e := onShared(t)
	e.needsControllers()
	for _, trust := range []string{"no", "yes"} {
		require.NoError(t, e.AddNode(t.Context(), e.ns+"-"+trust, 4, labels.Set{"test": e.ns, "trusted": trust}, e.ns))
	}
	profile := e.profile(
		"tolerations: [{key: " + e.ns + ", operator: Exists}]\nrequired_node_affinity: [{key: trusted, operator: In, values: ['yes']}]",
	)
	const either = "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [%s]}}}"
	untrusted := "{matchExpressions: [{key: trusted, operator: In, values: ['no']}]}"
	assert.Equal(
		t,
		e.ns+"-yes",
		e.scheduled(
			e.create(
				e.pod(
					profile,
					fmt.Sprintf(
						either,
						untrusted+", {matchExpressions: [{key: test, operator: In, values: ["+e.ns+"]}]}",
					),
				),
			),
		),
	)
	e.refused(e.pod(profile, fmt.Sprintf(either, untrusted)), "contradicts profile required_node_affinity")
}

func TestGuardsAfterCreation(t *testing.T) {
	testkit.InTurn(t)
	e := installed(t, map[string]string{"enable-admission-plugins": "ExtendedResourceToleration"})
	e.serve(1)
	e.apply(`
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: usual}, value: 1, globalDefault: true}
---
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: sandbox}, handler: h, scheduling: {tolerations: [{key: sandbox, operator: Exists}]}}`)
	profile := e.putProfile(
		"closed",
		strings.Replace(
			closedGuards,
			"tolerations: []",
			"tolerations: [spot]",
			1,
		)+"drop_privileged: true\nruntime_class: sandbox\nextended_resources: {example.com/gpu: 1}",
	)
	e.eventually(func(c *assert.CollectT) {
		assert.Equal(c, "usual", e.admitted(e.unlabelled("")).Spec.PriorityClassName)
	})
	closed, open := e.create(e.pod(profile, "")), e.create(e.pod(e.putProfile("open", ""), ""))
	assert.Len(t, closed.Spec.Tolerations, 4, "what the API server adds is allowed")

	require.NoError(t, e.tolerate(closed, "spot"))
	e.isRefusal(e.tolerate(closed, "gpu"), `a toleration of taint "gpu"`)
	unmark := `{"metadata": {"annotations": {"` + profiles.ClosedTolerationsAnnotation + `": null}}}`
	e.isRefusal(e.patch(closed, unmark), "cannot be removed")
	e.isRefusal(e.patchPod(closed, unmark, "status"), "cannot be removed")
	e.isRefusal(e.debug(closed, "securityContext: {privileged: true}"), "against profile drop_privileged")
	e.isRefusal(
		e.debug(closed, "securityContext: {capabilities: {add: [SYS_ADMIN]}}"),
		"breaks profile pod_security baseline",
	)
	require.NoError(t, e.debug(closed, ""))

	e.killAll()
	require.NoError(
		t,
		e.patch(
			closed,
			`{"metadata": {"annotations": {"note": "a"}, "labels": {"team": "a"}}, "spec": {"activeDeadlineSeconds": 60}}`,
		),
	)
	require.NoError(t, e.patchPod(closed, `{"status": {"message": "still writable"}}`, "status"))
	require.NoError(t, e.tolerate(open, "gpu"))
	assert.ErrorContains(t, e.tolerate(closed, "gpu"), "failed calling webhook")
	assert.ErrorContains(t, e.debug(open, ""), "failed calling webhook")
	e.remove(closed)
}

func TestATrialAndWhomToTell(t *testing.T) {
	e := onShared(t)
	profile := e.putProfile(unique("p"), "max_mem: 32Gi")
	old := e.create(withProfile(e.fixture("gitlab-overrides"), profile))
	ended := e.create(e.pod(profile, "nodeName: gone"))
	require.NoError(t, e.patchPod(ended, `{"status": {"phase": "Succeeded"}}`, "status"))

	e.putProfile(profile, "max_mem: 32Gi\ntrial: {max_mem: 8Gi, allow: {tolerations: []}}")
	modest, heard, err := e.submit(withProfile(e.fixture("gitlab-plain"), profile))
	require.NoError(t, err)
	assert.Empty(t, heard, "the limits that we filled do not count")
	greedy, heard, err := e.submit(e.asking(profile, "{limits: {memory: 9Gi}}"))
	require.NoError(t, err)
	assert.Contains(t, heard, "trial: "+`container "job": memory limit 9Gi exceeds profile max_mem 8Gi`)
	e.refused(e.asking(profile, "{limits: {memory: 200Gi}}"), "max_mem 32Gi")
	assert.EqualValues(t, 1, e.metric(`podtailor_trial_failures_total\{profile="`+profile+`"`))
	assert.Regexp(t, `"msg":"pod failed a trial".*"pod":"`+greedy.Name+`"`, e.serverLogs())
	assert.Regexp(
		t,
		`"pod":"`+modest.Name+`","project":"acme/demo","job":"build","url":"https://gitlab.example.com/acme/demo/-/jobs/1001"`,
		e.serverLogs(),
	)

	listed := func(flags ...string) (names []string) {
		var rows []struct{ Name string }
		require.NoError(
			t,
			json.Unmarshal(
				[]byte(e.mustCLI(append([]string{"pods", "--pod-namespace", e.ns, "-o", "json"}, flags...)...)),
				&rows,
			),
		)
		for _, row := range rows {
			names = append(names, row.Name)
		}
		return names
	}
	assert.ElementsMatch(t, []string{old.Name, modest.Name, greedy.Name}, listed())
	assert.Equal(t, []string{old.Name}, listed("--outdated"))
	assert.ElementsMatch(t, []string{old.Name, greedy.Name}, listed("--failing-trial"))
	assert.Regexp(
		t,
		e.ns+" +"+old.Name+" +"+profile+` +\w{10} +acme/demo +build +https://gitlab.example.com/acme/demo/-/jobs/1001\n`,
		e.mustCLI("pods"),
	)
}

func TestTheHooksAndExplainAgreeOnEveryVerdict(t *testing.T) {
	e := onShared(t)
	require.NoError(t, e.AddServiceAccount(t.Context(), e.ns, "chosen"))
	reserving := "{name: " + e.ns + ", allowed_namespaces: [" + e.ns + "], allowed_jobs: [{requesters: [nobody]}], image_pull_secrets: [reserved]}"
	require.NoError(t, e.save(configMap(e.ns, reserving)))
	e.awaitCached(configMap(e.ns, ""))
	random, tally := testkit.NewRandom(t, 4), map[string]int{}
	// The other tests' profiles would fit some pods too.
	advice := regexp.MustCompile(`\n(profiles that would fit|no other profile).*`)
	for range 40 {
		name := unique("p")
		text := "allowed_namespaces: [" + e.ns + "]\n" + random.ProfileText(name) + random.GuardText()
		require.NoError(t, e.save(configMap(name, text)))
		known := preview.Surroundings{
			Profiles:        testkit.Catalogue(t, text+"\n---\n"+reserving),
			Client:          e.Client,
			KubernetesMinor: e.minor(),
			Requester:       "admin",
			OwnNamespace:    cluster.Namespace,
		}
		world, err := preview.NewWorld(known, nil)
		require.NoError(t, err)
		for range 10 {
			pod := withProfile(random.Pod(), name)
			pod.Namespace, pod.Spec.Resources = e.ns, nil
			random.Overreach(pod)
			explained, err := world.Admit(t.Context(), &preview.Pod{Namespace: e.ns, JSON: []byte(toJSON(t, pod))})
			require.NoError(t, err)
			_, heard, err := e.submit(pod, "All")
			about := text + "\n" + toJSON(t, pod)
			require.Equal(
				t,
				err == nil,
				explained.Refusal == nil,
				"the API server: %v\nexplain: %v\n%s",
				err,
				explained.Refusal,
				about,
			)
			if err != nil {
				e.isRefusal(err, strings.ReplaceAll(advice.ReplaceAllString(explained.Refusal.Error(), ""), "\n", "; "))
				tally["refused"]++
				continue
			}
			require.Equal(
				t,
				len(explained.Trial),
				strings.Count(heard, "trial: "),
				"%s\n%s\n%s",
				heard,
				explained.TrialReason(),
				about,
			)
			tally[fmt.Sprint("warned ", len(explained.Trial) > 0)]++
		}
	}
	assert.Greater(t, min(tally["refused"], tally["warned true"], tally["warned false"]), 20, tally)
}
