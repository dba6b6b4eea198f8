package doctor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

func TestAProfileThatIsDefinedTwice(t *testing.T) {
	e := examOf(t)
	e.snapshot.Profiles = &profiles.Catalogue{}
	for i, name := range []string{"old", "new"} {
		metadata := "{name: " + name + ", labels: {" + profiles.SourceLabel + ": 'true'}}"
		configMap := testkit.Object[corev1.ConfigMap](t, "{metadata: "+metadata+", data: {p.yaml: 'name: p'}}")
		configMap.CreationTimestamp.Time = time.Unix(int64(i+1), 0)
		e.snapshot.Profiles.Put(profiles.FromConfigMap(configMap))
	}
	e.judgeCatalogue()
	const message = `profile "p" in ConfigMap/new has no effect, since the older ConfigMap/old defines it too`
	assert.Equal(t, []Finding{warned(message, "remove one of the two")}, Grouped(e.findings))
}

func TestProfilesThatTheServerDoesNotRead(t *testing.T) {
	unlabelled := *testkit.Object[[]corev1.ConfigMap](t, `
- {metadata: {name: kube-root-ca.crt}, data: {ca.crt: text}}
- {metadata: {name: forgotten}, data: {profiles.yaml: "profiles: [{name: p, max_cpu: 1}]"}}`)
	label := profiles.SourceLabel + `: "true"`
	e := examOf(t)
	e.snapshot.Profiles = &profiles.Catalogue{}
	e.judgeUnread(unlabelled)
	assert.Equal(t, []Finding{
		warned("ConfigMap/forgotten seems to hold profiles, but is not read", "add the label "+label),
		warned("there are no profiles in namespace own", "apply a ConfigMap labelled "+label),
	}, Grouped(e.findings))
}

func TestFindingsOnCopies(t *testing.T) {
	const text = "{name: p, allowed_namespaces: [ci], secrets: {TOKEN: '{{secret:SHARED}}'}}"
	copyName := testkit.Catalogue(t, text).Lookup("p").Profile.CopyName()
	shared := decide.Globals{"SHARED": nil}
	for name, c := range map[string]struct {
		globals decide.Globals
		scope   string
		found   corev1.SecretType
		want    string
	}{
		"the copy is there": {shared, "ci", cluster.CopyType, ""},
		"it is missing":     {shared, "ci", "", `the secrets of profile "p" are not copied to namespace "ci"`},
		"another Secret has its name": {
			shared, "ci", corev1.SecretTypeOpaque,
			"Secret ci/" + copyName + ` is not podtailor's, and blocks the copy for profile "p"`,
		},
		"the namespace is out of scope": {
			shared, "other", "",
			`profile "p" has secrets that must be copied, but namespace "ci" is not in the server's --secret-namespaces`,
		},
		"a missing global secret is reported in place of the copy": {
			nil, "ci", "", `profile "p": secrets[TOKEN]: global secret SHARED does not exist`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := examWith(t, text, "name: ci, "+ci, "name: idle")
			e.snapshot.Globals = c.globals
			e.settings.SecretNamespaces = decide.Namespaces{c.scope}
			err := e.judgeCopies(func(_, name string) (*corev1.Secret, error) {
				if c.found == "" {
					return nil, errNotFound
				}
				secret := &corev1.Secret{Type: c.found}
				secret.Name = name
				return secret, nil
			})
			require.NoError(t, err)
			require.Len(t, e.findings, min(1, len(c.want)))
			for _, finding := range e.findings {
				assert.Equal(t, Error, finding.Status)
				assert.Equal(t, c.want, finding.Message)
			}
		})
	}
}

