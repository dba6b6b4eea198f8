package runners_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/runners"
)

func detect(t *testing.T, pod *corev1.Pod) *runners.Layout {
	t.Helper()
	layout, err := runners.Detect(pod, runners.OwnersOf(pod))
	require.NoError(t, err)
	return layout
}

func roles(t *testing.T, pod *corev1.Pod) string {
	t.Helper()
	var list []string
	for _, c := range detect(t, pod).Containers {
		list = append(list, c.Name+"="+string(c.Role))
	}
	return strings.Join(list, ",")
}

// edited returns a fixture with its text replaced, pair by pair.
func edited(t *testing.T, name string, pairs ...string) *corev1.Pod {
	t.Helper()
	text := string(testkit.Read(t, "testdata/pods/"+name+".json"))
	for i := 0; i < len(pairs); i += 2 {
		require.Contains(t, text, pairs[i])
	}
	return testkit.Object[corev1.Pod](t, strings.NewReplacer(pairs...).Replace(text))
}

func TestEveryFixtureGetsItsRunnerAndRoles(t *testing.T) {
	want := map[string]string{}
	for line := range strings.Lines(string(testkit.Read(t, "testdata/pods/ROLES.tsv"))) {
		name, list, _ := strings.Cut(strings.TrimSpace(line), "\t")
		want[name] = list
	}
	for _, name := range testkit.Fixtures(t) {
		pod := testkit.Fixture(t, name)
		runner, _, _ := strings.Cut(name, "-")
		assert.Equal(t, runner, runners.Name(pod))
		assert.Equal(t, want[name], roles(t, pod), name)
		assert.Equal(t, strings.HasSuffix(name, "-service"), detect(t, pod).IsServicePod(), name)
	}
}

func TestRolesFollowTheRunnersRuleNotTheSample(t *testing.T) {
	for want, pod := range map[string]*corev1.Pod{
		"build=job,helper=helper,db=service,engine=dind": edited(t, "gitlab-services-dind", "svc-0", "db", "svc-1", "engine", "docker:27-dind", "mirror.example.com:5000/library/docker@sha256:abc"),
		"build=job,helper=helper,svc-0=service":          edited(t, "gitlab-services-dind", "docker:27-cli", "docker:27-dind"),
		"helper=helper,svc-0=service,svc-1=service":      edited(t, "gitlab-services-dind", "docker:27-dind", "docker:27-cli"),
		"engine=dind,runner=job":                         edited(t, "arc-dind-sidecar", `"dind"`, `"engine"`, "docker:dind", "mirror.example.com/x@sha256:abc"),
		"maven=job,docker=dind,agent=helper":             edited(t, "jenkins-maven-dind", "jnlp", "agent"),
		"maven=job,docker=service,jnlp=helper":           edited(t, "jenkins-maven-dind", "docker:27-dind", "nginx"),
		"step-push=job,sidecar-docker=service":           edited(t, "tekton-dind", "docker:27-dind", "redis"),
		"tests=job,agent=helper":                         edited(t, "buildkite-plain", "container-0", "tests"),
		"supervisor=helper,compile=job":                  edited(t, "argo-container", `"wait"`, `"supervisor"`, `"main"`, `"compile"`),
		"wait=helper,db=service":                         edited(t, "argo-container", `"main"`, `"db"`, `"value": "{}"`, `"value": "{\"containerSet\": {\"containers\": [{\"name\": \"a\"}]}}"`),
		"runner=job,docker=dind":                         edited(t, "gitea-statefulset", `"act-runner"`, `"runner"`, `"dind"`, `"docker"`, "gitea/act_runner:0.2.13", "mirror.example.com/r@sha256:abc"),
		"postgres=dind":                                  edited(t, "woodpecker-service", "postgres:16", "docker:dind-rootless"),
		"01=job":                                         edited(t, "woodpecker-step", `"step":`, `"service": "payments", "step":`),
		"step-push=job,sidecar-docker=dind":              edited(t, "tekton-dind", `"tekton.dev/task":`, `"app.kubernetes.io/component": "affinity-assistant", "tekton.dev/task":`),
		"bbbb=service":                                   edited(t, "drone-pipeline", `"docker"`, `"redis"`),
	} {
		assert.Contains(t, roles(t, pod), want)
	}
}

