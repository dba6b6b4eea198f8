package node

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/podtailor/podtailor/e2e/tools"
)

const newNamespaces = syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID |
	syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC | syscall.CLONE_NEWCGROUP

// init takes over a process that was started as the keeper or as the sandbox's init. It does so before main, so that
// no program that starts a node can forget to.
func init() {
	roles := map[string]func() error{keeperName: runKeeper, initName: runInit}
	role, isSandbox := roles[os.Args[0]]
	if !isSandbox {
		return
	}
	if err := role(); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", os.Args[0], err)
		os.Exit(1)
	}
	os.Exit(0)
}

func canIsolate() error {
	if os.Geteuid() != 0 {
		return errors.New("it needs root")
	}
	if _, err := ownCgroups(); err != nil {
		return err
	}
	if _, err := os.Stat("/proc/sys/net/bridge"); err != nil {
		return errors.New("it needs the kernel module br_netfilter, which `modprobe br_netfilter` loads")
	}
	for _, path := range []string{tools.Path(), tools.CacheDir()} {
		for _, hidden := range []string{runDir, libDir, logDir} {
			if strings.HasPrefix(path, "/"+hidden+"/") {
				return fmt.Errorf("it has a /%s of its own, so it would not see %s", hidden, path)
			}
		}
	}
	// Root in a container may lack the right.
	probe := exec.Command("true")
	probe.SysProcAttr = &syscall.SysProcAttr{Cloneflags: newNamespaces}
	if err := probe.Run(); err != nil {
		return fmt.Errorf("it needs the right to make namespaces: %w", err)
	}
	return nil
}

// runKeeper makes the sandbox's folder and cgroups, runs init in them, and removes them afterwards.
func runKeeper() (err error) {
	// These signals are caught, not ignored, since the node's programs would inherit the ignoring.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	dir, err := os.MkdirTemp(os.Args[1], "podtailor-node-")
	if err != nil {
		return err
	}
	defer func() {
		// The test may want the logs, so the folder stays until it closes our input.
		os.Stdout.Close()
		_, drained := io.Copy(io.Discard, os.Stdin)
		err = errors.Join(err, drained, os.RemoveAll(dir))
	}()
	for _, inside := range []string{configDir, runDir + "/tmp", libDir, logDir} {
		if err := os.MkdirAll(filepath.Join(dir, inside), 0o755); err != nil {
			return err
		}
	}
	fmt.Println(dir)

	parents, err := ownCgroups()
	if err != nil {
		return err
	}
	own := parents.below(filepath.Base(dir))
	defer func() { err = errors.Join(err, parents.join(), own.remove()) }()
	// Init inherits our cgroups, which become the root of its cgroup namespace.
	if err := errors.Join(own.create(), own.join()); err != nil {
		return err
	}
	return superviseInit(dir)
}

// superviseInit starts init in new namespaces, and reports its process id once it is set up. It returns when init,
// and with it every process of the node, has ended.
func superviseInit(dir string) error {
	log, err := os.Create(filepath.Join(dir, logDir, "init.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	command := &exec.Cmd{
		Path:        "/proc/self/exe",
		Args:        []string{initName},
		Dir:         dir,
		Stdin:       os.Stdin,
		Stderr:      log,
		ExtraFiles:  []*os.File{inheritedListener()},
		SysProcAttr: &syscall.SysProcAttr{Cloneflags: newNamespaces},
	}
	reports, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return err
	}
	isSetUp := bufio.NewScanner(reports).Scan()
	if isSetUp {
		fmt.Println(command.Process.Pid)
	}
	_ = command.Wait() // Its log says why, and the test reports that.
	return nil
}

// inheritedListener is the socket that the test opened on the host's loopback.
func inheritedListener() *os.File {
	const firstExtraFile = 3
	return os.NewFile(firstExtraFile, "listener")
}