func TestFindingsOnReferences(t *testing.T) {
	objects := map[string]runtime.Object{
		"ci/secrets/login":           &corev1.Secret{Data: map[string][]byte{"token": nil}},
		"idle/serviceaccounts/robot": &corev1.ServiceAccount{},
	}
	read := func(namespace, resource, name string) (runtime.Object, error) {
		if object, found := objects[namespace+"/"+resource+"/"+name]; found {
			return object, nil
		}
		return nil, errNotFound
	}
	for name, c := range map[string]struct{ fields, namespace, want string }{
		"the key is there": {"secrets: {A: {secret: login, key: token}}", ci, ""},
		"the key is not": {
			"secrets: {A: {secret: login, key: other}}", ci,
			`profile "p": secrets[A]: secrets/login in namespace "ci" has no key other`,
		},
		"a pull secret needs no key": {"image_pull_secrets: [login]", ci, ""},
		"a mount's source is missing": {
			"mounts: [{path: /a, secret: gone}]", ci,
			`profile "p": mounts[0]: secrets/gone in namespace "ci" does not exist`,
		},
		"a namespace that uses the profile must have its own": {
			"service_account: robot", ci,
			`profile "p": service_account: serviceaccounts/robot in namespace "ci" does not exist`,
		},
		"an unused profile needs it in one namespace": {"service_account: robot", "", ""},
		"an unused profile fails if no namespace has it": {
			"service_account: gone", "",
			`profile "p": service_account: serviceaccounts/gone does not exist in any namespace that may use the profile`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := examWith(t, "name: p\n"+c.fields, "name: ci, "+c.namespace, "name: idle")
			require.NoError(t, e.judgeReferences(read))
			require.Len(t, e.findings, min(1, len(c.want)))
			for _, finding := range e.findings {
				assert.Equal(t, Error, finding.Status)
				assert.Equal(t, c.want, finding.Message)
			}
		})
	}
}

func TestAnInheritedReferenceIsReadOnceButReportedForEachProfile(t *testing.T) {
	e := examWith(t, "[{name: a, service_account: robot}, {name: b, extends: a}]", "name: ci, "+ci)
	reads := 0
	err := e.judgeReferences(func(_, _, _ string) (runtime.Object, error) {
		reads++
		return nil, errNotFound
	})
	require.NoError(t, err)
	assert.Equal(t, 1, reads)
	assert.Len(t, e.findings, 2)
}

func TestWhatCannotBeReadIsNotReportedAsMissing(t *testing.T) {
	const text = `
name: p
allowed_namespaces: [ci]
service_account: robot
priority_class: low
secrets: {A: '{{secret:B}}'}`
	e := examWith(t, text, "name: ci")
	e.settings = nil
	e.snapshot.Globals = decide.Globals{"B": nil}
	readObject := func(_, _, _ string) (runtime.Object, error) { return nil, errNoRight }
	readSecret := func(_, _ string) (*corev1.Secret, error) { return nil, errNoRight }
	assert.Equal(t, errNoRight, e.judgeReferences(readObject))
	assert.Equal(t, errNoRight, e.judgeCopies(readSecret))
	assert.Equal(t, errNoRight, e.judgeClasses(nil, func(podClass) error { return errNoRight }))
	assert.Empty(t, Grouped(e.findings))
}

func TestAMissingClassIsAnError(t *testing.T) {
	e := examWith(t, "[{name: p, priority_class: low, runtime_class: gvisor}, {name: plain}]")
	err := e.judgeClasses(nil, func(class podClass) error {
		if class.resource == "priorityclasses" && class.name == "low" {
			return nil
		}
		return errNotFound
	})
	require.NoError(t, err)
	const message = `profile "p": runtime_class: RuntimeClass "gvisor" does not exist, so its pods are refused`
	assert.Equal(t, []Finding{failed(message, "create it, or mend the profile")}, Grouped(e.findings))
}

func TestARuntimeClassToleratesTaintsOnlyForItsOwnProfiles(t *testing.T) {
	e := examWith(t, "[{name: a, runtime_class: gvisor}, {name: b}]")
	nodes := *testkit.Object[[]corev1.Node](t, "[{spec: {taints: [{key: sandbox, effect: NoSchedule}]}}]")
	e.judgeNodes(nodes, map[string][]corev1.Toleration{"gvisor": {{Key: "sandbox", Operator: "Exists"}}})
	want := warned(
		`profile "b": tolerations: each node that it selects has a taint that it does not tolerate, such as sandbox:NoSchedule, so its pods stay Pending unless an autoscaler adds one`,
		"add the toleration, unless the runner gives it, or select other nodes",
	)
	assert.Equal(t, []Finding{want}, Grouped(e.findings))
}
