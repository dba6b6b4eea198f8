package mutate

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// tolerations adds the baseline's and then the profile's after the pod's own.
//
// Eviction obeys the first toleration that matches, and the API server has
// already appended its 300-second ones. If any of ours covers the same taint,
// ours all go ahead of those, which keeps our own order.
func (s *shaping) tolerations() {
	wanted := slices.Clone(s.Baseline.Tolerations)
	fields := make([]string, 0, len(s.Baseline.Tolerations)+len(s.profile.Tolerations))
	for i := range wanted {
		fields = append(fields, indexed("--job-tolerations", i))
	}
	for i, t := range s.profile.Tolerations {
		fields = append(fields, indexed("tolerations", i))
		wanted = append(wanted, t.Kubernetes())
	}

	list := &s.pod.Spec.Tolerations
	at := len(*list)
	if first := slices.IndexFunc(*list, isServerDefault); first >= 0 && slices.ContainsFunc(wanted, coversNodeTrouble) {
		at = first
	}
	for i, toleration := range wanted {
		toleration.Operator = cmp.Or(toleration.Operator, corev1.TolerationOpEqual)
		if slices.ContainsFunc(*list, func(own corev1.Toleration) bool { return sameToleration(own, toleration) }) {
			s.alreadySo(fields[i], "")
			continue
		}
		change := Change{Field: fields[i], What: "toleration", Value: describeToleration(toleration)}
		s.record(change, insert("/spec/tolerations", list, at, toleration))
		at++
	}
}

func isNodeTrouble(key string) bool {
	return key == corev1.TaintNodeNotReady || key == corev1.TaintNodeUnreachable
}

// isServerDefault recognises a toleration that the API server adds to every pod. It accepts any number of seconds,
// since a flag of the API server sets that.
func isServerDefault(t corev1.Toleration) bool {
	return isNodeTrouble(t.Key) && t.Operator == corev1.TolerationOpExists && t.Effect == corev1.TaintEffectNoExecute &&
		t.TolerationSeconds != nil
}

func coversNodeTrouble(t corev1.Toleration) bool {
	return (t.Key == "" || isNodeTrouble(t.Key)) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoExecute)
}

func sameToleration(own, ours corev1.Toleration) bool {
	own.Operator = cmp.Or(own.Operator, corev1.TolerationOpEqual)
	return own.MatchToleration(&ours) && ptr.Equal(own.TolerationSeconds, ours.TolerationSeconds)
}

func describeToleration(t corev1.Toleration) string {
	text := cmp.Or(t.Key, "any taint")
	if t.Operator == corev1.TolerationOpEqual {
		text += "=" + t.Value
	}
	if t.Effect != "" {
		text += ":" + string(t.Effect)
	}
	if t.TolerationSeconds != nil {
		text += " for " + strconv.FormatInt(*t.TolerationSeconds, 10) + "s"
	}
	return text
}
