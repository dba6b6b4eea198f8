package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/api"
	"github.com/podtailor/podtailor/internal/usage/store/runsfile"
	"github.com/podtailor/podtailor/pkg/profiles"
)

const manyKubelets, deadKubelets = 500, 10

// collector measures a minute in which a tenth of the pods end, and a few kubelets take requests but never answer.
func (b *bench) collector(ctx context.Context) error {
	c, err := b.startCluster(ctx)
	if err != nil {
		return err
	}
	// The selector matches no namespace, so that the pods are created quickly.
	const values = "{usage: {enabled: true, kubeletInsecureTLS: true}, " +
		"webhook: {namespaceSelector: {matchLabels: {none: none}}}}"
	err = errors.Join(c.HelmRelease(ctx, "install", values), c.AddNamespace(ctx, metav1.ObjectMeta{Name: podtailor}))
	kubelets := make([]*cluster.Kubelet, manyKubelets)
	for i := 0; i < len(kubelets) && err == nil; i++ {
		kubelets[i], err = c.SimulateKubelet(ctx, "node-"+strconv.Itoa(i), 80)
		defer kubelets[i].Close()
	}
	if err != nil {
		return err
	}
	var jobs []usage.Job
	for i := range manyPods {
		jobs = append(jobs, usage.Job{
			Namespace: podtailor,
			Profile:   "small",
			Project:   "acme/app",
			Name:      "test-" + strconv.Itoa(i),
			Container: "build",
		})
	}
	err = errors.Join(storeRuns(ctx, c, jobs), repeat(clients, manyPods, func(i int) error {
		return kubelets[i%manyKubelets].Run(ctx, gitlabPod(i), time.Now().Add(-time.Minute), 100<<20)
	}))
	if err != nil {
		return err
	}
	for _, kubelet := range kubelets[:deadKubelets] {
		kubelet.Die()
	}
	collector, err := c.StartCollector(
		ctx,
		tools.Path("bin", "webhook"),
		"--database",
		filepath.Join(c.Dir, "record.db"),
	)
	if err != nil {
		return err
	}
	defer collector.End(os.Kill)
	fmt.Printf(
		"\nThe collector, with %d kubelets, of which %d are dead, and %d job pods of two containers\n",
		manyKubelets,
		deadKubelets,
		manyPods,
	)
	return measureCollector(ctx, c, collector, kubelets[deadKubelets:])
}

func gitlabPod(i int) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: podtailor,
			Name:      "runner-x7k2p-project-42-concurrent-" + strconv.Itoa(i),
			Labels:    map[string]string{profiles.ProfileLabel: "small"},
			Annotations: map[string]string{
				"job.runner.gitlab.com/id":   strconv.Itoa(i),
				"job.runner.gitlab.com/name": "test-" + strconv.Itoa(i),
				"job.runner.gitlab.com/url":  "https://gitlab.example.com/acme/app/-/jobs/" + strconv.Itoa(i),
			},
		},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{
				{Name: "build", Image: "golang:1"},
				{Name: "helper", Image: "gitlab-runner-helper:x86_64-latest"},
			},
		},
	}
}

