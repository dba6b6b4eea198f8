package tools

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Debian returns a folder in which the packages are unpacked, with those of
// their dependencies that this machine lacks. Nothing is installed, so no service starts.
func Debian(packages ...string) (string, error) {
	list := strings.Join(packages, ", ")
	name := fmt.Sprintf("debian-%.4x", sha256.Sum256([]byte(list)))
	return cached(name, list+" from Debian", func(root, scratch string) error {
		// With lists and archives of its own, apt leaves the machine's as they are.
		apt := []string{"--quiet", "--yes", "-o", "Debug::NoLocking=true", "-o", "Dir::State::Lists=" + scratch + "/lists", "-o", "Dir::Cache=" + scratch}
		for _, dir := range []string{"lists/partial", "archives/partial"} {
			if err := os.MkdirAll(filepath.Join(scratch, dir), 0o755); err != nil {
				return err
			}
		}
		for _, args := range [][]string{{"update"}, append([]string{"install", "--download-only", "--reinstall", "--no-install-recommends"}, packages...)} {
			if err := Run(exec.Command("apt-get", append(args, apt...)...)); err != nil {
				return err
			}
		}
		archives, err := filepath.Glob(filepath.Join(scratch, "archives", "*.deb"))
		for i := 0; err == nil && i < len(archives); i++ {
			err = Run(exec.Command("dpkg-deb", "--extract", archives[i], root))
		}
		return err
	})
}
