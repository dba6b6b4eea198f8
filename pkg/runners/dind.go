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
	namedDind := hasDindImage(c) || isPrivileged(c) && hasWord(c.Name, "dind")
	commands := commandsOf(c)
	switch at := slices.IndexFunc(commands, command.isDockerd); {
	case at >= 0:
		// A daemon that a script starts on its way to other work is only a part of a job.
		after := commands[at+1:]
		return !slices.ContainsFunc(after, command.isDockerWork) && (namedDind || all(after, command.isHarmless))
	case len(c.Args) > 0 && (command{c.Args[0]}).isDockerd():
		return true
	case slices.ContainsFunc(hookCommandsOf(c), command.isDockerd):
		return namedDind
	case len(c.Command) == 0 && repository != "docker" && isPrivileged(c):
		// Another maker's entrypoint may start the daemon whatever the arguments are.
	case startsNoDaemon(commands, isPrivileged(c)):
		return false
	}
	return namedDind || isPrivileged(c) && plainDocker && len(c.Command) == 0
}

func hasDindImage(c *corev1.Container) bool {
	repository, tag := splitImage(c.Image)
	return hasWord(repository, "dind") || hasWord(tag, "dind")
}

func (c command) isDockerd() bool { return strings.HasPrefix(c.program(), "dockerd") }

func (c command) isDockerWork() bool {
	return c.program() == "docker" && len(c) > 1 && slices.Contains([]string{"build", "push", "run", "compose"}, c[1])
}

// isIdle reports whether the command only keeps a container alive, so that steps can be run in it.
func (c command) isIdle() bool {
	return slices.Contains([]string{"cat", "sleep", "tail", "pause"}, c.program())
}

// harmlessPrograms are the usual words of a script, none of which starts a daemon.
var harmlessPrograms = []string{
	"while", "until", "if", "done", "fi", "true", ":", "[", "test", ")", "}",
	"exit", "wait", "trap", "set", "export", "echo", "cd",
	"mkdir", "touch", "chmod", "chown", "cp", "ln", "apk", "git", "docker",
}

func (c command) isHarmless() bool { return slices.Contains(harmlessPrograms, c.program()) }

// startsNoDaemon reports whether the container is known to do something other than start a daemon.
func startsNoDaemon(commands []command, privileged bool) bool {
	if len(commands) == 0 {
		return false
	}
	last := commands[len(commands)-1]
	isLoneShell := len(commands) == 1 && len(last) == 1 && slices.Contains(shells, last.program())
	return isLoneShell || !privileged && last.isIdle() ||
		all(commands, func(c command) bool { return c.isIdle() || c.isHarmless() })
}

func all(commands []command, holds func(command) bool) bool {
	return !slices.ContainsFunc(commands, func(c command) bool { return !holds(c) })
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
