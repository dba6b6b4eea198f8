package node

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/podtailor/podtailor/e2e/tools"
)

// A sandbox is run by two more copies of the running program. Each learns its job from the name that it is started by.
//
// The keeper stays in the host's namespaces. It makes the cgroups, starts init,
// and afterwards removes the cgroups and the folder. Init is process 1 of the new
// namespaces, and starts each program that it reads from its standard input.
//
// That input is a pipe from the test. However the test ends, the pipe closes and
// init exits. The kernel then ends every process of the node, and drops its mounts and links.
const (
	keeperName = "podtailor-node-keeper"
	initName   = "podtailor-node-init"
)

// These folders of the sandbox's own stand in for the host's at the same paths.
const (
	runDir = "run"
	libDir = "var/lib"
	logDir = "var/log"
)

// Addresses inside the sandbox.
const (
	nodeIP           = "10.200.0.1"
	apiServerAddress = "127.0.0.1:6443"
)

type sandbox struct {
	dir string
	// apiServer is the host's loopback address that leads to apiServerAddress.
	apiServer   string
	environment []string
	// initPID is init's process id, as the host sees it.
	initPID string
	// alive ends when init does.
	alive context.Context

	keeper *exec.Cmd
	orders io.WriteCloser
}

func startSandbox(environment []string) (*sandbox, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return nil, err
	}
	defer socket.Close()

	s := &sandbox{apiServer: listener.Addr().String(), environment: environment}
	s.keeper = &exec.Cmd{
		Path:       "/proc/self/exe",
		Args:       []string{keeperName, os.TempDir()},
		Env:        environment,
		Stderr:     os.Stderr,
		ExtraFiles: []*os.File{socket},
		// In a group of its own it misses the terminal's Ctrl-C, and lives to clean up.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	s.orders, err = s.keeper.StdinPipe()
	if err != nil {
		return nil, err
	}
	reports, err := s.keeper.StdoutPipe()
	if err == nil {
		err = s.keeper.Start()
	}
	if err != nil {
		return nil, err
	}
	if err := s.follow(bufio.NewScanner(reports)); err != nil {
		return nil, errors.Join(err, s.stop())
	}
	return s, nil
}

// follow reads the keeper's two reports: the folder, and init's process id once it is set up. The keeper's output then
// stays open until init ends, and its closing cancels alive.
func (s *sandbox) follow(reports *bufio.Scanner) error {
	for _, into := range []*string{&s.dir, &s.initPID} {
		if !reports.Scan() {
			// If there is no log, the keeper has printed why.
			cause, _ := os.ReadFile(filepath.Join(s.dir, logDir, "init.log"))
			return fmt.Errorf("could not set up the node's namespaces: %s", cause)
		}
		*into = reports.Text()
	}
	var ended context.CancelFunc
	s.alive, ended = context.WithCancel(context.Background())
	go func() {
		defer ended()
		reports.Scan()
	}()
	return nil
}

// start has init run a program for as long as the sandbox lives. If the program ends, so does the sandbox.
func (s *sandbox) start(command ...string) error { return json.NewEncoder(s.orders).Encode(command) }

// enter returns the words that run a command inside the sandbox, in that folder.
func (s *sandbox) enter(dir string) []string {
	words := []string{"nsenter", "--target=" + s.initPID, "--mount", "--net", "--pid", "env", "-i", "--chdir=" + dir}
	return append(words, s.environment...)
}

// command prepares a command that runs inside the sandbox.
func (s *sandbox) command(ctx context.Context, command ...string) *exec.Cmd {
	words := append(s.enter(tools.Path()), command...)
	return exec.CommandContext(ctx, words[0], words[1:]...)
}

// shellPrefix returns the words of enter, quoted for a shell.
func (s *sandbox) shellPrefix(dir string) string {
	return "'" + strings.Join(s.enter(dir), "' '") + "'"
}

func (s *sandbox) stop() error {
	s.orders.Close()
	if err := s.keeper.Wait(); err != nil {
		return fmt.Errorf("cleaning up after the node: %w", err)
	}
	return nil
}
