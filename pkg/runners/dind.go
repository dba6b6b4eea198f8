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
	// Docker's image starts the daemon unless its tag says cli, and a digest hides the tag.
	plainDocker := repository == "docker" && !hasWord(tag, "cli") && !hasWord(tag, "git")
	namedDind := hasWord(repository, "dind") || hasWord(tag, "dind") || isPrivileged(c) && hasWord(c.Name, "dind")
	commands := commandsOf(c)
	switch at := slices.IndexFunc(commands, command.isDockerd); {
	case at >= 0:
		// In any other image, a daemon that a script starts on its way is only a part of a job.
		return namedDind || plainDocker || at == len(commands)-1
	case len(c.Args) > 0 && (command{c.Args[0]}).isDockerd():
		return true
	case len(commands) > 0 && startsNoDaemon(commands):
		return false
	}
	return namedDind || isPrivileged(c) && plainDocker && len(c.Command) == 0
}

func (c command) isDockerd() bool { return strings.HasPrefix(c.program(), "dockerd") }

var (
	// These only keep a container open for steps that are run in it, or use a daemon that is elsewhere.
	idleOrClient = []string{"cat", "sleep", "tail", "pause", "docker"}
	// These may come with them in a script. Any other program could be one that starts a daemon.
	harmless = []string{
		"while", "until", "if", "done", "fi", "true", ":", "wait", "trap", "set", "export", "echo", "cd", "mkdir", "touch", "chmod", "chown", "cp", "ln", "apk", "git", ")", "}",
	}
)

// startsNoDaemon reports whether the container is known to do something other than start a daemon.
func startsNoDaemon(commands []command) bool {
	if only := commands[0]; len(commands) == 1 && len(only) == 1 && slices.Contains(shells, only.program()) {
		return true
	}
	return !slices.ContainsFunc(commands, func(c command) bool {
		return !slices.Contains(idleOrClient, c.program()) && !slices.Contains(harmless, c.program())
	})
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

func isPrivileged(c *corev1.Container) bool {
	return c.SecurityContext != nil && c.SecurityContext.Privileged != nil && *c.SecurityContext.Privileged
}
