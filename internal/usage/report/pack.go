package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/podtailor/podtailor/internal/usage"
)

// Packing is what some pods take of nodes of one size, if each goes onto the fullest node that has room.
type Packing struct {
	// NodeHours is the time for which nodes held any pod.
	NodeHours float64 `json:"nodeHours"`
	// Of the Starts, Overfilling took the sum of their node's peaks above its size. TooLarge requested more than a node
	// has, and so got one each.
	Starts      int `json:"starts"`
	Overfilling int `json:"overfillingStarts"`
	TooLarge    int `json:"tooLarge"`
}

// tenant is a pod's stay on a node.
type tenant struct {
	from, until time.Time
	request     usage.Room
	peak        int64
}

func tenantOf(pod *usage.Pod) tenant {
	containers := pod.Requested()
	t := tenant{
		from:    cmp.Or(pod.Scheduled, admittedAt(pod)),
		request: usage.Room{Memory: max(pod.MemRequest, containers.Memory), CPU: max(pod.CPURequest, containers.CPU)},
		peak:    pod.Peak(),
	}
	t.until = slices.MaxFunc(pod.Rows, func(a, b usage.Row) int { return a.End().Compare(b.End()) }).End()
	if pod.KnowsHeld {
		t.until = t.from.Add(time.Duration(pod.HeldSeconds * float64(time.Second)))
	}
	return t
}

// node is one that holds some pods.
type node struct {
	since     time.Time
	pods      int
	requested usage.Room
	peaks     int64
}

// change adds a pod to the node, or with -1 takes it off.
func (n *node) change(t tenant, sign int) {
	n.pods += sign
	n.requested.Memory += int64(sign) * t.request.Memory
	n.requested.CPU += float64(sign) * t.request.CPU
	n.peaks += int64(sign) * t.peak
}

// fullness returns the share of its size that is requested, of whichever resource is scarcer.
func fullness(requested, size usage.Room) float64 {
	share := float64(requested.Memory) / float64(size.Memory)
	if size.CPU > 0 {
		share = max(share, requested.CPU/size.CPU-1e-9) // That forgives floating-point error.
	}
	return share
}

func pack(tenants []tenant, size usage.Room) *Packing {
	tenants = slices.DeleteFunc(tenants, func(t tenant) bool { return !t.until.After(t.from) })
	slices.SortStableFunc(tenants, func(a, b tenant) int { return a.from.Compare(b.from) })
	leaving := make([]int, len(tenants))
	for i := range leaving {
		leaving[i] = i
	}
	slices.SortStableFunc(leaving, func(a, b int) int { return tenants[a].until.Compare(tenants[b].until) })

	p := &Packing{Starts: len(tenants)}
	var nodes []*node
	nodeOf := make([]*node, len(tenants))
	leaveUntil := func(isDue func(tenant) bool) {
		for ; len(leaving) > 0 && isDue(tenants[leaving[0]]); leaving = leaving[1:] {
			t, left := tenants[leaving[0]], nodeOf[leaving[0]]
			left.change(t, -1)
			if left.pods == 0 {
				p.NodeHours += t.until.Sub(left.since).Hours()
				nodes = slices.DeleteFunc(nodes, func(n *node) bool { return n == left })
			}
		}
	}
	for i, t := range tenants {
		leaveUntil(func(other tenant) bool { return !other.until.After(t.from) })
		chosen := fullestWithRoom(nodes, t, size)
		if chosen == nil {
			chosen = &node{since: t.from}
			nodes = append(nodes, chosen)
		}
		nodeOf[i] = chosen
		chosen.change(t, 1)
		if chosen.peaks > size.Memory {
			p.Overfilling++
		}
		if fullness(t.request, size) > 1 {
			p.TooLarge++
		}
	}
	leaveUntil(func(tenant) bool { return true })
	return p
}

func fullestWithRoom(nodes []*node, t tenant, size usage.Room) (chosen *node) {
	for _, n := range nodes {
		with := usage.Room{Memory: n.requested.Memory + t.request.Memory, CPU: n.requested.CPU + t.request.CPU}
		if fullness(with, size) <= 1 &&
			(chosen == nil || fullness(n.requested, size) > fullness(chosen.requested, size)) {
			chosen = n
		}
	}
	return chosen
}
