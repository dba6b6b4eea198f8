package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// write creates or replaces a ConfigMap of profiles, or with no text deletes it, and returns the warnings.
func (e *env) write(name, text string) (string, error) {
	var said warnings
	config := rest.CopyConfig(e.Config)
	config.WarningHandler = &said
	configMaps := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps(cluster.Namespace)
	_, err := configMaps.Get(e.t.Context(), name, metav1.GetOptions{})
	switch {
	case text == "":
		err = configMaps.Delete(e.t.Context(), name, metav1.DeleteOptions{})
	case err == nil:
		_, err = configMaps.Update(e.t.Context(), configMap(name, text), metav1.UpdateOptions{})
	default:
		_, err = configMaps.Create(e.t.Context(), configMap(name, text), metav1.CreateOptions{})
	}
	return strings.Join(said, "\n"), err
}

func (e *env) mustWrite(name, text string) string {
	e.t.Helper()
	said, err := e.write(name, text)
	require.NoError(e.t, err)
	return said
}

func TestAFamilyInSeveralObjects(t *testing.T) {
	e := aloneOnShared(t)
	parent, child := unique("parent"), unique("child")
	parentWith := func(fields string) string { return "name: " + parent + "\nabstract: true\n" + fields }

	assert.Contains(
		t,
		e.mustWrite(child, "name: "+child+"\nextends: "+parent+"\ndefault_mem_limit: 2Gi"),
		"its pods are refused meanwhile",
	)
	e.refused(e.pod(child, ""), `there is no profile "`+parent+`"`)
	e.awaitRecords(child, 1)
	e.mustWrite(parent, parentWith("max_mem: 4Gi\nenv: {A: first}"))
	first := e.create(e.pod(child, ""))
	assert.Equal(t, []corev1.EnvVar{{Name: "A", Value: "first"}}, first.Spec.Containers[0].Env)
	e.refused(e.pod(parent, ""), "is abstract")

	e.run("a write that would make a profile invalid is refused", func(_ *testing.T, e *env) {
		_, err := e.write(parent, parentWith("max_mem: 1Gi"))
		e.isRefusal(
			err,
			`profile "`+child+`"`,
			"ConfigMap/"+child+"/profiles.yaml:3:20",
			"ConfigMap/"+parent+"/profiles.yaml:3:10",
		)
		_, err = e.write(child, "name: "+child+"\nextends: "+parent+"\ndefault_mem_limit: 8Gi")
		e.isRefusal(err, "is above max_mem 4Gi")
		_, err = e.write(parent, parentWith("extends: "+child))
		e.isRefusal(err, "makes a cycle")
	})
	e.run("a parent's edit is a new revision, in the heir's history", func(t *testing.T, e *env) {
		e.awaitRecords(child, 2)
		_, err := e.editor("platform").
			Update(t.Context(), configMap(parent, parentWith("max_mem: 4Gi\nenv: {A: second}")), metav1.UpdateOptions{})
		require.NoError(t, err)
		assert.Equal(t, "update by platform: env[A]: first -> second", story(e.awaitRecords(child, 3))[2])
		shaped, applied := first.Annotations[profiles.AppliedAnnotation], e.admitted(e.pod(child, "")).Annotations[profiles.AppliedAnnotation]
		assert.NotEqual(t, shaped, applied)
		assert.Contains(
			t,
			e.mustCLI("history", child),
			applied+"  runner_profile.update  by platform  in ConfigMap/"+parent,
		)
		assert.Contains(t, e.mustCLI("explain", first.Namespace+"/"+first.Name), "`podtailor history "+shaped+"`")
		assert.Contains(t, e.mustCLI("history", shaped), "A: first")
		assert.Contains(t, e.mustCLI("history", child, "--at", strings.TrimPrefix(applied, child+"@")), "A: second")
		assert.Contains(t, e.mustCLI("show", child), "A: second # from "+parent)
		assert.Regexp(t, `(?s)`+child+` .* ok .* `+parent+`\n.*`+parent+` .* abstract `, e.mustCLI("list"))
	})
	e.run("a parent's edits refuse no innocent pod", func(t *testing.T, e *env) {
		var creating sync.WaitGroup
		for range 3 {
			creating.Go(func() {
				for range 20 {
					_, err := e.try(e.pod(child, "containers: [{name: job}, {name: gets-the-cap}]"))
					assert.NoError(t, err)
				}
			})
		}
		done := make(chan struct{})
		go func() { creating.Wait(); close(done) }()
		for edit := 0; !isClosed(done); edit++ {
			e.mustWrite(parent, parentWith(fmt.Sprintf("max_mem: %dGi", 8-edit%6)))
		}
	})
	assert.Contains(t, e.mustWrite(parent, ""), `profile "`+child+`"`)
	e.mustWrite(child, "")
}

