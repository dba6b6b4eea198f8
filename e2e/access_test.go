package e2e_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// asAccount returns the view of a new ServiceAccount that may create the namespace's pods, and its user name.
func (e *env) asAccount(name string) (*env, string) {
	e.t.Helper()
	e.apply(`
{apiVersion: v1, kind: ServiceAccount, metadata: {name: ` + name + `, namespace: NS}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: runner, namespace: NS}, rules: [{apiGroups: [""], resources: [pods], verbs: [create, list]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: ` + name + `, namespace: NS}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: runner}
subjects: [{kind: ServiceAccount, name: ` + name + `, namespace: NS}]`)
	token, err := e.Client.CoreV1().
		ServiceAccounts(e.ns).
		CreateToken(e.t.Context(), name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	require.NoError(e.t, err)
	config, theirs := rest.AnonymousClientConfig(e.Config), &cluster.Cluster{}
	config.BearerToken = token.Status.Token
	require.NoError(e.t, theirs.Connect(config))
	e.await(func() error { return theirs.Objects.List(e.t.Context(), &corev1.PodList{}, client.InNamespace(e.ns)) })
	return &env{e.t, &site{Cluster: theirs}, e.ns}, "system:serviceaccount:" + e.ns + ":" + name
}

// marks are what tells one job's pod from another's. Variables go to every container.
type marks struct{ labels, annotations, env map[string]string }

func (m marks) on(pod *corev1.Pod) *corev1.Pod {
	pod.Labels, pod.Annotations = labels.Merge(pod.Labels, m.labels), labels.Merge(pod.Annotations, m.annotations)
	for i := range pod.Spec.Containers {
		for name, value := range m.env {
			pod.Spec.Containers[i].Env = append(pod.Spec.Containers[i].Env, corev1.EnvVar{Name: name, Value: value})
		}
	}
	return pod
}

// Each sample is a job of acme/demo on main. A forgery is that job, with what its author can set to pass for
// acme/release.
func TestNoPipelineSettingForgesAnIdentity(t *testing.T) {
	admin := onShared(t)
	runner, user := admin.asAccount("runner")
	job, _ := admin.asAccount("job")
	type set = map[string]string
	for name, c := range map[string]struct {
		sample string
		// own admits the job, and other must not. Each follows `runner:` in a rule, and RULE begins another.
		own, other string
		// job is what the runner writes for this job beyond the sample.
		job, forged marks
	}{
		"GitLab's variables": {sample: "gitlab-plain", own: "gitlab, project_ids: [42], projects: [acme/demo], refs: [main]", other: "gitlab, project_ids: [7]}, {RULE gitlab, projects: [acme/release]}, {RULE gitlab, refs: [stable]",
			forged: marks{env: set{"CI_PROJECT_ID": "7", "CI_PROJECT_PATH": "acme/release", "CI_JOB_URL": "https://gitlab.example.com/acme/release/-/jobs/1", "CI_COMMIT_REF_NAME": "stable", "CI_COMMIT_REF_PROTECTED": "true"}}},
		"GitLab's group labels": {sample: "gitlab-plain", own: "gitlab, projects: ['acme/**']", other: "gitlab, projects: ['platform/**']}, {RULE gitlab, project_ids: [9]",
			forged: marks{labels: set{"project.runner.gitlab.com/namespace": "platform", "project.runner.gitlab.com/root-namespace": "platform", "project.runner.gitlab.com/namespace-id": "9"}}},
		"another runner's marks on GitLab's pod": {sample: "gitlab-plain", own: "gitlab, projects: [acme/demo]", other: "gitlab, projects: [acme/release]",
			forged: marks{labels: set{"io.drone": "true", "io.drone.repo.namespace": "acme", "io.drone.repo.name": "release", "app.kubernetes.io/managed-by": "gocdnext-agent"}}},
		"Drone's annotations and variables": {sample: "drone-pipeline", own: "drone, projects: [acme/demo]", other: "drone, projects: [acme/release]",
			forged: marks{annotations: set{"io.drone.repo.slug": "acme/release", "io.drone.repo.name": "release", "io.drone.protected": "true"}, env: set{"DRONE_REPO": "acme/release"}}},
		"GitLab's marks on Drone's pod": {sample: "drone-pipeline", own: "drone, projects: [acme/demo]", other: "drone, projects: [acme/release]}, {requesters: [the-gitlab-runner], runner: gitlab, projects: [acme/release]",
			forged: marks{labels: set{"project.runner.gitlab.com/id": "7"}, annotations: set{"job.runner.gitlab.com/id": "1", "job.runner.gitlab.com/url": "https://gitlab.example.com/acme/release/-/jobs/1"}}},
		"Woodpecker's pull request to main": {sample: "woodpecker-step", own: "woodpecker, project_ids: [42]", other: "woodpecker, refs: [main]",
			job: marks{labels: set{"woodpecker-ci.org/commit-branch": "main", "woodpecker-ci.org/event": "pull_request"}}, forged: marks{env: set{"CI_PIPELINE_EVENT": "push"}}},
		"Woodpecker's default branch and variables": {sample: "woodpecker-step", own: "woodpecker, refs: [topic]", other: "woodpecker, refs: [main]}, {RULE woodpecker, project_ids: [7]",
			job: marks{labels: set{"woodpecker-ci.org/commit-branch": "topic", "woodpecker-ci.org/event": "push"}}, forged: marks{env: set{"CI_COMMIT_REF": "refs/heads/main", "CI_REPO_ID": "7"}}},
		"Buildkite's variables and step key": {sample: "buildkite-plain", own: "buildkite, projects: [acme/demo], refs: [main]", other: "buildkite, projects: [acme/release]}, {RULE buildkite, refs: [stable]",
			forged: marks{annotations: set{"buildkite.com/step-key": "release"}, env: set{"BUILDKITE_PIPELINE_SLUG": "release", "BUILDKITE_BRANCH": "stable"}}},
		"a second id in gocdnext's task": {sample: "gocdnext-isolated", own: "gocdnext, project_ids: [one]", other: "gocdnext, project_ids: [two]",
			job: marks{env: set{"CI_PROJECT_ID": "one"}}, forged: marks{env: set{"CI_PROJECT_ID": "two"}}},
		"ARC's variables": {sample: "arc-plain", own: "arc, projects: [acme/demo]", other: "arc, projects: [acme/release]",
			forged: marks{env: set{"GITHUB_REPOSITORY": "acme/release"}}},
	} {
		admin.run(name, func(t *testing.T, e *env) {
			runner, job := &env{t, runner.site, e.ns}, &env{t, job.site, e.ns}
			profile := func(rules string) string {
				return e.profile(
					strings.ReplaceAll("allowed_jobs: [{RULE "+rules+"}]", "RULE", "requesters: ['"+user+"'], runner:"),
				)
			}
			own, other := profile(c.own), profile(c.other)
			runner.admitted(withProfile(c.job.on(e.fixture(c.sample)), own))
			runner.refused(
				withProfile(c.forged.on(c.job.on(e.fixture(c.sample))), other),
				`may not use profile "`+other+`"`,
				user,
			)
			job.refused(withProfile(c.job.on(e.fixture(c.sample)), own), `may not use profile "`+own+`"`)
		})
	}
}

func TestReservedSecretsHoldAgainstEveryReference(t *testing.T) {
	e := onShared(t).inNew(ciLabel, nil)
	runner, user := e.asAccount("runner")
	require.NoError(t, e.AddServiceAccount(t.Context(), e.ns, "signer"))
	release := e.putProfile(
		unique("release"),
		"allowed_namespaces: ["+e.ns+"]\nallowed_jobs: [{requesters: ['"+user+"']}]\nservice_account: signer\nsecrets: {KEY: {secret: key, key: k}}",
	)
	open := e.putProfile(unique("p"), "")
	const byEnv = "env: [{name: A, valueFrom: {secretKeyRef: {name: key, key: other}}}]"
	for name, spec := range map[string]string{
		"env":                "containers: [{name: job, " + byEnv + "}]",
		"envFrom":            "initContainers: [{name: init, envFrom: [{secretRef: {name: key}}]}]",
		"a volume":           "volumes: [{name: v, secret: {secretName: key}}]",
		"a projected volume": "volumes: [{name: v, projected: {sources: [{secret: {name: key}}]}}]",
		"a storage driver":   "volumes: [{name: v, csi: {driver: example.com, nodePublishSecretRef: {name: key}}}]",
		"a pull secret":      "imagePullSecrets: [{name: key}]",
		"the account":        "serviceAccountName: signer",
	} {
		e.run(name, func(t *testing.T, e *env) {
			for _, pod := range []*corev1.Pod{e.pod(open, spec), e.pod("", spec), e.unlabelled(spec)} {
				_, err := e.try(pod)
				e.isRefusal(err, "is reserved")
				assert.NotContains(t, err.Error(), release)
			}
			(&env{t, runner.site, e.ns}).admitted(e.pod(release, spec))
		})
	}
	e.run("an ephemeral container", func(_ *testing.T, e *env) {
		for _, pod := range []*corev1.Pod{e.create(e.pod(open, "")), e.create(e.unlabelled(""))} {
			e.isRefusal(e.debug(pod, byEnv), `Secret "key" is reserved`)
			require.NoError(e.t, e.debug(pod, ""))
		}
	})
	e.run("a container that a later webhook injects", func(_ *testing.T, e *env) {
		e.otherMutator(
			"z",
			`[{"op": "add", "path": "/spec/containers/-", "value": {"name": "x", "image": "x", "envFrom": [{"secretRef": {"name": "key"}}]}}]`,
		)
		e.refused(e.pod(open, ""), "is reserved")
	})
	e.run("not in another namespace", func(_ *testing.T, e *env) {
		e = e.inNew(nil, nil)
		e.admitted(e.pod(open, "imagePullSecrets: [{name: key}]"))
	})
}

// debug adds an ephemeral container with these fields, as kubectl debug does.
func (e *env) debug(pod *corev1.Pod, fields string) error {
	changed := &corev1.Pod{}
	require.NoError(e.t, e.get(pod.Namespace, pod.Name, changed))
	added := testkit.Object[corev1.EphemeralContainer](e.t, "{name: "+unique("debug")+", image: alpine, "+fields+"}")
	changed.Spec.EphemeralContainers = append(changed.Spec.EphemeralContainers, *added)
	_, err := e.Client.CoreV1().
		Pods(pod.Namespace).
		UpdateEphemeralContainers(e.t.Context(), pod.Name, changed, metav1.UpdateOptions{})
	return err
}

func TestTheSharedFleetExample(t *testing.T) {
	testkit.InTurn(t)
	e := onOwn(t, cluster.Options{APIServerOnly: true})
	e.helm("install", "helpURL: https://wiki.example.com/ci")
	require.NoError(t, e.ApplyFile(t.Context(), "manifests/examples/shared-fleet.yaml"))
	e.serve(1)
	require.NoError(t, e.ReportReady(t.Context(), 2))
	assert.Contains(t, e.problems(1), `profile "release" has allowed_jobs, but is allowed in namespace ci`)
	e.apply(`
{apiVersion: v1, kind: Namespace, metadata: {name: ci, labels: {gocdnext.io/ci: "true"}, annotations: {gocdnext.io/default-profile: small}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: signing-key, namespace: ci}, stringData: {key: k}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: release, namespace: ci}}`)
	require.NoError(t, e.AddNode(t.Context(), "a", 4, labels.Set{"example.com/pool": "release"}))
	require.NoError(t, e.AddNode(t.Context(), "b", 4, labels.Set{"example.com/pool": "builds"}))
	assert.Empty(t, e.problems(0))

	runner, _ := e.asAccount("gitlab-runner")
	of := func(project, ref, sample, profile string) *corev1.Pod {
		job := marks{
			annotations: map[string]string{
				"job.runner.gitlab.com/url": "https://gitlab.example.com/" + project + "/-/jobs/1",
				"job.runner.gitlab.com/ref": ref,
			},
		}
		return withProfile(job.on(e.fixture(sample)), profile)
	}
	assert.Equal(
		t,
		"release",
		runner.admitted(of("platform/cli", "main", "gitlab-plain", "release")).Spec.ServiceAccountName,
	)
	_, err := runner.try(of("platform/cli", "topic", "gitlab-plain", "release"))
	assert.Regexp(
		t,
		`ref "topic"\) may not use profile "release".*; profiles that would fit, and that this job may use: image-builder, large, small; for help, see https://wiki.example.com/ci$`,
		err,
	)
	_, err = runner.try(of("acme/demo", "main", "gitlab-overrides", "small"))
	assert.Regexp(
		t,
		`exceeds profile max_mem.*; profiles that would fit, and that this job may use: large; for help`,
		err,
	)

	assert.True(
		t,
		testkit.IsPrivileged(runner.admitted(of("platform/cli", "topic", "gitlab-services-dind", "image-builder"))),
	)
	unlabelled := of("acme/demo", "main", "gitlab-services-dind", "")
	assert.False(t, testkit.IsPrivileged(runner.admitted(unlabelled)))
	delete(unlabelled.Labels, profiles.ProfileLabel)
	assert.False(t, testkit.IsPrivileged(runner.admitted(unlabelled)))
}
