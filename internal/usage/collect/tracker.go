package collect

import (
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/tools/cache"

	"github.com/podtailor/podtailor/internal/usage"
)

// tracked is a pod as it was last seen, and a meter for each of its containers.
type tracked struct {
	jobPod
	meters []meter
}

// runs returns a run for each container that started. A container that was still running is taken to end at podEnd.
func (t *tracked) runs(podEnd time.Time) (rows []usage.Row) {
	for i, c := range t.containers {
		if c.Start.IsZero() {
			continue
		}
		if c.end.IsZero() {
			c.end = podEnd
		}
		c.Seconds = max(0, c.end.Sub(c.Start).Seconds())
		c.OOMKilled = c.OOMKilled || t.meters[i].oomKilled
		c.MemPeak, c.CPUSeconds = t.meters[i].result(c.Start, c.end)
		rows = append(rows, c.Row)
	}
	return rows
}

// update takes in a newer state of the pod. It keeps the facts that the newer status has lost, as happens to a
// container that the kubelet can no longer find.
func (t *tracked) update(pod *jobPod) {
	earlier := t.containers
	t.jobPod = *pod
	t.containers = slices.Clone(pod.containers)
	if len(earlier) != len(t.containers) {
		t.meters = make([]meter, len(t.containers))
		return
	}
	for i := range t.containers {
		was, is := &earlier[i], &t.containers[i]
		// A runner may change the pod's labels and annotations later, but admission looks the job up by the first ones.
		is.Job = was.Job
		is.OOMKilled = is.OOMKilled || was.OOMKilled
		switch {
		case is.Start.IsZero():
			is.Start, is.id = was.Start, was.id
		case is.id != was.id:
			// The container has restarted, so its counters and the kernel's peak begin again from zero.
			t.meters[i].last = reading{}
		}
	}
}

// read gives a reading to the meter of the container that it is about.
func (t *tracked) read(key seriesKey, r reading) {
	for i := range t.containers {
		if key.isOf(&t.containers[i]) {
			t.meters[i].add(r)
		}
	}
}

// tracker follows the pods that have not ended.
type tracker struct {
	// onEnd is given each pod once, when it ends, and then owns it. onNode is called when a node gets its first pod.
	// Neither may block.
	onEnd  func(pod *tracked, at time.Time)
	onNode func(node string)

	mu     sync.Mutex
	byNode map[string]map[cache.ObjectName]*tracked
}

func newTracker() *tracker {
	return &tracker{byNode: map[string]map[cache.ObjectName]*tracked{}}
}

// change takes in a pod's new state, and hands the pod to onEnd if it has ended or is deleted. before is its previous
// state, or nil if the pod is new to us.
func (t *tracker) change(before, now *jobPod, isDeleted bool) {
	if before != nil && before.UID != now.UID {
		t.change(before, before, true) // The watch missed its deletion.
		before = nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	name := cache.MetaObjectToName(now)
	pod := t.byNode[now.node][name]
	hasContainers := len(now.containers) > 0
	if pod == nil {
		isRecorded := before != nil && before.hasEnded
		if !hasContainers || isRecorded {
			return
		}
		pod = &tracked{}
	}
	if hasContainers {
		pod.update(now)
	}
	if now.hasEnded || isDeleted {
		delete(t.byNode[now.node], name)
		t.onEnd(pod, time.Now())
		return
	}
	if t.byNode[now.node] == nil {
		t.byNode[now.node] = map[cache.ObjectName]*tracked{}
		t.onNode(now.node)
	}
	t.byNode[now.node][name] = pod
}

// release forgets a node that has no pod left, and reports whether it did.
func (t *tracker) release(node string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.byNode[node]) > 0 {
		return false
	}
	delete(t.byNode, node)
	return true
}

// podsOn returns the names of a node's pods, without their namespaces.
func (t *tracker) podsOn(node string) map[string]bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	names := map[string]bool{}
	for name := range t.byNode[node] {
		names[name.Name] = true
	}
	return names
}

// read gives a node's readings to the pods on that node. What a node says of any other pod is ignored.
func (t *tracker) read(node string, readings map[seriesKey]*reading) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, r := range readings {
		if pod := t.byNode[node][cache.NewObjectName(key.namespace, key.pod)]; pod != nil {
			pod.read(key, *r)
		}
	}
}
