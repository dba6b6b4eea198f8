package doctor

import (
	"crypto/x509"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/mutate"
)

const ci = `labels: {gocdnext.io/ci: "true"}`

func examOf(t *testing.T, namespaces ...string) *exam {
	e := &exam{
		Install:  cluster.Install{Namespace: "own"},
		snapshot: &cluster.Snapshot{Profiles: testkit.Catalogue(t, "name: p")},
		settings: &decide.Settings{},
	}
	for _, metadata := range namespaces {
		e.namespaces = append(e.namespaces, *testkit.Namespace(t, "{"+metadata+"}"))
	}
	return e
}

func TestWhereAProfileIsExpectedToWork(t *testing.T) {
	e := examOf(
		t,
		"name: own, "+ci,
		"name: kube-system, "+ci,
		"name: going, deletionTimestamp: '2026-01-01T00:00:00Z', "+ci,
		"name: idle",
		"name: ci, "+ci,
		"name: using",
	)
	e.inUse = map[string]map[string]bool{"using": {"p": true}}
	for fields, want := range map[string][]string{
		"description: any":                {"ci", "using"},
		"allowed_namespaces: ['*']":       {"ci", "using"},
		"allowed_namespaces: [idle, own]": {"idle"},
	} {
		t.Run(fields, func(t *testing.T) { assert.Equal(t, want, e.usersOf(testkit.Profile(t, fields))) })
	}
	assert.Equal(t, "ci", e.jobNamespace())
}

func TestFindingsOnNamespaces(t *testing.T) {
	for name, c := range map[string]struct {
		annotations string
		want        Finding
	}{
		"a value with a semicolon stays in the cause": {"gocdnext.io/default-profile: 'a; b'", Finding{
			Status: Error, Remedy: "create it, or name another",
			Message: `annotation gocdnext.io/default-profile of namespace "ci": there is no profile "a; b", so pods that name none are refused`,
		}},
		"pruning that the server does not do": {"gocdnext.io/prune-after: 1h", Finding{
			Status: Warning, Remedy: "set the chart's prune.enabled", Message: `namespace "ci" is annotated gocdnext.io/prune-after, but the server does not prune`,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			e := examOf(t, "name: ci, "+ci+", annotations: {"+c.annotations+"}")
			_, err := e.checkNamespaces(t.Context())
			require.NoError(t, err)
			assert.Equal(t, []Finding{c.want}, e.findings)
		})
	}
}

func TestFindingsOnStorageClasses(t *testing.T) {
	const isDefault = `annotations: {storageclass.kubernetes.io/is-default-class: "true"}`
	for name, c := range map[string]struct {
		class, fields string
		want          []Status
	}{
		"the named one exists": {"name: fast", "workspace_storage_class: fast", nil},
		"it does not":          {"name: slow, " + isDefault, "workspace_storage_class: fast", []Status{Error}},
		"there is a default":   {isDefault, "workspace_size: 1Gi", nil},
		"there is none":        {"name: slow", "workspace_size: 1Gi", []Status{Warning}},
		"none is needed":       {"name: slow", "max_cpu: 1", nil},
	} {
		t.Run(name, func(t *testing.T) {
			e, p := examOf(t), testkit.Profile(t, c.fields)
			classes := *testkit.Object[[]storagev1.StorageClass](t, "[{metadata: {"+c.class+"}}]")
			e.judgeStorage(classes, p.Name, "field", p.WorkspaceStorageClass, p.WorkspaceSize)
			var got []Status
			for _, finding := range e.findings {
				got = append(got, finding.Status)
			}
			assert.Equal(t, c.want, got)
		})
	}
}

func TestWhichCertificateIsReported(t *testing.T) {
	chain := func() (leaf namedCertificate, bundle []*x509.Certificate) {
		encoded, _, err := certutil.GenerateSelfSignedCertKey("podtailor", nil, nil)
		require.NoError(t, err)
		parsed, err := certutil.ParseCertsPEM(encoded)
		require.NoError(t, err)
		return namedCertificate{parsed[0], "the serving certificate"}, parsed[1:]
	}
	leaf, bundle := chain()
	foreign, _ := chain()
	t.Run("the stored one that the bundle trusts", func(t *testing.T) {
		assert.Equal(t, leaf, firstTrusted([]namedCertificate{foreign, leaf}, bundle))
	})
	t.Run("none, if it trusts none", func(t *testing.T) {
		assert.Nil(t, firstTrusted([]namedCertificate{foreign}, bundle).Certificate)
	})
	t.Run("the bundle's own, if none is stored", func(t *testing.T) {
		assert.Equal(t, "a CA", firstTrusted(nil, bundle).name)
	})
}

