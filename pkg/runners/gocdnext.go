package runners

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Gocdnext is the name of the runner whose pods carry the profile label of their own accord.
const Gocdnext = "gocdnext"

// gocdnext runs a service in a pod of its own, whose only container is named service and so gets that role.
var gocdnext = runner{
	name:       Gocdnext,
	recognises: func(pod *corev1.Pod) bool { return pod.Labels["app.kubernetes.io/managed-by"] == "gocdnext-agent" },
	roles:      byName(map[string]Role{"task": Job, "housekeeper": Helper}),
	workDir:    func(job *corev1.Container) string { return absoluteOr(job.WorkingDir, "/workspace") },
	trusted:    trustedMarks{facts: map[Fact]func(*corev1.Pod) string{ProjectID: gocdnextProject}},
	origin:     func(pod *corev1.Pod) Origin { return Origin{Job: firstEnv(pod, "CI_JOB_NAME")} },
}

// gocdnextProject returns the project's id, or "". It reads only the task container, since the job's author chooses a
// service's variables. The agent writes the id once, so if the task has two different ids, neither is trusted.
func gocdnextProject(pod *corev1.Pod) string {
	var ids []string
	for i := range pod.Spec.Containers {
		for _, variable := range pod.Spec.Containers[i].Env {
			if pod.Spec.Containers[i].Name == "task" && variable.Name == "CI_PROJECT_ID" {
				ids = append(ids, variable.Value)
			}
		}
	}
	ids = slices.Compact(ids)
	if len(ids) != 1 {
		return ""
	}
	return ids[0]
}
