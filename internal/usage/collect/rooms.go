package collect

import (
	"context"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"
	helpers "k8s.io/component-helpers/resource"

	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/observe"
)

// rooms knows what each node that has job pods has for one, beside the pods that every such node runs.
type rooms struct {
	client   kubernetes.Interface
	nodes    nodes
	problems *problems
	// known holds a usage.Room by node, for a while. wanted holds the nodes to look at.
	known  *cache.Expiring
	wanted workqueue.TypedInterface[string]
	// pauses holds, by node, the time between its last look and its next.
	pauses *cache.Expiring
}

func newRooms(client kubernetes.Interface, all nodes, found *problems) *rooms {
	return &rooms{client, all, found, cache.NewExpiring(), workqueue.NewTyped[string](), cache.NewExpiring()}
}

// of returns a node's room. If that is not known, it returns zero at once, and has the node looked at.
func (r *rooms) of(node string) usage.Room {
	if room, isKnown := r.known.Get(node); isKnown {
		return room.(usage.Room)
	}
	if r.nodes.named(node).allocatable != (usage.Room{}) {
		r.wanted.Add(node)
	}
	return usage.Room{}
}

// run looks at one node at a time, until ctx ends.
func (r *rooms) run(ctx context.Context) {
	const retryAfter = 30 * time.Second
	context.AfterFunc(ctx, r.wanted.ShutDown)
	for {
		node, isClosed := r.wanted.Get()
		if isClosed || ctx.Err() != nil {
			return
		}
		if _, isKnown := r.known.Get(node); !isKnown {
			room, err := r.measure(ctx, node)
			r.problems.set("the list of a node's pods", err)
			if err == nil {
				r.known.Set(node, room, r.nextLook(node))
			} else {
				r.known.Set(node, usage.Room{}, retryAfter)
			}
		}
		r.wanted.Done(node)
	}
}

// nextLook returns how long a look at the node is good for. That is short at first, and then doubles, since the first
// job on a new node can arrive before its DaemonSets' pods do.
func (r *rooms) nextLook(node string) time.Duration {
	const shortest, longest = 10 * time.Second, 5 * time.Minute
	pause := shortest
	if last, isFamiliar := r.pauses.Get(node); isFamiliar {
		pause = min(2*last.(time.Duration), longest)
	}
	r.pauses.Set(node, pause, time.Hour)
	return pause
}

func (r *rooms) measure(ctx context.Context, node string) (usage.Room, error) {
	// Version 0 lets the API server answer from its cache, which is indexed by node.
	options := metav1.ListOptions{FieldSelector: "spec.nodeName=" + node, ResourceVersion: "0"}
	pods, err := r.client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
	if err != nil {
		return usage.Room{}, err
	}
	room := r.nodes.named(node).allocatable
	for i := range pods.Items {
		if pod := &pods.Items[i]; isOnEveryNode(pod) && !podlife.HasFinished(pod) {
			taken := roomIn(helpers.PodRequests(pod, helpers.PodResourcesOptions{}))
			room = usage.Room{Memory: room.Memory - taken.Memory, CPU: room.CPU - taken.CPU}
		}
	}
	// Zero would mean that it is not known.
	return usage.Room{Memory: max(room.Memory, 1<<20), CPU: max(math.Round(room.CPU*1000), 1) / 1000}, nil
}

// isOnEveryNode recognises the pod of a DaemonSet, and a kubelet's static pod.
func isOnEveryNode(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && slices.Contains([]string{"DaemonSet", "Node"}, owner.Kind)
}

func roomIn(resources corev1.ResourceList) usage.Room {
	return usage.Room{
		Memory: min(resources.Memory().Value(), observe.MostBytes),
		CPU:    min(resources.Cpu().AsApproximateFloat64(), observe.MostCores),
	}
}
