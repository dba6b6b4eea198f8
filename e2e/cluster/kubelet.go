package cluster

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Kubelet simulates a kubelet on loopback. It serves only the container metrics that the usage collector reads.
type Kubelet struct {
	*httptest.Server
	api  *Cluster
	name string
	// others is how many more series each container has, which the collector must skip.
	others int

	mu     sync.Mutex
	answer []byte
	isDead bool
	readAt []time.Time
}

// SimulateKubelet starts a simulated kubelet, and adds a Node that points to it. otherSeries is how many series each
// container has beside those that the collector reads; a real kubelet has about 80.
func (c *Cluster) SimulateKubelet(ctx context.Context, name string, otherSeries int) (*Kubelet, error) {
	k := &Kubelet{api: c, name: name, others: otherSeries}
	k.Server = httptest.NewTLSServer(k)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(k.Listener.Addr().(*net.TCPAddr).Port)
	return k, c.Objects.Create(ctx, node)
}

// Run creates the pod on this node, and reports each container as running since start and using that many bytes.
func (k *Kubelet) Run(ctx context.Context, pod *corev1.Pod, start time.Time, memory int64) error {
	pod.Spec.NodeName = k.name
	if err := k.api.Objects.Create(ctx, pod); err != nil {
		return err
	}
	var lines []byte
	pod.Status.Phase = corev1.PodRunning
	for _, c := range pod.Spec.Containers {
		id := fmt.Sprintf("%s-%s", pod.UID, c.Name)
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name:        c.Name,
			ContainerID: "containerd://" + id,
			State: corev1.ContainerState{
				Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(start)},
			},
		})
		series := map[string]int64{
			"memory_max_usage_bytes":           memory,
			"memory_usage_bytes":               memory,
			"memory_rss":                       memory,
			"memory_cache":                     0,
			"cpu_usage_seconds_total":          30,
			"memory_total_active_file_bytes":   0,
			"memory_total_inactive_file_bytes": 0,
			"oom_events_total":                 0,
			"memory_failures_total":            memory >> 12,
		}
		for i := range k.others {
			series["other_"+strconv.Itoa(i)] = 1
		}
		cgroup := fmt.Sprintf("/kubepods/burstable/pod%s/%s", pod.UID, id)
		labels := fmt.Sprintf(`container=%q,id="%s",image=%q,name=%q,namespace=%q,pod=%q`,
			c.Name, cgroup, c.Image, id, pod.Namespace, pod.Name)
		for name, value := range series {
			lines = fmt.Appendf(lines, "container_%s{%s} %d\n", name, labels, value)
		}
	}
	k.mu.Lock()
	k.answer = append(k.answer, lines...)
	k.mu.Unlock()
	return k.api.Objects.Status().Update(ctx, pod)
}

func (k *Kubelet) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	k.mu.Lock()
	answer := k.answer
	isDead := k.isDead
	k.readAt = append(k.readAt, time.Now())
	k.mu.Unlock()
	if isDead {
		<-r.Context().Done()
		return
	}
	_, _ = w.Write(answer) // The collector reports a failure.
}

// Die makes the kubelet accept requests and never answer them.
func (k *Kubelet) Die() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.isDead = true
}

// Readings counts the requests that the kubelet has had.
func (k *Kubelet) Readings() int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return len(k.readAt)
}

// LongestWait returns the longest time that the kubelet went without a request, from since until now.
func (k *Kubelet) LongestWait(since time.Time) (longest time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, at := range k.readAt {
		if at.After(since) {
			longest = max(longest, at.Sub(since))
			since = at
		}
	}
	return max(longest, time.Since(since))
}
