package runners

import (
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// GitLab's services are named svc-N or after their alias, so only build and helper are fixed.
var gitlab = runner{
	name: "gitlab",
	recognises: func(pod *corev1.Pod) bool {
		// Older runners set only the annotation.
		return pod.Labels["job.runner.gitlab.com/pod"] != "" || pod.Annotations["job.runner.gitlab.com/id"] != ""
	},
	roles:         byName(map[string]Role{"build": Job, "helper": Helper}),
	workDir:       dirFromEnv("CI_BUILDS_DIR", "/builds"),
	choosesDir:    true,
	privilegesAll: true,
	workVolume:    "repo",
	helperImage:   gitlabHelperImage,
	// A job can change the labels that name its group, through its variables, so the project's path comes from the
	// job's URL. The annotations can be trusted as long as pod_annotations_overwrite_allowed does not match their keys.
	trusted: trustedMarks{facts: map[Fact]func(*corev1.Pod) string{
		ProjectID: label("project.runner.gitlab.com/id"),
		Project: func(pod *corev1.Pod) string {
			return pathBefore(pod.Annotations["job.runner.gitlab.com/url"], "/-/jobs/")
		},
		Ref: annotation("job.runner.gitlab.com/ref"),
	}},
	origin: func(pod *corev1.Pod) Origin {
		return Origin{
			Job: pod.Annotations["job.runner.gitlab.com/name"],
			URL: pod.Annotations["job.runner.gitlab.com/url"],
		}
	},
}

var (
	// A helper's tag is [flavour-]architecture-version[-pwsh]. Windows' tags end otherwise.
	gitlabHelperTag = regexp.MustCompile(
		`^((?:[\w.-]+-)?)(x86_64|arm64|arm|s390x|ppc64le|riscv64)(-[\w.]+(?:-rc\d+)?(?:-pwsh)?)$`,
	)
	gitlabArchitectures = map[string]string{
		"amd64":   "x86_64",
		"arm64":   "arm64",
		"arm":     "arm",
		"s390x":   "s390x",
		"ppc64le": "ppc64le",
		"riscv64": "riscv64",
	}
)

func gitlabHelperImage(image, arch string) string {
	repository, tag := splitImage(image)
	parts, wanted := gitlabHelperTag.FindStringSubmatch(tag), gitlabArchitectures[arch]
	switch {
	case parts != nil && parts[2] == wanted:
		return image
	case parts == nil || wanted == "" || repository != "gitlab-runner-helper" || strings.Contains(image, "@"):
		return ""
	case wanted != "x86_64" && (hasWord(tag, "fips") || hasWord(tag, "pwsh")):
		return "" // Not every flavour is built for every architecture.
	}
	return strings.TrimSuffix(image, tag) + parts[1] + wanted + parts[3]
}
