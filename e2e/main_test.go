// Package e2e_test runs bin/webhook behind the shipped webhook configurations, on a real control plane.
package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/internal/testkit"
)

var (
	// binaries holds webhook and podtailor, built for this run.
	binaries string
	// running is the shared installation, once a test has asked for it.
	running *site
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "podtailor-bin-")
	if err != nil {
		log.Fatal(err)
	}
	binaries = dir
	go cleanUpOnInterrupt()
	code := 1
	err = build()
	if err == nil {
		code = m.Run()
	}
	if running != nil {
		err = errors.Join(err, running.stop())
	}
	err = errors.Join(err, os.RemoveAll(dir))
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

// build gives the server the race detector whenever the tests have it. The CLI, which the tests start hundreds of
// times, goes without.
func build() error {
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	return errors.Join(
		tools.Run(
			exec.Command(
				"go",
				"build",
				"-o",
				binaries+"/",
				fmt.Sprintf("-race=%t", race),
				tools.Path("cmd", "webhook"),
			),
		),
		tools.Run(exec.Command("go", "build", "-o", binaries+"/", tools.Path("cmd", "podtailor"))),
	)
}

// site is a control plane and the replicas that serve it.
type site struct {
	*cluster.Cluster
	replicas []*cluster.Replica
}

func (s *site) start(ctx context.Context, count int, args ...string) error {
	var started []*cluster.Replica
	for range count {
		replica, err := s.StartReplica(
			ctx,
			filepath.Join(binaries, "webhook"),
			append([]string{"--log-level=debug"}, args...)...)
		if err != nil {
			return err
		}
		started, s.replicas = append(started, replica), append(s.replicas, replica)
	}
	for _, replica := range started {
		if err := s.AwaitReady(ctx, replica); err != nil {
			return err
		}
	}
	return nil
}

// stop also reports what no single test would see.
func (s *site) stop() (err error) {
	for _, text := range s.Logs() {
		for _, sign := range []string{"DATA RACE", "panic in a review"} {
			if at := strings.Index(text, sign); at >= 0 {
				err = errors.Join(err, errors.New(text[at:min(len(text), at+5000)]))
			}
		}
	}
	return errors.Join(err, s.Stop())
}

// sharedSite is install.yaml with two replicas and gocdnext's example profiles.
var sharedSite = sync.OnceValue(func() error {
	ctx := context.Background()
	c, err := startCluster(ctx, cluster.Options{})
	if err != nil {
		return err
	}
	running = &site{Cluster: c}
	values, err := os.ReadFile(tools.Path("pkg/profiles/testdata/helm-values.yaml"))
	err = errors.Join(err, c.Install(ctx, c.Service.Port()))
	if err != nil {
		return err
	}
	return errors.Join(c.Objects.Create(ctx, configMap("examples", string(values))), running.start(ctx, 2))
})

// onShared runs the test in parallel, in a namespace of its own on the shared site.
func onShared(t *testing.T) *env {
	t.Helper()
	testkit.InTurn(t)
	return aloneOnShared(t)
}

// aloneOnShared is for a test that would starve the others' reviews of CPU.
func aloneOnShared(t *testing.T) *env {
	t.Helper()
	require.NoError(t, sharedSite())
	return (&env{t: t, site: running}).inNew(nil, nil)
}

// onOwn gives the test a control plane with nothing installed, and the namespace ci.
func onOwn(t *testing.T, options cluster.Options) *env {
	t.Helper()
	c, err := startCluster(t.Context(), options)
	require.NoError(t, err)
	e := &env{t: t, site: &site{Cluster: c}}
	t.Cleanup(func() {
		for i, replica := range e.replicas {
			if text := replica.Log(); t.Failed() {
				t.Logf("the end of replica %d's log:\n%s", i, text[max(0, len(text)-3000):])
			}
		}
		assert.NoError(t, e.stop())
	})
	return e.inNamed("ci", nil, nil)
}

// helm installs or upgrades the chart.
func (e *env) helm(verb, values string) {
	e.t.Helper()
	testkit.Tool(e.t, "helm")
	require.NoError(e.t, e.HelmRelease(e.t.Context(), verb, values))
}

// serve starts replicas and waits until they are ready.
func (e *env) serve(count int, args ...string) {
	e.t.Helper()
	require.NoError(e.t, e.start(e.t.Context(), count, args...))
}

func (e *env) killAll() {
	for _, replica := range e.replicas {
		replica.End(os.Kill)
	}
}

func (e *env) needsControllers() {
	e.t.Helper()
	if !e.HasControllers {
		testkit.LeaveOut(e.t, "it needs the scheduler and the controller manager")
	}
}

// needsVersion skips what an older Kubernetes does not have.
func (e *env) needsVersion(minor int) {
	e.t.Helper()
	if !e.hasVersion(minor) {
		e.t.Skipf("Kubernetes has this from 1.%d", minor)
	}
}

func (e *env) hasVersion(minor int) bool { return e.minor() >= minor }

func (e *env) minor() int {
	info, err := e.Client.Discovery().ServerVersion()
	require.NoError(e.t, err)
	return int(version.MustParse(info.GitVersion).Minor())
}
