package main

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podtailor/podtailor/e2e/node"
	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/internal/testkit"
)

// keptDemo runs `make demo KEEP=1`, types the commands that it suggests, presses Ctrl-C, and returns all that was
// printed.
func keptDemo(t *testing.T, variables ...string) string {
	// Ctrl-C is pressed when the keyboard closes, so also if the test is killed.
	const terminal = `exec 3<&0; (read -r _ <&3; kill -INT 0) & exec make demo KEEP=1 "$@"`
	demo := exec.Command("sh", append([]string{"-c", terminal, "sh"}, variables...)...)
	demo.Dir, demo.SysProcAttr = tools.Path(), &syscall.SysProcAttr{Setpgid: true}
	keyboard, err := demo.StdinPipe()
	require.NoError(t, err)
	pipe, err := demo.StdoutPipe()
	require.NoError(t, err)
	demo.Stderr = demo.Stdout
	require.NoError(t, demo.Start())
	var printed string
	lines := bufio.NewScanner(pipe)
	for !strings.HasSuffix(printed, "\npodtailor doctor\n") && lines.Scan() {
		printed += lines.Text() + "\n"
	}
	suggested := regexp.MustCompile(`(?s)export KUBECONFIG=(\S+) .*`).FindStringSubmatch(printed)
	if assert.NotNil(t, suggested, printed) {
		shell := exec.Command("sh", "-ec", suggested[0])
		shell.Dir, shell.Env = tools.Path(), append(os.Environ(), "KUBECACHEDIR="+t.TempDir())
		output, err := shell.CombinedOutput()
		assert.NoError(t, err, string(output))
		printed += string(output)
		defer func() { assert.NoError(t, testkit.Leftovers(filepath.Dir(suggested[1]))) }()
	}

	assert.NoError(t, keyboard.Close())
	for lines.Scan() {
		printed += lines.Text() + "\n"
	}
	assert.EqualError(t, demo.Wait(), "signal: interrupt")
	assert.Regexp(t, `== Cleaning up\n(make.*\n)*$`, printed, "the clean-up reports no error")
	assert.Contains(t, printed, "memory limit 16Gi exceeds profile max_mem 8Gi")
	assert.Contains(t, printed, "ok       install: 2 replicas are ready")
	return printed
}

func TestTheDemoOnAControlPlane(t *testing.T) {
	assert.Regexp(t, `repo \(claim of 100Gi\)`, keptDemo(t, "NO_NODE=1"))
}

func TestTheDemoSaysWhenItLeavesOutTheNode(t *testing.T) {
	programs, err := tools.ControlPlane()
	if why := errors.Join(err, node.Unavailable()); why != nil {
		t.Skip(why) // This machine needs no help to leave it out.
	}
	noKubelet := t.TempDir()
	for _, name := range []string{"etcd", "kubectl", "kube-apiserver", "kube-scheduler", "kube-controller-manager"} {
		require.NoError(t, os.Symlink(filepath.Join(programs, name), filepath.Join(noKubelet, name)))
	}
	printed, err := exec.Command("make", "-C", tools.Path(), "demo", "KUBEBUILDER_ASSETS="+noKubelet).CombinedOutput()
	require.NoError(t, err, string(printed))
	assert.Contains(
		t,
		string(printed),
		"The real node is left out, so no job runs, and no cache or kill is shown: there is no kubelet in "+noKubelet+".\n",
	)
	assert.Contains(t, string(printed), "scheduled to node builds-1")
}

func TestTheDemoOnANodeRunsRealJobs(t *testing.T) {
	if why := node.Unavailable(); why != nil {
		t.Skip(why) // The node's own tests say this aloud, and fail in CI.
	}
	printed := keptDemo(t)
	assert.Contains(t, printed, "the first job found: []\nthe second job found: [left-by-first]\n")
	assert.Contains(t, printed, "container job reached its memory limit of 64Mi (default_mem_limit of profile builds).")
	assert.Contains(t, printed, `== What the job printed, from inside its container
cpu limit:    500m
memory limit: 128Mi
GREETING:     hello from the profile
its disk:     /workspace/note was written by user 1000
claim hello-workspace (1Gi) is Bound`)
}
