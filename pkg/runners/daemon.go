package runners

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Where Docker's own images keep their data. They declare both as volumes.
const (
	rootData     = "/var/lib/docker"
	rootlessData = "/home/rootless/.local/share/docker"
	rootlessUser = 1000
)

// Daemon is what the pod shows of a dind container's data.
type Daemon struct {
	// Dir is the data folder. It is empty if that cannot be told.
	Dir string
	// Doubt says why Dir is empty or, if it is not, what could have moved the data elsewhere.
	Doubt    string
	Rootless bool
	// InImageVolume is set if the image declares Dir as a volume, which hides any mount above it.
	InImageVolume bool
}

// DaemonOf works out where one of the pod's dind containers keeps its images.
func DaemonOf(pod *corev1.Pod, c *corev1.Container) Daemon {
	user := RunAsUser(pod, c)
	commands := slices.Concat(commandsOf(c), hookCommandsOf(c))
	d := Daemon{Rootless: user > 0 || user < 0 && looksRootless(c, commands)}

	text := strings.Join(slices.Concat(c.Command, c.Args), " ")
	given, found := dataRoot(commands)
	switch {
	case found && isFolder(given):
		d.Dir = path.Clean(given)
	case found || strings.Contains(comment.ReplaceAllString(text, ""), "data-root"):
		d.Doubt = "its command sets data-root to a value that the pod does not show"
	case d.Rootless && setsHome.MatchString(text):
		d.Doubt = "its command sets the home under which a rootless daemon keeps its data"
	case d.Rootless:
		d.Dir, d.Doubt = rootlessDir(c, user)
	default:
		d.Dir = rootData
	}
	if !found && d.Doubt == "" {
		d.Doubt = unseenSettings(c, commands, text)
	}
	d.InImageVolume = d.Dir == rootData || d.Dir == rootlessData
	return d
}

// looksRootless reports whether the container's image or commands are those of a rootless daemon.
func looksRootless(c *corev1.Container, commands []command) bool {
	repository, tag := splitImage(c.Image)
	startsRootless := func(c command) bool { return c.program() == "dockerd-rootless.sh" }
	return hasWord(repository, "rootless") || hasWord(tag, "rootless") || slices.ContainsFunc(commands, startsRootless)
}

// DockerData returns the folder where a dind container keeps its images, and whether it runs rootless.
// Where the folder cannot be told, it returns the image's default. DaemonOf says when that is so.
func DockerData(c *corev1.Container) (dir string, rootless bool) {
	d := DaemonOf(&corev1.Pod{}, c)
	if d.Rootless {
		return cmp.Or(d.Dir, rootlessData), true
	}
	return cmp.Or(d.Dir, rootData), false
}

// RunsAsRoot reports whether the container is known to run as root: its user is 0, or it has no user and runs Docker's
// own dind image, other than the rootless one.
func RunsAsRoot(pod *corev1.Pod, c *corev1.Container) bool {
	if user := RunAsUser(pod, c); user >= 0 {
		return user == 0
	}
	repository, tag := splitImage(c.Image)
	return repository == "docker" && hasWord(tag, "dind") && !hasWord(tag, "rootless")
}

// RunAsUser returns the container's user, or -1 if the image decides.
func RunAsUser(pod *corev1.Pod, c *corev1.Container) int64 {
	if c.SecurityContext != nil && c.SecurityContext.RunAsUser != nil {
		return *c.SecurityContext.RunAsUser
	}
	if context := pod.Spec.SecurityContext; context != nil {
		return ptr.Deref(context.RunAsUser, -1)
	}
	return -1
}

var (
	setsHome = regexp.MustCompile(`\b(HOME|XDG_DATA_HOME)=`)
	comment  = regexp.MustCompile(`(?m)(^|\s)#.*`)
	quoted   = regexp.MustCompile(`^"([^"]*)"$|^'([^']*)'$`)
)

// isFolder reports whether the text is an absolute path other than /, with nothing left for a shell to expand or
// unquote.
func isFolder(dir string) bool {
	return absoluteOr(dir, "") != "" && !strings.ContainsAny(dir, "$`'\"()")
}

// dataRoot returns the value of the daemon's --data-root, or of its older spellings --graph and -g.
func dataRoot(commands []command) (dir string, found bool) {
	for _, c := range commands {
		for i, word := range c {
			flag, value, hasValue := strings.Cut(quoted.ReplaceAllString(word, "$1$2"), "=")
			setsRoot := flag == "--data-root" || c.isDockerd() && (flag == "--graph" || flag == "-g")
			if !setsRoot {
				continue
			}
			if !hasValue && i+1 < len(c) {
				value = c[i+1]
			}
			dir = quoted.ReplaceAllString(value, "$1$2")
			found = true
		}
	}
	return dir, found
}

// rootlessDir returns the data folder of a rootless daemon, which is under its user's home, or else why the folder
// cannot be told.
func rootlessDir(c *corev1.Container, user int64) (dir, doubt string) {
	for _, place := range [][2]string{{"XDG_DATA_HOME", "docker"}, {"HOME", ".local/share/docker"}} {
		if value, set := env(c, place[0]); set && isFolder(value) {
			return path.Join(value, place[1]), ""
		} else if set {
			return "", "the pod does not show its " + place[0]
		}
	}
	if user < 0 || user == rootlessUser {
		return rootlessData, ""
	}
	// The image gives no other user a home, so the pod must mount one.
	var homes []string
	for _, mount := range c.VolumeMounts {
		if below, found := strings.CutPrefix(path.Clean(mount.MountPath), "/home/"); found {
			if name, rest, _ := strings.Cut(below, "/"); rest == "" || Holds(rest, ".local/share/docker") {
				homes = append(homes, name)
			}
		}
	}
	slices.Sort(homes)
	homes = slices.Compact(homes)
	if len(homes) != 1 {
		return "", fmt.Sprintf("the pod does not show the home of user %d", user)
	}
	return path.Join("/home", homes[0], ".local/share/docker"), ""
}

const unseenScript = "its script may set --data-root"

// unseenSettings names what may give the daemon a data folder that the pod does not show.
func unseenSettings(c *corev1.Container, commands []command, text string) string {
	const configFile = "a configuration file may set data-root"
	for _, mount := range c.VolumeMounts {
		at := path.Clean(mount.MountPath)
		if at == "/etc/docker" || strings.HasSuffix(at, "/.config/docker") || path.Base(at) == "daemon.json" {
			return configFile
		}
	}
	daemon := slices.IndexFunc(commands, command.isDockerd)
	switch {
	case strings.Contains(text, "daemon.json"):
		return configFile
	case len(commands) == 0:
		return ""
	case daemon < 0 && len(c.Command) > 0:
		return unseenScript
	}
	for _, word := range commands[max(daemon, 0)] {
		word = strings.Trim(word, `"'`)
		switch {
		case strings.HasPrefix(word, "--config-file"):
			return configFile
		case strings.HasPrefix(word, "$"):
			return "a variable in its command may set --data-root"
		}
	}
	return ""
}