func TestUnknownRunners(t *testing.T) {
	const spec = `spec: {initContainers: [{name: i}, {name: s, restartPolicy: Always}], containers: [{name: d, image: "docker:dind"}, {name: a}, {name: b}]}`
	for annotations, want := range map[string]string{
		"{}": "i=init,s=service,d=dind,a=job,b=service",
		"{kubectl.kubernetes.io/default-container: b}":    "i=init,s=service,d=dind,a=service,b=job",
		"{kubectl.kubernetes.io/default-container: gone}": "i=init,s=service,d=dind,a=job,b=service",
		"{gocdnext.io/roles: ' b = job, s=dind,'}":        "i=init,s=dind,d=dind,a=service,b=job",
		"{gocdnext.io/roles: a=helper}":                   "i=init,s=service,d=dind,a=helper,b=job",
	} {
		assert.Equal(
			t,
			want,
			roles(t, testkit.Object[corev1.Pod](t, "metadata: {annotations: "+annotations+"}\n"+spec)),
			annotations,
		)
	}
}

func TestTheRolesAnnotation(t *testing.T) {
	pod := edited(t, "jenkins-maven-dind", "docker:27-dind", "postgres")
	pod.Annotations[runners.RolesAnnotation] = "docker=service,absent=job"
	assert.Equal(t, "maven=job,docker=service,jnlp=helper", roles(t, pod))
	assert.Equal(
		t,
		[]string{`annotation gocdnext.io/roles names container "absent", which the pod does not have`},
		detect(t, pod).Warnings,
	)
	for _, malformed := range []string{"maven", "maven=boss", "=job", "maven=job,maven=init", "maven=job;docker=dind"} {
		pod.Annotations[runners.RolesAnnotation] = malformed
		_, err := runners.Detect(pod, runners.Owners{})
		assert.ErrorContains(t, err, runners.RolesAnnotation)
	}
}

func TestAnInjectedContainerIsNeverTheJob(t *testing.T) {
	for _, name := range testkit.Fixtures(t) {
		pod := testkit.Fixture(t, name)
		want := roles(t, pod)
		owned := func(list []corev1.Container) (keys []string) {
			for _, c := range list {
				keys = append(keys, `"k:{\"name\":\"`+c.Name+`\"}": {}`)
			}
			return keys
		}
		pod.ManagedFields = []metav1.ManagedFieldsEntry{
			{
				FieldsV1: metav1.NewFieldsV1(
					`{"f:spec": {"f:containers": {` + strings.Join(owned(pod.Spec.Containers), ",") +
						`}, "f:initContainers": {` + strings.Join(owned(pod.Spec.InitContainers), ",") + `}}}`,
				),
			},
		}
		pod.Spec.Containers = append([]corev1.Container{{Name: "step-proxy"}}, pod.Spec.Containers...)
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, runners.RolesAnnotation, "step-proxy=job")
		assert.Equal(t, want, strings.Replace(roles(t, pod), "step-proxy=service,", "", 1), name)
	}
}

func TestTheWorkspace(t *testing.T) {
	for want, pod := range map[string]*corev1.Pod{
		"/builds repo":                         edited(t, "gitlab-plain"),
		"/ci mine":                             edited(t, "gitlab-plain", "/builds", "/ci", `"repo"`, `"mine"`),
		"/home/runner/_work ":                  edited(t, "arc-plain"),
		"/home/runner/_work scratch":           edited(t, "arc-dind", `"work"`, `"scratch"`),
		"/__w work":                            edited(t, "arc-kubernetes-step"),
		"/workspace tekton-internal-workspace": edited(t, "tekton-pipeline-pvc"),
		"/work workspace-volume":               edited(t, "jenkins-jnlp-only", "/home/jenkins/agent", "/work"),
		"/workspace ":                          edited(t, "argo-container"),
		"/src drone-wwwwwwwwwwwwwwwwwwww":      edited(t, "drone-pipeline", "/drone/src", "/src"),
		"/data data-act-runner":                edited(t, "gitea-statefulset"),
		"/woodpecker/src/git.example.com/acme/demo wp-01j00000000000000000000000-0-default": edited(t, "woodpecker-step"),
	} {
		workspace, found := detect(t, pod).Workspace()
		assert.True(t, found)
		assert.Equal(t, want, workspace.Dir+" "+workspace.Volume)
	}
}

