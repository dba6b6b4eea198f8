package runners

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Some jobs have no dind container, and start a Docker daemon beside their own work.

func (l *Layout) startsOwnDaemon(c Container) bool {
	mayRunOne := isPrivileged(c.Container) || IsSysbox(ptr.Deref(l.pod.Spec.RuntimeClassName, ""))
	switch {
	case !mayRunOne:
		return false
	case showsOwnDaemon(c.Container):
		return true
	case c.Role != Job || usesHostsDaemon(c.Container):
		return false
	}
	// A job's script is not in the pod, so its image and its mounts are all there is to go by.
	// A runner that makes every container privileged gives them all the same mounts too.
	hasDataFolder := !l.runner.privilegesAll && hasMountAt(c.Container, rootData)
	return hasDindImage(c.Container) || isDockerPlugin(c.Container) || hasDataFolder
}

// showsOwnDaemon reports whether the pod shows that the container starts a daemon: by running a dind image's
// entrypoint, by ARC's or Prow's variable for that, or by its commands.
func showsOwnDaemon(c *corev1.Container) bool {
	return hasDindImage(c) && len(c.Command)+len(c.Args) == 0 ||
		envValue(c, "DOCKERD_IN_RUNNER") == "true" || envValue(c, "DOCKER_IN_DOCKER_ENABLED") == "true" ||
		slices.ContainsFunc(slices.Concat(commandsOf(c), hookCommandsOf(c)), command.isDockerd)
}

var dronesDockerPlugins = []string{"docker", "acr", "ecr", "gar", "gcr"}

// isDockerPlugin recognises Woodpecker's and Drone's plugins that build images.
func isDockerPlugin(c *corev1.Container) bool {
	repository, _ := splitImage(c.Image)
	isPlugin := repository == "plugin-docker-buildx" ||
		path.Base(path.Dir(c.Image)) == "plugins" && slices.Contains(dronesDockerPlugins, repository)
	return isPlugin && len(c.Command) == 0
}

func usesHostsDaemon(c *corev1.Container) bool {
	return hasMountAt(c, "/var/run/docker.sock") || hasMountAt(c, "/run/docker.sock")
}

func hasMountAt(c *corev1.Container, dir string) bool {
	isAtDir := func(m corev1.VolumeMount) bool { return path.Clean(m.MountPath) == dir }
	return slices.ContainsFunc(c.VolumeMounts, isAtDir)
}

// OwnDaemonOf is DaemonOf for a container that starts a daemon beside its own work.
// Docker's defaults say little about such an image, so Dir is empty more often.
func OwnDaemonOf(pod *corev1.Pod, c *corev1.Container) Daemon {
	d := DaemonOf(pod, c)
	if d.Doubt == unseenScript && hasDindImage(c) {
		// A job's script is never in the pod, so that is no cause for doubt where the image declares the usual folder
		// as a volume.
		d.Doubt = ""
	}
	repository, _ := splitImage(c.Image)
	guessesHome := d.Rootless && d.InImageVolume && repository != "docker"
	switch {
	case d.Doubt == "" && !guessesHome, hasMountAt(c, d.Dir):
		return d
	case (d.Dir != "" || d.Rootless) && hasMountAt(c, rootData):
		// A job that runs as another user starts its daemon with sudo.
		return Daemon{Dir: rootData, InImageVolume: true}
	}
	return Daemon{Doubt: "it starts a daemon beside its own work"}
}
