package e2e_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/usage/why"
	"github.com/podtailor/podtailor/pkg/profiles"
)

const whyValues = `
helpURL: https://wiki.example.com/ci
runnerProfiles:
  - {name: p, default_mem_request: 1Gi, default_mem_limit: 2Gi, max_mem: 4Gi, containers: {helper: {default_mem_limit: 1Gi}}}
  - {name: secretly-larger, max_mem: 64Gi, allowed_namespaces: [elsewhere]}
usage: {enabled: true, kubeletInsecureTLS: true, events: true, page: {url: "https://jobs.example.com/ci/"}}`

// gitlabJob starts the runner's own pod, as a run of one job.
func (r *recording) gitlabJob() *corev1.Pod {
	pod := withProfile(r.fixture("gitlab-plain"), "p")
	pod.Name = unique("runner")
	pod.Annotations["job.runner.gitlab.com/url"] = "https://gitlab.example.com/acme/demo/-/jobs/" + pod.Name[len("runner-"):]
	return r.runPod(pod)
}

func (r *recording) kill(pod *corev1.Pod) {
	status := &pod.Status.ContainerStatuses[0]
	status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		Reason: "OOMKilled", ExitCode: 137, StartedAt: status.State.Running.StartedAt, FinishedAt: metav1.Now(),
	}}
	require.NoError(r.t, r.Objects.Status().Update(r.t.Context(), pod))
}

func (r *recording) why(c *assert.CollectT, reference string) (answer why.Answer) {
	stdout, stderr, code := r.cli("why", reference, "--collector", "http://"+r.collector.APIAddress, "-o", "json")
	require.Zero(c, code, stderr)
	require.NoError(c, json.Unmarshal([]byte(stdout), &answer))
	return answer
}

func TestWhyAnswersForAPodThatIsGone(t *testing.T) {
	r := startRecordingWith(t, apiServerOnly, whyValues)
	// The API server calls the server again after this one, which must lose nothing of the note.
	r.standIn("z-sidecar", "reinvocationPolicy: Never", r.unlabelled(""), func(pod *corev1.Pod) {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "example.com/seen", "true")
	})
	folder := t.TempDir()
	costs := filepath.Join(folder, "costs.yaml")
	require.NoError(
		t,
		os.WriteFile(
			costs,
			[]byte("{currency: EUR, prices: [{core_hour: 9, gib_hour: 9}], teams: [{name: all}]}"),
			0o600,
		),
	)
	flags := []string{"--database", filepath.Join(folder, "record.db"), "--costs", costs}
	r.collect(serverBinary(), flags...)
	const cause = "container build reached its memory limit of 2Gi (default_mem_limit of profile p)."
	const remedy = "Ask for up to 4Gi with KUBERNETES_MEMORY_LIMIT. For help, see https://wiki.example.com/ci"

	healthy := r.gitlabJob()
	r.awaitReading()
	r.end(healthy)
	killed := r.gitlabJob()
	r.kill(killed)
	link := "https://jobs.example.com/ci/jobs/" + string(killed.UID)

	r.run("with no collector to reach, the pod alone answers", func(t *testing.T, e *env) {
		stdout, stderr, code := e.cli("why", killed.Name)
		assert.Zero(t, code)
		assert.Contains(t, stdout, cause+"\n"+remedy+"\n")
		assert.Contains(t, stderr, "from the pod alone")
		assert.Regexp(t, `^Killed after 1m\w*: container build`, e.mustCLI("explain", e.ns+"/"+killed.Name))
	})
	r.eventually(func(c *assert.CollectT) { assert.Len(c, r.events(r.ns, "JobKilled"), 1) })
	assert.Contains(t, r.events(r.ns, "JobKilled")[0], remedy+" This job's page: "+link)

	// A new collector writes the event no second time, and warns the retry.
	r.collector.End(syscall.SIGKILL)
	r.collect(serverBinary(), flags...)
	r.end(killed)
	r.awaitAll()
	retry := r.gitlabJob()
	r.eventually(func(c *assert.CollectT) { assert.Len(c, r.events(r.ns, "JobKilledBefore"), 1) })
	events, err := r.Client.CoreV1().Events(r.ns).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	assert.Len(t, events.Items, 2, "the healthy job has none")

	url := killed.Annotations["job.runner.gitlab.com/url"]
	for _, reference := range []string{killed.Name, r.ns + "/" + killed.Name, string(killed.UID), url, link} {
		r.eventually(func(c *assert.CollectT) {
			answer := r.why(c, reference)
			assert.Contains(c, answer.Text(), cause)
			assert.Contains(c, answer.Text(), "Its last run peaked at 100Mi. "+remedy)
			assert.NotNil(c, answer.Cost)
		})
	}
	_, stderr, code := r.cli("why", "absent", "--collector", "http://"+r.collector.APIAddress)
	assert.Equal(t, 1, code)
	assert.Contains(t, stderr, "the cluster has no such job pod, and no such pod is on record")

	page, err := r.collector.Page(strings.TrimPrefix(link, "https://jobs.example.com"))
	require.NoError(t, err)
	assert.Contains(t, testkit.Page(t, page).TextOf("#summary"), cause)
	assert.NotRegexp(t, "secretly-larger|CI_JOB|"+string(healthy.UID)+"|"+string(retry.UID), page)

	r.floodingThePages(link, func() {
		r.end(retry)
		r.awaitAll()
	})
	metrics, err := r.collector.Metrics()
	require.NoError(t, err)
	assert.Contains(t, metrics, `podtailor_usage_pods_total{ending="oom-killed",profile="p"} 1`)
	assert.Contains(t, metrics, `podtailor_usage_wait_seconds_count{profile="p"} 2`)

	for _, by := range []string{"job", "team"} {
		table, _, _ := r.usage("--by", by)
		html, stderr, code := r.usage("--by", by, "-o", "html")
		require.Zero(t, code, stderr)
		testkit.AssertPageAgrees(t, testkit.Page(t, html), table)
		assert.Contains(t, html, "too few runs", "its advice is for the cluster's profiles")
	}
}

// floodingThePages asks for a page from many connections, for as long as meanwhile takes.
func (r *recording) floodingThePages(link string, meanwhile func()) {
	ctx, stop := context.WithCancel(r.t.Context())
	_, uid, _ := strings.Cut(link, "/jobs/")
	var flood sync.WaitGroup
	defer flood.Wait()
	defer stop()
	for range 16 {
		flood.Go(func() {
			for kube.Sleep(ctx, 20*time.Millisecond) {
				_, _ = r.collector.Page("/jobs/" + uid) // Most are refused.
			}
		})
	}
	meanwhile()
}

func TestANoteThatAClientWroteIsNotBelieved(t *testing.T) {
	r := startRecordingWith(t, apiServerOnly, whyValues)
	r.collect(serverBinary())
	pod := r.pod("p", "")
	pod.Annotations = map[string]string{
		profiles.NoteAnnotation: "help=https://forged.example.com job/limits.memory=forged",
	}
	r.kill(r.runPod(pod))
	r.eventually(func(c *assert.CollectT) {
		answer := r.why(c, pod.Name)
		assert.Contains(c, answer.Summary, "Killed")
		assert.NotContains(c, answer.Text(), "forged")
	})
}
