package runners

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Woodpecker makes one pod for each step and each service.
var woodpecker = runner{
	name:       "woodpecker",
	recognises: hasLabel("woodpecker-ci.org/task-uuid"),
	roles: func(pod *corev1.Pod, own []*corev1.Container) roleOf {
		return func(container *corev1.Container) Role {
			if pod.Labels["service"] == container.Name || strings.HasPrefix(container.Name, "wp-svc-") || container != own[0] {
				return Service
			}
			return Job
		}
	},
	workDir: dirFromEnv("CI_WORKSPACE", "/woodpecker"),
}
