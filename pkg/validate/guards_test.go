package validate_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/validate"
)

// release reserves a Secret and an account.
const release = `{name: release, allowed_jobs: [{requesters: [a]}], service_account: signer,
  secrets: {KEY: {secret: signing, key: k}}}`

// shapedPod has the annotation that mutation gives a pod under allow.tolerations.
func shapedPod(t *testing.T, spec string) *corev1.Pod {
	t.Helper()
	metadata := "{annotations: {" + profiles.ClosedTolerationsAnnotation + ": 'true'}}"
	return testkit.Object[corev1.Pod](t, "{metadata: "+metadata+", spec: {"+spec+"}}")
}

func faultsUnder(t *testing.T, profile string, before, pod *corev1.Pod) []validate.Fault {
	t.Helper()
	classes := validate.Classes{
		DefaultPriorities:  []string{"usual"},
		RuntimeTolerations: map[string][]corev1.Toleration{"sandbox": {{Key: "sandboxed"}}},
	}
	return validate.Check(validate.Input{
		Pod: pod, Before: before, Profile: testkit.Profile(t, profile), Catalogue: testkit.Catalogue(t, release),
		Baseline: []corev1.Toleration{{Key: "fleet"}}, Classes: func() validate.Classes { return classes },
	}).Faults
}

// guardCase is a pod's spec, and the fields that it fails, with spaces between.
type guardCase struct{ profile, spec, fails string }

func assertGuards(t *testing.T, cases map[string]guardCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			faults := faultsUnder(t, c.profile, nil, shapedPod(t, c.spec))
			assert.Equal(t, c.fails, strings.Join(fieldsOf(faults), " "))
		})
	}
}

func TestPrivileges(t *testing.T) {
	const (
		drop, fails = "drop_privileged: true", "drop_privileged"
		hostProcess = "securityContext: {windowsOptions: {hostProcess: true}}"
		twoWay      = "volumeMounts: [{name: v, mountPropagation: Bidirectional}]"
	)
	assertGuards(t, map[string]guardCase{
		"a plain container":        {drop, "containers: [{securityContext: {privileged: false}}]", ""},
		"a privileged one":         {drop, "initContainers: [{securityContext: {privileged: true}}]", fails},
		"a host process":           {drop, "containers: [{" + hostProcess + "}]", fails},
		"a pod-wide host process":  {drop, hostProcess + ", containers: [{}]", fails},
		"a Bidirectional mount":    {drop, "containers: [{" + twoWay + "}]", fails},
		"the host's processes":     {"pod_security: baseline", "hostPID: true", "pod_security"},
		"a pod within the level":   {"pod_security: baseline", "containers: [{}]", ""},
		"a profile with no guards": {"", "hostPID: true, containers: [{securityContext: {privileged: true}}]", ""},
	})
}

func TestTolerations(t *testing.T) {
	const closed, fails = "allow: {tolerations: [ci-*]}\n", "allow.tolerations"
	const notReady = "tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists"
	const gpus = "tolerations: [{key: a.io/gpu, operator: Exists, effect: NoSchedule}], containers: "
	assertGuards(t, map[string]guardCase{
		"one that is listed":         {closed, "tolerations: [{key: ci-spot}]", ""},
		"another, twice":             {closed, "tolerations: [{key: prod}, {key: prod}]", fails},
		"of every taint":             {closed, "tolerations: [{operator: Exists}]", fails},
		"the API server's own":       {closed, notReady + ", effect: NoExecute}]", ""},
		"that with another effect":   {closed, notReady + ", effect: NoSchedule}]", fails},
		"that with any effect":       {closed, notReady + "}]", fails},
		"the fleet's":                {closed, "tolerations: [{key: fleet, operator: Equal}]", ""},
		"the fleet's key, any value": {closed, "tolerations: [{key: fleet, operator: Exists}]", fails},
		"the runtime class's":        {closed + "runtime_class: sandbox", "tolerations: [{key: sandboxed}]", ""},
		"for a GPU that it asks for": {closed, gpus + "[{resources: {limits: {a.io/gpu: 1}}}]", ""},
		"for 0 of a resource":        {closed, gpus + "[{resources: {limits: {a.io/gpu: 0}}}]", fails},
		"skipping the scheduler":     {closed, "nodeName: a", "allow.node_name"},
		"where that is allowed":      {"allow: {tolerations: [], node_name: true}", "nodeName: a", ""},
	})
	unmarked := faultsUnder(t, closed, nil, &corev1.Pod{})
	require.Len(t, unmarked, 1)
	assert.Contains(t, unmarked[0].Message, "the pod lacks the annotation")
}

func TestOtherClosedLists(t *testing.T) {
	const (
		resources, accounts = "allow: {extended_resources: []}\n", "allow: {service_accounts: []}\n"
		classes             = "allow: {priority_classes: []}\n"
		twoGPUs, oneGiven   = "containers: [{resources: {requests: {a.io/gpu: 2}}}]", "extended_resources: {a.io/gpu: 1}\n"
	)
	assertGuards(t, map[string]guardCase{
		"a GPU":          {resources, twoGPUs, "allow.extended_resources"},
		"a device claim": {resources, "resourceClaims: [{name: a, resourceClaimName: b}]", "allow.extended_resources"},
		"more than is given, with caps lifted": {
			resources + oneGiven + "enforcement: warn",
			twoGPUs,
			"extended_resources[a.io/gpu] allow.extended_resources",
		},
		"the default account":        {accounts, "", ""},
		"that, beside a listed one":  {"allow: {service_accounts: [jobs]}", "", "allow.service_accounts"},
		"another account":            {accounts, "serviceAccountName: admin", "allow.service_accounts"},
		"the profile's account":      {accounts + "service_account: admin", "serviceAccountName: admin", ""},
		"a priority class":           {classes, "priorityClassName: urgent", "allow.priority_classes"},
		"the cluster's default":      {classes, "priorityClassName: usual", ""},
		"the profile's own priority": {classes + "priority_class: urgent", "priorityClassName: urgent", ""},
	})
}