func measureCollector(
	ctx context.Context,
	c *cluster.Cluster,
	collector *cluster.Replica,
	live []*cluster.Kubelet,
) error {
	const ending, period = manyPods / 10, time.Minute
	err := cluster.Await(ctx, 3*time.Minute, func() error {
		for _, kubelet := range live {
			if kubelet.Readings() < 2 {
				return errors.New("a kubelet has not been read: " + collector.Log())
			}
		}
		return nil
	})
	process := &server{Process: collector.Process}
	cpuBefore, cpuErr := process.cpuTime()
	writesBefore, writesErr := requestsOf(collector, "PUT|POST")
	start := time.Now()
	for i := 0; i < ending && err == nil; i++ {
		time.Sleep(time.Until(start.Add(period * time.Duration(i) / ending)))
		err = c.Objects.Delete(ctx, gitlabPod(i), client.GracePeriodSeconds(0))
	}
	cpu, cpuAfterErr := process.cpuTime()
	writes, writesAfterErr := requestsOf(collector, "PUT|POST")
	seconds := time.Since(start).Seconds()
	var longest time.Duration
	for _, kubelet := range live {
		longest = max(longest, kubelet.LongestWait(start))
	}
	err = errors.Join(err, cpuErr, writesErr, cpuAfterErr, writesAfterErr)
	if err != nil {
		return err
	}
	atMost("cores", (cpu-cpuBefore).Seconds()/seconds, 1)
	atMost("writes a second to the API server", (writes-writesBefore)/seconds, 5)
	atMost("seconds between two readings of a live kubelet, which is due every 10", longest.Seconds(), 12)

	stopped := time.Now()
	err = awaitRecord(ctx, collector, manyPods-ending)
	if err != nil {
		return err
	}
	atMost("seconds from the last pod's end until the record had it", time.Since(stopped).Seconds(), 5)
	// Each pod on a live kubelet has two runs.
	wanted := float64(2 * ending * len(live) / manyKubelets)
	err = cluster.Await(ctx, 5*time.Minute, func() error {
		time.Sleep(time.Second)
		recorded, err := sumOf(collector, "podtailor_usage_runs_total", `\{measured="true".*\}`)
		if err != nil || recorded != wanted {
			return errors.Join(fmt.Errorf("%.0f runs are recorded as measured, not %.0f", recorded, wanted), err)
		}
		return nil
	})
	delay := time.Since(stopped)
	fmt.Printf(
		"  all %.0f measured runs were in the ConfigMaps %.0f s after the last had ended\n",
		wanted,
		delay.Seconds(),
	)
	err = errors.Join(err, countRecord(ctx, collector, start, ending))
	peak, peakErr := process.peakMemory()
	atMost("peak resident MiB", peak, 256)
	return errors.Join(err, peakErr)
}

// awaitRecord waits until the record has only that many pods that are still at work.
func awaitRecord(ctx context.Context, collector *cluster.Replica, live int) error {
	return cluster.Await(ctx, time.Minute, func() error {
		coverage, err := clientOf(collector).Coverage(ctx, usage.Period{})
		if err == nil && coverage.Live != live {
			err = fmt.Errorf("%d pods are on record as still at work, not %d", coverage.Live, live)
		}
		return err
	})
}

// countRecord checks that the record has that many whole pods, beside the partial ones from the ConfigMaps.
func countRecord(ctx context.Context, collector *cluster.Replica, endedSince time.Time, want int) error {
	export, err := clientOf(collector).Runs(ctx, usage.Period{From: endedSince.Add(-time.Hour)})
	if err != nil {
		return err
	}
	defer export.Close()
	file, err := runsfile.Open("the export", export, 0)
	if err != nil {
		return err
	}
	whole := 0
	for pod, err := range file.Pods() {
		if err != nil {
			return err
		}
		if !pod.IsPartial {
			whole++
		}
	}
	if whole != want {
		return fmt.Errorf("the record has %d of the %d pods that ended", whole, want)
	}
	fmt.Printf("  the record has each of the %d pods that ended, once\n", want)
	return nil
}

func clientOf(collector *cluster.Replica) api.Client {
	return api.Client{URL: "http://" + collector.APIAddress}
}

// sumOf adds up those series of a metric whose labels match the pattern.
func sumOf(process *cluster.Replica, metric, labels string) (sum float64, err error) {
	text, err := process.Metrics()
	// A metric that has been renamed must not count as zero, which would meet every upper target.
	if !strings.Contains(text, "# TYPE "+metric+" ") {
		return 0, errors.Join(err, fmt.Errorf("the process has no metric %s", metric))
	}
	for _, match := range regexp.MustCompile(`(?m)^`+metric+labels+` (\S+)$`).FindAllStringSubmatch(text, -1) {
		value, parseErr := strconv.ParseFloat(match[1], 64)
		sum += value
		err = errors.Join(err, parseErr)
	}
	return sum, err
}