func TestADaemonIsToldByWhatItRuns(t *testing.T) {
	const dind, privileged = "image: 'docker:27-dind', ", "securityContext: {privileged: true}, "
	for container, want := range map[string]bool{
		dind + "args: [--mtu=1400]":                                                               true,
		dind + "command: [dockerd-entrypoint.sh]":                                                 true,
		dind + "command: [/scripts/start.sh]":                                                     true,
		dind + "command: [sh, -c, 'dockerd & sleep 99d']":                                         true,
		dind + "command: [sh, -c, 'echo $SCRIPT | base64 -d | sh']":                               true,
		"image: own, command: [sh, -c, 'mount -a && exec dockerd']":                               true,
		"image: own, command: [/entrypoint], args: [dockerd]":                                     true,
		"image: own, command: [sh, -c, 'dockerd & wait']":                                         true,
		"image: own/ubuntu-dind, " + privileged + "args: [sleep, infinity]":                       true,
		dind + privileged + "command: [sh, -c, '/start.sh & sleep 99d']":                          true,
		dind + "command: [cat], lifecycle: {postStart: {exec: {command: [sh, -c, 'dockerd &']}}}": true,
		dind + "command: [/bin/sh, -c, --], args: ['while true; do sleep 30; done;']":             false,
		dind + "command: [sh, -c, 'update-ca-certificates && cat']":                               false,
		dind + "command: [/bin/busybox, cat]":                                                     false,
		dind + "command: [sh, -c, 'dockerd & sleep 5; docker build .']":                           false,
		"image: docker, " + privileged + "command: [sh, -c, 'dockerd & cat']":                     false,
		dind + "command: [cat]":                                                                   false,
		dind + "args: [sleep, 99d]":                                                               false,
		dind + "command: [/bin/sh]":                                                               false,
		dind + "command: [sh, -c], args: ['tail -f /dev/null']":                                   false,
		dind + "command: [sh, -c, 'while true; do sleep 30; done']":                               false,
		dind + "command: [tini, --, sleep, infinity]":                                             false,
		dind + "command: [docker, build, .]":                                                      false,
		"image: golang, command: [sh, -c, 'dockerd & make test']":                                 false,
		"image: docker, securityContext: {privileged: true}, args: [cat]":                         false,
	} {
		got := roles(t, testkit.Object[corev1.Pod](t, "spec: {containers: [{name: job}, {name: d, "+container+"}]}"))
		assert.Equal(t, want, strings.HasSuffix(got, "d=dind"), container)
	}
}

