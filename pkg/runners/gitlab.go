package runners

import corev1 "k8s.io/api/core/v1"

// GitLab's services are named svc-N or after their alias, so only build and helper are fixed.
var gitlab = runner{
	name: "gitlab",
	recognises: func(pod *corev1.Pod) bool {
		// Older runners set only the annotation.
		return pod.Labels["job.runner.gitlab.com/pod"] != "" || pod.Annotations["job.runner.gitlab.com/id"] != ""
	},
	role:       byName(map[string]Role{"build": Job, "helper": Helper}),
	workDir:    dirFromEnv("CI_BUILDS_DIR", "/builds"),
	workVolume: "repo",
}
