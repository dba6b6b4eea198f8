package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/cluster/pools"
	"github.com/podtailor/podtailor/pkg/mutate"
)

const (
	cached     = "cached"
	cacheField = `caches: [{name: go, path: /cache, size: 1Gi, volumes: 200, jobs: [{requesters: ["**"], runner: gitlab}]}]`
	diskClass  = `{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: example.com/none,
  metadata: {name: disks, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}`
)

// lendingBench is a cluster of its own, on which caches are lent. A dry run takes no cache, so its pods are stored.
type lendingBench struct {
	bench
	// pods counts those that have been made, to name the next.
	pods atomic.Int64
}

// caches measures what lending costs.
func (b *bench) caches(ctx context.Context) error {
	c, err := b.startCluster(ctx)
	if err != nil {
		return err
	}
	err = errors.Join(
		c.AddNamespace(ctx, metav1.ObjectMeta{Name: podtailor}),
		// The captured reviews name the floor's namespace.
		c.AddNamespace(ctx, metav1.ObjectMeta{Name: floor}),
		c.Apply(ctx, diskClass),
		c.HelmRelease(ctx, "install", "caches: {namespaces: ['*']}"),
	)
	if err != nil {
		return err
	}
	leader, _, err := startPodtailor(ctx, c)
	if err != nil {
		return err
	}
	defer leader.End(os.Kill)
	err = errors.Join(
		c.Objects.Create(ctx, profileObject("plain", profileText)),
		c.Objects.Create(
			ctx,
			profileObject(cached, strings.ReplaceAll(profileText, "gradle-heavy", cached)+cacheField),
		),
	)
	if err != nil {
		return err
	}
	l := &lendingBench{bench: bench{Cluster: c, samples: b.samples}}
	if err := l.burst(ctx); err != nil {
		return err
	}
	// From here on the API server calls the leader directly, as it does in the other measures.
	if err := l.register(ctx, podtailor, leader.address, nil); err != nil {
		return err
	}
	if err := errors.Join(l.compareCreates(ctx), b.compareServers(ctx, leader)); err != nil {
		return err
	}
	return l.manyClaims(ctx, leader)
}

// encode returns a new pod of this profile and project.
func (l *lendingBench) encode(profile string, project int64) ([]byte, error) {
	var pod corev1.Pod
	encoded, err := asSharedFleetSends(l.samples[0].json, profile)
	if err := errors.Join(err, json.Unmarshal(encoded, &pod)); err != nil {
		return nil, err
	}
	pod.Name = "job-" + strconv.FormatInt(l.pods.Add(1), 10)
	pod.Labels["project.runner.gitlab.com/id"] = strconv.FormatInt(project, 10)
	return json.Marshal(pod)
}

// store creates a pod of this profile and project, and returns it with the seconds that the API server took.
func (l *lendingBench) store(ctx context.Context, profile string, project int64) (*corev1.Pod, float64, error) {
	encoded, err := l.encode(profile, project)
	if err != nil {
		return nil, 0, err
	}
	start := time.Now()
	result := l.Client.CoreV1().RESTClient().Post().Namespace(podtailor).Resource("pods").
		SetHeader("Content-Type", "application/json").Body(encoded).Do(ctx)
	seconds := time.Since(start).Seconds()
	pod := &corev1.Pod{}
	return pod, seconds, result.Into(pod)
}

// claimOf returns the claim that a pod has been lent, or "".
func claimOf(pod *corev1.Pod) string {
	if loans := mutate.LoansOf(pod); len(loans) > 0 {
		return loans[0].Claim
	}
	return ""
}

// awaitIdle waits until the leader has taken back the claim that a pod had.
func awaitIdle(ctx context.Context, c *cluster.Cluster, pod *corev1.Pod) error {
	if claimOf(pod) == "" {
		return fmt.Errorf("pod %s got no claim: %v", pod.Name, mutate.LoansOf(pod))
	}
	return cluster.Await(ctx, time.Minute, func() error {
		claim, err := c.Client.CoreV1().
			PersistentVolumeClaims(pod.Namespace).
			Get(ctx, claimOf(pod), metav1.GetOptions{})
		if err == nil && pools.Read(claim).IsLent {
			return errors.New("the claim is still lent")
		}
		return err
	})
}

