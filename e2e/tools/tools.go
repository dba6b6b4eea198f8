// Package tools finds the programs that the tests, the demo, the release and the Makefile
// need, and fetches them from conda-forge or Debian into a cache.
package tools

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"sigs.k8s.io/yaml"
)

// ErrNoConda means that nothing can be fetched from conda-forge.
var ErrNoConda = errors.New("neither micromamba nor conda is on PATH")

// InCI reports whether a step that would be left out must fail instead.
func InCI() bool { return os.Getenv("CI") == "true" }

// KubernetesVersion is the minor version of the control plane.
func KubernetesVersion() string { return cmp.Or(os.Getenv("KUBERNETES_VERSION"), newestPackaged) }

// CacheDir is where fetched programs are kept.
func CacheDir() string {
	base, err := os.UserCacheDir()
	if err != nil {
		base = os.TempDir()
	}
	return cmp.Or(os.Getenv("PODTAILOR_CACHE"), filepath.Join(base, "podtailor"))
}

// ControlPlane returns the folder with etcd, kube-apiserver and Kubernetes' other programs.
func ControlPlane() (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		return dir, nil
	}
	if KubernetesVersion() == newestBuilt {
		return builtControlPlane()
	}
	return packagedControlPlane(KubernetesVersion())
}

func packagedControlPlane(version string) (string, error) {
	return fetch("kubernetes-"+version, "kubernetes-server="+version, "kubernetes-client="+version, "etcd")
}

// Postgres returns the folder with PostgreSQL's programs.
func Postgres() (string, error) {
	const name = "postgresql-18"
	dir, err := cached(name, name+" from conda-forge", func(link, scratch string) error {
		// PostgreSQL finds its files only where it was installed. So it stays there, and the cache gets a link to it.
		prefix := filepath.Join(CacheDir(), name+strings.TrimPrefix(filepath.Base(scratch), "fetching"))
		if err := install(prefix, "postgresql=18"); err != nil {
			return err
		}
		return os.Symlink(prefix, link)
	})
	return filepath.Join(dir, "bin"), err
}

// Chromium returns the browser on PATH or else Debian's, with the variables that it needs to run.
func Chromium() (path string, environment []string, err error) {
	if path, err := exec.LookPath("chromium"); err == nil {
		return path, nil, nil
	}
	root, err := Debian("chromium", "fonts-dejavu-core")
	if err != nil {
		return "", nil, err
	}
	libraries, _ := filepath.Glob(filepath.Join(root, "usr/lib/*-linux-gnu")) // The pattern is well formed.
	for _, folder := range libraries {
		libraries = append(libraries, filepath.Join(folder, "pulseaudio"))
	}
	fonts := filepath.Join(root, "fonts.conf")
	err = os.WriteFile(fonts, []byte("<fontconfig><dir>"+root+"/usr/share/fonts</dir></fontconfig>"), 0o644)
	environment = []string{"LD_LIBRARY_PATH=" + strings.Join(libraries, ":"), "FONTCONFIG_FILE=" + fonts}
	return filepath.Join(root, "usr/lib/chromium/chromium"), environment, err
}

// packages holds the conda-forge package of each program whose version is pinned.
var packages = map[string]string{"helm": "kubernetes-helm=4", "golangci-lint": "golangci-lint=2.12.2"}

// Find returns the path of a program. A pinned one comes from conda-forge if it can, and any other from PATH.
// If promtool is not on PATH, it comes from Debian.
func Find(program string) (string, error) {
	if spec, pinned := packages[program]; pinned {
		dir, err := fetch(strings.ReplaceAll(spec, "=", "-"), spec)
		if !errors.Is(err, ErrNoConda) {
			return filepath.Join(dir, program), err
		}
	}
	path, err := exec.LookPath(program)
	_, noApt := exec.LookPath("apt-get")
	if err != nil && program == "promtool" && noApt == nil {
		// Installing the package would start a Prometheus on the machine.
		root, err := Debian("prometheus")
		return filepath.Join(root, "usr/bin/promtool"), err
	}
	return path, err
}

// fetch returns the folder with the programs of conda-forge's packages.
func fetch(name string, specs ...string) (string, error) {
	what := strings.Join(specs, ", ") + " from conda-forge"
	dir, err := cached(name, what, func(prefix, _ string) error { return install(prefix, specs...) })
	return filepath.Join(dir, "bin"), err
}

// install makes a folder with conda-forge's packages.
func install(prefix string, specs ...string) error {
	conda, noConda := exec.LookPath("micromamba")
	if noConda != nil {
		conda, noConda = exec.LookPath("conda")
	}
	if noConda != nil {
		return ErrNoConda
	}
	args := []string{
		"create",
		"--yes",
		"--quiet",
		"--prefix",
		prefix,
		"--override-channels",
		"--channel",
		"conda-forge",
	}
	return Run(exec.Command(conda, append(args, specs...)...))
}

var fetching sync.Mutex

// cached returns a folder of the cache, which fill creates on first use.
func cached(name, what string, fill func(dir, scratch string) error) (string, error) {
	fetching.Lock()
	defer fetching.Unlock()
	dir := filepath.Join(CacheDir(), name)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	if err := os.MkdirAll(CacheDir(), 0o755); err != nil {
		return "", err
	}
	sweepInterrupted()
	// The folder gets its name only when whole, so an interrupted fetch is never taken for a finished one.
	scratch, err := os.MkdirTemp(CacheDir(), "fetching-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	fmt.Fprintf(os.Stderr, "Fetching %s into %s\n", what, dir)
	staged := filepath.Join(scratch, "env")
	if err := fill(staged, scratch); err != nil {
		return "", fmt.Errorf("fetching %s: %w", what, err)
	}
	if err := os.Rename(staged, dir); err != nil && !errors.Is(err, os.ErrExist) {
		return "", err
	}
	return dir, nil
}

// sweepInterrupted removes the scratch folders that interrupted fetches left. It spares recent ones, in which another
// process may be fetching.
func sweepInterrupted() {
	dirs, _ := filepath.Glob(filepath.Join(CacheDir(), "fetching-*")) // The pattern is well formed.
	for _, dir := range dirs {
		if info, err := os.Stat(dir); err == nil && time.Since(info.ModTime()) > time.Hour {
			_ = os.RemoveAll(dir) // The next fetch tries again.
		}
	}
}

// Run runs a command, and puts its output in the error if it fails.
func Run(command *exec.Cmd) error {
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, bytes.TrimSpace(output))
	}
	return nil
}

// Path returns a path under the repository's root, found from the working directory.
func Path(parts ...string) string {
	dir, _ := os.Getwd() // On failure the result is a relative path, and its use fails.
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return filepath.Join(append([]string{dir}, parts...)...)
}

// Version returns podtailor's version, which is the chart's appVersion.
func Version() (string, error) {
	var chart struct{ AppVersion string }
	text, err := os.ReadFile(Path("manifests", "chart", "Chart.yaml"))
	if err == nil {
		err = yaml.Unmarshal(text, &chart)
	}
	return chart.AppVersion, err
}
