package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/podtailor/podtailor/e2e/cluster"
)

const cgroupRoot = "/sys/fs/cgroup"

// cgroups holds one folder for each cgroup v1 hierarchy, by its controllers, such as "cpu,cpuacct" or "name=systemd".
type cgroups map[string]string

func mountPointOf(controllers string) string {
	return filepath.Join(cgroupRoot, strings.TrimPrefix(controllers, "name="))
}

// ownCgroups returns this process's cgroups, if it may make others below them.
func ownCgroups() (cgroups, error) {
	text, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	own := cgroups{}
	for line := range strings.Lines(string(text)) {
		// Each line is id:controllers:path. That of cgroup v2 names no controllers.
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); fields[1] != "" {
			own[fields[1]] = filepath.Join(mountPointOf(fields[1]), fields[2])
		}
	}
	if own["memory"] == "" {
		return nil, errors.New("it needs cgroup v1")
	}
	for _, dir := range own {
		if err := unix.Access(dir, unix.W_OK); err != nil {
			return nil, fmt.Errorf("it needs to make cgroups in %s: %w", dir, err)
		}
	}
	return own, nil
}

func (c cgroups) below(name string) cgroups {
	children := cgroups{}
	for controllers, dir := range c {
		children[controllers] = filepath.Join(dir, name)
	}
	return children
}

func (c cgroups) create() (err error) {
	for _, dir := range c {
		err = errors.Join(err, os.Mkdir(dir, 0o755))
		// A new cpuset has no CPUs and no memory nodes, and takes no process until it does.
		for _, setting := range []string{"cpuset.cpus", "cpuset.mems"} {
			if inherited, notCpuset := os.ReadFile(filepath.Join(dir, "..", setting)); notCpuset == nil {
				err = errors.Join(err, os.WriteFile(filepath.Join(dir, setting), inherited, 0))
			}
		}
	}
	return err
}

// join moves this process into the cgroups.
func (c cgroups) join() (err error) {
	for _, dir := range c {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(os.Getpid())), 0))
	}
	return err
}

// remove deletes the cgroups and all below them. It retries, since the kernel may still count a process that has ended.
func (c cgroups) remove() error {
	return cluster.Await(context.Background(), time.Minute, func() (err error) {
		for _, top := range c {
			var dirs []string
			// A cgroup that cannot be read is gone already.
			_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, unreadable error) error {
				if unreadable == nil && entry.IsDir() {
					dirs = append(dirs, path)
				}
				return nil
			})
			for _, dir := range slices.Backward(dirs) {
				err = errors.Join(err, os.Remove(dir))
			}
		}
		return err
	})
}
