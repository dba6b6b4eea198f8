package mutate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/podtailor/podtailor/internal/testkit"
)

func TestWhoIsWarnedOfDroppedPrivileges(t *testing.T) {
	const (
		gitlab, tekton = "job.runner.gitlab.com/pod", "tekton.dev/taskRun"
		daemon, other  = `daemon in container "build" is unlikely to start`, `container "build" may fail`
	)
	for name, c := range map[string]struct{ runner, image, profile, warning string }{
		"GitLab marks every container":  {gitlab, "golang", "", ""},
		"a daemon in GitLab's script":   {gitlab, "docker:dind", "", daemon},
		"another builder in GitLab":     {gitlab, "example.com/buildah/stable", "", other},
		"elsewhere somebody has asked":  {tekton, "golang", "", other},
		"Sysbox needs no privileges":    {gitlab, "docker:dind", "runtime_class: sysbox-runc", ""},
		"nor for other containers":      {tekton, "golang", "runtime_class: sysbox-runc", ""},
		"another class may do the same": {gitlab, "docker:dind", "runtime_class: nested", `unless runtime class "nested"`},
	} {
		t.Run(name, func(t *testing.T) {
			pod := labelledPod(
				t,
				c.runner,
				"{containers: [{name: build, image: '"+c.image+"', command: [sh], securityContext: {privileged: true}}]}",
			)
			assertWarning(t, shape(t, pod, "drop_privileged: true\n"+c.profile), c.warning)
			assert.False(t, testkit.IsPrivileged(pod))
		})
	}
	t.Run("the pod's own Sysbox class", func(t *testing.T) {
		pod := testkit.Fixture(t, "gitlab-services-dind")
		pod.Spec.RuntimeClassName = new("sysbox-runc")
		assertWarning(t, shape(t, pod, "drop_privileged: true"), "")
	})
}

func TestUnderSysboxAJobsOwnDaemonGetsItsClaim(t *testing.T) {
	pod := labelledPod(t, "job.runner.gitlab.com/pod",
		"{containers: [{name: build, image: 'docker:dind', command: [sh], securityContext: {privileged: true}}]}")
	assertWarning(t, shape(t, pod, "drop_privileged: true\nruntime_class: sysbox-runc\ndind_storage_size: 1Gi"), "")
	assert.Equal(t, "dind-storage=1Gi/-@/var/lib/docker", testkit.Claims(pod))
}

func TestAJenkinsContainerThatMayBeAServiceIsWarnedOfItsSecrets(t *testing.T) {
	const secrets = "secrets: {A: {secret: s, key: k}}"
	for name, c := range map[string]struct{ containers, roles, profile, warning string }{
		"a terminal beside a waiting one": {"{name: a, command: [cat]}, {name: b, tty: true}", "", secrets, `"b" gets the secrets`},
		"its own entrypoint, alone":       {"{name: b, image: x}", "", secrets, `"b" gets the secrets`},
		"a command that listens":          {"{name: b, command: [vault], ports: [{containerPort: 1}]}", "", secrets, `"b" gets the secrets`},
		"with no secrets":                 {"{name: a, command: [cat]}, {name: b, tty: true}", "", "", ""},
		"with its role named":             {"{name: a, command: [cat]}, {name: b, tty: true}", "b=job", secrets, ""},
		"the only place for steps":        {"{name: b, tty: true}", "", secrets, ""},
	} {
		t.Run(name, func(t *testing.T) {
			pod := labelledPod(t, "jenkins/label", "{containers: ["+c.containers+", {name: jnlp}]}")
			pod.Annotations = map[string]string{"gocdnext.io/roles": c.roles}
			assertWarning(t, shape(t, pod, c.profile), c.warning)
		})
	}
}
