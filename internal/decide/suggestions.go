package decide

import (
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

const (
	mostAlternatives = 20
	// mostBytesTried bounds the bytes of pods and patches that one refusal may try on other profiles.
	mostBytesTried = 2 << 20
	// longestReason leaves room for the suggestions in the longest answer.
	longestReason = 28 << 10
)

// Suggest ends a refusal with all that a job's author has to go on: the profiles that would do, and where to ask.
// pod is the new pod as the hook received it, or nil for an update.
func (v *Verdict) Suggest(pod *corev1.Pod, facts *Facts) {
	if v.Refusal == nil || errors.Is(v.Refusal, ErrUndecided) {
		return
	}
	lines := []string{v.Refusal.Error()}
	if len(lines[0]) > longestReason {
		lines[0] = strings.ToValidUTF8(lines[0][:longestReason], "") + "… (cut short)"
	}
	if pod != nil {
		lines = append(lines, v.alternatives(pod, facts))
	}
	if facts.HelpURL != "" {
		lines = append(lines, "for help, see "+facts.HelpURL)
	}
	v.Refusal = errors.New(strings.Join(lines, "\n"))
}

// alternatives returns a sentence that names the other profiles under which the pod would be admitted.
func (v *Verdict) alternatives(pod *corev1.Pod, facts *Facts) string {
	job := facts.Job(pod)
	try := fitting{facts: facts, pod: pod}
	if v.Profile != nil && isShaped(pod, runners.OwnersOf(pod)) {
		try.pod = unshaped(pod, v.Profile)
		try.shapedBy = v.Profile
	}
	var names []string
	size, stopped := try.pod.Size(), false
	for _, entry := range facts.Profiles.Entries() {
		isOther := entry.Profile != nil && entry.Profile != v.Profile
		if !isOther || entry.Profile.Deprecated != "" || !entry.Profile.Admits(job) {
			continue
		}
		stopped = len(names) == mostAlternatives || try.spent > mostBytesTried
		if stopped {
			break
		}
		try.spent += size
		switch {
		case !try.fits(entry.Profile):
		case job.AnyRequester && entry.Profile.AllowedJobs != nil:
			names = append(names, entry.Name+" (the requester was not checked)")
		default:
			names = append(names, entry.Name)
		}
	}
	switch {
	case stopped && names == nil:
		return "there are too many profiles to try them all, and none of the first would fit this job"
	case stopped:
		names = append(names, "and perhaps more")
	case names == nil:
		return "no other profile that this job may use would fit it"
	}
	if try.shapedBy != nil && hidesWhatWasSent(try.shapedBy) {
		return "profiles that seem to fit, and that this job may use: " + strings.Join(names, ", ")
	}
	return "profiles that would fit, and that this job may use: " + strings.Join(names, ", ")
}

// hidesWhatWasSent reports whether the profile changes a pod in a way that unshaped cannot
// take back, and that another profile's guards would judge.
func hidesWhatWasSent(p *profiles.Profile) bool {
	return p.ServiceAccount != "" || p.PriorityClass != "" || len(p.Tolerations)+len(p.NodeSelector) > 0
}

// fitting tries one pod on other profiles.
type fitting struct {
	facts *Facts
	pod   *corev1.Pod
	// shapedBy is set if a profile had already shaped the pod when it was refused.
	shapedBy *profiles.Profile
	// spent counts towards mostBytesTried.
	spent int
}

var errTriedEnough = errors.New("tried enough")

func (f *fitting) fits(profile *profiles.Profile) bool {
	pod := f.pod.DeepCopy()
	metav1.SetMetaDataLabel(&pod.ObjectMeta, profiles.ProfileLabel, profile.Name)
	shaped, err := mutate.Apply(pod, mutate.Input{
		Profile:     profile,
		Baseline:    f.facts.Baseline,
		LimitRanges: f.facts.LimitRanges,
		Reserve:     f.spendOnPatch,
		Job:         f.facts.Job(pod),
	})
	if err != nil || f.failsUnprivileged(shaped) {
		return false
	}
	input := f.facts.input(nil, pod)
	if f.shapedBy != nil {
		// What the first profile gave is still excused, but the guards that count are the second's.
		both := *f.shapedBy
		both.RequiredNodeAffinity = profile.RequiredNodeAffinity
		both.Allow = profile.Allow
		input.ShapedBy = &both
	}
	v := Verdict{Choice: Choice{Profile: profile}}
	faults := v.check(input)
	v.enforce(faults)
	if v.Refusal != nil {
		return false
	}
	return !shaped.UsesCopy || f.facts.CheckCopy == nil || f.facts.CheckCopy(profile) == nil
}

// spendOnPatch ends the search at a profile whose patch alone would take much of what may be tried.
func (f *fitting) spendOnPatch(size int) error {
	f.spent += size
	if size > mostBytesTried/4 {
		f.spent = mostBytesTried + 1
		return errTriedEnough
	}
	return nil
}

// failsUnprivileged reports whether the pod would be admitted only to fail under drop_privileged.
func (f *fitting) failsUnprivileged(shaped *mutate.Result) bool {
	if len(shaped.NeedPrivileges) == 0 {
		return false
	}
	// Once a profile has dropped privileges, only a daemon is sure to have had them.
	isGuess := f.shapedBy != nil && f.shapedBy.DropPrivileged
	return !isGuess || len(runners.PrivilegedDaemons(f.pod, shaped.Owners)) > 0
}

// isShaped reports whether we have already seen the pod. A client can write our annotation too, but then owns it.
func isShaped(pod *corev1.Pod, owners runners.Owners) bool {
	_, stamped := pod.Annotations[profiles.AppliedAnnotation]
	return stamped && !owners.WroteAnnotation(profiles.AppliedAnnotation)
}

// unshaped takes back what a profile did that could count against the pod under another.
func unshaped(shaped *corev1.Pod, profile *profiles.Profile) *corev1.Pod {
	owners := runners.OwnersOf(shaped)
	pod := withOwnResources(shaped.DeepCopy())
	for _, c := range runners.Containers(pod) {
		dropSlots(c, func(slot runners.Slot) bool { return isFilled(c, slot, owners, profile) })
		if context := c.SecurityContext; profile.DropPrivileged && context != nil && context.Privileged != nil {
			context.Privileged = new(true) // We cannot tell whether it was, so assume the worse.
		}
	}
	for i := range pod.Spec.Volumes {
		if volume := &pod.Spec.Volumes[i]; volume.Ephemeral != nil && !owners.WroteClaim(volume.Name) {
			volume.VolumeSource = corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
		}
	}
	maps.DeleteFunc(pod.Spec.NodeSelector, func(key, _ string) bool { return profile.NodeSelector[key] != "" })
	affinity := ptr.Deref(ptr.Deref(pod.Spec.Affinity, corev1.Affinity{}).NodeAffinity, corev1.NodeAffinity{})
	terms := ptr.Deref(affinity.RequiredDuringSchedulingIgnoredDuringExecution, corev1.NodeSelector{}).NodeSelectorTerms
	isProfiles := func(r corev1.NodeSelectorRequirement) bool {
		return slices.ContainsFunc(profile.RequiredNodeAffinity, func(e profiles.Expression) bool { return e.Is(r) })
	}
	for i := range terms {
		terms[i].MatchExpressions = slices.DeleteFunc(terms[i].MatchExpressions, isProfiles)
	}
	return pod
}