func TestRolesInRunnersOtherPods(t *testing.T) {
	const argo, secret = "workflows.argoproj.io/workflow: w", "env: [{name: JENKINS_SECRET}]"
	for name, c := range map[string]struct{ labels, containers, want string }{
		"the oldest Jenkins plugins":   {"jenkins: slave", "{name: maven, " + secret + "}, {name: jnlp, " + secret + "}", "jenkins maven=job,jnlp=helper"},
		"Jenkins with its own labels":  {"", "{name: jnlp, " + secret + "}, {name: maven}", "jenkins jnlp=helper,maven=job"},
		"an agent injected into dind":  {"jenkins/label: a", "{name: jnlp, image: dind, command: [/jenkins-agent/jenkins-agent]}, {name: node, command: [cat]}", "jenkins jnlp=job,node=job"},
		"a job that calls Jenkins":     {"", "{name: job, " + secret + "}, {name: db}", "unknown job=job,db=service"},
		"a proxy that Istio filled":    {"", "{name: istio-proxy, image: istio/proxyv2}, {name: build}", "unknown istio-proxy=service,build=job"},
		"a RunnerSet":                  {"runnerset-name: a", "{name: docker, args: [dockerd]}, {name: runner}", "arc docker=dind,runner=job"},
		"a Prow job of several":        {"prow.k8s.io/id: a", "{name: unit}, {name: e2e}, {name: d, image: dind}, {name: sidecar}", "prow unit=job,e2e=job,d=dind,sidecar=helper"},
		"a Prow job on dind's image":   {"created-by-prow: 'true'", "{name: test, image: dind, command: [/tools/entrypoint]}, {name: sidecar}", "prow test=job,sidecar=helper"},
		"Drone with the user's clone":  {"io.drone: 'true'", "{name: a, env: [{name: DRONE_STEP_NAME, value: clone}]}, {name: b, env: [{name: DRONE_STEP_NAME, value: b}]}", "drone a=job,b=job"},
		"an Argo resource template":    {argo, "{name: main, command: [/var/run/argo/argoexec, emissary, --, argoexec, resource, create]}", "argo main=helper"},
		"an Argo step":                 {argo, "{name: main, command: [/var/run/argo/argoexec, emissary, --], args: [make]}", "argo main=job"},
		"an Argo step with no command": {argo, "{name: main, command: [/var/run/argo/argoexec, emissary, --]}", "argo main=job"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := testkit.Object[corev1.Pod](
				t,
				"{metadata: {labels: {"+c.labels+"}}, spec: {containers: ["+c.containers+"]}}",
			)
			assert.Equal(t, c.want, runners.Name(pod)+" "+roles(t, pod))
		})
	}
}

func TestJenkinsServicesAreToldByWhatTheyRun(t *testing.T) {
	const waiting = "{name: a, command: [sleep], args: [99d]}, "
	for containers, want := range map[string]string{
		waiting + "{name: b, image: someone/broker}":                                    "a=job,b=service,jnlp=helper",
		waiting + "{name: b, image: someone/broker, args: [--port=1]}":                  "a=job,b=service,jnlp=helper",
		waiting + "{name: b, image: 'mysql:8', tty: true}":                              "a=job,b=service,jnlp=helper",
		waiting + "{name: b, image: redis, command: [redis-server]}":                    "a=job,b=service,jnlp=helper",
		"{name: b, image: x, ports: [{containerPort: 80}]}":                             "b=service,jnlp=job",
		"{name: b, image: x, tty: true, ports: [{containerPort: 80}]}":                  "b=job,jnlp=helper",
		"{name: a, command: [powershell], args: [Start-Sleep 99]}, {name: b, image: x}": "a=job,b=service,jnlp=helper",
		waiting + "{name: b}":                                           "a=job,b=job,jnlp=helper",
		"{name: a, args: [cat]}, {name: b, image: x}":                   "a=job,b=service,jnlp=helper",
		"{name: a, command: [/bin/sh], tty: true}, {name: b, image: x}": "a=job,b=service,jnlp=helper",
		waiting + "{name: b, image: node, tty: true}":                   "a=job,b=job,jnlp=helper",
		waiting + "{name: b, image: postgres, command: [cat]}":          "a=job,b=job,jnlp=helper",
		waiting + "{name: b, command: [powershell, Start-Sleep, '99']}": "a=job,b=job,jnlp=helper",
		"{name: a, image: own/builder}":                                 "a=job,jnlp=helper",
		"{name: b, image: postgres}":                                    "b=service,jnlp=job",
	} {
		pod := testkit.Object[corev1.Pod](t,
			"{metadata: {labels: {jenkins/label: a}}, spec: {containers: ["+containers+", {name: jnlp}]}}")
		assert.Equal(t, want, roles(t, pod), containers)
	}
}
