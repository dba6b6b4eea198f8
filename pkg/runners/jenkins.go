package runners

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

var jenkins = runner{
	name:         "jenkins",
	recognises:   hasLabel("kubernetes.jenkins.io/controller"),
	roles:        jenkinsRoles,
	mayBeService: mayBeJenkinsService,
	workDir: func(job *corev1.Container) string {
		return absoluteOr(job.WorkingDir, absoluteOr(envValue(job, "JENKINS_AGENT_WORKDIR"), "/home/jenkins/agent"))
	},
	workVolume: "workspace-volume",
	automaticRequests: func(own []*corev1.Container) (*corev1.Container, corev1.ResourceList) {
		return jenkinsAgent(own), jenkinsAgentRequests
	},
	// The top folder stands for the project.
	recurring: func(pod *corev1.Pod, origin Origin) Origin {
		if origin.Project == "" {
			// The pod of a template that the cloud defines names no build, only the label that jobs ask for.
			return Origin{Job: pod.Labels["jenkins/label"]}
		}
		job := jenkinsBranch.ReplaceAllString(origin.Project, "")
		folder, _, _ := strings.Cut(job, "/")
		return Origin{Project: folder, Job: job}
	},
	// A run's path is job/FOLDER/job/NAME/NUMBER/.
	origin: func(pod *corev1.Pod) Origin {
		job := strings.TrimRight(strings.TrimSuffix(pod.Annotations["runUrl"], "/"), "0123456789")
		return Origin{
			Project: strings.Trim(strings.ReplaceAll("/"+job, "/job/", "/"), "/"),
			URL:     pod.Annotations["buildUrl"],
		}
	},
}

// olderJenkins recognises the pods of plugin versions from before May 2024, which lack the controller's label.
var olderJenkins = runner{
	name: jenkins.name,
	recognises: func(pod *corev1.Pod) bool {
		return hasLabel("jenkins/label", "jenkins/label-digest")(pod) ||
			slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
				return c.Name == "jnlp" && (pod.Labels["jenkins"] != "" || hasJenkinsSecret(&c))
			})
	},
	roles:      jenkins.roles,
	workDir:    jenkins.workDir,
	workVolume: jenkins.workVolume,
	origin:     jenkins.origin,
	recurring:  jenkins.recurring,

	mayBeService:      jenkins.mayBeService,
	automaticRequests: jenkins.automaticRequests,
}

// The plugin writes these on an agent that has no resources.
var jenkinsAgentRequests = corev1.ResourceList{
	corev1.ResourceCPU:    resource.MustParse("100m"),
	corev1.ResourceMemory: resource.MustParse("256Mi"),
}

// jenkinsBranch guesses at the end of a multibranch job's path, since the pod does not say which part is a branch.
var jenkinsBranch = regexp.MustCompile(`/((PR|MR)-\d+[^/]*|main|master|develop|trunk|[^/]*%(25)?2F[^/]*)$`)