func TestFindingsOnAccess(t *testing.T) {
	const (
		release = "- {name: release, allowed_namespaces: [ci], allowed_jobs: [{requesters: [a]}], secrets: {A: {secret: key, key: k}}, image_pull_secrets: [pull]}\n"
		guarded = "- {name: guarded, pod_security: baseline, image_pull_secrets: [pull]}\n"
		locked  = ci + ", annotations: {gocdnext.io/default-profile: guarded}"
	)
	for name, c := range map[string]struct{ profiles, namespace, want string }{
		"a locked namespace":            {release + guarded, locked, ""},
		"no CI namespace":               {release + guarded, "", `"release" has allowed_jobs, but is allowed in namespace ci`},
		"no default profile":            {release + guarded, ci, "is allowed in namespace ci"},
		"a default with no guards":      {release + "- {name: guarded, max_mem: 1Gi}", locked, "is allowed in namespace ci"},
		"another profile with none":     {release + guarded + "- {name: open, drop_privileged: true}", locked, `"open" has no pod_security, and any job in namespace ci`},
		"a Secret that any job can get": {release + guarded + "- {name: b, pod_security: baseline, mounts: [{path: /a, secret: key}]}", locked, `Secret "key" of profile "release" is not reserved`},
	} {
		t.Run(name, func(t *testing.T) {
			e := examOf(t, "name: ci, "+c.namespace, "name: other")
			e.snapshot.Profiles = testkit.Catalogue(t, c.profiles)
			e.judgeAccess()
			require.Len(t, e.findings, min(1, len(c.want)))
			for _, finding := range e.findings {
				assert.Contains(t, finding.Message, c.want)
			}
		})
	}
}

func TestWhatKeepsAProfilesPodsPending(t *testing.T) {
	nodes := *testkit.Object[[]corev1.Node](t, `
- {metadata: {labels: {pool: ci}}, spec: {taints: [{key: node.kubernetes.io/not-ready, effect: NoSchedule}]}, status: {allocatable: {cpu: 8, memory: 64Gi}}}
- {metadata: {labels: {pool: builds}}, spec: {taints: [{key: builds-only, effect: NoSchedule}]}, status: {allocatable: {cpu: 8, memory: 1Ti}}}`)
	for fields, want := range map[string]string{
		"default_mem_request: 64Gi":                                            "",
		"default_mem_request: 900Gi":                                           "default_mem_request: a pod requests 900Gi of memory, and no node that it may use has more than 64Gi",
		"default_mem_limit: 900Gi":                                             "default_mem_limit: a pod requests 900Gi",
		"default_mem_request: 900Gi\ntolerations: [{operator: Exists}]":        "",
		"default_cpu_request: 8\ncontainers: {helper: {default_cpu_limit: 1}}": "default_cpu_request and containers.helper.default_cpu_limit: a pod requests 9",
		"containers: {dind: {default_cpu_request: 9}}":                         "containers.dind.default_cpu_request",
		"extended_resources: {example.com/gpu: 1}":                             "has more than 0",
		"node_selector: {pool: builds}":                                        "such as builds-only:NoSchedule",
		"node_selector: {pool: none}":                                          "no node has pool=none",
		"required_node_affinity: [{key: pool, operator: DoesNotExist}]":        "no node meets it",
	} {
		t.Run(fields, func(t *testing.T) {
			cause := unschedulable(testkit.Profile(t, fields), mutate.Baseline{}, nodes).Cause
			assert.Contains(t, cause, want)
			assert.Equal(t, want == "", cause == "")
		})
	}
	tolerant := mutate.Baseline{Tolerations: []corev1.Toleration{{Key: "builds-only", Operator: "Exists"}}}
	assert.Zero(t, unschedulable(testkit.Profile(t, "node_selector: {pool: builds}"), tolerant, nodes))
}
