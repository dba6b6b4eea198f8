package profiles

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/runners"
)

// maxGlobs bounds the work of matching one pod.
const maxGlobs = 1000

func (c *checker) checkAllowedJobs(p *Profile) {
	if p.AllowedJobs != nil && len(p.AllowedJobs) == 0 {
		c.fail("allowed_jobs", noJobs)
	}
	for i, rule := range p.AllowedJobs {
		at := indexed("allowed_jobs", i)
		c.checkJobRule(at, rule)
		if rule.Runner != "" && len(rule.conditions()) == 0 {
			c.warn(
				at+".runner",
				"has no effect without project_ids, projects or refs: any pod of these requesters matches",
			)
		}
	}
}

const (
	noJobs   = "is empty, which could mean all or none; add an entry, or leave the field out to allow any job"
	noValues = "is empty, which could mean all or none; add a value, or leave the key out"
)

func (c *checker) checkJobRule(at string, rule JobRule) {
	if c.failed[at] {
		return
	}
	if len(rule.Requesters) == 0 {
		c.fail(
			at+".requesters",
			"is required, since whoever creates a pod can write any runner's marks on it; name the runner's user, such as system:serviceaccount:ci:gitlab-runner",
		)
	}
	c.checkGlobs(at+".requesters", rule.Requesters)
	for i, requester := range rule.Requesters {
		if strings.Trim(requester, "*") == "" {
			c.warn(
				indexed(at+".requesters", i),
				"matches any user, and whoever creates a pod can write any runner's marks on it",
			)
		}
	}
	conditions := rule.conditions()
	switch {
	case rule.Runner == "" && len(conditions) > 0:
		c.fail(at+".runner", "is required with "+string(conditions[0].fact)+", to say whose marks to read")
	case rule.Runner == "":
	case !slices.Contains(runners.Names(), rule.Runner):
		c.failValue(at+".runner", "must be "+oneOf(runners.Names()))
	}
	for _, condition := range conditions {
		conditionAt := dotted(at, string(condition.fact))
		if c.failed[at+".runner"] || runners.Vouches(rule.Runner, condition.fact) {
			c.checkCondition(conditionAt, rule.Runner, condition)
		} else {
			c.fail(conditionAt, "is nothing that the runner "+rule.Runner+" can vouch for; send these jobs to a "+
				"separate runner or namespace, and name that in requesters or allowed_namespaces")
		}
	}
}

func (c *checker) checkCondition(at, runner string, condition condition) {
	if len(condition.globs) == 0 {
		c.fail(at, noValues)
	}
	c.checkGlobs(at, condition.globs)
	for i, glob := range condition.globs {
		if runners.Spell(runner, glob) != glob {
			c.warn(indexed(at, i), "also matches every other name that "+runner+" writes the same way in a label, "+
				"which may change its case, punctuation or length; write it as the label has it, and protect those names too")
		}
		if condition.fact == runners.Project && (strings.HasPrefix(glob, "/") || strings.Contains(glob, "://")) {
			c.warn(indexed(at, i), "matches no project; write only its path, such as group/name")
		}
		if condition.fact == runners.ProjectID && strings.Contains(glob, "/") {
			c.warn(indexed(at, i), "matches no id; a project's path goes under projects")
		}
		isFullRef := strings.HasPrefix(glob, "refs/heads/") || strings.HasPrefix(glob, "refs/tags/")
		if condition.fact == runners.Ref && isFullRef {
			c.warn(indexed(at, i), "matches no usual branch or tag, since runners write only its name, such as main")
		}
	}
}

func (c *checker) checkGlobs(path string, globs Globs) {
	for i, glob := range globs {
		switch at := indexed(path, i); {
		case glob == "" || len(glob) > longestName:
			c.fail(at, fmt.Sprintf("must have from 1 to %d characters", longestName))
		case strings.ContainsAny(glob, `?[]{}\^$|`):
			c.failValue(at, "is not a name or a glob: only * and ** are special, so list the alternatives one by one")
		case strings.ContainsFunc(glob, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }):
			c.failValue(
				at,
				"holds white space; give each value as an item of its own, and write * for a space in a name",
			)
		}
	}
}

func (c *checker) checkGuards(p *Profile) {
	c.checkOptionalName("service_account", p.ServiceAccount)
	c.checkLevel("pod_security", p.PodSecurity)
	c.checkAllow("allow", &p.Allow)
	c.checkLevel("trial.pod_security", p.Trial.PodSecurity)
	c.checkAllow("trial.allow", &p.Trial.Allow)
	for _, most := range trialCaps(p) {
		if most.isCPU {
			c.checkCPU(most.Setting)
		} else {
			c.checkBytes(most.Setting)
		}
	}
}

func (c *checker) checkLevel(path string, level PodSecurity) {
	if level != "" {
		c.checkOneOf(path, string(level), string(Baseline), string(Restricted))
	}
}

func (c *checker) checkAllow(path string, allow *Allow) {
	for _, list := range allow.lists() {
		c.checkGlobs(dotted(path, list.key), list.globs)
		if len(list.globs) > maxGlobs {
			c.fail(dotted(path, list.key), fmt.Sprintf("has %d globs, past the limit of %d", len(list.globs), maxGlobs))
		}
	}
	for i, key := range allow.Tolerations {
		if strings.ContainsAny(key, "=:") {
			c.failValue(indexed(path+".tolerations", i), "is not a taint's key; leave out the value and the effect")
		}
	}
}

// trialCap is one cap under trial, with what it is checked against: own is the enforced cap of the same name, and
// filled holds the defaults and sizes of the profile that the cap would apply to.
type trialCap struct {
	Setting
	own    Setting
	filled []Setting
	isCPU  bool
}

func trialCaps(p *Profile) (caps []trialCap) {
	trial := p.OnTrial()
	if trial == nil {
		return nil
	}
	add := func(most, own Setting, isCPU bool, filled ...Setting) {
		most.Field = "trial." + most.Field
		if most.IsSet() {
			caps = append(caps, trialCap{most, own, filled, isCPU})
		}
	}
	for _, res := range resources {
		most, podMost := res.Caps(trial)
		own, podOwn := res.Caps(p)
		add(most, own, res.Name == corev1.ResourceCPU, filledBy(res, p)...)
		add(podMost, podOwn, res.Name == corev1.ResourceCPU)
	}
	const volume = "max_volume_size"
	add(Setting{volume, trial.MaxVolumeSize}, Setting{volume, p.MaxVolumeSize}, false, claimSizes(p)...)
	return caps
}
