package mutate

import (
	"slices"
	"strconv"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// classes replaces the priority and runtime class. The API server has already
// derived fields from the old class, and refuses the pod if they disagree with
// the new one; once they are removed, it derives them again.
func (s *shaping) classes() {
	spec := &s.pod.Spec
	switch class := s.profile.PriorityClass; class {
	case "":
	case spec.PriorityClassName:
		s.alreadySo("priority_class", "")
	default:
		change := Change{Field: "priority_class", What: "priority class", Was: spec.PriorityClassName, Value: class}
		operations := []jsonpatch.Operation{set("/spec/priorityClassName", &spec.PriorityClassName, class)}
		if spec.Priority != nil {
			operations = append(operations, remove("/spec/priority"))
		}
		if spec.PreemptionPolicy != nil {
			operations = append(operations, remove("/spec/preemptionPolicy"))
		}
		spec.Priority, spec.PreemptionPolicy = nil, nil
		s.record(change, operations...)
	}

	switch class := s.profile.RuntimeClass; class {
	case "":
	case ptr.Deref(spec.RuntimeClassName, ""):
		s.alreadySo("runtime_class", "")
	default:
		change := Change{
			Field: "runtime_class",
			What:  "runtime class",
			Was:   ptr.Deref(spec.RuntimeClassName, ""),
			Value: class,
		}
		operations := []jsonpatch.Operation{setOptional("/spec/runtimeClassName", &spec.RuntimeClassName, class)}
		if len(spec.Overhead) > 0 {
			operations = append(operations, remove("/spec/overhead"))
		}
		spec.Overhead = nil
		s.record(change, operations...)
	}
}

// serviceAccount replaces the pod's service account with the profile's. No volume needs to change: the token that the
// API server has mounted is that of whichever account the pod ends up with.
func (s *shaping) serviceAccount() {
	spec, own := &s.pod.Spec, profiles.AccountOf(s.pod)
	switch account := s.profile.ServiceAccount; account {
	case "":
	case own:
		s.alreadySo("service_account", "")
	default:
		operations := []jsonpatch.Operation{set("/spec/serviceAccountName", &spec.ServiceAccountName, account)}
		if spec.DeprecatedServiceAccount != "" {
			operations = append(operations, set("/spec/serviceAccount", &spec.DeprecatedServiceAccount, account))
		}
		s.record(Change{Field: "service_account", What: "service account", Was: own, Value: account}, operations...)
		if own != profiles.DefaultAccount {
			s.warnf("service_account %q of profile %q replaces the pod's own, %.253q", account, s.profile.Name, own)
		}
	}
}

// pullSecrets adds the profile's image pull secrets. It only appends, since the list already holds the
// ServiceAccount's.
func (s *shaping) pullSecrets() {
	list := &s.pod.Spec.ImagePullSecrets
	for i, name := range s.profile.ImagePullSecrets {
		field, reference := indexed("image_pull_secrets", i), corev1.LocalObjectReference{Name: name}
		if slices.Contains(*list, reference) {
			s.alreadySo(field, "")
			continue
		}
		change := Change{Field: field, What: "image pull secret", Value: name}
		s.record(change, push("/spec/imagePullSecrets", list, reference))
	}
}

// deadlines applies max_duration and termination_grace_seconds. It only ever shortens the pod's life, and only ever
// lengthens its grace period.
func (s *shaping) deadlines() {
	spec := &s.pod.Spec
	switch most := int64(time.Duration(s.profile.MaxDuration) / time.Second); {
	case most == 0:
	case ptr.Equal(spec.ActiveDeadlineSeconds, &most):
		s.alreadySo("max_duration", "")
	case spec.ActiveDeadlineSeconds != nil && *spec.ActiveDeadlineSeconds < most:
		s.skip("max_duration", "", "the pod's own deadline is earlier")
	default:
		change := Change{
			Field: "max_duration",
			What:  "activeDeadlineSeconds",
			Was:   seconds(spec.ActiveDeadlineSeconds),
			Value: seconds(&most),
		}
		s.record(change, setOptional("/spec/activeDeadlineSeconds", &spec.ActiveDeadlineSeconds, most))
	}

	grace := ptr.Deref(spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	switch least := s.profile.TerminationGraceSeconds; {
	case least == nil:
	case grace == *least:
		s.alreadySo("termination_grace_seconds", "")
	case grace > *least:
		s.skip("termination_grace_seconds", "", "the pod's own grace period is longer")
	default:
		change := Change{
			Field: "termination_grace_seconds",
			What:  "terminationGracePeriodSeconds",
			Was:   seconds(&grace),
			Value: seconds(least),
		}
		const pointer = "/spec/terminationGracePeriodSeconds"
		s.record(change, setOptional(pointer, &spec.TerminationGracePeriodSeconds, *least))
	}
}

// seconds formats a number of seconds, or returns "" for a field that is not set.
func seconds(value *int64) string {
	if value == nil {
		return ""
	}
	return strconv.FormatInt(*value, 10)
}
