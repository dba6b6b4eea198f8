package preview

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/validate"
)

// Shape takes a pod through admission under a profile, in place, and reports whether its resources let it in. The
// profile need not be in any catalogue, and neither access nor guards are judged.
func (w *World) Shape(ctx context.Context, pod *corev1.Pod, profile *profiles.Profile) (isAdmitted bool, _ error) {
	if err := w.addLiveLimitRanges(ctx, pod.Namespace); err != nil {
		return false, err
	}
	limitRanges := slices.Concat(w.limitRanges[pod.Namespace], w.limitRanges[""])
	server := apiServer{minor: w.KubernetesMinor}
	server.beforeMutation(pod)
	// Only a LimitRange's values need to be told from the pod's own, and that is slow.
	if len(limitRanges) > 0 {
		claimOwnership(pod)
		applyLimitRanges(pod, limitRanges)
	}
	input := mutate.Input{
		Profile:     profile,
		Revision:    "tried",
		LimitRanges: limitRanges,
		Learn:       w.Sizes.Learn(pod.Namespace, profile),
	}
	_, refusal := mutate.Apply(pod, input)
	server.afterMutation(pod)
	isOverCap := profile.Enforcement != profiles.Warn && len(validate.Caps(pod, profile)) > 0
	return refusal == nil && !isOverCap && checkResources(pod, limitRanges) == nil, nil
}

// addLiveLimitRanges reads those of a namespace, once. A namespace that is gone has none.
func (w *World) addLiveLimitRanges(ctx context.Context, name string) error {
	if w.hasLiveRanges[name] || w.Client == nil || name == "" {
		return nil
	}
	live, err := w.Client.CoreV1().LimitRanges(name).List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("reading the LimitRanges of namespace %s: %w", name, err)
	}
	w.hasLiveRanges[name] = true
	for i := range live.Items {
		w.limitRanges[name] = append(w.limitRanges[name], &live.Items[i])
	}
	return nil
}
