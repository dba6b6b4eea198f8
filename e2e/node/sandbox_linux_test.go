package node

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podtailor/podtailor/internal/testkit"
)

func newSandbox(t *testing.T) *sandbox {
	t.Helper()
	programs, err := fetchPrograms()
	require.NoError(t, err)
	s, err := startSandbox(programs.environment())
	require.NoError(t, err)
	return s
}

func TestTheSandboxIsCutOffFromTheHost(t *testing.T) {
	links, err := net.Interfaces()
	require.NoError(t, err)
	s := newSandbox(t)
	defer func() { assert.NoError(t, s.stop()) }()
	inside := func(script string) string {
		output, _ := s.command(t.Context(), "sh", "-c", script).CombinedOutput() // The output is what is judged.
		return string(output)
	}
	assert.Regexp(
		t,
		`^lo .*\ndead-end@eth0 .*\neth0@dead-end .*\n$`,
		inside("ip -brief link"),
		"both ends of its only link are inside",
	)
	after, err := net.Interfaces()
	require.NoError(t, err)
	assert.Equal(t, links, after)
	assert.Equal(
		t,
		"/proc/sys/net/ipv4/ip_forward\n",
		inside(
			"for path in /etc /proc/sys/vm/swappiness /proc/sys/fs/file-max /sys/module /proc/sys/net/ipv4/ip_forward; do test -w $path && echo $path; done",
		),
	)
}

const holdSandbox = "HOLD_SANDBOX"

func TestNothingIsLeftHoweverTheTestEnds(t *testing.T) {
	if os.Getenv(holdSandbox) != "" {
		s := newSandbox(t)
		require.NoError(t, s.start("sleep", "600"))
		fmt.Println(s.dir)
		<-s.alive.Done()
		return
	}
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			holder := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestNothingIsLeftHoweverTheTestEnds$")
			holder.Env, holder.SysProcAttr = append(os.Environ(), holdSandbox+"=1"), &syscall.SysProcAttr{Setpgid: true}
			output, err := holder.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, holder.Start())
			line, err := bufio.NewReader(output).ReadString('\n')
			require.NoError(t, err)
			dir := strings.TrimSpace(line)
			for _, kind := range []string{"folder", "cgroup", "process"} {
				require.ErrorContains(t, testkit.Leftovers(dir), kind)
			}

			// A terminal signals the whole group.
			require.NoError(t, syscall.Kill(-holder.Process.Pid, signal))
			require.Error(t, holder.Wait())
			require.EventuallyWithT(
				t,
				func(c *assert.CollectT) { assert.NoError(c, testkit.Leftovers(dir)) },
				patience,
				100*time.Millisecond,
			)
		})
	}
}
