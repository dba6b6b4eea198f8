package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// warningsOn saves the profiles in a ConfigMap or, given none, deletes it. It returns the write's warnings.
func (e *env) warningsOn(name, text string) string {
	e.t.Helper()
	object, rest := configMap(name, text), e.Client.CoreV1().RESTClient()
	request := rest.Put().Name(name).Body(object)
	if text == "" {
		request = rest.Delete().Name(name)
	} else if e.get(cluster.Namespace, name, &corev1.ConfigMap{}) != nil {
		request = rest.Post().Body(object)
	}
	var heard warnings
	err := request.Namespace(cluster.Namespace).Resource("configmaps").WarningHandler(&heard).Do(e.t.Context()).Error()
	require.NoError(e.t, err)
	e.awaitCached(object)
	return strings.Join(heard, "\n")
}

func (e *env) file(text string) string {
	path := filepath.Join(e.t.TempDir(), "profiles.yaml")
	require.NoError(e.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestAReservationOutlastsEditsAndRestarts(t *testing.T) {
	testkit.InTurn(t)
	e := onOwn(t, cluster.Options{APIServerOnly: true})
	e.helm("install", "runnerProfiles: [{name: open}]")
	e.serve(2)
	const signing = "{name: signing, abstract: true, service_account: signer, secrets: {KEY: {secret: key, key: k}}}"
	const release = "{name: release, extends: signing, allowed_jobs: [{requesters: [runner]}]}"
	require.NoError(t, e.AddServiceAccount(t.Context(), e.ns, "signer"))
	thieves := []*corev1.Pod{
		e.pod("open", "volumes: [{name: v, secret: {secretName: key}}]"),
		e.pod("open", "volumes: [{name: v, secret: {secretName: signer-token-x7k2p}}]"),
		e.pod("open", "serviceAccountName: signer"),
	}
	isReserved := func() {
		t.Helper()
		for _, pod := range thieves {
			e.refused(pod, "is reserved")
		}
	}
	restart := func(meanwhile func()) {
		e.awaitHistory()
		e.killAll()
		meanwhile()
		e.serve(1)
	}
	inSecret := func(text string) client.Object {
		return &corev1.Secret{
			ObjectMeta: sourceMeta("team", profiles.SourceLabel),
			StringData: map[string]string{"p.yaml": text},
		}
	}

	assert.Empty(t, e.warningsOn("parents", signing))
	assert.Contains(
		t,
		e.warningsOn("team", release),
		`profile "release" reserves Secret "key", ServiceAccount "signer" in every namespace, so other profiles' pods that use them are refused`,
	)
	isReserved()
	assert.Contains(t, e.serverLogs(), `"reservedBy":"release"`)

	assert.NotContains(
		t,
		e.warningsOn("parents", strings.Replace(signing, "signing", "renamed", 1)),
		"no longer reserves",
	)
	isReserved()
	restart(func() {})
	isReserved()
	assert.Contains(t, e.problems(1), `profile "release" is invalid, and meanwhile keeps its Secrets and account`)

	// The profile moves into a Secret, whose text is never searched for names.
	e.warningsOn("parents", signing)
	require.NoError(t, e.save(inSecret(release)))
	e.awaitCached(inSecret(""))
	assert.Empty(t, e.warningsOn("team", ""))
	for _, text := range []string{"{name: release, extends: {a: b}}", "{name: release, secrets: {}, secrets: {}}", "[", "[["} {
		restart(func() { require.NoError(t, e.save(inSecret(text))) })
		isReserved()
	}
	assert.True(t, e.records("release")[len(e.records("release"))-1].Invalid)

	e.remove(inSecret(""))
	e.awaitCached(inSecret(""))
	for _, pod := range thieves {
		e.admitted(pod)
	}
	restart(func() { require.NoError(t, e.save(inSecret("["))) })
	e.admitted(thieves[0])
}

func TestNothingIsReservedInSilence(t *testing.T) {
	testkit.InTurn(t)
	e := onOwn(t, cluster.Options{APIServerOnly: true})
	e.helm("install", "runnerProfiles: [{name: open}]")
	e.serve(1)
	require.NoError(t, e.ReportReady(t.Context(), 2))
	e.apply(`
{apiVersion: v1, kind: ServiceAccount, metadata: {name: jobs, namespace: NS}, imagePullSecrets: [{name: regcred}]}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: signer, namespace: NS}}
---
{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: robot, namespace: NS, annotations: {kubernetes.io/service-account.name: signer}}}`)
	ordinary := e.pod("open", "serviceAccountName: jobs")
	e.await(func() error { _, err := e.try(ordinary); return err })
	running := e.create(e.pod("open", "serviceAccountName: jobs"))

	assert.Contains(
		t,
		e.warningsOn("typo", "{name: typo, extends: smal, service_account: jobs}"),
		`profile "typo" reserves ServiceAccount "jobs" in every namespace, so other profiles' pods that use it are refused; that lasts until`,
	)
	e.refused(ordinary, `ServiceAccount "jobs" is reserved`, "ask an admin")
	assert.Contains(t, e.serverLogs(), `"reservedBy":"typo"`)
	assert.Contains(
		t,
		e.problems(1),
		fmt.Sprintf(
			`profile "typo" reserves ServiceAccount "jobs" in namespace %q, so pods like these, which use it, are now refused: %s`,
			e.ns,
			running.Name,
		),
	)
	assert.Contains(t, e.warningsOn("typo", ""), `no longer reserves ServiceAccount "jobs"`)
	e.admitted(ordinary)

	const release = "{name: release, service_account: signer, image_pull_secrets: [regcred], allowed_jobs: [{requesters: [a]}]}"
	stdout, stderr, code := e.cli("diff", e.file("name: open"), e.file("[{name: open}, "+release+"]"), "--cluster-pods")
	assert.Equal(t, 1, code)
	assert.Contains(t, stdout, running.Name+": now refused")
	assert.Contains(t, stderr, `profile "release" reserves Secret "regcred"`)
	assert.Contains(t, e.warningsOn("release", release), "if a runner or ServiceAccount adds it to every pod")
	e.refused(ordinary, `Secret "regcred" is reserved`, "ask an admin")
	problems := e.problems(1)
	assert.Contains(t, problems, `the job pods of ServiceAccount "jobs", which adds it to them, are refused`)
	assert.Contains(t, problems, `/robot holds a token of ServiceAccount "signer", which profile "release" reserves`)

	assert.Contains(
		t,
		e.warningsOn("sharer", "{name: sharer, image_pull_secrets: [regcred]}"),
		`no longer reserves Secret "regcred"`,
	)
	e.admitted(ordinary)
}

func TestRetiringAProfile(t *testing.T) {
	old, idle := unique("old"), unique("idle")
	e := onShared(t).inNew(ciLabel, map[string]string{profiles.DefaultProfileAnnotation: old})
	e.putProfile(old, "deprecated: use large")
	assert.Equal(t, fmt.Sprintf("profile %q is deprecated: use large", old), e.warned(e.unlabelled("")))
	pod := e.create(e.unlabelled(""))
	assert.Regexp(t, `(?s)DEPRECATED.*`+old+` .* use large`, e.mustCLI("list"))
	assert.Regexp(t, `(?s)DEPRECATED.*`+pod.Name+` .* use large`, e.mustCLI("pods", "--pod-namespace", e.ns))
	e.remove(pod)

	const lost = `: there is no profile "%s", so pods that name none are refused`
	before := e.file(fmt.Sprintf("[{name: %s}, {name: %s}]", old, idle))
	e.eventually(func(c *assert.CollectT) {
		_, stderr, code := e.cli("diff", before, e.file("name: new"), "--cluster-pods")
		assert.Equal(c, 1, code)
		assert.Contains(
			c,
			stderr,
			fmt.Sprintf(`error: annotation gocdnext.io/default-profile of namespace %q`+lost, e.ns, old),
		)
		assert.Regexp(c, `warning: profile "`+old+`" was used \d+s ago`, stderr)
		assert.NotContains(c, stderr, idle)
	})
	assert.Contains(t, e.warningsOn(old, "name: "+idle), fmt.Sprintf(lost, old))
}

func TestAPodFromBeforeAGuardDoesNotFailItsTrial(t *testing.T) {
	e := onShared(t)
	profile := e.putProfile(unique("p"), "trial: {pod_security: baseline}")
	mended := e.create(e.pod(profile, "containers: [{name: job, securityContext: {privileged: true}}]"))
	failing := e.create(e.pod(profile, "hostPID: true"))
	assert.Contains(t, e.mustCLI("pods", "--failing-trial", "--pod-namespace", e.ns), mended.Name+" ")

	e.putProfile(profile, "drop_privileged: true\ntrial: {pod_security: baseline}")
	listed := e.mustCLI("pods", "--failing-trial", "--pod-namespace", e.ns)
	assert.NotContains(t, listed, mended.Name+" ")
	assert.Contains(t, listed, failing.Name+" ")
}

func TestExplainAgreesOnRuntimeClasses(t *testing.T) {
	e := onShared(t)
	class := unique("sandbox")
	e.apply(
		"{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: " + class + "}, handler: runsc, overhead: {podFixed: {memory: 1Gi}}, " +
			"scheduling: {nodeSelector: {pool: sandbox}, tolerations: [{key: sandbox, operator: Exists}]}}",
	)
	own := "runtimeClassName: " + class
	plain := e.putProfile(unique("p"), "")
	e.await(func() error { _, err := e.try(e.pod(plain, own)); return err })
	for fields, isAdmitted := range map[string]bool{
		"description: plain":                                                true,
		"node_selector: {pool: ci}":                                         false,
		"default_mem_request: 1Gi\nmax_pod_mem: 1500Mi":                     false,
		"required_node_affinity: [{key: pool, operator: In, values: [ci]}]": false,
	} {
		for _, pod := range []*corev1.Pod{
			e.pod(e.putProfile(unique("p"), fields), own),
			e.pod(e.putProfile(unique("p"), fields+"\nruntime_class: "+class), ""),
		} {
			stored, err := e.try(pod)
			pod.APIVersion, pod.Kind = "v1", "Pod"
			manifest, _ := json.Marshal(pod)
			stdout, stderr, code := e.cli("explain", "-o", "json", "-f", e.file(string(manifest)))
			assert.Equal(t, isAdmitted, err == nil, "%s: %v", fields, err)
			assert.Equal(t, isAdmitted, code == 0, "%s: %s", fields, stderr)
			if isAdmitted {
				explained := testkit.Object[corev1.Pod](t, stdout).Spec
				assert.Equal(t, stored.Spec.NodeSelector, explained.NodeSelector)
				assert.Equal(t, stored.Spec.Overhead.Memory().String(), explained.Overhead.Memory().String())
				assert.Subset(t, stored.Spec.Tolerations, explained.Tolerations)
			}
		}
	}
}
