package runners

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// isDind tells a Docker daemon from other services. Being privileged proves
// nothing alone: GitLab marks every container so.
func isDind(c *corev1.Container) bool {
	repository, tag := splitImage(c.Image)
	if hasWord(repository, "dind") || hasWord(tag, "dind") || runsDockerd(c.Command) || runsDockerd(c.Args) {
		return true
	}
	// Docker's image starts the daemon unless its tag says cli, and a digest hides the tag.
	plainDocker := repository == "docker" && !hasWord(tag, "cli") && !hasWord(tag, "git") && len(c.Command) == 0
	return isPrivileged(c) && (plainDocker || hasWord(c.Name, "dind"))
}

// splitImage returns the last part of the image's repository, and its tag.
func splitImage(image string) (repository, tag string) {
	image, _, _ = strings.Cut(image, "@")
	repository, tag, _ = strings.Cut(path.Base(image), ":")
	return repository, tag
}

func hasWord(text, word string) bool {
	return strings.Contains(text, word) &&
		slices.Contains(strings.FieldsFunc(text, func(r rune) bool { return r == '-' || r == '_' || r == '.' }), word)
}

func runsDockerd(words []string) bool {
	return len(words) > 0 && strings.HasPrefix(path.Base(words[0]), "dockerd")
}

func isPrivileged(c *corev1.Container) bool {
	return c.SecurityContext != nil && c.SecurityContext.Privileged != nil && *c.SecurityContext.Privileged
}

// DockerData returns the folder where a dind container keeps its images, and whether it runs rootless.
func DockerData(c *corev1.Container) (dir string, rootless bool) {
	repository, tag := splitImage(c.Image)
	rootless = hasWord(repository, "rootless") || hasWord(tag, "rootless")
	words := slices.Concat(c.Command, c.Args)
	for i, word := range words {
		dir, found := strings.CutPrefix(word, "--data-root=")
		if word == "--data-root" && i+1 < len(words) {
			dir, found = words[i+1], true
		}
		if found && path.IsAbs(dir) {
			return path.Clean(dir), rootless
		}
	}
	if rootless {
		return "/home/rootless/.local/share/docker", true
	}
	return "/var/lib/docker", false
}
