package e2e_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

func globals(values map[string]string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: sourceMeta("globals", profiles.GlobalSecretsLabel), StringData: values}
}

func profileSecret(name, text string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: sourceMeta(name, profiles.SourceLabel),
		StringData: map[string]string{"profiles.yaml": text},
	}
}

func copyOf(namespace, profile string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: (&profiles.Profile{Name: profile}).CopyName()},
	}
}

// awaitCopy returns the copy once it holds exactly these values.
func (e *env) awaitCopy(namespace, profile string, want map[string]string) (secret *corev1.Secret) {
	e.t.Helper()
	e.eventually(func(c *assert.CollectT) {
		secret = copyOf(namespace, profile)
		require.NoError(c, e.get(namespace, secret.Name, secret))
		got := map[string]string{}
		for key, value := range secret.Data {
			got[key] = string(value)
		}
		assert.Equal(c, want, got)
	})
	return secret
}

func TestSecrets(t *testing.T) {
	testkit.InTurn(t)
	e := onOwn(t, cluster.Options{APIServerOnly: true})
	second, outside := e.inNamed("ci-2", nil, nil), e.inNamed("ci-outside", nil, nil)
	e.helm("install", "secretNamespaces: [ci, ci-2]")
	const binary, lines = "\x00\xff\xfe$(x)", "line one\r\nline two\n"
	saveGlobals := func(values map[string][]byte) {
		require.NoError(t, e.save(&corev1.Secret{ObjectMeta: globals(nil).ObjectMeta, Data: values}))
	}
	saveGlobals(map[string][]byte{"NPM": []byte("npm-1"), "BINARY": []byte(binary), "NESTED": []byte("{{secret:NPM}}")})
	e.serve(2)

	e.run("the server has no rights to other Secrets", func(t *testing.T, e *env) {
		config := rest.CopyConfig(e.Config)
		config.Impersonate.UserName = "system:serviceaccount:podtailor-system:podtailor"
		for namespace, allowed := range map[string]bool{"ci": true, outside.ns: false, "": false} {
			_, err := kubernetes.NewForConfigOrDie(config).
				CoreV1().
				Secrets(namespace).
				List(t.Context(), metav1.ListOptions{})
			assert.Equal(t, !allowed, apierrors.IsForbidden(err), namespace)
		}
	})

	stored := func(extra string) *corev1.Secret {
		return profileSecret("stored", fmt.Sprintf(`
- name: Team_A
  allowed_namespaces: [ci, ci-*]
  env: {URL: loses}
  secrets:
    LOCAL: {secret: theirs, key: k}
    URL: "pg://{{secret:NPM}}@db/{{ secret:NESTED }}"
    BINARY: "{{secret:BINARY}}"
%s
- {name: team-a, allowed_namespaces: [ci], secrets: {OTHER: "{{secret:NPM}}"}}`, extra))
	}
	teamA := func(npm string) map[string]string {
		return map[string]string{"URL": "pg://" + npm + "@db/{{secret:NPM}}", "BINARY": binary}
	}
	e.run("all three forms reach job containers, by reference", func(t *testing.T, e *env) {
		require.NoError(t, e.save(stored(fmt.Sprintf("    LITERAL: %q", lines))))
		pod := e.admitted(withProfile(e.fixture("gitlab-plain"), "Team_A"))
		var references []string
		for _, variable := range pod.Spec.Containers[0].Env[:4] {
			assert.Nil(t, variable.ValueFrom.SecretKeyRef.Optional)
			references = append(
				references,
				variable.Name+"="+variable.ValueFrom.SecretKeyRef.Name+"/"+variable.ValueFrom.SecretKeyRef.Key,
			)
		}
		name := copyOf("", "Team_A").Name
		assert.Equal(
			t,
			[]string{
				"BINARY=" + name + "/BINARY",
				"LITERAL=" + name + "/LITERAL",
				"LOCAL=theirs/k",
				"URL=" + name + "/URL",
			},
			references,
		)
		assert.Equal(t, []corev1.EnvVar{{Name: "URL", Value: "loses"}}, pod.Spec.Containers[1].Env)

		want := teamA("npm-1")
		want["LITERAL"] = lines
		e.awaitCopy("ci", "Team_A", want)
		e.awaitCopy("ci-2", "Team_A", want)
		e.awaitCopy("ci", "team-a", map[string]string{"OTHER": "npm-1"})
		assert.True(t, apierrors.IsNotFound(e.get("ci-2", copyOf("", "team-a").Name, &corev1.Secret{})))
	})

	e.run("a removed key goes, and a rotation reaches every profile", func(t *testing.T, e *env) {
		require.NoError(t, e.save(stored("")))
		saveGlobals(
			map[string][]byte{"NPM": []byte("npm-2"), "BINARY": []byte(binary), "NESTED": []byte("{{secret:NPM}}")},
		)
		e.awaitCopy("ci", "Team_A", teamA("npm-2"))
		e.awaitCopy("ci-2", "Team_A", teamA("npm-2"))
		e.awaitCopy("ci", "team-a", map[string]string{"OTHER": "npm-2"})
	})

	e.run("an edited or deleted copy comes back", func(t *testing.T, e *env) {
		for _, edit := range []string{`{"data": {"URL": "eA==", "EXTRA": "eA=="}}`, `{"metadata": {"labels": null}, "data": null}`, `{"immutable": true, "data": {"URL": "eA=="}}`} {
			require.NoError(t, e.patch(copyOf("ci", "Team_A"), edit))
			e.awaitCopy("ci", "Team_A", teamA("npm-2"))
		}
		e.remove(copyOf("ci", "Team_A"))
		e.awaitCopy("ci", "Team_A", teamA("npm-2"))
	})

	e.run("refusals give the cause and the remedy", func(_ *testing.T, e *env) {
		e.refused(second.pod("team-a", ""), "may not use profile", "add it to the profile's allowed_namespaces")
		e.refused(
			outside.pod("Team_A", ""),
			`namespace "ci-outside" is not in the server's --secret-namespaces`,
			"secretNamespaces",
		)
		e.refused(
			e.pod(e.profile("allowed_namespaces: [ci]\nsecrets: {A: '{{secret:MISSING}}'}"), ""),
			"global secret MISSING does not exist",
			profiles.GlobalSecretsLabel,
		)
		e.isRefusal(
			e.save(configMap("literal", "name: a\nallowed_namespaces: [ci]\nsecrets: {A: plain}")),
			"secrets[A]: is a literal",
			"move the profile into a Secret",
		)
		e.isRefusal(
			e.save(configMap("open", "name: a\nsecrets: {A: '{{secret:NPM}}'}")),
			"allowed_namespaces: is required",
		)
	})

	e.run("a Secret that is not ours is never touched", func(t *testing.T, e *env) {
		theirs := copyOf("ci", "blocked")
		theirs.Labels = map[string]string{"app.kubernetes.io/managed-by": "podtailor"}
		theirs.StringData = map[string]string{"A": "theirs"}
		require.NoError(t, e.save(theirs))
		e.putProfile("blocked", "allowed_namespaces: [ci, ci-2]\nsecrets: {A: '{{secret:NPM}}'}")
		e.awaitCopy("ci-2", "blocked", map[string]string{"A": "npm-2"})
		e.refused(e.pod("blocked", ""), "exists and is not podtailor's")
		e.remove(configMap("blocked", ""))
		e.awaitGone(copyOf("ci-2", "blocked"))
		assert.Equal(
			t,
			theirs.ResourceVersion,
			e.awaitCopy("ci", "blocked", map[string]string{"A": "theirs"}).ResourceVersion,
		)
	})

	e.run("copies go for what happened while the server was down", func(t *testing.T, e *env) {
		for _, name := range []string{"deleted", "narrowed", "out-of-scope"} {
			e.putProfile(name, "allowed_namespaces: [ci, ci-2]\nsecrets: {A: '{{secret:NPM}}'}")
			e.awaitCopy("ci", name, map[string]string{"A": "npm-2"})
			e.awaitCopy("ci-2", name, map[string]string{"A": "npm-2"})
		}
		e.killAll()
		e.remove(configMap("deleted", ""))
		e.putProfile("narrowed", "allowed_namespaces: [nowhere]\nsecrets: {A: '{{secret:NPM}}'}")
		saveGlobals(map[string][]byte{"NPM": []byte("npm-2"), "NESTED": []byte("x")})
		e.serve(1, "--leader-elect=false")
		e.awaitGone(copyOf("ci", "deleted"))
		e.awaitGone(copyOf("ci-2", "narrowed"))
		e.awaitCopy("ci", "Team_A", map[string]string{"URL": "pg://npm-2@db/x"})

		// The flag shrinks while the rights remain, as when RBAC is managed apart.
		e.killAll()
		deployment, err := e.Client.AppsV1().
			Deployments(cluster.Namespace).
			Get(t.Context(), "podtailor", metav1.GetOptions{})
		require.NoError(t, err)
		deployment.Spec.Template.Spec.Containers[0].Args = []string{"--secret-namespaces=ci"}
		require.NoError(t, e.save(deployment))
		e.serve(1)
		e.awaitGone(copyOf("ci-2", "out-of-scope"))
		e.awaitCopy("ci", "out-of-scope", map[string]string{"A": "npm-2"})
	})
}

