package advice

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	helpers "k8s.io/component-helpers/resource"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// Shaper takes a pod through admission under a profile, in place, and reports whether its resources let it in.
type Shaper func(*corev1.Pod, *profiles.Profile) (isAdmitted bool, err error)

// trial tries one profile's wishes on its pods on record. A pod that the profile gets admitted and scheduled now must
// be so afterwards, with no limit lower.
type trial struct {
	// profile has the wishes that have passed so far.
	profile *profiles.Profile
	pods    []*shape
	shape   Shaper
	// largest stands in for the room of nodes that are not on record, since a pod of that size has run.
	largest usage.Room
	// before holds each of the pods as the profile first shaped it, or nil if it refused it.
	before  []*corev1.Pod
	remarks []Remark
	err     error
}

// harmless returns the wishes, each cut back as far as it must be, and leaves out those of which too little is left.
func (t *trial) harmless(wishes []Wish) []Wish {
	if len(wishes) == 0 {
		return nil
	}
	for _, recorded := range t.pods {
		t.before = append(t.before, t.admit(recorded, t.profile))
	}
	// Requests that fall make room for the rest. A higher request may need its higher limit.
	turnOf := func(w Wish) int { return slices.Index([]bool{w.To <= w.From, w.Field == MemLimit, true}, true) }
	for turn := range 3 {
		for i := range wishes {
			if wishes[i].To > 0 && turnOf(wishes[i]) == turn {
				t.pinRequest(wishes, wishes[i])
				t.grant(&wishes[i])
			}
		}
	}
	return slices.DeleteFunc(wishes, func(w Wish) bool { return w.To == 0 })
}

// pinRequest tries a higher limit with the request as it is now, if that request is to be raised afterwards. With no
// default request, the limit would otherwise be reserved.
func (t *trial) pinRequest(wishes []Wish, limit Wish) {
	for _, request := range wishes {
		isItsRequest := limit.Field == MemLimit && request.Field == MemRequest && request.Role == limit.Role
		if isItsRequest && request.To > request.From && request.From > 0 {
			t.profile = request.grantedIn(t.profile, request.From)
		}
	}
}

// grant gives the profile as much of the wish as does no harm. It sets the wish to that, or to 0.
func (t *trial) grant(w *Wish) {
	onlyPins := w.To == w.From
	if w.Field == MemRequest {
		w.To = DefaultsOf(t.profile, w.Role).Memory.within(w.To) // The limit may not have been raised.
	}
	harm := t.harmOf(w.grantedIn(t.profile, w.To))
	if harm != "" {
		wished := w.Text(w.To)
		w.To = t.mostOf(*w)
		if w.isLargeEnough() {
			w.Evidence += fmt.Sprintf("; at %s, %s", wished, harm)
		} else {
			message := fmt.Sprintf("%s is not changed to %s, since %s", w.Field, wished, harm)
			t.remarks = append(t.remarks, Remark{w.Profile, w.Role, message})
			w.To = w.From
		}
	}
	// A request that stays is still written if it is all that keeps a higher limit from being reserved.
	hasHigherLimit := onlyPins || DefaultsOf(t.profile, w.Role).Memory.Limit > w.From
	isPinned := w.Field == MemRequest && w.followsLimit && w.From > 0 && hasHigherLimit
	if w.To == w.From && !isPinned {
		w.To = 0
		return
	}
	t.profile = w.grantedIn(t.profile, w.To)
}

// mostOf searches for the largest part of a raise that does no harm. It returns the present value if there is none.
func (t *trial) mostOf(w Wish) float64 {
	harmless, harmful := w.From, w.To
	for range 8 {
		middle := measureOf(w.Field).roundDown((harmless + harmful) / 2)
		switch {
		case middle <= harmless:
			return harmless
		case t.harmOf(w.grantedIn(t.profile, middle)) == "":
			harmless = middle
		default:
			harmful = middle
		}
	}
	return harmless
}

// grantedIn returns a copy of the profile in which the wish's role has this value.
func (w Wish) grantedIn(profile *profiles.Profile, value float64) *profiles.Profile {
	changed := new(*profile)
	defaults := &changed.Containers.For(w.Role).Defaults
	field := map[string]*profiles.Quantity{
		MemRequest: &defaults.MemRequest, MemLimit: &defaults.MemLimit, CPURequest: &defaults.CPURequest,
	}[w.Field]
	_ = field.UnmarshalText([]byte(w.Text(value))) // Text returns a quantity.
	return changed
}

// admit returns a pod of the shape as the profile would admit it, or nil.
func (t *trial) admit(recorded *shape, profile *profiles.Profile) *corev1.Pod {
	pod := usage.Resend(recorded.rows)
	isAdmitted, err := t.shape(pod, profile)
	t.err = cmp.Or(t.err, err)
	if !isAdmitted {
		return nil
	}
	return pod
}

// harmOf says what the changed profile would do to some pod on record, or returns "".
func (t *trial) harmOf(changed *profiles.Profile) string {
	for i, recorded := range t.pods {
		if t.before[i] == nil {
			continue
		}
		pods := "pods like those of " + nameOf(recorded.rows[0].Job)
		switch after := t.admit(recorded, changed); {
		case after == nil:
			return pods + " would be refused"
		case hasLowerLimit(t.before[i], after):
			return pods + " would get a lower limit, to fit a LimitRange"
		case outgrows(t.before[i], after, recorded.room):
			return pods + " would not fit the nodes on which they have run"
		case recorded.room == (usage.Room{}) && outgrows(t.before[i], after, t.largest):
			return pods + " would be larger than any that has run, and the nodes are not known"
		}
	}
	return ""
}

func hasLowerLimit(before, after *corev1.Pod) bool {
	were := runners.Containers(before)
	for i, c := range runners.Containers(after) {
		for name, limit := range c.Resources.Limits {
			if was, hadOne := were[i].Resources.Limits[name]; !hadOne || limit.Cmp(was) < 0 {
				return true
			}
		}
	}
	return false
}

// outgrows reports whether the pod has grown beyond the room, if that is known.
func outgrows(before, after *corev1.Pod, room usage.Room) bool {
	was := helpers.PodRequests(before, helpers.PodResourcesOptions{})
	is := helpers.PodRequests(after, helpers.PodResourcesOptions{})
	return room != (usage.Room{}) && (is.Memory().Value() > max(was.Memory().Value(), room.Memory) ||
		is.Cpu().MilliValue() > max(was.Cpu().MilliValue(), usage.Cores(room.CPU).MilliValue()))
}
