package runners

import corev1 "k8s.io/api/core/v1"

// Gocdnext is the name of the runner whose pods carry the profile label of their own accord.
const Gocdnext = "gocdnext"

// A service pod's only container is named service, and so gets that role.
var gocdnext = runner{
	name:       Gocdnext,
	recognises: func(pod *corev1.Pod) bool { return pod.Labels["app.kubernetes.io/managed-by"] == "gocdnext-agent" },
	roles:      byName(map[string]Role{"task": Job, "housekeeper": Helper}),
	workDir:    func(job *corev1.Container) string { return absoluteOr(job.WorkingDir, "/workspace") },
}
