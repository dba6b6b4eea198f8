package node_test

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/e2e/node"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

const whyValues = `
helpURL: https://wiki.example.com/ci
usage: {enabled: true, events: true, page: {url: "https://jobs.example.com"}}
runnerProfiles:
  - {name: small, default_mem_limit: 128Mi, max_mem: 1Gi, default_ephemeral_limit: 5Mi, max_ephemeral: 1Gi}
  - {name: slow, default_cpu_limit: 50m, max_cpu: 2}
  - {name: gpu, node_selector: {pool: gpu}}`

// warnings returns a pod's events as GitLab Runner lists them, by their reasons.
func (e *env) warnings(pod *corev1.Pod) map[string]corev1.Event {
	options := metav1.ListOptions{FieldSelector: fmt.Sprintf("involvedObject.name=%s,type=Warning", pod.Name)}
	list, err := e.Client.CoreV1().Events(pod.Namespace).List(e.t.Context(), options)
	require.NoError(e.t, err)
	ours := map[string]corev1.Event{}
	for _, event := range list.Items {
		if event.Source.Component == "podtailor" {
			ours[event.Reason] = event
		}
	}
	return ours
}

// page follows a link, as an Ingress would: to the Service, with the link's path.
func (e *env) page(c *assert.CollectT, link string) testkit.Element {
	path, isOurs := strings.CutPrefix(link, "https://jobs.example.com")
	require.True(c, isOurs, link)
	services := e.Client.CoreV1().Services(cluster.Namespace)
	page, err := services.ProxyGet("http", "podtailor-page", "page", path, nil).DoRaw(e.t.Context())
	require.NoError(c, err)
	return testkit.Page(e.t, string(page))
}

// printedLink returns the first line of a job's log.
func (e *env) printedLink(pod *corev1.Pod) (link string) {
	e.eventually(func(c *assert.CollectT) {
		output, err := e.Output(e.t.Context(), pod, "build")
		require.NoError(c, err)
		link, _, _ = strings.Cut(output, "\n")
		assert.True(c, strings.HasPrefix(link, "https://"), output)
	})
	return link
}

func TestOnItsOwnNodeAnAuthorIsToldWhy(t *testing.T) {
	e := onOwnNode(t)
	require.NoError(t, e.BuildImage(t.Context()))
	require.NoError(t, e.HelmRelease(t.Context(), whyValues))
	job := func(profile, name, script string) *corev1.Pod {
		pod := e.job(name, "echo $PODTAILOR_JOB_URL; "+script)
		pod.Labels[profiles.ProfileLabel] = profile
		pod.Spec.TerminationGracePeriodSeconds = new(int64(1))
		return pod
	}
	unpullable := job("small", "unpullable", "true")
	unpullable.Spec.Containers[0].Image = "example.com/absent:1"
	// The kubelet starts GitLab's helper all the same.
	helper := corev1.Container{Name: "helper", Image: node.RootImage, Command: []string{"sleep", "600"}}
	unpullable.Spec.Containers = append(unpullable.Spec.Containers, helper)
	// It grows by 2 MB a second.
	const grow = `exec awk 'BEGIN { while (1) { kept[i++] = sprintf("%2000000s", ""); system("sleep 1") } }'`
	troubled := []struct {
		pod             *corev1.Pod
		reason          string
		summary, remedy string
		link            string
	}{
		{
			pod: job("small", "growing", grow), reason: "JobKilled",
			summary: "container build reached its memory limit of 128Mi (default_mem_limit of profile small).",
			remedy:  "Ask for up to 1Gi with KUBERNETES_MEMORY_LIMIT.",
		},
		{
			pod: job("slow", "throttled", "while true; do :; done"), reason: "JobThrottled",
			summary: "% of the time by its CPU limit of 50m (default_cpu_limit of profile slow).",
			remedy:  "Ask for up to 2 with KUBERNETES_CPU_LIMIT.",
		},
		{
			pod: job(
				"small",
				"hoarding",
				"sleep 10; dd if=/dev/zero of=/file bs=1M count=20; sleep 600",
			),
			reason:  "JobKilled",
			summary: "container build passed its disk limit of 5Mi (default_ephemeral_limit of profile small).",
			remedy:  "Ask for up to 1Gi with KUBERNETES_EPHEMERAL_STORAGE_LIMIT.",
		},
		{
			pod: job("gpu", "nowhere", "true"), reason: "JobHasNoNode",
			summary: "ask for pool=gpu (node_selector of profile gpu).",
			remedy:  "Tell your platform team that no such node is available.",
		},
		{
			pod: unpullable, reason: "JobCannotStart",
			summary: "container build cannot pull its image example.com/absent:1.",
			remedy:  "Check the registry's name. If that is right, tell your platform team.",
		},
	}
	healthy := e.start(job("small", "healthy", hold(40, 600)))
	for _, job := range troubled {
		e.start(job.pod)
	}
	// The first three start. The link of the others is in their event.
	for i := range troubled[:3] {
		troubled[i].link = e.printedLink(troubled[i].pod)
	}
	for _, job := range troubled {
		remedy := job.remedy + " For help, see https://wiki.example.com/ci"
		e.eventually(func(c *assert.CollectT) {
			message := e.warnings(job.pod)[job.reason].Message
			require.Contains(c, message, job.summary)
			require.Contains(c, message, remedy)
			link := regexp.MustCompile(`\S+$`).FindString(message)
			assert.Equal(c, cmp.Or(job.link, link), link)

			page := e.page(c, link)
			assert.Contains(c, page.TextOf("#summary"), job.summary)
			assert.Equal(c, remedy, page.TextOf("#remedy"))
			stdout, stderr, err := e.cli("why", job.pod.Name)
			require.NoError(c, err, stderr)
			assert.Empty(c, stderr)
			assert.Contains(c, stdout, job.summary+"\n")
			assert.Contains(c, stdout, remedy+"\n")
		})
		t.Log(e.warnings(job.pod)[job.reason].Message)
	}

	killed, err := e.AwaitEnd(t.Context(), e.ns, troubled[0].pod.Name)
	require.NoError(t, err)
	warning := e.warnings(killed)["JobNearMemoryLimit"]
	require.Contains(t, warning.Message, "of its memory limit of 128Mi")
	lead := killed.Status.ContainerStatuses[0].State.Terminated.FinishedAt.Sub(warning.CreationTimestamp.Time)
	t.Logf("%s before the kill: %s", lead, warning.Message)
	assert.Positive(t, lead)
	assert.Empty(t, e.warnings(healthy))
	explained, _, err := e.cli("explain", e.ns+"/"+troubled[2].pod.Name)
	require.NoError(t, err)
	assert.Regexp(t, `^Evicted after `, explained)
}