func TestInheritedSecretsAndTheChartsValues(t *testing.T) {
	testkit.InTurn(t)
	e := onOwn(t, cluster.Options{APIServerOnly: true})
	other := e.inNamed("other", nil, nil)
	e.helm(
		"install",
		"{secretNamespaces: [ci, other], runnerProfiles: [{name: heir, extends: [stored], allowed_namespaces: ['*']}]}",
	)
	e.serve(1)
	stored := func(namespace string) {
		require.NoError(
			t,
			e.save(
				profileSecret(
					"stored",
					"{name: stored, abstract: true, allowed_namespaces: ["+namespace+"], secrets: {A: hunter2, B: {secret: named, key: k}}}",
				),
			),
		)
	}
	stored("ci")
	e.awaitCopy("ci", "heir", map[string]string{"A": "hunter2"})
	e.admitted(e.pod("heir", ""))
	other.refused(other.pod("heir", ""), "may not use")
	for _, absent := range []*corev1.Secret{copyOf("other", "heir"), copyOf("ci", "stored")} {
		e.awaitGone(absent)
	}
	e.awaitHistory()
	printed := e.mustCLI(
		"show",
		"heir",
	) + e.mustCLI(
		"history",
		"heir",
	) + e.mustCLI(
		"history",
		"heir",
		"-o",
		"json",
	) + e.mustCLI(
		"history",
		"heir",
		"--at",
		"1ms",
	)
	assert.NotContains(t, printed+e.serverLogs(), "hunter2")
	assert.Contains(t, printed, "secrets[B]: (unset) -> {secret: named, key: k}")

	// An heir cannot hold on to the value by making itself invalid.
	e.mustWrite("podtailor-profiles", "{name: heir, extends: [stored, missing]}")
	stored("other")
	e.awaitGone(copyOf("ci", "heir"))
}

func TestTheWorkflowOfAPullRequest(t *testing.T) {
	testkit.InTurn(t)
	e := onOwn(t, cluster.Options{APIServerOnly: true})
	require.NoError(t, e.Install(t.Context(), e.Service.Port()))
	e.serve(1)
	workflow := func(path string) string { return tools.Path("testdata/workflow", path) }

	e.run("a saved pod is judged as the cluster's is", func(t *testing.T, e *env) {
		e.mustWrite("sp", string(testkit.Read(t, "testdata/workflow/saved-pod/old.yaml")))
		pod := e.create(withProfile(e.fixture("gitlab-plain"), "sp"))
		pod.APIVersion, pod.Kind = "v1", "Pod"
		text, err := yaml.Marshal(pod)
		require.NoError(t, err)
		saved := filepath.Join(t.TempDir(), "pod.yaml")
		require.NoError(t, os.WriteFile(saved, text, 0o644))
		for _, change := range []string{"new-proxy.yaml", "new-cap.yaml"} {
			fromFile := e.mustCLI("diff", workflow("saved-pod/old.yaml"), workflow("saved-pod/"+change), "-f", saved)
			assert.Contains(t, fromFile, "1 would change, 0 would now be refused")
			assert.Equal(
				t,
				e.mustCLI("diff", workflow("saved-pod/old.yaml"), workflow("saved-pod/"+change), "--cluster-pods"),
				fromFile,
			)
		}
		assert.Regexp(
			t,
			`^Waiting for \w+: no node has been found for it\.\n.*\n +default_mem_limit +1Gi\n`,
			e.mustCLI("explain", pod.Namespace+"/"+pod.Name),
		)
	})
	e.run("doctor finds what cannot be scheduled", func(t *testing.T, e *env) {
		require.NoError(t, e.AddNode(t.Context(), "ci", 8, labels.Set{"pool": "ci"}))
		require.NoError(t, e.AddNode(t.Context(), "builds", 8, labels.Set{"pool": "builds"}, "builds-only"))
		require.NoError(t, e.ApplyFile(t.Context(), "testdata/workflow/doctor/unschedulable.yaml"))
		found := e.problems(1)
		for _, want := range []string{`"too-big": default_mem_request: a pod requests 900Gi`, `"no-toleration": tolerations`, "configmaps/does-not-exist"} {
			assert.Contains(t, found, want)
		}
	})
	e.run("the example fleet applies, and is what lint read", func(t *testing.T, e *env) {
		kubectl := exec.CommandContext(
			t.Context(),
			e.Binary("kubectl"),
			"apply",
			"-k",
			tools.Path("manifests/example-fleet"),
		)
		kubectl.Env = e.Environment()
		output, err := kubectl.CombinedOutput()
		require.NoError(t, err, string(output))
		assert.Equal(
			t,
			e.mustCLI("show", "dind-arm64", "-o", "json", "--profiles", tools.Path("manifests/example-fleet")),
			e.mustCLI("show", "dind-arm64", "-o", "json"),
		)
	})
}
