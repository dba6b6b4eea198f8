package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/cluster/kube"
)

const (
	manyProfiles   = 5000
	manyNamespaces = 2000
	manyPods       = 10000
)

// scale compares the first cluster's server with one on a large cluster, where each profile has its own ConfigMap.
func (b *bench) scale(ctx context.Context) error {
	large, err := b.startCluster(ctx)
	if err != nil {
		return err
	}
	// The captured reviews name the floor's namespace.
	err = errors.Join(
		large.AddNamespace(ctx, metav1.ObjectMeta{Name: floor}),
		large.AddNamespace(ctx, metav1.ObjectMeta{Name: cluster.Namespace}),
	)
	if err != nil {
		return err
	}
	err = repeat(clients, manyProfiles+manyNamespaces, func(i int) error {
		name := "gradle-heavy" + strings.TrimPrefix("-"+strconv.Itoa(i), "-0")
		if i < manyProfiles {
			text := strings.Replace(profileText, "name: gradle-heavy", "name: "+name, 1)
			return large.Objects.Create(ctx, profileObject(name, text))
		}
		return large.Objects.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	})
	// The selector matches no namespace, so that the pods below are created quickly.
	const values = "{prune: {enabled: true}, webhook: {namespaceSelector: {matchLabels: {none: none}}}}"
	err = errors.Join(err, large.HelmRelease(ctx, "install", values))
	if err != nil {
		return err
	}
	fmt.Printf("\n%d profiles and %d namespaces\n", manyProfiles, manyNamespaces)
	if err := b.manyProfiles(ctx, large); err != nil {
		return err
	}
	fmt.Printf("\nThe same, with pruning on and %d job pods of 10 KB\n", manyPods)
	return b.manyPods(ctx, large)
}

func (b *bench) manyProfiles(ctx context.Context, large *cluster.Cluster) error {
	start := time.Now()
	ours, replica, err := startPodtailor(ctx, large, "--prune=false")
	if err != nil {
		return err
	}
	defer ours.End(os.Kill)
	atMost("seconds until ready", time.Since(start).Seconds(), 5)
	if err := awaitLog(ctx, ours, `"msg":"profile changed"`, manyProfiles); err != nil {
		return err
	}

	servers := map[string]*server{"large": ours, "small": b.servers[podtailor]}
	for _, pod := range b.samples {
		// The runs are long, because a larger heap is collected less often but at greater cost.
		results, err := interleave([]string{"large", "small"}, 9, func(arm string) (float64, error) {
			return servers[arm].cpuPerPod(ctx, pod, 2400/pod.cost)
		})
		if err != nil {
			return err
		}
		atMost("CPU per "+pod.name+" pod / the same with one profile", results.ratio("large", "small"), 1.1)
	}

	parsed := func() float64 {
		count, scrapeErr := sumOf(replica, "podtailor_sources_parsed_total", "")
		err = errors.Join(err, scrapeErr)
		return count
	}
	before := parsed()
	err = errors.Join(
		err,
		large.Objects.Update(ctx, profileObject("gradle-heavy-1", "name: gradle-heavy-1")),
		awaitLog(ctx, ours, "runner_profile.update", 1),
	)
	atMost("objects parsed for one edit", parsed()-before, 1)
	peak, peakErr := ours.peakMemory()
	fmt.Printf("  peak resident memory: %.0f MiB\n", peak)
	return errors.Join(err, peakErr)
}

func (b *bench) manyPods(ctx context.Context, large *cluster.Cluster) error {
	pod := b.samples[0].json
	err := repeat(clients, manyPods, func(i int) error {
		renamed := bytes.Replace(pod, []byte("x7k2p"), []byte(strconv.Itoa(i)), 1)
		request := large.Client.CoreV1().RESTClient().Post().Namespace(floor).Resource("pods")
		return request.SetHeader("Content-Type", "application/json").Body(renamed).Do(ctx).Error()
	})
	const pruned = "apiVersion: v1\nkind: Namespace\n" +
		"metadata: {name: " + floor + ", annotations: {gocdnext.io/prune-after: 7d}}"
	err = errors.Join(err, large.Apply(ctx, pruned))
	if err != nil {
		return err
	}
	ours, _, err := startPodtailor(ctx, large, "--leader-elect=false")
	if err != nil {
		return err
	}
	err = awaitLog(ctx, ours, `"jobPods":`+strconv.Itoa(manyPods), 1)
	if err == nil {
		err = repeat(clients, 4000, func(i int) error { return ours.admit(ctx, b.samples[i%2]) })
	}
	return errors.Join(err, withinChartsLimit(ctx, large, ours))
}

// withinChartsLimit prints the server's peak memory against the memory limit of its Deployment.
func withinChartsLimit(ctx context.Context, c *cluster.Cluster, ours *server) error {
	peak, peakErr := ours.peakMemory()
	deployment, err := c.Client.AppsV1().Deployments(cluster.Namespace).Get(ctx, kube.AppName, metav1.GetOptions{})
	err = errors.Join(err, peakErr)
	if err == nil {
		limit := deployment.Spec.Template.Spec.Containers[0].Resources.Limits.Memory()
		atMost("peak resident MiB, against the chart's limit", peak, float64(limit.Value()>>20))
	}
	return err
}

func awaitLog(ctx context.Context, s *server, text string, count int) error {
	return cluster.Await(ctx, 10*time.Minute, func() error {
		if seen := strings.Count(s.Log(), text); seen < count {
			time.Sleep(time.Second)
			return fmt.Errorf("the log has %s %d times, not %d", text, seen, count)
		}
		return nil
	})
}