func TestRequiredAffinity(t *testing.T) {
	const (
		trusted  = "{key: trusted, operator: In, values: ['yes']}"
		profile  = "required_node_affinity: [" + trusted + "]"
		fails    = "required_node_affinity"
		shaped   = "{matchExpressions: [" + trusted + "]}"
		hopeless = "{matchExpressions: [" + trusted + ", {key: trusted, operator: DoesNotExist}]}"
	)
	terms := func(list string) string {
		return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + list + "]}}}"
	}
	assertGuards(t, map[string]guardCase{
		"in every term":         {profile, terms(shaped + ", " + shaped), ""},
		"missing":               {profile, "", fails},
		"missing from one term": {profile, terms(shaped + ", {}"), fails},
		"against the selector":  {profile, terms(shaped) + ", nodeSelector: {trusted: 'no'}", fails},
		"one term can hold":     {profile, terms(shaped + ", " + hopeless), ""},
	})
}

func TestEveryWayToAReservedCredential(t *testing.T) {
	for name, spec := range map[string]string{
		"a variable":      "containers: [{env: [{name: A, valueFrom: {secretKeyRef: {name: signing, key: k}}}]}]",
		"envFrom":         "initContainers: [{envFrom: [{secretRef: {name: signing}}]}]",
		"a volume":        "volumes: [{name: v, secret: {secretName: signing}}]",
		"a projection":    "volumes: [{name: v, projected: {sources: [{secret: {name: signing}}]}}]",
		"a CSI driver":    "volumes: [{name: v, csi: {driver: d, nodePublishSecretRef: {name: signing}}}]",
		"an older driver": "volumes: [{name: v, flexVolume: {driver: d, secretRef: {name: signing}}}]",
		"a pull secret":   "imagePullSecrets: [{name: signing}]",
		"the account":     "serviceAccountName: signer",
	} {
		t.Run(name, func(t *testing.T) {
			faults := faultsUnder(t, "", nil, shapedPod(t, spec))
			require.Equal(t, []string{"allowed_jobs"}, fieldsOf(faults))
			assert.True(t, faults[0].RestsOnOthers)

			other := strings.NewReplacer("signing", "other", "signer", "other").Replace(spec)
			assert.Empty(t, faultsUnder(t, "", nil, shapedPod(t, other)))
		})
	}
}

func TestAnUpdateIsJudgedByWhatItAdds(t *testing.T) {
	// The pod is older than the guards, and would now fail each of them.
	const old = `hostPID: true, tolerations: [{key: old}], containers: [{name: a, securityContext: {privileged: true}}],
  volumes: [{name: key, secret: {secretName: signing}}]`
	const guards = "drop_privileged: true\npod_security: baseline\nallow: {tolerations: []}"
	for name, c := range map[string]struct{ debugger, fails string }{
		"a plain debugger":          {"", ""},
		"a privileged one":          {"securityContext: {privileged: true}", "pod_security drop_privileged"},
		"one that mounts the key":   {"volumeMounts: [{name: key}]", "allowed_jobs"},
		"one that names the Secret": {"envFrom: [{secretRef: {name: signing}}]", "allowed_jobs"},
	} {
		t.Run(name, func(t *testing.T) {
			after := shapedPod(t, old+", ephemeralContainers: [{name: debug, "+c.debugger+"}]")
			faults := faultsUnder(t, guards, shapedPod(t, old), after)
			assert.Equal(t, c.fails, strings.Join(fieldsOf(faults), " "))
		})
	}
	t.Run("one that mounts a reserved account's token", func(t *testing.T) {
		const old = "serviceAccountName: signer, volumes: [{name: token, projected: {sources: [{serviceAccountToken: {}}]}}]"
		after := shapedPod(t, old+", ephemeralContainers: [{name: debug, volumeMounts: [{name: token}]}]")
		assert.Equal(t, []string{"allowed_jobs"}, fieldsOf(faultsUnder(t, "", shapedPod(t, old), after)))
	})
	t.Run("a toleration", func(t *testing.T) {
		before, after := shapedPod(t, old), shapedPod(t, old)
		assert.False(t, validate.AddsToleration(before, after))
		after.Spec.Tolerations = append(after.Spec.Tolerations, corev1.Toleration{Key: "new"})
		assert.True(t, validate.AddsToleration(before, after))
		assert.Equal(t, []string{"allow.tolerations"}, fieldsOf(faultsUnder(t, guards, before, after)))
	})
}

func TestAFaultCarriesWhatItsCheckDeclares(t *testing.T) {
	pod := shapedPod(t, "hostPID: true, serviceAccountName: signer, containers: [{name: a}]")
	pod.Labels = map[string]string{profiles.TagLabelPrefix + "linux": "true"}
	faults := faultsUnder(t, "max_cpu: 1\ntags: [gpu]\npod_security: baseline", nil, pod)
	require.Len(t, faults, 4)
	for _, fault := range faults {
		assert.Equal(t, fault.Field == "max_cpu", fault.IsCap, fault.Field)
		assert.Equal(t, fault.Field == "tags", fault.IsAboutRunner, fault.Field)
		assert.Equal(t, fault.Field == "pod_security", fault.MayBeMended, fault.Field)
		assert.Equal(t, fault.Field == "allowed_jobs", fault.RestsOnOthers, fault.Field)
	}
}
