package profiles

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/runners"
)

// JobRule is one kind of job that may use a profile. Every key that is given must match.
type JobRule struct {
	Requesters Globs  `json:"requesters" jsonschema:"The user that creates the pod, such as system:serviceaccount:ci:gitlab-runner."`
	Runner     string `json:"runner,omitempty" jsonschema:"The CI system whose labels, annotations or variables give the pod's project and ref. Required with any of the keys below."`
	ProjectIDs Globs  `json:"project_ids,omitzero" jsonschema:"The CI server's id of the project."`
	Projects   Globs  `json:"projects,omitzero" jsonschema:"The project's full path."`
	Refs       Globs  `json:"refs,omitzero" jsonschema:"The branch or tag."`
}

// condition is one key of a JobRule that is matched against a fact about the pod, such as its project.
type condition struct {
	fact  runners.Fact
	globs Globs
}

// keys returns all the rule's conditions, including those that are left out.
func (r JobRule) keys() []condition {
	return []condition{{runners.ProjectID, r.ProjectIDs}, {runners.Project, r.Projects}, {runners.Ref, r.Refs}}
}

// conditions returns the keys that are given.
func (r JobRule) conditions() []condition {
	return slices.DeleteFunc(r.keys(), func(c condition) bool { return c.globs == nil })
}

// Job describes a job that asks for a profile: where it runs, its pod, and who creates it.
type Job struct {
	Namespace string
	// Pod is nil once the pod exists, since allowed_jobs is judged only when it is created.
	Pod *corev1.Pod
	// Requester is the user that creates the pod, as the API server authenticated it.
	Requester string
	// AnyRequester leaves the requester unchecked, for a preview that does not know it.
	AnyRequester bool
	// MarksComeLater leaves a project or ref unchecked if the pod lacks it, for a preview of a controller's template.
	MarksComeLater bool
}

// Access is a limit on who may use a profile.
type Access struct {
	AllowedNamespaces []string  `json:"allowed_namespaces,omitempty"`
	AllowedJobs       []JobRule `json:"allowed_jobs,omitempty"`
}

// Admits reports whether the job may use the profile.
func (p *Profile) Admits(job Job) bool {
	bars := func(a Access) bool {
		return a.AllowedJobs != nil && job.Pod != nil && !slices.ContainsFunc(a.AllowedJobs, job.matches)
	}
	return !p.Abstract && p.Allows(job.Namespace) && !bars(Access{AllowedJobs: p.AllowedJobs}) &&
		!slices.ContainsFunc(p.InheritedAccess, bars)
}

// Allows reports whether pods of the namespace may use the profile.
func (p *Profile) Allows(namespace string) bool {
	bars := func(a Access) bool { return !isListed(a.AllowedNamespaces, namespace) }
	return isListed(p.AllowedNamespaces, namespace) && !slices.ContainsFunc(p.InheritedAccess, bars)
}

// isListed reports whether a list of allowed namespaces lets this one in. An empty list lets all in.
func isListed(globs []string, namespace string) bool {
	return len(globs) == 0 || slices.ContainsFunc(globs, func(glob string) bool {
		matched, _ := path.Match(glob, namespace) // Globs are checked on read.
		return matched
	})
}

// JobRules returns the entries of allowed_jobs, the inherited ones too.
func (p *Profile) JobRules() []JobRule {
	rules := slices.Clone(p.AllowedJobs)
	for _, inherited := range p.InheritedAccess {
		rules = append(rules, inherited.AllowedJobs...)
	}
	return rules
}

func (j Job) matches(rule JobRule) bool {
	fails := func(c condition) bool {
		value := runners.Trusted(rule.Runner, c.fact, j.Pod)
		if value == "" {
			return !j.MarksComeLater
		}
		matchesValue := func(glob string) bool { return matchGlob(runners.Spell(rule.Runner, glob), value) }
		return !slices.ContainsFunc(c.globs, matchesValue)
	}
	isRequester := j.AnyRequester || j.Requester != "" && rule.Requesters.Match(j.Requester)
	return isRequester && !slices.ContainsFunc(rule.conditions(), fails)
}

// Globs is a list of patterns, in which * stops at a slash and ** does not. An empty list differs from nil, which is a
// list left out.
type Globs []string

// Match reports whether any of the patterns matches the whole text.
func (g Globs) Match(text string) bool {
	return slices.ContainsFunc(g, func(glob string) bool { return matchGlob(glob, text) })
}

// longestName bounds globs and what they match, so that matching stays quick.
const longestName = 1024

// matchGlob reports whether the glob matches the whole text. It tracks which prefixes of the text the glob so far can
// match, so it never backtracks, and no glob can make it slow.
func matchGlob(glob, text string) bool {
	prefix, _, isWild := strings.Cut(glob, "*")
	if !isWild || !strings.HasPrefix(text, prefix) || len(text) > longestName {
		return glob == text
	}
	glob, text = glob[len(prefix):], text[len(prefix):]
	matches := make([]bool, len(text)+1)
	matches[0] = true
	for i := range len(glob) {
		if glob[i] == '*' {
			crossesSlash := i > 0 && glob[i-1] == '*'
			for end := range len(text) {
				matches[end+1] = matches[end+1] || matches[end] && (crossesSlash || text[end] != '/')
			}
			continue
		}
		for end := len(text); end >= 0; end-- {
			matches[end] = end > 0 && matches[end-1] && text[end-1] == glob[i]
		}
	}
	return matches[len(text)]
}
