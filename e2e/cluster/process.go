package cluster

import (
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
)

// Process is a program that the cluster started, and will end.
type Process struct {
	*os.Process
	logPath string
	done    chan struct{}
}

// Run starts a program with its output in a file.
func (c *Cluster) Run(program string, args ...string) (*Process, error) {
	return c.RunWith(nil, program, args...)
}

// RunWith is Run with more variables in the environment.
func (c *Cluster) RunWith(variables []string, program string, args ...string) (*Process, error) {
	log, err := os.CreateTemp(c.Dir, "log-")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	command := exec.Command(program, args...)
	command.Stdout, command.Stderr = log, log
	command.Env = slices.Concat(os.Environ(), []string{"TMPDIR=" + c.Dir}, variables)
	// In a group of its own it misses the terminal's Ctrl-C, and is stopped in order.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p := &Process{logPath: log.Name(), done: make(chan struct{})}
	err = c.unlessStopped(func() error {
		if err := command.Start(); err != nil {
			return err
		}
		p.Process = command.Process
		c.processes = append(c.processes, p)
		go func() {
			_ = command.Wait() // Being killed is the usual end.
			close(p.done)
		}()
		return nil
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Log returns the output so far.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.logPath) // After Stop there is none.
	return string(text)
}

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// End sends the signal and waits.
func (p *Process) End(signal os.Signal) {
	_ = p.Signal(signal) // It may have ended already.
	<-p.done
}

// Logs returns the output of every process that Run has started.
func (c *Cluster) Logs() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	logs := make([]string, len(c.processes))
	for i, p := range c.processes {
		logs[i] = p.Log()
	}
	return logs
}

// FreeAddress returns a loopback address that nothing listens on. The port is
// below the range for outgoing connections, so that none takes it meanwhile.
func FreeAddress() (address string, err error) {
	const lowest, span, attempts = 15000, 15000, 100
	for range attempts {
		offset := int(nextPort.Add(1)) % span
		address = "127.0.0.1:" + strconv.Itoa(lowest+offset)
		var listener net.Listener
		listener, err = net.Listen("tcp", address)
		if err == nil {
			return address, listener.Close()
		}
	}
	return "", err
}

// nextPort counts from a random start, so that two test processes seldom try the same ports.
var nextPort = func() *atomic.Uint32 {
	start := &atomic.Uint32{}
	start.Store(rand.Uint32N(1 << 20))
	return start
}()
