package node

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/podtailor/podtailor/e2e/cluster"
)

// runInit is process 1 of the sandbox. It isolates the node from the host, and then runs the node's programs.
func runInit() error {
	if os.Getpid() != 1 {
		return errors.New("refusing to run outside namespaces of its own")
	}
	socket := inheritedListener()
	listener, err := net.FileListener(socket)
	err = errors.Join(err, socket.Close())
	if err != nil {
		return err
	}
	for _, step := range []func() error{isolateFiles, isolateKernelSettings, isolateCgroups, isolateNetwork} {
		if err := step(); err != nil {
			return err
		}
	}
	cluster.Balance(listener).Set(apiServerAddress, true)
	fmt.Println("set up")
	return supervise()
}

// supervise starts the programs that it is sent, until its input closes or one of them ends.
func supervise() error {
	orders := make(chan []string)
	go func() {
		defer close(orders)
		decoder := json.NewDecoder(os.Stdin)
		for {
			var command []string
			if err := decoder.Decode(&command); err != nil {
				return
			}
			orders <- command
		}
	}()
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)

	programs := map[int]string{}
	for {
		select {
		case command, open := <-orders:
			if !open {
				return nil
			}
			pid, err := startLogged(command)
			if err != nil {
				return err
			}
			programs[pid] = command[0]
		case <-exits:
			if err := reap(programs); err != nil {
				return err
			}
		}
	}
}

func startLogged(words []string) (pid int, err error) {
	var log io.WriteCloser
	log, err = os.Create(filepath.Join(logDir, words[0]+".log"))
	if err != nil {
		return 0, err
	}
	defer log.Close()
	command := exec.Command(words[0], words[1:]...)
	command.Stdout, command.Stderr = log, log
	command.Dir = configDir
	if err := command.Start(); err != nil {
		return 0, err
	}
	return command.Process.Pid, nil
}

// reap collects every child that has ended, and fails if that is one of the programs. The others are the orphans of
// containers, which process 1 inherits.
func reap(programs map[int]string) error {
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil) // The only error is that there is no child.
		if pid <= 0 {
			return nil
		}
		if name, isOurs := programs[pid]; isOurs {
			return fmt.Errorf("%s ended with status %d", name, status.ExitStatus())
		}
	}
}
