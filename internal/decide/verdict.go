package decide

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/validate"
)

// ErrUndecided marks a failure that a retry may cure, as opposed to a refusal.
var ErrUndecided = errors.New("could not decide")

// Verdict is the answer to one review.
type Verdict struct {
	Choice
	Runner string
	// Refusal is nil if the pod is admitted.
	Refusal  error
	Warnings []string
	// Lifted holds the faults that enforcement: warn let pass.
	Lifted []validate.Fault
	// Trial holds the faults that the pod would have if the profile's trial were enforced.
	Trial []validate.Fault
	Tags  validate.TagCheck
	// Shaped is set by Mutate, unless the pod is left alone.
	Shaped *mutate.Result

	// isBarred is set if the job may not use the profile.
	isBarred bool
	// faults are those behind Refusal.
	faults []validate.Fault
}

// RestsOnOthers reports whether the refusal is for something that another profile has reserved.
func (v *Verdict) RestsOnOthers() bool {
	return slices.ContainsFunc(v.faults, func(f validate.Fault) bool { return f.RestsOnOthers })
}

// Reservers names the profiles that have reserved what the pod is refused for. They are for an admin to see: the
// refusal does not name them, since the job may not use them.
func (v *Verdict) Reservers() (names []string) {
	for _, fault := range v.faults {
		if fault.ReservedBy != "" && !slices.Contains(names, fault.ReservedBy) {
			names = append(names, fault.ReservedBy)
		}
	}
	return names
}

// IsOverCap reports whether only enforcement: warn let the pod in. A missing
// limit does not count: once the cap is enforced, it will fill that limit.
func (v *Verdict) IsOverCap() bool {
	return slices.ContainsFunc(v.Lifted, func(f validate.Fault) bool { return !f.Missing })
}

// judge admits or refuses a pod, and tries one that is admitted on the profile's trial. before is set on an update.
func (v *Verdict) judge(before, pod *corev1.Pod, facts *Facts) {
	faults := v.check(facts.input(before, pod))
	if v.Kind == LeftAlone {
		// This is gocdnext's own pod, and gocdnext has already matched it to a runner.
		faults = slices.DeleteFunc(faults, isAboutRunner)
	}
	v.enforce(faults)
	if v.Refusal == nil {
		v.tryTrial(before, pod, facts)
	}
}

func isAboutRunner(f validate.Fault) bool { return f.IsAboutRunner }

// check runs the checks under the chosen profile, notes their warnings, and returns the faults.
func (v *Verdict) check(input validate.Input) []validate.Fault {
	input.Profile = v.Profile
	result := validate.Check(input)
	v.Tags = result.Tags
	v.Warnings = append(v.Warnings, result.Warnings...)
	return result.Faults
}

func (v *Verdict) liftsCaps() bool { return v.Profile != nil && v.Profile.Enforcement == profiles.Warn }

// enforce turns faults into a refusal, or into warnings where enforcement: warn lifts them.
func (v *Verdict) enforce(faults []validate.Fault) {
	var binding []validate.Fault
	for _, fault := range faults {
		if !fault.IsCap || !v.liftsCaps() {
			binding = append(binding, fault)
			continue
		}
		v.Lifted = append(v.Lifted, fault)
		if !fault.Missing {
			v.Warnings = append(v.Warnings, fault.Message+"; admitted, as enforcement is warn")
		}
	}
	v.faults = binding
	v.Refusal = refusal(binding)
}

// mostFaults is how many faults a refusal lists.
const mostFaults = 20

// refusal words the faults for the job's author. Neighbours that have the same remedy share a line, which ends with it.
func refusal(faults []validate.Fault) error {
	more := len(faults) - mostFaults
	faults = faults[:min(len(faults), mostFaults)]
	var lines []error
	var causes []string
	for i, fault := range faults {
		causes = append(causes, fault.Message)
		endsLine := i+1 == len(faults) || faults[i+1].Remedy != fault.Remedy
		if endsLine {
			lines = append(lines, profiles.Problem{Cause: strings.Join(causes, "; "), Remedy: fault.Remedy})
			causes = nil
		}
	}
	if more > 0 {
		lines = append(lines, fmt.Errorf("and %d more", more))
	}
	return errors.Join(lines...)
}
