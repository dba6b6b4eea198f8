// Package mutate turns a pod and a profile into changes, each with its reason.
// The JSON patch and the output of `podtailor explain` are both made from that list.
package mutate

import (
	"fmt"
	"slices"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// Input is everything besides the pod that decides the changes.
type Input struct {
	// Profile may be nil, and then only the baseline applies.
	Profile *profiles.Profile
	// Revision is Profile's revision. It is optional, and saves hashing the profile again.
	Revision string
	// AddLabel asks for the profile label to be set to Profile's name, if the pod has no such label.
	AddLabel bool
	Baseline Baseline
	// LimitRanges are those of the pod's namespace.
	LimitRanges []*corev1.LimitRange
	// Reserve is called with the estimated size of the patch, in bytes, before that is built. It may wait, or fail. It
	// is optional.
	Reserve func(patchSize int) error
	// Learn looks up what past runs say that each container needs, in the order of the layout's containers. It is
	// called only for a profile with sizing, and is optional.
	Learn func(*runners.Layout) []Learnt
	// Job says where the pod runs and who creates it, for the profile's caches. Its Pod is not read.
	Job profiles.Job
	// Loans answers the CacheWishes of an earlier call on the same pod. It is empty for a dry run.
	Loans Loans
	// JobPageURL, if set, is where jobs' pages are served. Job containers then get the link to theirs.
	JobPageURL string
	// Note is called once the pod is shaped, and returns the value of profiles.NoteAnnotation. It is optional.
	Note func(*Result) string
}

// Baseline is the placement of the whole fleet, beneath any profile's.
type Baseline struct {
	NodeSelector map[string]string
	Tolerations  []corev1.Toleration
}

// Result is what was done to a pod, and what was not.
type Result struct {
	Layout  *runners.Layout
	Owners  runners.Owners
	Changes []Change
	Skipped []Skip
	// Warnings are for whoever creates the pod.
	Warnings []string
	// UsesCopy is set if the pod now refers to the profile's copied secrets.
	UsesCopy bool
	// NeedPrivileges names the containers that may fail for what drop_privileged took from them.
	NeedPrivileges []string
	// CacheWishes lists the caches that are yet to be settled for this pod.
	CacheWishes []CacheWish

	patch []jsonpatch.Operation
}

// Change is one thing that was set.
type Change struct {
	// Field is the profile field, or the flag, that caused the change. It is "Kubernetes" for a change that every pod
	// needs.
	Field string
	// Container is empty for a change to the pod as a whole.
	Container string
	What      string
	Value     string
	// Was is the value that the pod had, where Value replaces one.
	Was string
	// Why is set where the value is not simply the field's.
	Why string
}

// Skip is a setting that changed nothing.
type Skip struct {
	Field     string
	Container string
	Why       string
	// InEffect is set if that is because the pod already has the very value.
	InEffect bool
}

// Patch returns the operations that turn the pod, as the API server encodes it, into the changed one.
func (r *Result) Patch() []jsonpatch.Operation {
	return r.patch
}

// rule reads the pod and the profile, and records what it changes.
type rule func(*shaping)

var (
	// Storage comes before mounts, so that a mount at the same path yields to it.
	rules = []rule{
		(*shaping).image, (*shaping).resources, (*shaping).extendedResources,
		(*shaping).placement, (*shaping).classes, (*shaping).env, (*shaping).jobPage,
		(*shaping).workspace, (*shaping).caches, (*shaping).dindStorage, (*shaping).mounts,
		(*shaping).pullSecrets, (*shaping).deadlines,
	}
	assistantRules = []rule{(*shaping).resources, (*shaping).placement, (*shaping).skipForAssistant}
	// guardRules apply to every pod, even an affinity assistant, since any pod can pose as one.
	guardRules = []rule{(*shaping).requiredAffinity, (*shaping).serviceAccount, (*shaping).markClosed}
)

// Apply shapes the pod in place. A second call on the result changes nothing.
// It fails on a malformed roles annotation, and past a limit of size. The pod may then be partly changed.
func Apply(pod *corev1.Pod, input Input) (*Result, error) {
	s := &shaping{Input: input, pod: pod, profile: input.Profile, Result: &Result{Owners: runners.OwnersOf(pod)}}
	if s.profile == nil {
		s.profile = &profiles.Profile{}
	}
	todo := rules
	if runners.IsAffinityAssistant(pod) {
		s.profile = placementAndCaps(s.profile)
		todo = assistantRules
	}

	const slotsPerContainer, othersPerPod = 4, 16
	containers := len(pod.Spec.InitContainers) + len(pod.Spec.Containers)
	expected := min(othersPerPod+containers*(slotsPerContainer+len(s.profile.Env)), 1024)
	s.Changes = make([]Change, 0, expected)
	s.patch = make([]jsonpatch.Operation, 0, expected)

	s.dropEmptyPodLevel()
	// Labels, annotations and privileges decide the roles, so they come first: a second pass must see the same pod.
	s.metadata()
	s.dropPrivileged()
	var err error
	s.Layout, err = runners.Detect(pod, s.Owners)
	if err != nil {
		return nil, err
	}
	if err := s.checkLimits(); err != nil {
		return nil, err
	}
	s.Warnings = append(s.Warnings, s.Layout.Warnings...)
	s.dropCloudIdentity()
	for _, apply := range slices.Concat(todo, guardRules) {
		apply(s)
	}
	s.stamp()
	s.note()
	return s.Result, nil
}

// shaping is the state of one Apply.
type shaping struct {
	Input
	*Result
	pod *corev1.Pod
	// profile is the part of Input.Profile that this pod gets, and is never nil.
	profile *profiles.Profile
	// volumeIndexes caches the index of each volume by name, and indexed counts the volumes that it covers. It stays
	// valid because rules only append volumes.
	volumeIndexes map[string]int
	indexed       int
	// sizedByRunner is the container whose requests are only its runner's automatic ones, or nil.
	sizedByRunner *corev1.Container
	// reservesMore is set once a request has been filled or raised.
	reservesMore bool
}

func (s *shaping) record(change Change, operations ...jsonpatch.Operation) {
	s.Changes = append(s.Changes, change)
	s.patch = append(s.patch, operations...)
}

func (s *shaping) skip(field, container, why string) {
	s.Skipped = append(s.Skipped, Skip{Field: field, Container: container, Why: why})
}

func (s *shaping) alreadySo(field, container string) {
	skip := Skip{Field: field, Container: container, Why: "the pod already has it", InEffect: true}
	s.Skipped = append(s.Skipped, skip)
}

func (s *shaping) warnf(format string, args ...any) {
	s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
}

// skipAndWarn records a skipped setting and also warns of it, for when its absence would surprise the job's author.
func (s *shaping) skipAndWarn(field, why string) {
	s.skip(field, "", why)
	s.warnf("%s was not applied: %s", field, why)
}

const (
	hasItsOwn   = "the container has its own"
	noJobReason = "the pod has no job container"
)

func noContainer(role string) string { return "the pod has no " + role + " container" }