// This also covers "*", with a namespace made after the server started.
func TestNoSecretValueEverAppears(t *testing.T) {
	testkit.InTurn(t)
	const marker = "MARKER_hunter2"
	dir := t.TempDir()
	audit, policy := filepath.Join(dir, "audit.log"), filepath.Join(dir, "policy.yaml")
	// At this level the audit log holds each of our patches.
	require.NoError(
		t,
		os.WriteFile(
			policy,
			[]byte(
				"apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: RequestResponse, resources: [{resources: [pods]}]}]",
			),
			0o644,
		),
	)
	e := onOwn(
		t,
		cluster.Options{
			APIServerOnly:  true,
			APIServerFlags: map[string]string{"audit-log-path": audit, "audit-policy-file": policy},
		},
	)
	e.helm("install", "{secretNamespaces: ['*'], logLevel: debug}")

	const head = "name: broken\nallowed_namespaces: [ci]\nsecrets:\n"
	broken := []string{
		head + "  A: *" + marker,
		head + "  A: !" + marker,
		head + "  A: [" + marker + "]",
		head + "  A: {" + marker + ": x}",
		head + "  A: \"" + marker,
		head + "  A: \"{{secret:" + marker + "\"",
		head + "  A:" + marker,
		head + "  {A:" + marker + "}",
		head + "  {A: x," + marker + "}",
		head + "  A: {{" + marker + "}}",
		head + "  A: x\n" + marker + ": y",
		head + "  A: " + marker + ": y",
		head + "\tA: " + marker,
		head + "  A: " + marker + "\n  A: " + marker,
		head + "  A: {secret: " + marker + ", key: k}",
		head + "  A=" + marker + ": ",
		"name: broken\nmax_mem: " + marker,
		"name: " + marker + "!",
		marker,
		"%" + marker + "\n---",
	}
	// These slip in while no server is up.
	for i, text := range broken {
		require.NoError(t, e.save(profileSecret(fmt.Sprint("slipped-", i), text)))
	}
	require.NoError(t, e.save(globals(map[string]string{"G": marker + "-global"})))
	e.serve(1)

	seen := map[string]string{}
	for i, text := range broken {
		err := e.save(profileSecret("refused", text))
		require.Error(t, err, text)
		seen[fmt.Sprint("refusal ", i)] = err.Error()
	}
	err := e.save(configMap("literal", "name: literal\nsecrets: {A: "+marker+"}"))
	require.Error(t, err)
	seen["a literal's refusal"] = err.Error()

	valid := func(suffix string) *corev1.Secret {
		return profileSecret(
			"valid",
			"name: valid\nmax_mem: 1Gi\nallowed_namespaces: [ci*]\nsecrets: {L: "+marker+suffix+", T: '"+marker+"{{secret:G}}'}",
		)
	}
	require.NoError(t, e.save(valid("1")))
	require.NoError(t, e.save(valid("2")))
	late := e.inNamed("ci-late", nil, nil)
	pod := late.create(late.pod("valid", ""))
	e.awaitCopy(late.ns, "valid", map[string]string{"L": marker + "2", "T": marker + marker + "-global"})
	for i, refused := range []*corev1.Pod{e.pod("broken", ""), e.pod("unknown", ""), e.asking("valid", "{limits: {memory: 2Gi}}")} {
		_, err := e.try(refused)
		require.Error(t, err)
		seen[fmt.Sprint("pod refusal ", i)] = err.Error()
	}
	records := e.awaitRecords("valid", 2)
	assert.Equal(t, "secrets[L]: (hidden) -> (hidden)", records[1].Summary())
	e.eventually(func(c *assert.CollectT) { assert.NotEmpty(c, e.events(cluster.Namespace, "ProfileUpdated")) })

	manifests := map[string]*corev1.Secret{"old": valid("1"), "new": valid("2")}
	for i, text := range broken {
		manifests[fmt.Sprint("broken/", i)] = profileSecret(fmt.Sprint("s", i), text)
	}
	require.NoError(t, os.Mkdir(filepath.Join(dir, "broken"), 0o755))
	for name, secret := range manifests {
		secret.APIVersion, secret.Kind = "v1", "Secret"
		require.NoError(t, os.WriteFile(filepath.Join(dir, name+".json"), []byte(toJSON(t, secret)), 0o644))
	}
	live := late.ns + "/" + pod.Name
	for _, args := range [][]string{
		{"list"}, {"list", "-o", "json"}, {"doctor"}, {"history", "valid"}, {"history", "valid", "-o", "json"}, {"history", "valid", "--at", "1ms"}, {"history", "broken"},
		{"explain", live}, {"explain", live, "-o", "yaml"}, {"explain", live, "--profiles", filepath.Join(dir, "broken")},
		{"diff", filepath.Join(dir, "old.json"), filepath.Join(dir, "new.json"), "--cluster-pods", "-o", "json"},
	} {
		stdout, stderr, _ := e.cli(args...)
		seen["podtailor "+strings.Join(args, " ")] = stdout + stderr
	}
	for _, path := range []string{"/api/v1/pods", "/api/v1/events", "/api/v1/configmaps", "/apis/apps/v1/controllerrevisions"} {
		body, err := e.Client.CoreV1().RESTClient().Get().AbsPath(path).DoRaw(t.Context())
		require.NoError(t, err)
		seen[path] = string(body)
	}
	audited, err := os.ReadFile(audit)
	require.NoError(t, err)
	require.Contains(t, string(audited), "patch.webhook.admission.k8s.io")
	seen["the audit log"], seen["the server's log"], seen["metrics"] = string(audited), e.serverLogs(), e.scrapes()

	for where, text := range seen {
		assert.NotEmpty(t, text, where)
		// Base64 encodes a marker in one of three ways, by its offset.
		for offset := range 3 {
			assert.NotContains(t, text, base64.StdEncoding.EncodeToString([]byte(marker[offset:offset+9])), where)
		}
		assert.NotContains(t, strings.ToLower(text), "hunter2", where)
	}
}
