package tools

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// ToolModule is a folder under e2e whose go.mod pins other projects' programs as Go tools.
type ToolModule string

func (m ToolModule) command(args ...string) *exec.Cmd {
	command := exec.Command("go", args...)
	command.Dir = Path("e2e", string(m))
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	return command
}

// Build builds the module's tools, unmodified, into a folder.
func (m ToolModule) Build(into string, linkerFlags ...string) error {
	flags := "-ldflags=-s -w " + strings.Join(linkerFlags, " ")
	return Run(m.command("build", "-trimpath", flags, "-o", into+"/", "tool"))
}

// Source returns the folder of a module that it depends on, once Build has fetched that.
func (m ToolModule) Source(dependency string) (string, error) {
	dir, err := m.command("list", "-m", "-f", "{{.Dir}}", dependency).Output()
	return strings.TrimSpace(string(dir)), err
}

// conda-forge stops at newestPackaged, so the API server of newestBuilt is built from e2e/apiserver.
const newestPackaged, newestBuilt = "1.34", "1.37"

// builtControlPlane returns a folder with the API server of newestBuilt, beside the newest packaged etcd, controllers
// and kubectl.
func builtControlPlane() (string, error) {
	const module = ToolModule("apiserver")
	packaged, err := packagedControlPlane(newestPackaged)
	if err != nil {
		return "", err
	}
	printed, err := module.command("list", "-m", "-f", "{{.Version}}", "k8s.io/kubernetes").Output()
	if err != nil {
		return "", err
	}
	version := strings.TrimSpace(string(printed))
	what := "the source of kube-apiserver " + version + ", to build it"
	return cached("kube-apiserver-"+version, what, func(dir, _ string) error {
		// Kubernetes' own build tells the program its version in this way.
		err := module.Build(dir, "-X k8s.io/component-base/version.gitVersion="+version)
		for _, name := range []string{"etcd", "kubectl", "kube-scheduler", "kube-controller-manager"} {
			err = errors.Join(err, os.Symlink(filepath.Join(packaged, name), filepath.Join(dir, name)))
		}
		return err
	})
}
