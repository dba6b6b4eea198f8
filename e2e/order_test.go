package e2e_test

import (
	"encoding/json"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/testkit"
)

// standIn registers a webhook under a real one's name. It returns once the API server calls it for the probe.
func (e *env) standIn(name, settings string, probe *corev1.Pod, change func(*corev1.Pod)) {
	e.t.Helper()
	const rules = `rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}], `
	var called atomic.Bool
	e.namedWebhook(
		"Mutating",
		name,
		rules+settings,
		func(request *admissionv1.AdmissionRequest, response *admissionv1.AdmissionResponse) {
			called.Store(true)
			var pod corev1.Pod
			assert.NoError(e.t, json.Unmarshal(request.Object.Raw, &pod))
			before := toJSON(e.t, &pod)
			change(&pod)
			patch, err := jsonpatch.CreatePatch([]byte(before), []byte(toJSON(e.t, &pod)))
			if assert.NoError(e.t, err) && len(patch) > 0 {
				response.Patch, response.PatchType = []byte(toJSON(e.t, patch)), new(admissionv1.PatchTypeJSONPatch)
			}
		},
	)
	e.eventually(func(c *assert.CollectT) {
		_, _ = e.try(probe)
		assert.True(c, called.Load())
	})
}

// giveIdentity does as the clouds' webhooks do: it adds what is missing, and never replaces anything.
func giveIdentity(pod *corev1.Pod, volume string, variables map[string]string) {
	if !slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == volume }) {
		token := corev1.VolumeProjection{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token"}}
		source := corev1.VolumeSource{
			Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{token}},
		}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: volume, VolumeSource: source})
	}
	for i := range pod.Spec.Containers {
		c := &pod.Spec.Containers[i]
		if !slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume }) {
			c.VolumeMounts = append(
				c.VolumeMounts,
				corev1.VolumeMount{Name: volume, MountPath: "/var/run/secrets/" + volume},
			)
		}
		for _, name := range slices.Sorted(maps.Keys(variables)) {
			if _, isSet := variablesOf(c)[name]; !isSet {
				c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: variables[name]})
			}
		}
	}
}

func variablesOf(c *corev1.Container) map[string]string {
	values := map[string]string{}
	for _, v := range c.Env {
		values[v.Name] = v.Value
	}
	return values
}

const (
	azureLabel = "azure.workload.identity/use"
	istioLabel = "sidecar.istio.io/inject"
)

// addEKS gives every account but "roleless" a role of its own name.
func (e *env) addEKS(reinvocation string) {
	e.standIn("pod-identity-webhook", "reinvocationPolicy: "+reinvocation, e.unlabelled(""), func(pod *corev1.Pod) {
		if account := pod.Spec.ServiceAccountName; account != "roleless" {
			giveIdentity(
				pod,
				"aws-iam-token",
				map[string]string{"AWS_ROLE_ARN": "role/" + account, "AWS_REGION": "cluster"},
			)
		}
	})
}

func (e *env) addAzureAndIstio() {
	probe := e.unlabelled("")
	probe.Labels = map[string]string{azureLabel: "true"}
	settings := "reinvocationPolicy: IfNeeded, objectSelector: {matchLabels: {" + azureLabel + `: "true"}}`
	e.standIn("azure-wi-webhook-mutating-webhook-configuration", settings, probe, func(pod *corev1.Pod) {
		giveIdentity(
			pod,
			"azure-workload-identity-reserved-0a1b",
			map[string]string{"AZURE_CLIENT_ID": "client/" + pod.Spec.ServiceAccountName},
		)
	})
	e.standIn("istio-sidecar-injector", "reinvocationPolicy: Never", probe, func(pod *corev1.Pod) {
		if pod.Labels[istioLabel] != "false" {
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "istio-proxy", Image: "proxy"})
		}
	})
}

// wayOut runs the runbook's command.
func (e *env) wayOut() {
	e.t.Helper()
	command := regexp.MustCompile(`(?m)^kubectl delete mutating.*`).Find(testkit.Read(e.t, "docs/runbook.md"))
	assert.Contains(e.t, string(testkit.Read(e.t, "manifests/chart/templates/NOTES.txt")), string(command))
	args := strings.Fields(string(command))[1:]
	args = append(args, "--kubeconfig", e.Kubeconfig, "--cache-dir", e.Dir)
	output, err := exec.Command(e.Binary("kubectl"), args...).CombinedOutput()
	require.NoError(e.t, err, string(output))
}

const orderValues = `
runnerProfiles:
  - {name: deploy, service_account: deployer, env: {AWS_REGION: ours}}
  - {name: plain, service_account: roleless}
  - {name: keyed, service_account: deployer, labels: {` + istioLabel + `: "false", ` + azureLabel + `: "true"}}
`

