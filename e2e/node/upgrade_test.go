package node_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/e2e/node"
	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/sizing"
)

// hasLearntSize is what the jobs that hold 40 MiB get, in place of a default request of 250.
func hasLearntSize(t assert.TestingT, request, limit int64) {
	assert.InDelta(t, 48, request, 6)
	assert.EqualValues(t, 256, limit)
}

// keepsItsSize checks, until stop is called, that each new pod of the job would get its learnt size.
func (e *env) keepsItsSize(job string) (stop func()) {
	template := e.job(job, "true")
	ctx, cancel := context.WithCancel(e.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		wait.UntilWithContext(ctx, func(context.Context) {
			pod := template.DeepCopy()
			if assert.NoError(e.t, e.Objects.Create(e.t.Context(), pod, client.DryRunAll)) {
				given := pod.Spec.Containers[0].Resources
				hasLearntSize(e.t, given.Requests.Memory().Value()/mebibyte, given.Limits.Memory().Value()/mebibyte)
			}
		}, 200*time.Millisecond)
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// awaitVersion waits until only the server and the collector of that version run.
func (e *env) awaitVersion(version string) {
	e.t.Helper()
	e.eventually(func(c *assert.CollectT) {
		pods := append(e.replicas(), e.podsOf(collector)...)
		require.Len(c, pods, 3)
		for _, pod := range pods {
			assert.Equal(c, node.Repository+":"+version, pod.Spec.Containers[0].Image)
		}
	})
}

func TestOnItsOwnNodeTheSecondReleaseUpgradesAndRollsBackUnderLoad(t *testing.T) {
	// The first time, this compiles for minutes, which would starve any test beside it.
	second, err := tools.ReleasedAt(tools.SecondRelease)
	require.NoError(t, err)
	e := onOwnNode(t)
	require.NoError(t, e.BuildImageOf(t.Context(), second, tools.SecondVersion))
	require.NoError(t, e.BuildImage(t.Context()))
	var classes storagev1.StorageClassList
	require.NoError(t, e.Objects.List(t.Context(), &classes))
	require.Empty(t, classes.Items, "an upgrade must need no storage class")

	const itsValues = "{image: {repository: " + node.Repository + "}, usage: {enabled: true}}"
	valuesFile := filepath.Join(e.Dir, "second.yaml")
	require.NoError(t, os.WriteFile(valuesFile, []byte(itsValues), 0o644))
	helm := func(t *testing.T, args ...string) {
		_, err := e.Helm(t.Context(), append(args, "--wait")...)
		require.NoError(t, err)
	}
	helm(
		t,
		"install",
		"podtailor",
		filepath.Join(second, "manifests/chart"),
		"--create-namespace",
		"--values",
		valuesFile,
	)
	e.profile("sizing: auto\ndefault_mem_request: 250Mi\ndefault_mem_limit: 256Mi\nmax_mem: 1Gi")
	e.eventually(func(c *assert.CollectT) {
		assert.NoError(c, e.Objects.Create(t.Context(), e.job("recurring", "true"), client.DryRunAll))
	})
	e.gets("recurring", theDefaults)
	for range sizing.MinRuns {
		e.start(e.job("recurring", hold(40, 38)))
	}
	e.gets("recurring", func(c *assert.CollectT, request, limit int64) { hasLearntSize(c, request, limit) })
	defer e.keepsItsSize("recurring")()

	for _, flags := range []string{"--values=" + valuesFile, "--reuse-values"} {
		name, _, _ := strings.Cut(flags, "=")
		t.Run("with "+name, func(t *testing.T) {
			load, e := on(t, e.Node).startLoad(), &env{e.Node, t, e.ns}
			helm(t, "upgrade", "podtailor", tools.Path("manifests", "chart"), flags)
			e.awaitVersion(e.version())
			e.recordedIf("recurring", sizing.MinRuns, usage.Run.IsMeasured)
			e.succeed(e.job("since"+name, "sleep 1"))
			e.recorded("since"+name, 1)
			load.requireNoFailure()
		})
		t.Run("and back from "+name, func(t *testing.T) {
			load, e := on(t, e.Node).startLoad(), &env{e.Node, t, e.ns}
			helm(t, "rollback", "podtailor")
			e.awaitVersion(tools.SecondVersion)
			load.requireNoFailure()
			// The old CLI reads what both collectors have stored.
			bin := filepath.Join(second, "bin")
			runs := e.shell(bin, bin, "podtailor usage -o csv")
			assert.Equal(t, sizing.MinRuns, strings.Count(runs, ",recurring,"))
			assert.Equal(t, 1, strings.Count(runs, ",since"+name+","))
			assert.Contains(t, e.shell(bin, bin, "podtailor doctor"), "ok       install: 2 replicas are ready")
		})
	}
}
