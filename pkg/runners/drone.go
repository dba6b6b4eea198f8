package runners

import (
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Drone's containers have random names and a placeholder image until their
// step starts. A service is the step whose name is also a host alias.
// Drone's own clone step comes first, and is the only one that has no name yet.
var drone = runner{
	name:       "drone",
	recognises: hasLabel("io.drone"),
	roles: func(pod *corev1.Pod, own []*corev1.Container) roleOf {
		aliases := map[string]bool{}
		for _, alias := range pod.Spec.HostAliases {
			for _, name := range alias.Hostnames {
				aliases[name] = true
			}
		}
		return func(container *corev1.Container) Role {
			step := strings.ToLower(envValue(container, "DRONE_STEP_NAME"))
			isService := aliases[step]
			switch {
			case isService && isPrivileged(container) && namesDocker(step):
				return Dind
			case isService:
				return Service
			case step == "" && container == own[0] && len(own) > 1 && envValue(own[1], "DRONE_STEP_NAME") != "":
				return Helper
			}
			return Job
		}
	},
	workDir: dirFromEnv("DRONE_WORKSPACE", "/drone/src"),
	// A pipeline can overwrite the annotations of the same names, but not these labels.
	trusted: trustedMarks{
		facts: map[Fact]func(*corev1.Pod) string{
			Project: func(pod *corev1.Pod) string {
				return joined(pod.Labels["io.drone.repo.namespace"], pod.Labels["io.drone.repo.name"])
			},
		},
		spell: func(project string) string { return notInDroneSlug.ReplaceAllString(strings.ToLower(project), "-") },
	},
	stepName: func(container *corev1.Container) string { return envValue(container, "DRONE_STEP_NAME") },
	origin: func(pod *corev1.Pod) Origin {
		return Origin{Job: pod.Annotations["io.drone.stage.name"], URL: firstEnv(pod, "DRONE_BUILD_LINK")}
	},
}

func namesDocker(step string) bool {
	return strings.Contains(step, "docker") || strings.Contains(step, "dind")
}

var notInDroneSlug = regexp.MustCompile(`[^a-z0-9_*/]+`)