func TestBesideOtherWebhooks(t *testing.T) {
	testkit.InTurn(t)
	e := onOwn(t, cluster.Options{APIServerOnly: true})
	for _, account := range []string{"ci-jobs", "deployer", "roleless"} {
		require.NoError(t, e.AddServiceAccount(t.Context(), e.ns, account))
	}
	e.helm("install", orderValues)
	e.serve(1)
	e.addEKS("IfNeeded")
	e.addAzureAndIstio()
	job := func(profile string) *corev1.Pod { return e.pod(profile, "serviceAccountName: ci-jobs") }
	onAzure := func(profile string) *corev1.Pod {
		pod := job(profile)
		pod.Labels[azureLabel] = "true"
		return pod
	}
	hasTheProfilesIdentity := func(t *testing.T, e *env) {
		want := map[string]string{
			"AWS_ROLE_ARN":    "role/deployer",
			"AWS_REGION":      "ours",
			"AZURE_CLIENT_ID": "client/deployer",
		}
		assert.Equal(t, want, variablesOf(&e.admitted(onAzure("deploy")).Spec.Containers[0]))
		assert.NotRegexp(t, "AWS_|aws-iam-token", toJSON(t, e.admitted(job("plain")).Spec), "an account with no role")

		own := job("deploy")
		own.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "AWS_ROLE_ARN", Value: "the job's"}}
		assert.Equal(t, "the job's", variablesOf(&e.admitted(own).Spec.Containers[0])["AWS_ROLE_ARN"])
		assert.Contains(t, e.warned(own), "the pod itself sets AWS_ROLE_ARN")
	}
	findings := func() string {
		stdout, _, _ := e.cli("doctor")
		return stdout
	}
	late := func() *corev1.ConfigMap {
		return configMap(unique("late"), "{name: "+unique("p")+", labels: {"+istioLabel+": 'false'}}")
	}

	e.run("called after them", func(t *testing.T, e *env) {
		hasTheProfilesIdentity(t, e)
		pod := e.admitted(job("keyed"))
		assert.Len(t, pod.Spec.Containers, 2, "the label came too late for Istio")
		assert.NotContains(t, variablesOf(&pod.Spec.Containers[0]), "AZURE_CLIENT_ID")
		assert.Contains(
			t,
			findings(),
			`labels[`+istioLabel+`] of profile "keyed" comes too late, since istio-sidecar-injector is called`,
		)
		assert.Contains(t, e.warnedOfWrite(late()), "comes too late")
	})

	e.run("after one that is not called again", func(t *testing.T, e *env) {
		e.addEKS("Never")
		pod, warnings, err := e.submit(job("deploy"), metav1.DryRunAll)
		require.NoError(t, err)
		assert.NotContains(t, variablesOf(&pod.Spec.Containers[0]), "AWS_ROLE_ARN")
		assert.Contains(t, warnings, "AWS_ROLE_ARN of the pod's own account was removed")
		assert.Contains(
			t,
			findings(),
			"service_account of each of 3 profiles (deploy, keyed, plain) gives no cloud identity",
		)
		// Its server ends with this step, so it is registered anew for the next.
		e.remove(
			&registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "pod-identity-webhook"}},
		)
	})
	e.addEKS("Never")

	e.helm("upgrade", orderValues+"webhook: {runFirst: true}")
	e.killAll()
	e.serve(1)
	e.run("called first", func(t *testing.T, e *env) {
		hasTheProfilesIdentity(t, e)
		pod := e.admitted(job("keyed"))
		assert.Len(t, pod.Spec.Containers, 1)
		assert.Equal(t, "client/deployer", variablesOf(&pod.Spec.Containers[0])["AZURE_CLIENT_ID"])
		assert.Regexp(
			t,
			`ok +certificates: .*\nok +order: podtailor is the first webhook to see a pod\nok +profiles`,
			findings(),
		)
		assert.Empty(t, e.warnedOfWrite(late()))
	})

	e.run("doctor misses the configuration that has the rules", func(t *testing.T, e *env) {
		e.remove(&registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "0-podtailor"}})
		assert.Contains(t, findings(), "has rules for pods, so no pod is shaped")
		e.helm("upgrade", orderValues+"webhook: {runFirst: true}")
	})

	e.run("the runbook's way out", func(_ *testing.T, e *env) {
		e.killAll()
		e.eventually(func(c *assert.CollectT) {
			_, err := e.try(job("deploy"))
			assert.ErrorContains(c, err, "failed calling webhook")
		})
		e.wayOut()
		e.await(func() error { _, err := e.try(job("deploy")); return err })
	})
}

// warnedOfWrite returns the warnings for creating a ConfigMap.
func (e *env) warnedOfWrite(object *corev1.ConfigMap) string {
	e.t.Helper()
	var heard warnings
	require.NoError(e.t, e.Client.CoreV1().RESTClient().Post().Namespace(object.Namespace).Resource("configmaps").
		Param("dryRun", metav1.DryRunAll).Body(object).WarningHandler(&heard).Do(e.t.Context()).Error())
	return strings.Join(heard, "\n")
}

// switchRunFirst turns it on and off again under load, and returns the creates that failed.
func (e *env) switchRunFirst(values string) error {
	e.t.Helper()
	load := e.startLoad()
	for _, setting := range []string{"true", "false"} {
		e.helm("upgrade", values+"\nwebhook: {runFirst: "+setting+"}")
		load.awaitProgress()
	}
	return load.finish()
}

func TestSwitchingRunFirstFailsNoCreate(t *testing.T) {
	e := onOwn(t, cluster.Options{APIServerOnly: true})
	e.helm("install", steadyValues)
	e.serve(2)
	require.NoError(t, e.switchRunFirst(steadyValues))

	e.run("an installation that has no 0-podtailor is told to upgrade first", func(t *testing.T, e *env) {
		e.remove(&registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "0-podtailor"}})
		assert.ErrorContains(
			t,
			e.HelmRelease(t.Context(), "upgrade", steadyValues+"webhook: {runFirst: true}"),
			"upgrade without it first",
		)
		e.admitted(e.pod("steady", ""))
	})
}
