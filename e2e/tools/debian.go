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
func Debian(packages ...string) (string, error) { return withDependencies("debian", packages) }

// DebianRoot is Debian with all the dependencies, so that the folder can be an image's file system.
func DebianRoot(packages ...string) (string, error) {
	return withDependencies("debian-root", packages, "-o", "Dir::State::Status=/dev/null")
}

func withDependencies(prefix string, packages []string, options ...string) (string, error) {
	list := strings.Join(packages, ", ")
	name := fmt.Sprintf("%s-%.4x", prefix, sha256.Sum256([]byte(list)))
	download := append([]string{"install", "--download-only", "--reinstall", "--no-install-recommends"}, packages...)
	return fromDebian(name, list, download, options...)
}

// debianPackage returns a folder in which one package for that architecture is unpacked, without its dependencies.
func debianPackage(name, arch string) (string, error) {
	options := []string{
		"-o", "APT::Architecture=" + arch,
		"-o", "APT::Architectures=" + arch,
		"-o", "Dir::State::Status=/dev/null",
	}
	return fromDebian("debian-"+name+"-"+arch, name+" for "+arch, []string{"download", name}, options...)
}

// fromDebian returns the named folder of the cache. On first use it runs apt-get with the download arguments, and
// unpacks there every package that this fetched.
func fromDebian(name, what string, download []string, options ...string) (string, error) {
	return cached(name, what+" from Debian", func(root, scratch string) error {
		if _, err := exec.LookPath("apt-get"); err != nil {
			return fmt.Errorf("this needs a Debian machine or container: %w", err)
		}
		// With lists and archives of its own, apt leaves the machine's as they are.
		options = append(options,
			"--quiet", "--yes",
			"-o", "Debug::NoLocking=true",
			"-o", "Dir::State::Lists="+scratch+"/lists",
			"-o", "Dir::Cache="+scratch,
		)
		for _, dir := range []string{"lists/partial", "archives/partial"} {
			if err := os.MkdirAll(filepath.Join(scratch, dir), 0o755); err != nil {
				return err
			}
		}
		for _, args := range [][]string{{"update"}, download} {
			apt := exec.Command("apt-get", append(args, options...)...)
			apt.Dir = filepath.Join(scratch, "archives")
			if err := Run(apt); err != nil {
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
