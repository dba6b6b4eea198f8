package tools

import (
	"fmt"
	"os/exec"
	"path/filepath"
)

// The release that every later one must keep working.
const (
	FirstRelease = "35fce0f"
	FirstVersion = "0.1.0"
)

// Released returns a folder with that commit's files, and its programs under bin.
func Released() (string, error) {
	return cached("podtailor-"+FirstRelease, "commit "+FirstRelease, func(dir, scratch string) error {
		archive := filepath.Join(scratch, "source.tar")
		if err := Run(
			exec.Command(
				"git",
				"-C",
				Path(),
				"archive",
				"--prefix="+filepath.Base(dir)+"/",
				"--output="+archive,
				FirstRelease,
			),
		); err != nil {
			return fmt.Errorf(
				"%w\nthis needs a clone with its history; in a shallow one, run git fetch --unshallow",
				err,
			)
		}
		if err := Run(exec.Command("tar", "-xf", archive, "-C", filepath.Dir(dir))); err != nil {
			return err
		}
		return Run(exec.Command("make", "-C", dir, "build"))
	})
}
