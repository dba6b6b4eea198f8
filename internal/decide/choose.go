package decide

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// Kind says how a pod came by its profile.
type Kind int

// The ways to come by a profile.
const (
	// LeftAlone is a pod that is none of our business.
	LeftAlone Kind = iota
	// Named is a pod whose label names the profile.
	Named
	// NamespaceDefault is a pod that gets its CI namespace's default profile in full.
	NamespaceDefault
	// Fallback is a pod that gets only the resource defaults of the profile default, if there is one.
	Fallback
)

// Choice is the profile that a pod gets.
type Choice struct {
	Kind Kind
	// Name is the name that was looked up. A job's author may have invented it.
	Name string
	// Entry is the profile of that name, valid or not. It is nil if there is none.
	Entry *profiles.Entry
	// Profile is the part of Entry's profile that applies, or nil.
	Profile *profiles.Profile
}

// IsCI reports whether the namespace's unlabelled pods get the fallback.
func IsCI(namespace *corev1.Namespace) bool { return namespace.Labels[profiles.CILabel] == "true" }

// Wanted says which profile a pod asks for, without looking it up.
func Wanted(pod *corev1.Pod, namespace *corev1.Namespace) (Kind, string) {
	name, labelled := pod.Labels[profiles.ProfileLabel]
	namespaceDefault, annotated := namespace.Annotations[profiles.DefaultProfileAnnotation]
	switch {
	case name != "":
		return Named, name
	case IsCI(namespace) && annotated:
		return NamespaceDefault, strings.TrimSpace(namespaceDefault)
	case labelled || IsCI(namespace):
		return Fallback, profiles.DefaultName
	}
	return LeftAlone, ""
}

// isSeen reports whether the webhook configurations send us the pod.
// They also send gocdnext's own pods, which have the label but are left alone.
func (c *Choice) isSeen() bool { return c.Kind != LeftAlone || c.Name != "" }

// Deprecated returns, on one line, what the pod's profile says to use in its place. It is usually "".
func (c *Choice) Deprecated() string {
	if c.Profile == nil {
		return ""
	}
	return strings.Join(strings.Fields(c.Entry.Profile.Deprecated), " ")
}

// deprecation returns the warning for a pod whose profile is deprecated, if it is.
func (c *Choice) deprecation() []string {
	if text := c.Deprecated(); text != "" {
		return []string{fmt.Sprintf("profile %q is deprecated: %s", c.Name, text)}
	}
	return nil
}

// choose finds the pod's profile, or refuses a pod that asks for one which it cannot have.
func choose(pod *corev1.Pod, job profiles.Job, facts *Facts, lookup func(string) *profiles.Entry) Verdict {
	v := Verdict{Runner: runners.Name(pod)}
	v.Kind, v.Name = Wanted(pod, facts.Namespace)
	if v.Kind == LeftAlone {
		return v
	}
	v.Entry = lookup(v.Name)
	switch {
	case v.Entry != nil && v.Entry.Profile == nil:
		v.Refusal = fmt.Errorf("profile %q is invalid, and an admin must mend it: %s",
			v.Name, strings.ReplaceAll(v.Entry.Faults.Errors().String(), "\n", "; "))
	case v.Kind == Fallback:
		if v.Entry != nil && v.Entry.Profile.Admits(job) {
			v.Profile = v.Entry.Profile.DefaultsOnly()
		}
	case v.Entry == nil && v.Runner == runners.Gocdnext && !IsCI(facts.Namespace):
		// gocdnext labels its pods with profiles of its own, and must keep working once we are installed.
		v.Kind = LeftAlone
		v.Warnings = []string{
			fmt.Sprintf("podtailor has no profile %.63q, so this gocdnext pod is admitted unchanged", v.Name),
		}
	case v.Entry == nil:
		v.Refusal = unknownProfile(v.Name, facts)
	case !v.Entry.Profile.Admits(job):
		v.Refusal = barred(v.Entry, job)
		v.isBarred = true
	default:
		v.Profile = v.Entry.Profile
	}
	if v.Refusal != nil && v.Kind == NamespaceDefault {
		v.Refusal = fmt.Errorf("annotation %s of namespace %q: %w",
			profiles.DefaultProfileAnnotation, job.Namespace, v.Refusal)
	}
	return v
}

func unknownProfile(name string, facts *Facts) error {
	message := fmt.Sprintf("unknown profile %.80q", name)
	// The profile may be in text that could not be read at all.
	for _, source := range facts.Profiles.Sources() {
		if faults := source.Faults.Errors(); len(faults) > 0 {
			return fmt.Errorf("%s; it may be in a source that cannot be read: %s", message, faults[0])
		}
	}
	return errors.New(message)
}

// barred words the refusal of a job that may not use the profile. It says what
// is known of the job, and does not give away who may use the profile.
func barred(entry *profiles.Entry, job profiles.Job) error {
	profile, ancestors := entry.Profile, ""
	if len(entry.Extends()) > 0 {
		ancestors = " and to those of its ancestors"
	}
	switch {
	case profile.Abstract:
		return fmt.Errorf(
			"profile %q is abstract: it is only a parent for other profiles, and no pod may name it; choose another",
			profile.Name,
		)
	case !profile.Allows(job.Namespace):
		return fmt.Errorf(
			"namespace %q may not use profile %q; add it to the profile's allowed_namespaces%s, or choose another",
			job.Namespace,
			profile.Name,
			ancestors,
		)
	}
	var known []string
	if !job.AnyRequester {
		known = append(known, fmt.Sprintf("requester %.300q", job.Requester))
	}
	rules := profile.JobRules()
	readsItsMarks := func(rule profiles.JobRule) bool {
		return rule.Runner != "" && (job.AnyRequester || rule.Requesters.Match(job.Requester))
	}
	if i := slices.IndexFunc(rules, readsItsMarks); i >= 0 {
		known = append(known, trustedFacts(rules[i].Runner, job.Pod)...)
	}
	return fmt.Errorf(
		"this job (%s) may not use profile %q; choose another, or ask for it to be added to the profile's allowed_jobs%s",
		strings.Join(known, ", "),
		profile.Name,
		ancestors,
	)
}

func trustedFacts(runner string, pod *corev1.Pod) (known []string) {
	nouns := map[runners.Fact]string{runners.ProjectID: "project id", runners.Project: "project", runners.Ref: "ref"}
	for _, fact := range slices.Sorted(maps.Keys(nouns)) {
		if value := runners.Trusted(runner, fact, pod); value != "" {
			known = append(known, fmt.Sprintf("%s %.300q", nouns[fact], value))
		} else if runners.Vouches(runner, fact) {
			known = append(known, "no "+nouns[fact]+" that "+runner+" vouches for")
		}
	}
	return known
}
