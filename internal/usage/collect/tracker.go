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

// runs returns one for each container that started. One that was still running ended with its pod.
func (t *tracked) runs(podEnd time.Time) (rows []usage.Row) {
	for i, c := range t.containers {
		if c.Start.IsZero() {
			continue
		}
		if c.end.IsZero() {
			c.end = podEnd
		}
		c.Seconds, c.OOMKilled = max(0, c.end.Sub(c.Start).Seconds()), c.OOMKilled || t.meters[i].oomKilled
		c.MemPeak, c.CPUSeconds = t.meters[i].result(c.Start, c.end)
		rows = append(rows, c.Row)
	}
	return rows
}

// update keeps what a later status has lost, as it does for a container that the kubelet can no longer find.
func (t *tracked) update(pod *jobPod) {
	earlier := t.containers
	t.jobPod, t.containers = *pod, slices.Clone(pod.containers)
	if len(earlier) != len(t.containers) {
		t.meters = make([]meter, len(t.containers))
		return
	}
	for i := range t.containers {
		was, is := &earlier[i], &t.containers[i]
		// A runner may change the pod's marks later, but admission looks the job up by the first.
		is.Job, is.OOMKilled = was.Job, is.OOMKilled || was.OOMKilled
		switch {
		case is.Start.IsZero():
			is.Start, is.id = was.Start, was.id
		case is.id != was.id:
			t.meters[i].last = reading{}
		}
	}
}

func (t *tracked) read(key seriesKey, r reading) {
	for i := range t.containers {
		if key.isOf(&t.containers[i]) {
			t.meters[i].add(r)
		}
	}
}

// tracker follows the pods that have not ended.
type tracker struct {
	// onEnd is given each pod once, and then owns it. onNode is called when a node gets its first pod. Neither may block.
	onEnd  func(pod *tracked, at time.Time)
	onNode func(node string)

	mu     sync.Mutex
	byNode map[string]map[cache.ObjectName]*tracked
}

// change takes nil for before if the pod is new to us.
func (t *tracker) change(before, now *jobPod, isDeleted bool) {
	if before != nil && before.UID != now.UID {
		t.change(before, before, true) // The watch missed its deletion.
		before = nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	name := cache.MetaObjectToName(now)
	pod := t.byNode[now.node][name]
	switch {
	case pod == nil && (len(now.containers) == 0 || before != nil && before.hasEnded):
		return
	case pod == nil:
		pod = &tracked{}
		fallthrough
	case len(now.containers) > 0:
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

// read takes what a node says of its own pods, and of no others.
func (t *tracker) read(node string, readings map[seriesKey]*reading) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, r := range readings {
		if pod := t.byNode[node][cache.NewObjectName(key.namespace, key.pod)]; pod != nil {
			pod.read(key, *r)
		}
	}
}
