package node

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/podtailor/podtailor/e2e/tools"
)

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return fmt.Errorf("mounting %s: %w", target, err)
	}
	return nil
}

func bind(source, target string) error { return mount(source, target, "", unix.MS_BIND, "") }

func makeReadOnly(target string) error {
	return mount("", target, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, "")
}

// mask covers a file with one that holds the text. Only the node sees the change.
func mask(target, text string) error {
	source := filepath.Join("/", runDir, "mask"+strings.ReplaceAll(target, "/", "-"))
	return errors.Join(os.WriteFile(source, []byte(text+"\n"), 0o644), bind(source, target))
}

// isolateFiles gives the node its own folders at the paths that Kubernetes and containerd write to.
func isolateFiles() error {
	// This comes first, or the mounts below would appear on the host.
	if err := mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	// The host's resolv.conf may be a link into /run, so it is masked before that is replaced.
	err := errors.Join(
		os.WriteFile("resolv.conf", []byte("nameserver 127.0.0.1\n"), 0o644),
		bind("resolv.conf", "/etc/resolv.conf"),
	)
	for _, dir := range []string{runDir, libDir, logDir} {
		// The kubelet wants its mounts to reach containers, which takes a shared mount.
		err = errors.Join(err, bind(dir, "/"+dir), mount("", "/"+dir, "", unix.MS_SHARED, ""))
	}
	return errors.Join(
		err,
		os.Chdir("/"),
		makeReadOnly("/"),
		mount("proc", "/proc", "proc", 0, ""),
		unix.Sethostname([]byte(Name)),
	)
}

// kubeletSettings are the host-wide kernel settings that the kubelet wants. It sets each one that differs, and exits if
// it cannot, so each is masked to show the wanted value.
var kubeletSettings = map[string]string{
	"vm/overcommit_memory": "1", "vm/panic_on_oom": "0", "kernel/panic": "10", "kernel/panic_on_oops": "1",
	"kernel/keys/root_maxkeys": "1000000", "kernel/keys/root_maxbytes": "25000000",
}

// isolateKernelSettings leaves only the network's settings writable, since those belong to our namespace.
func isolateKernelSettings() error {
	groups, err := filepath.Glob("/proc/sys/*")
	for _, group := range groups {
		if group != "/proc/sys/net" {
			err = errors.Join(err, bind(group, group), makeReadOnly(group))
		}
	}
	for setting, value := range kubeletSettings {
		err = errors.Join(err, mask("/proc/sys/"+setting, value))
	}
	return err
}

// isolateCgroups mounts a sysfs that shows our own links, and hierarchies whose root is the node's own cgroup.
func isolateCgroups() error {
	hierarchies, err := ownCgroups()
	if err != nil {
		return err
	}
	err = errors.Join(
		unix.Unmount("/sys", unix.MNT_DETACH),
		mount("sysfs", "/sys", "sysfs", unix.MS_RDONLY, ""),
		mount("tmpfs", cgroupRoot, "tmpfs", 0, ""),
	)
	if err != nil {
		return err
	}
	for controllers := range hierarchies {
		dir := mountPointOf(controllers)
		options := strings.Replace(controllers, "name=", "none,name=", 1)
		err = errors.Join(err, os.Mkdir(dir, 0o755), mount("cgroup", dir, "cgroup", 0, options))
	}
	return err
}

// links is the script for `ip -batch` that sets up the node's network. A packet for a cluster IP needs a route before
// kube-proxy's rules can redirect it, so the default route leads into a pair of links with nothing behind it.
const links = `link set lo up
link add eth0 type veth peer name dead-end
address add ` + nodeIP + `/24 dev eth0
link set eth0 up
link set dead-end up
route add default dev eth0
`

func isolateNetwork() error {
	ip := exec.Command("ip", "-batch", "-")
	ip.Stdin = strings.NewReader(links)
	err := tools.Run(ip)
	for _, setting := range []string{"ipv4/ip_forward", "bridge/bridge-nf-call-iptables"} {
		err = errors.Join(err, os.WriteFile("/proc/sys/net/"+setting, []byte("1"), 0))
	}
	return err
}
