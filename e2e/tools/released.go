package tools

import (
	"fmt"
	"os/exec"
	"path/filepath"
)

// The commit and the version of the first release, with which every later one must stay compatible.
const (
	FirstRelease = "35fce0f"
	FirstVersion = "0.1.0"
)

// Released returns a folder with the first release's files, and its programs under bin.
func Released() (string, error) {
	return cached("podtailor-"+FirstRelease, "commit "+FirstRelease, func(dir, scratch string) error {
		archive := filepath.Join(scratch, "source.tar")
		prefix := filepath.Base(dir) + "/"
		export := exec.Command("git", "-C", Path(), "archive", "--prefix="+prefix, "--output="+archive, FirstRelease)
		if err := Run(export); err != nil {
			const remedy = "this needs a clone with its history; in a shallow one, run git fetch --unshallow"
			return fmt.Errorf("%w\n%s", err, remedy)
		}
		if err := Run(exec.Command("tar", "-xf", archive, "-C", filepath.Dir(dir))); err != nil {
			return err
		}
		return Run(exec.Command("make", "-C", dir, "build"))
	})
}
