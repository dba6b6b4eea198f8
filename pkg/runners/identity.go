package runners

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Fact is something that a runner may write on a pod about its job. It is spelt as the key of allowed_jobs that matches
// it.
type Fact string

// The facts.
const (
	ProjectID Fact = "project_ids"
	Project   Fact = "projects"
	Ref       Fact = "refs"
)

// trustedMarks reads the facts that a runner vouches for. They come from marks (labels, annotations or variables) that
// a pipeline's author cannot choose, unless the runner's own settings allow that.
type trustedMarks struct {
	// facts has a reader for each fact, which returns "" if the pod lacks it.
	facts map[Fact]func(*corev1.Pod) string
	// spell returns a project or ref, or a glob of them, as the runner writes it. It is nil if the runner writes every
	// name as it is.
	spell func(string) string
}

func trustedMarksOf(runner string) trustedMarks {
	for _, r := range known {
		if r.name == runner && r.trusted.facts != nil {
			return r.trusted
		}
	}
	return trustedMarks{}
}

// Names lists the runners that are known, sorted.
func Names() []string {
	var names []string
	for _, r := range known {
		names = append(names, r.name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Vouches reports whether the runner writes the fact on its pods in a way that a job's author cannot change.
func Vouches(runner string, fact Fact) bool { return trustedMarksOf(runner).facts[fact] != nil }

// Trusted reads a fact by the marks of the named runner, whatever runner the pod looks like. It returns ""
// if the pod lacks it. The marks prove nothing unless that runner is known to have created the pod.
func Trusted(runner string, fact Fact, pod *corev1.Pod) string {
	if read := trustedMarksOf(runner).facts[fact]; read != nil {
		return read(pod)
	}
	return ""
}

// Spell returns a project or ref, or a glob of them, as the runner writes it on a pod.
func Spell(runner, text string) string {
	if spell := trustedMarksOf(runner).spell; spell != nil {
		return spell(text)
	}
	return text
}

// labelPunctuation may not begin or end a label's value.
const labelPunctuation = "-_."

// trimForLabel removes the punctuation that may not begin or end a label's value. It leaves a glob such as _* as it is,
// since trimmed it would match every name.
func trimForLabel(name string) string {
	trimmed := strings.Trim(name, labelPunctuation)
	if strings.Trim(trimmed, "*") == "" {
		return name
	}
	return trimmed
}

// isPastLabelLength reports whether a name is too long for a label's value. It is false for a glob, whose length says
// little about the names that it matches.
func isPastLabelLength(name string) bool {
	return len(name) > validation.LabelValueMaxLength && !strings.Contains(name, "*")
}

// Origin tells people which job a pod belongs to. Any part may be empty, and the job's author may have chosen any.
type Origin struct {
	Project string `json:"project,omitempty"`
	Job     string `json:"job,omitempty"`
	URL     string `json:"url,omitempty"`
}

// OriginOf returns the job that the pod belongs to, by the marks of the runner that the pod looks like.
func OriginOf(pod *corev1.Pod) Origin {
	r := runnerOf(pod)
	var origin Origin
	if r.origin != nil {
		origin = r.origin(pod)
	}
	short := func(text string) string { return strings.ToValidUTF8(text[:min(len(text), 400)], "") }
	project := cmp.Or(Trusted(r.name, Project, pod), origin.Project, Trusted(r.name, ProjectID, pod))
	return Origin{short(project), short(origin.Job), short(webAddress(origin.URL))}
}

// webAddress returns an http or https URL without its user and password, and "" for any other text.
func webAddress(text string) string {
	address, err := url.Parse(text)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" {
		return ""
	}
	address.User = nil
	return address.String()
}

func label(key string) func(*corev1.Pod) string {
	return func(pod *corev1.Pod) string { return pod.Labels[key] }
}

func annotation(key string) func(*corev1.Pod) string {
	return func(pod *corev1.Pod) string { return pod.Annotations[key] }
}

// pathBefore returns the path of a web address up to the last marker, or "".
func pathBefore(address, marker string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return strings.TrimPrefix(parsed.Path[:max(0, strings.LastIndex(parsed.Path, marker))], "/")
}

// joined returns "owner/name", or "" if either is missing.
func joined(owner, name string) string {
	if owner == "" || name == "" {
		return ""
	}
	return owner + "/" + name
}

// firstEnv returns the variable's value in the first container that has one.
func firstEnv(pod *corev1.Pod, name string) string {
	for i := range pod.Spec.Containers {
		if value := envValue(&pod.Spec.Containers[i], name); value != "" {
			return value
		}
	}
	return ""
}
