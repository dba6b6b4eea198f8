package cli_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/cli/preview"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/sizing"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// These hold sizing and advice to their promise: a pod that the defaults get admitted and scheduled still is, with no
// limit lower. The e2e tests hold a sample of such cases to the real API server and scheduler.

// randomLimitRange returns the manifest of one, or half of the time nothing.
func randomLimitRange(t *testing.T, random *testkit.Random) string {
	limitRange := random.LimitRange()
	limitRange.APIVersion, limitRange.Kind = "v1", "LimitRange"
	text, err := json.Marshal(limitRange)
	require.NoError(t, err)
	return []string{"", string(text)}[random.IntN(2)]
}

// admitted returns the pod as the profile admits it, or nil.
func admitted(t *testing.T, sent *corev1.Pod, profile, limitRange string, sizes sizing.Sizes) *corev1.Pod {
	manifests := profiles.ReadFile("", []byte(limitRange), profiles.FileOptions{}).Manifests
	world, err := preview.NewWorld(preview.Surroundings{Sizes: sizes, KubernetesMinor: 34}, manifests)
	require.NoError(t, err)
	pod := sent.DeepCopy()
	isAdmitted, err := world.Shape(t.Context(), pod, testkit.Profile(t, profile))
	require.NoError(t, err)
	if !isAdmitted {
		return nil
	}
	return pod
}

func TestSizingDoesNoHarm(t *testing.T) {
	random, changed := testkit.NewRandom(t, 25), 0
	for trial := range 1500 {
		profile := random.SizedProfileText("p")
		limitRange := randomLimitRange(t, random)
		sent := random.Pod()
		room := random.Room()
		before := admitted(t, sent, profile, limitRange, nil)
		if before == nil {
			continue
		}
		sizes := func(usage.Job) (sizing.Size, error) {
			recent := &sizing.Recent{}
			for _, run := range random.Runs(3+random.IntN(12), room) {
				run.Member = uint32(trial % 2)
				recent.Add(run)
			}
			return recent.Size(time.Now()), nil
		}
		after := admitted(t, sent, profile+"sizing: "+[]string{"auto", "tight"}[random.IntN(2)], limitRange, sizes)
		about := fmt.Sprintf("trial %d: %v on %v\n%s\n%s", trial, testkit.AllSlots(before), room, profile, limitRange)
		require.NotNil(t, after, "it is refused; %s", about)
		require.Empty(t, testkit.Harm(before, after, room), "%v; %s", testkit.AllSlots(after), about)
		if fmt.Sprint(testkit.AllSlots(before)) != fmt.Sprint(testkit.AllSlots(after)) {
			changed++
		}
	}
	assert.Greater(t, changed, 300, "sizing must still do something")
}

func TestAdviceDoesNoHarm(t *testing.T) {
	random, changed := testkit.NewRandom(t, 26), 0
	for trial := range 400 {
		profile := random.SizedProfileText("p")
		limitRange := randomLimitRange(t, random)
		sent := random.Pod()
		room := random.Room()
		before := admitted(t, sent, profile, limitRange, nil)
		if before == nil {
			continue
		}
		dir := folder(t, "p.yaml", profile, "limits.yaml", limitRange)
		written := run(
			t,
			random.RunsFileOf(sent, before, "p", room),
			"advise",
			"--profiles",
			dir,
			"--runs",
			"-",
			"--write",
		)
		edited, err := os.ReadFile(filepath.Join(dir, "p.yaml"))
		require.NoError(t, err)
		after := admitted(t, sent, string(edited), limitRange, nil)
		about := fmt.Sprintf("trial %d: %v, sent as %v %v, on %v\n%s\n%s\n%s", trial, testkit.AllSlots(before),
			testkit.AllSlots(sent), sent.Spec.Resources, room, profile, limitRange, written.stdout)
		require.NotNil(t, after, "it is refused; %s", about)
		require.Empty(t, testkit.Harm(before, after, room), "%v; %s", testkit.AllSlots(after), about)
		if string(edited) != profile {
			changed++
		}
	}
	assert.Greater(t, changed, 100, "advice must still do something")
}
