package decide

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/usage/sizing"
	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/validate"
)

// Facts is everything besides the pod that a verdict rests on.
type Facts struct {
	Settings
	Profiles    *profiles.Catalogue
	Namespace   *corev1.Namespace
	LimitRanges []*corev1.LimitRange
	// Requester is the user that creates the pod.
	Requester string
	// AnyRequester leaves the requester unchecked, for a preview that does not know it.
	AnyRequester bool
	// MarksComeLater leaves a project or ref unchecked if the pod lacks it, for a preview of a controller's template.
	MarksComeLater bool

	// The rest are optional.

	// Classes reads the cluster's PriorityClasses and RuntimeClasses, if a check needs them.
	Classes func() validate.Classes
	// Sizes looks up what a job's past runs needed, for profiles with sizing: auto.
	Sizes sizing.Sizes
	// Loans answers the CacheWishes of an earlier verdict on the same pod.
	Loans mutate.Loans
	// Revision looks up a profile's revision, which saves hashing the profile for each pod.
	Revision func(*profiles.Entry) string
	// Earlier returns the revisions that a profile has had in the last few seconds. A nil stands for none.
	Earlier func(name string) []*profiles.Entry
	// CheckCopy says why the profile's secrets cannot be copied to the namespace.
	// An error that wraps ErrUndecided is a failure to find out.
	CheckCopy func(*profiles.Profile) error
	// Reserve makes room in memory for a patch of about this size, before it is built.
	Reserve func(patchSize int) error
	// IsManaged reports whether a ReplicaSet, StatefulSet or DaemonSet really runs the pod.
	IsManaged func(*corev1.Pod) (bool, error)
}

// Job describes the job that a new pod is for.
func (f *Facts) Job(pod *corev1.Pod) profiles.Job {
	return profiles.Job{
		Namespace:      f.Namespace.Name,
		Pod:            pod,
		Requester:      f.Requester,
		AnyRequester:   f.AnyRequester,
		MarksComeLater: f.MarksComeLater,
	}
}

func (f *Facts) input(before, pod *corev1.Pod) validate.Input {
	return validate.Input{
		Pod:       pod,
		Before:    before,
		Namespace: f.Namespace,
		Catalogue: f.Profiles,
		Job:       f.Job(pod),
		Baseline:  f.Baseline.Tolerations,
		Classes:   f.Classes,
	}
}
