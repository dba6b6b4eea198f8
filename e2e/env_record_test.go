package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/store/runsfile"
)

// recording is a control plane of a test's own, with the server, a simulated kubelet, and a collector at a time.
type recording struct {
	*env
	kubelet   *cluster.Kubelet
	collector *cluster.Replica
	// expected holds the UID of each pod that the record must have.
	expected []string
}

// startRecording installs the chart with usage.enabled. It starts no collector.
func startRecording(t *testing.T, options cluster.Options) *recording {
	return startRecordingWith(
		t,
		options,
		"{runnerProfiles: [{name: p}], usage: {enabled: true, kubeletInsecureTLS: true}}",
	)
}

func startRecordingWith(t *testing.T, options cluster.Options, values string) *recording {
	testkit.InTurn(t)
	r := &recording{env: onOwn(t, options)}
	r.helm("install", values)
	r.serve(1)
	var err error
	r.kubelet, err = r.SimulateKubelet(t.Context(), "node", 0)
	require.NoError(t, err)
	t.Cleanup(r.kubelet.Close)
	t.Cleanup(func() {
		if t.Failed() && r.collector != nil {
			t.Logf("the collector's log:\n%s", r.collector.Log())
		}
	})
	return r
}

func serverBinary() string { return filepath.Join(binaries, "webhook") }

// collect starts a collector, and waits until it has listed the pods.
func (r *recording) collect(binary string, args ...string) {
	r.t.Helper()
	var err error
	r.collector, err = r.StartCollector(r.t.Context(), binary, args...)
	require.NoError(r.t, err)
	r.await(func() error { return r.collector.Probe("/readyz") })
}

// running starts pods that have worked for a minute, and use 100 MiB. The record must come to have them.
func (r *recording) running(count int) (pods []*corev1.Pod) {
	r.t.Helper()
	for range count {
		pods = append(pods, r.runPod(r.asking("p", "{requests: {cpu: 1, memory: 1Gi}}")))
	}
	return pods
}

func (r *recording) runPod(pod *corev1.Pod) *corev1.Pod {
	r.t.Helper()
	require.NoError(r.t, r.kubelet.Run(r.t.Context(), pod, time.Now().Add(-time.Minute), 100<<20))
	r.expected = append(r.expected, string(pod.UID))
	return pod
}

// awaitReading waits until the collector has read the kubelet. The reading that is under way may be from before.
func (r *recording) awaitReading() {
	readings := r.kubelet.Readings()
	r.eventually(func(c *assert.CollectT) { assert.Greater(c, r.kubelet.Readings(), readings+1) })
}

// end deletes the pods at once, as a kubelet does when it has stopped them.
func (r *recording) end(pods ...*corev1.Pod) {
	r.t.Helper()
	for _, pod := range pods {
		require.NoError(r.t, r.Objects.Delete(r.t.Context(), pod, client.GracePeriodSeconds(0)))
	}
}

// usage runs that command on the collector's record.
func (r *recording) usage(args ...string) (stdout, stderr string, code int) {
	// A period keeps the command from falling back on the ConfigMaps.
	return r.cli(
		append(
			[]string{"usage", "--collector", "http://" + r.collector.APIAddress, "--until", "2999-01-01"},
			args...)...)
}

// exported reads the record as a user would.
func (r *recording) exported(c *assert.CollectT, args ...string) []*usage.Pod {
	stdout, stderr, code := r.usage(append(args, "-o", "csv")...)
	require.Zero(c, code, stderr)
	file, err := runsfile.Open("export", strings.NewReader(stdout), 0)
	require.NoError(c, err)
	return testkit.PodsOf(r.t, file.Pods())
}

// awaitAll waits until the record has each expected pod once, gone, and no other. It returns them by name.
func (r *recording) awaitAll(args ...string) map[string]*usage.Pod {
	r.t.Helper()
	byName := map[string]*usage.Pod{}
	r.eventually(func(c *assert.CollectT) {
		var gone []string
		for _, pod := range r.exported(c, args...) {
			byName[pod.Name] = pod
			require.NotZero(c, pod.Gone, pod.UID)
			gone = append(gone, pod.UID)
		}
		assert.ElementsMatch(c, r.expected, gone)
	})
	return byName
}

// awaitNote waits until usage says this of the record.
func (r *recording) awaitNote(pattern string) {
	r.t.Helper()
	r.eventually(func(c *assert.CollectT) {
		_, stderr, _ := r.usage()
		assert.Regexp(c, pattern, stderr)
	})
}

// awaitFinding waits until doctor says this.
func (r *recording) awaitFinding(pattern string) {
	r.t.Helper()
	require.EventuallyWithT(r.t, func(c *assert.CollectT) {
		stdout, _, _ := r.cli("doctor")
		assert.Regexp(c, pattern, stdout)
	}, patience, 2*time.Second)
}

// awaitLedger waits until the ConfigMaps, which admission reads, have that many runs.
func (r *recording) awaitLedger(runs int) {
	r.t.Helper()
	r.eventually(func(c *assert.CollectT) {
		stdout, stderr, _ := r.cli("usage", "-o", "csv") // No collector has a pod here, so there is no port-forward.
		assert.Contains(c, stderr, "which hold only each job's last 100 runs")
		assert.Equal(c, runs, strings.Count(stdout, "\n")-1)
	})
}

// script writes a shell script, and returns its path.
func (e *env) script(text string) string {
	path := filepath.Join(e.t.TempDir(), "script")
	require.NoError(e.t, os.WriteFile(path, []byte("#!/bin/sh -e\n"+text+"\n"), 0o700))
	return path
}
