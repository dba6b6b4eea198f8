package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/usage/sizing"
)

// The real node shows what is measured. Here the kubelet is simulated, and the jobs' minutes are in the past.
func TestTheCollector(t *testing.T) {
	testkit.InTurn(t)
	e := onOwn(t, cluster.Options{APIServerOnly: true})
	e.helm(
		"install",
		"{usage: {enabled: true, kubeletInsecureTLS: true}, runnerProfiles: [{name: auto, sizing: auto, default_mem_request: 4Gi}]}",
	)
	e.serve(1)
	collector, err := e.StartCollector(t.Context(), serverBinary())
	require.NoError(t, err)

	t.Run("its token can reach no secret, profile or history", func(t *testing.T) {
		for action, want := range map[string]bool{
			"get nodes/metrics ": true, "update configmaps podtailor-system-usage": true, "get nodes/proxy ": false, "get secrets podtailor-system": false,
			"list secrets ci": false, "get secrets podtailor-system-usage": false, "create configmaps podtailor-system": false, "update configmaps podtailor-system": false,
			"get configmaps podtailor-system": false, "create pods podtailor-system-usage": false,
		} {
			words := strings.Split(action, " ")
			resource, subresource, _ := strings.Cut(words[1], "/")
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User: "system:serviceaccount:podtailor-system:podtailor-usage",
				ResourceAttributes: &authorizationv1.ResourceAttributes{
					Verb:        words[0],
					Resource:    resource,
					Subresource: subresource,
					Namespace:   words[2],
				},
			}}
			require.NoError(t, e.Objects.Create(t.Context(), review))
			assert.Equal(t, want, review.Status.Allowed, action)
		}
	})

	job := func(name string) *corev1.Pod {
		return testkit.Object[corev1.Pod](
			t,
			"{metadata: {name: "+name+", namespace: ci, labels: {gocdnext.io/profile: auto}}, spec: {containers: [{name: main, image: job, env: [{name: CI_JOB_NAME, value: test}]}]}}",
		)
	}
	kubelet, err := e.SimulateKubelet(t.Context(), "node", 0)
	require.NoError(t, err)
	defer kubelet.Close()
	var pods []*corev1.Pod
	for i := range sizing.MinRuns {
		pods = append(pods, job(fmt.Sprint("job-", i)))
		require.NoError(t, kubelet.Run(t.Context(), pods[i], time.Now().Add(-time.Minute), 100<<20))
		assert.Equal(t, "-/- 4Gi/-", testkit.AllSlots(pods[i])["main"])
	}
	// The reading that is under way may have begun before the pods were seen.
	readings := kubelet.Readings()
	e.eventually(func(c *assert.CollectT) { assert.Greater(c, kubelet.Readings(), readings+1, collector.Log()) })
	for _, pod := range pods {
		require.NoError(t, e.Objects.Delete(t.Context(), pod, client.GracePeriodSeconds(0)))
	}

	e.eventually(func(c *assert.CollectT) {
		pod := job("next")
		require.NoError(c, e.Objects.Create(t.Context(), pod, client.DryRunAll))
		assert.Equal(c, "-/- 110Mi/-", testkit.AllSlots(pod)["main"], collector.Log())
	})
	assert.Regexp(t, `auto +5 +100%`, e.mustCLI("usage"))
	file := filepath.Join(t.TempDir(), "pod.yaml")
	require.NoError(
		t,
		os.WriteFile(
			file,
			[]byte(
				"{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: ci, labels: {gocdnext.io/profile: auto}}, spec: {containers: [{name: main, image: job, env: [{name: CI_JOB_NAME, value: test}]}]}}",
			),
			0o600,
		),
	)
	assert.Contains(t, e.mustCLI("explain", "-f", file), "10% above the 95th percentile of its last 5 measured runs")

	used := string(
		testkit.Read(t, "manifests/chart/files/dashboard.json"),
	) + string(
		testkit.Read(t, "manifests/chart/files/alerts.yaml"),
	)
	e.eventually(func(c *assert.CollectT) {
		scrape, err := collector.Metrics()
		require.NoError(c, err)
		assert.Contains(c, scrape, `podtailor_usage_runs_total{measured="true",profile="auto"} 5`)
		for _, name := range regexp.MustCompile(`podtailor_usage_\w+`).FindAllString(used, -1) {
			assert.Contains(c, scrape, "\n"+name)
		}
	})
	pages, err := e.Client.CoreV1().ConfigMaps("podtailor-system-usage").List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	assert.Len(t, pages.Items, 2, "one page, and the collector's status")
}
