package testkit

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Leftovers lists what remains on the host of the test cluster whose scratch folder was dir.
// Its cgroups have the folder's name, and its processes are in them or have the folder in their arguments.
func Leftovers(dir string) (found error) {
	name := filepath.Base(dir)
	if _, err := os.Stat(dir); err == nil {
		found = errors.New("the folder " + dir + " is left")
	}
	// What cannot be read has just gone.
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Base(path) == name {
			found = errors.Join(found, errors.New("the cgroup "+path+" is left"))
		}
		return nil
	})
	places := map[string]string{
		"/proc/self/mountinfo": "mount",
		"/proc/[0-9]*/cgroup":  "process",
		"/proc/[0-9]*/cmdline": "process",
	}
	for pattern, what := range places {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			if text, _ := os.ReadFile(path); bytes.Contains(text, []byte(name)) {
				found = errors.Join(found, errors.New("a "+what+" is left: see "+path))
			}
		}
	}
	return found
}
