package validate

import (
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	psa "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
	"k8s.io/utils/ptr"

	"github.com/podtailor/podtailor/pkg/runners"
)

var evaluator = sync.OnceValue(func() policy.Evaluator {
	built, _ := policy.NewEvaluator(policy.DefaultChecks(), nil) // It fails only on checks that are malformed.
	return built
})

// AddedContainers returns the ephemeral containers that an update adds.
func AddedContainers(before, after *corev1.Pod) []corev1.EphemeralContainer {
	had := map[string]bool{}
	for i := range before.Spec.EphemeralContainers {
		had[before.Spec.EphemeralContainers[i].Name] = true
	}
	isOld := func(c corev1.EphemeralContainer) bool { return had[c.Name] }
	return slices.DeleteFunc(slices.Clone(after.Spec.EphemeralContainers), isOld)
}

// newContainers lists every container of a new pod, and on an update those that it adds.
func (j *judging) newContainers() []*corev1.Container {
	var list []*corev1.Container
	ephemeral := j.Pod.Spec.EphemeralContainers
	if j.Before != nil {
		ephemeral = AddedContainers(j.Before, j.Pod)
	} else {
		for _, c := range runners.Containers(j.Pod) {
			list = append(list, c.Container)
		}
	}
	for i := range ephemeral {
		list = append(list, (*corev1.Container)(&ephemeral[i].EphemeralContainerCommon))
	}
	return list
}

func (j *judging) podSecurity() {
	level := j.Profile.PodSecurity
	if level == "" {
		return
	}
	evaluate := func(spec *corev1.PodSpec) []policy.CheckResult {
		latest := psa.LevelVersion{Level: psa.Level(level), Version: psa.LatestVersion()}
		return evaluator().EvaluatePod(latest, &j.Pod.ObjectMeta, spec)
	}
	spec := j.Pod.Spec
	var inherited []policy.CheckResult
	if j.Before != nil {
		// The pod may be older than the level, so only what the new containers add to its faults counts.
		spec.InitContainers, spec.Containers, spec.EphemeralContainers = nil, nil, nil
		inherited = evaluate(&spec)
		spec.EphemeralContainers = AddedContainers(j.Before, j.Pod)
	}
	for _, result := range evaluate(&spec) {
		isInherited := slices.ContainsFunc(inherited, func(old policy.CheckResult) bool {
			return old.ForbiddenReason == result.ForbiddenReason && old.ForbiddenDetail == result.ForbiddenDetail
		})
		if !result.Allowed && !isInherited {
			j.Faults = append(j.Faults, Fault{
				Field:  "pod_security",
				Remedy: "change the pod as it says, or choose another profile",
				Message: fmt.Sprintf(
					"%.100s (%.600s) breaks profile pod_security %s (profile %q)",
					result.ForbiddenReason,
					result.ForbiddenDetail,
					level,
					j.Profile.Name,
				),
			})
		}
	}
}

// privileged enforces drop_privileged. It refuses a container that became privileged
// after mutation, and one that cannot run without being so.
func (j *judging) privileged() {
	if !j.Profile.DropPrivileged {
		return
	}
	podWide := ptr.Deref(j.Pod.Spec.SecurityContext, corev1.PodSecurityContext{}).WindowsOptions
	isHostProcess := func(options *corev1.WindowsSecurityContextOptions) bool {
		return options != nil && ptr.Deref(options.HostProcess, false)
	}
	for _, c := range j.newContainers() {
		context := ptr.Deref(c.SecurityContext, corev1.SecurityContext{})
		var why string
		switch {
		case ptr.Deref(context.Privileged, false):
			why = "is privileged"
		case isHostProcess(context.WindowsOptions) || isHostProcess(podWide):
			why = "is a host process, which is privileged"
		case slices.ContainsFunc(c.VolumeMounts, isBidirectional):
			why = "has a Bidirectional mount, for which it must be privileged"
		default:
			continue
		}
		j.Faults = append(j.Faults, Fault{
			Field:  "drop_privileged",
			Remedy: "do without it, or choose another profile",
			Message: fmt.Sprintf(
				"container %.63q %s, against profile drop_privileged (profile %q)",
				c.Name,
				why,
				j.Profile.Name,
			),
		})
	}
}

func isBidirectional(m corev1.VolumeMount) bool {
	return ptr.Deref(m.MountPropagation, "") == corev1.MountPropagationBidirectional
}

// notApplied records that the pod lacks what mutation gives it for a guard.
// Another webhook has then undone that, or added the profile label after mutation.
func (j *judging) notApplied(field, what string) {
	j.Faults = append(j.Faults, Fault{
		Field: field, Remedy: "have an admin check which other webhook changes the pod after podtailor",
		Message: fmt.Sprintf("the pod lacks %s of profile %s (profile %q)", what, field, j.Profile.Name),
	})
}
