package tools

import (
	"fmt"
	"os/exec"
	"path/filepath"
)

// The commits and the versions of the releases, with which every later one must stay compatible.
const (
	FirstRelease  = "35fce0f"
	FirstVersion  = "0.1.0"
	SecondRelease = "a3ec997"
	SecondVersion = "0.2.0"
)

// Releases lists those commits, the oldest first.
var Releases = []string{FirstRelease, SecondRelease}

// Released is ReleasedAt for the first release.
func Released() (string, error) { return ReleasedAt(FirstRelease) }

// ReleasedAt returns a folder with the files of a release's commit, and its programs under bin.
func ReleasedAt(commit string) (string, error) {
	return cached("podtailor-"+commit, "commit "+commit, func(dir, scratch string) error {
		archive := filepath.Join(scratch, "source.tar")
		prefix := filepath.Base(dir) + "/"
		export := exec.Command("git", "-C", Path(), "archive", "--prefix="+prefix, "--output="+archive, commit)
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