// burst creates many pods of one pool at once, through two replicas.
func (l *lendingBench) burst(ctx context.Context) error {
	const count = 200
	second, _, err := startPodtailor(ctx, l.Cluster)
	if err != nil {
		return err
	}
	defer second.End(os.Kill)
	seconds, claims, failures := make([]float64, count), make([]string, count), make([]error, count)
	err = repeat(count, count, func(i int) error {
		var pod *corev1.Pod
		pod, seconds[i], failures[i] = l.store(ctx, cached, 1)
		if failures[i] == nil {
			claims[i] = claimOf(pod)
		}
		return nil
	})
	claims = slices.DeleteFunc(claims, func(claim string) bool { return claim == "" })
	distinct := slices.Compact(slices.Sorted(slices.Values(claims)))
	failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil })
	fmt.Printf(
		"\n%d creates at once for one pool, through two replicas: %d got a claim, and the slowest took %.1f s in all\n",
		count,
		len(claims),
		slices.Max(seconds),
	)
	if len(failures) > 0 {
		fmt.Println("  the first failure:", failures[0])
	}
	// A call that outlasts the webhook's timeout fails its create.
	atMost("creates that failed", float64(len(failures)), 0)
	atMost("claims that were lent twice", float64(len(claims)-len(distinct)), 0)
	return err
}

// compareCreates times the creation of a pod that takes an idle claim, and of one that needs a new claim, against one
// of the plain profile.
func (l *lendingBench) compareCreates(ctx context.Context) error {
	const plain, idle, fresh = "plain", "an idle claim", "a new claim"
	results, err := interleave([]string{plain, idle, fresh}, 100, func(arm string) (float64, error) {
		name := map[string]string{plain: profile().Name, idle: cached, fresh: cached}[arm]
		project := map[string]int64{idle: 2, fresh: 1000 + l.pods.Load()}[arm]
		pod, seconds, err := l.store(ctx, name, project)
		if err != nil {
			return 0, err
		}
		err = l.Objects.Delete(ctx, pod)
		if arm != plain {
			err = errors.Join(err, awaitIdle(ctx, l.Cluster, pod))
		}
		// Every arm then begins with the cluster equally quiet.
		time.Sleep(100 * time.Millisecond)
		return seconds * 1000, err
	})
	if err != nil {
		return err
	}
	fmt.Printf("\nStored pod creation p50, 10 KB pod: %.1f ms plain, %.1f ms with %s, and %.1f ms with %s\n",
		median(results[plain]), median(results[idle]), idle, median(results[fresh]), fresh)
	atMost(idle+" / plain", results.ratio(idle, plain), 2)
	atMost(fresh+" / plain", results.ratio(fresh, plain), 2)
	return nil
}

// compareServers shows whether a profile with no cache pays for the caches of others.
func (b *bench) compareServers(ctx context.Context, lending *server) error {
	servers := map[string]*server{"lending": lending, "plain": b.servers[podtailor]}
	results, err := interleave([]string{"lending", "plain"}, 15, func(arm string) (float64, error) {
		return servers[arm].cpuPerPod(ctx, b.samples[0], 1200)
	})
	if err == nil {
		atMost(
			"CPU for a pod with no cache, on a server that lends / one that does not",
			results.ratio("lending", "plain"),
			1.03,
		)
	}
	return err
}

// manyClaims has the leader admit a large fleet's pods, and then starts a replica that has to list them all.
func (l *lendingBench) manyClaims(ctx context.Context, leader *server) error {
	const claims, perPool = 5000, 4
	err := repeat(clients, manyPods, func(i int) error {
		name := profile().Name
		if i < claims {
			name = cached
		}
		_, _, err := l.store(ctx, name, int64(100_000+i/perPool))
		return err
	})
	stored, listErr := pools.API{Client: l.Client}.List(ctx, podtailor)
	if err := errors.Join(err, listErr); err != nil {
		return err
	}
	fmt.Printf(
		"\n%d claims and over %d job pods: the leader that admitted them, and then a new replica\n",
		len(stored),
		manyPods,
	)
	err = withinChartsLimit(ctx, l.Cluster, leader)
	late, _, startErr := startPodtailor(ctx, l.Cluster)
	if startErr != nil {
		return errors.Join(err, startErr)
	}
	defer late.End(os.Kill)
	if err := errors.Join(err, l.register(ctx, podtailor, late.address, nil)); err != nil {
		return err
	}
	leader.End(os.Kill)
	// It lends only once it has listed everything.
	err = cluster.Await(ctx, 5*time.Minute, func() error {
		pod, _, err := l.store(ctx, cached, 3)
		if err == nil && claimOf(pod) == "" {
			time.Sleep(time.Second)
			return errors.New("the new replica lends no claim")
		}
		return err
	})
	return errors.Join(err, withinChartsLimit(ctx, l.Cluster, late))
}
