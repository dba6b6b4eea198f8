package collect

import (
	"cmp"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/podtailor/podtailor/internal/usage"
)

// tracker follows the pods that have neither finished nor gone.
type tracker struct {
	// onChange is shown a pod each time that its record should be saved. onEnd is given each pod once, when it has
	// finished or gone, and then owns it. onNode is called when a node gets its first pod. None may block.
	onChange func(pod *tracked)
	onEnd    func(pod *tracked)
	onNode   func(node string)
	// labelsOf and roomOf describe a node, and jobOf gives the job of an ARC pod, as far as they are known.
	labelsOf func(node string) usage.Pairs
	roomOf   func(node string) usage.Room
	jobOf    func(namespace string, link arcLink) *arcJob
	clock    func() time.Time
	// lastContact returns up to when no event was missed, before the pods were last listed.
	lastContact func() time.Time

	mu     sync.Mutex
	byUID  map[types.UID]*tracked
	byNode map[string]map[cache.ObjectName]*tracked
}

func newTracker() *tracker {
	return &tracker{
		clock:  time.Now,
		byUID:  map[types.UID]*tracked{},
		byNode: map[string]map[cache.ObjectName]*tracked{},
	}
}

// change takes in a pod's new state, and hands the pod to onEnd if it has finished or is deleted. before is its
// previous state, or nil if the pod is new to us.
func (t *tracker) change(before, state *jobPod, isDeleted bool) {
	if before != nil && before.UID != state.UID {
		t.vanish(before)
		before = nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	pod, now := t.byUID[state.UID], t.clock()
	if pod == nil && before != nil && before.hasFinished {
		return // It has been recorded.
	}
	if pod == nil {
		pod = &tracked{firstSeen: now}
	}
	pod.update(state, now)
	t.learnAround(pod)
	name, node := cache.MetaObjectToName(state), state.Facts.Node
	if state.hasFinished || isDeleted {
		pod.end(now)
		t.handOver(pod)
		return
	}
	t.byUID[state.UID] = pod
	pod.wasFollowed = true
	if node != "" {
		if t.byNode[node] == nil {
			t.byNode[node] = map[cache.ObjectName]*tracked{}
			t.onNode(node)
		}
		t.byNode[node][name] = pod
	}
	t.save(pod, now)
}

// vanish ends a pod whose deletion the watch has missed.
func (t *tracker) vanish(last *jobPod) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if pod := t.byUID[last.UID]; pod != nil {
		pod.endUnseen(t.lastContact())
		t.handOver(pod)
	}
}

func (t *tracker) handOver(pod *tracked) {
	delete(t.byUID, pod.UID)
	delete(t.byNode[pod.Facts.Node], cache.MetaObjectToName(pod))
	t.onEnd(pod)
}

// learnAround adds what the pod's node and its EphemeralRunner say, which is kept once those are gone. It reports
// whether that was news.
func (t *tracker) learnAround(pod *tracked) (isNews bool) {
	if labels := t.labelsOf(pod.Facts.Node); labels != "" && labels != pod.Facts.NodeLabels {
		pod.Facts.NodeLabels = labels
		isNews = true
	}
	pod.room = cmp.Or(t.roomOf(pod.Facts.Node), pod.room)
	if pod.job == nil || pod.job.began.IsZero() {
		if job := t.jobOf(pod.Namespace, pod.arc); job != nil && (pod.job == nil || *job != *pod.job) {
			pod.job = job
			isNews = true
		}
	}
	return isNews
}

func (t *tracker) save(pod *tracked, now time.Time) {
	pod.savedAt, pod.savedPeaks = now, pod.peaks(now)
	t.onChange(pod)
}

// refresh saves the pods of which more has become known, though they have not changed, or all of them.
func (t *tracker) refresh(all bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.clock()
	for _, pod := range t.byUID {
		isNews := t.learnAround(pod)
		if all || isNews || pod.isWorthSaving(now) {
			t.save(pod, now)
		}
	}
}

// each shows every pod to visit, which must not block.
func (t *tracker) each(visit func(*tracked)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, pod := range t.byUID {
		visit(pod)
	}
}

// snapshot returns the record of a pod that is being followed, or nil.
func (t *tracker) snapshot(uid string) *usage.Pod {
	t.mu.Lock()
	defer t.mu.Unlock()
	if pod := t.byUID[types.UID(uid)]; pod != nil {
		return pod.snapshot(t.clock())
	}
	return nil
}

// has reports whether the pod is being followed.
func (t *tracker) has(uid string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byUID[types.UID(uid)] != nil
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

// containerName names one container of a pod.
type containerName struct{ namespace, pod, container string }

// runtimeIDs holds the runtime's ID of each container that has started.
type runtimeIDs map[containerName]string

func (ids runtimeIDs) add(pod *tracked) {
	for _, c := range pod.Containers {
		if c.RuntimeID != "" {
			ids[containerName{pod.Namespace, pod.Name, c.PodContainer}] = c.RuntimeID
		}
	}
}

// has reports whether the series is about one of the containers. Where the series has an id or a name, the runtime's ID
// must be in one of them, since an earlier container may have had the same pod and container names.
func (ids runtimeIDs) has(key seriesKey) bool {
	id, isKnown := ids[key.containerName]
	isAnonymous := key.id == "" && key.name == ""
	return isKnown && (isAnonymous || strings.Contains(key.id, id) || strings.Contains(key.name, id))
}

// containersOn returns the containers of a node's pods.
func (t *tracker) containersOn(node string) runtimeIDs {
	t.mu.Lock()
	defer t.mu.Unlock()
	ids := runtimeIDs{}
	for _, pod := range t.byNode[node] {
		ids.add(pod)
	}
	return ids
}

// read gives a node's readings to the pods on that node.
func (t *tracker) read(node string, readings map[containerName]*reading) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.clock()
	for name, r := range readings {
		if pod := t.byNode[node][cache.NewObjectName(name.namespace, name.pod)]; pod != nil {
			pod.read(name.container, *r, now)
		}
	}
}
