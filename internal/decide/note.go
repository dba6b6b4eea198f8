package decide

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// askForReports has the pod noted for the collector, and given the link to its page. The collector follows only the
// pods that have the profile label, so any other would get a link that leads nowhere.
func askForReports(input *mutate.Input, pod *corev1.Pod, facts *Facts) {
	_, isLabelled := pod.Labels[profiles.ProfileLabel]
	if facts.Usage && (isLabelled || input.AddLabel) {
		input.JobPageURL = facts.JobPageURL
		input.Note = func(shaped *mutate.Result) string { return string(NoteOn(pod, input.Profile, shaped, facts)) }
	}
}

// NoteOn returns the usage.Note of a pod that has just been shaped. profile may be nil.
func NoteOn(pod *corev1.Pod, profile *profiles.Profile, shaped *mutate.Result, facts *Facts) usage.Pairs {
	n := noting{usage.Note{}, pod, cmp.Or(profile, &profiles.Profile{}), shaped}
	n.sources()
	n.ceilings(facts.LimitRanges)
	n.placement(facts.Baseline)
	for _, loan := range mutate.LoansOf(pod) {
		n.add(usage.CachesKey+loan.Cache, string(loan.Result))
	}
	n.add("sizing", string(n.profile.Sizing))
	n.add(usage.HelpKey, facts.HelpURL)
	n.add(usage.PageKey, facts.JobPageURL)
	if whole := pod.Spec.Resources; whole != nil && !whole.Limits.Memory().IsZero() {
		n.add(usage.PodMemLimitKey, whole.Limits.Memory().String())
	}
	longest := time.Duration(n.profile.MaxDuration)
	if ptr.Equal(pod.Spec.ActiveDeadlineSeconds, new(int64(longest/time.Second))) {
		n.add("max_duration", longest.String())
	}
	return usage.PairsOf(n.note)
}

// noting is the state of one NoteOn.
type noting struct {
	note    usage.Note
	pod     *corev1.Pod
	profile *profiles.Profile
	shaped  *mutate.Result
}

// add notes a value, unless it is empty.
func (n noting) add(key, value string) {
	if value != "" {
		n.note[key] = value
	}
}

// sources notes where each size and image came from, unless the pod came with it.
func (n noting) sources() {
	type target struct{ container, what string }
	changes := map[target]*mutate.Change{}
	for i := range n.shaped.Changes {
		change := &n.shaped.Changes[i]
		changes[target{change.Container, change.What}] = change
	}
	// When the API server calls us a second time, only the first call's note tells what that call filled in.
	earlier := usage.NoteOf(usage.Pairs(n.pod.Annotations[profiles.NoteAnnotation]))
	withDefaultImage := strings.Split(n.pod.Annotations[profiles.DefaultImageAnnotation], ",")
	for _, c := range n.shaped.Layout.Containers {
		if slices.Contains(withDefaultImage, c.Name) {
			n.note[usage.ImageKey(c.Name)] = "default_image"
		}
		if limit, isSet := c.Resources.Limits[corev1.ResourceEphemeralStorage]; isSet {
			n.note[usage.DiskLimitKey(c.Name)] = limit.String()
		}
		for _, res := range profiles.Resources() {
			for _, slot := range [...]runners.Slot{{Resource: res.Name}, {Resource: res.Name, IsLimit: true}} {
				value, isSet := slot.Of(&c.Resources)
				if !isSet {
					continue
				}
				key := usage.SizeKey(c.Name, slot)
				switch change := changes[target{c.Name, slot.String()}]; {
				case change != nil:
					n.note[key] = change.Field + n.markOf(change.Field, value, res, c.Role)
				case !n.shaped.Owners.AreKnown():
					n.add(key, earlier[key])
				case !n.shaped.Owners.Wrote(c, slot):
					n.note[key] = cmp.Or(earlier[key], usage.FromOutside)
				}
			}
		}
	}
}

// markOf returns usage.AdjustedMark if a container did not get the very value of the field, and otherwise "".
func (n noting) markOf(field string, value resource.Quantity, res profiles.Resource, role runners.Role) string {
	request, limit := res.Defaults(n.profile, string(role))
	most, _ := res.Caps(n.profile)
	for _, setting := range [...]profiles.Setting{request, limit, most} {
		if setting.Field == field && value.Cmp(setting.Value()) != 0 {
			return usage.AdjustedMark
		}
	}
	return ""
}

// ceilings notes the most that a job may ask for.
func (n noting) ceilings(limitRanges []*corev1.LimitRange) {
	for _, res := range profiles.Resources() {
		most, podMost := res.Caps(n.profile)
		for _, setting := range [...]profiles.Setting{most, podMost} {
			if setting.IsSet() && n.profile.Enforcement != profiles.Warn {
				value := setting.Value()
				n.note[setting.Field] = value.String()
			}
		}
		var maxima []resource.Quantity
		for _, limitRange := range limitRanges {
			for _, item := range limitRange.Spec.Limits {
				if value, isSet := item.Max[res.Name]; isSet {
					maxima = append(maxima, value)
				}
			}
		}
		if len(maxima) > 0 {
			lowest := slices.MinFunc(maxima, func(a, b resource.Quantity) int { return a.Cmp(b) })
			n.note[usage.LimitRangeKey(res.Name)] = lowest.String()
		}
	}
}

// placement notes what can keep the pod from a node.
func (n noting) placement(baseline mutate.Baseline) {
	for key, value := range n.pod.Spec.NodeSelector {
		selects := func(selector map[string]string) bool {
			wanted, isSet := selector[key]
			return isSet && wanted == value
		}
		switch {
		case selects(n.profile.NodeSelector):
			n.note[usage.ProfileSelects+key] = value
		case selects(baseline.NodeSelector):
			n.note[usage.BaselineSelects+key] = value
		default:
			n.note[usage.PodSelects+key] = value
		}
	}
	var required []string
	for _, expression := range n.profile.RequiredNodeAffinity {
		required = append(required, expression.Key)
	}
	n.add("required_node_affinity", strings.Join(required, ","))
	n.add("runtime_class", n.profile.RuntimeClass)
	for name, count := range n.profile.ExtendedResources {
		n.note["extended_resources/"+name] = count.String()
	}
	isOurClaim := func(v corev1.Volume) bool { return v.Ephemeral != nil && !n.shaped.Owners.WroteClaim(v.Name) }
	if slices.ContainsFunc(n.pod.Spec.Volumes, isOurClaim) {
		n.add("workspace_size", n.profile.WorkspaceSize.String())
		n.add("dind_storage_size", n.profile.DindStorageSize.String())
	}
}
