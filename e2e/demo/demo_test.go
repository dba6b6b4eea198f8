package main

import (
	"bufio"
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

// keptDemo runs `make demo KEEP=1`, types the commands that it suggests, presses Ctrl-C, and returns all that was printed.
func keptDemo(t *testing.T, variables ...string) string {
	demo := exec.Command("make", append([]string{"demo", "KEEP=1"}, variables...)...)
	demo.Dir, demo.SysProcAttr = tools.Path(), &syscall.SysProcAttr{Setpgid: true}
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

	assert.NoError(t, syscall.Kill(-demo.Process.Pid, syscall.SIGINT))
	for lines.Scan() {
		printed += lines.Text() + "\n"
	}
	assert.Error(t, demo.Wait(), "make reports the interrupt")
	assert.Contains(t, printed, "memory limit 16Gi exceeds profile max_mem 8Gi")
	assert.Contains(t, printed, "ok       install: 2 replicas are ready")
	return printed
}

func TestTheDemoOnAControlPlane(t *testing.T) {
	assert.Regexp(t, `repo \(claim of 100Gi\)`, keptDemo(t, "NO_NODE=1"))
}

func TestTheDemoOnANodeEndsWithARealJob(t *testing.T) {
	if why := node.Unavailable(); why != nil {
		t.Skip(why) // The node's own tests say this aloud, and fail in CI.
	}
	assert.Contains(t, keptDemo(t), `== What the job printed, from inside its container
cpu limit:    500m
memory limit: 128Mi
GREETING:     hello from the profile
its disk:     /workspace/note was written by user 1000
claim hello-workspace (1Gi) is Bound`)
}
