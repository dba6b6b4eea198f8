package profiles

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// gocdnext's bounds on preferred_node_affinity, kept so that a profile loads in both.
const (
	maxTerms       = 10
	maxExpressions = 20
	maxValues      = 100
)

// maxAnnotationBytes leaves three quarters of Kubernetes' 256 KiB to the pod's own annotations.
const maxAnnotationBytes = 64 << 10

// checkTogether runs the checks that compare several values, and so must wait until a profile has what it inherits.
// Their messages quote none of the profile's text.
func (c *checker) checkTogether(p *Profile) {
	c.checkTotals(p)
	c.checkUnderCaps(p)
	c.checkPreferredNodes(p)
	c.checkRequiredNodes(p)
	c.checkSecretsAreWhole(p)
	c.checkGuardsApply(p)
	c.checkTrialApplies(p)
	c.checkCachesTogether(p)
	if p.DindStorageClass != "" && !p.DindStorageSize.IsSet() && !c.failed["dind_storage_size"] {
		c.inert("dind_storage_class", "never applies without dind_storage_size")
	}
	if p.Abstract {
		// A value that has no effect in an abstract profile may have one in its heirs.
		c.findings = slices.DeleteFunc(c.findings, func(f finding) bool { return f.isInert })
	}
}

func (c *checker) checkTotals(p *Profile) {
	lengths := map[string]int{
		"tolerations":        len(p.Tolerations),
		"mounts":             len(p.Mounts),
		"image_pull_secrets": len(p.ImagePullSecrets),
		"extended_resources": len(p.ExtendedResources),
	}
	for _, field := range sortedKeys(lengths) {
		if lengths[field] > MaxListed {
			c.fail(field, fmt.Sprintf("has %d entries, past the limit of %d", lengths[field], MaxListed))
		}
	}
	var size, globs int
	for key, value := range p.Annotations {
		size += len(key) + len(value)
	}
	if size > maxAnnotationBytes {
		c.fail("annotations", "must total at most 64 KiB")
	}
	for _, rule := range p.JobRules() {
		globs += len(rule.Requesters) + len(rule.ProjectIDs) + len(rule.Projects) + len(rule.Refs)
	}
	if globs > maxGlobs {
		c.fail("allowed_jobs", fmt.Sprintf("has %d globs, past the limit of %d", globs, maxGlobs))
	}
}

func (c *checker) checkUnderCaps(p *Profile) {
	capped := p.MaxVolumeSize.IsSet() || len(p.ExtendedResources) > 0
	for _, res := range resources {
		most, podMost := res.Caps(p)
		capped = capped || most.IsSet() || podMost.IsSet()
		c.checkDefaults(p, res)
	}
	for _, size := range claimSizes(p) {
		c.checkAtMost(size, Setting{"max_volume_size", p.MaxVolumeSize})
	}
	isSet := func(s Setting) bool { return s.IsSet() }
	cpu, memory := resources[0], resources[1]
	if p.Sizing != "" && !slices.ContainsFunc(append(filledBy(cpu, p), filledBy(memory, p)...), isSet) {
		c.inert(
			"sizing",
			"has no effect, since it fills only what a default would, and the profile has none for CPU or memory",
		)
	}
	if p.Enforcement != "" && !capped {
		c.inert("enforcement", "has no effect, since the profile has no cap")
	}
}

func (c *checker) checkDefaults(p *Profile, res Resource) {
	topRequest, topLimit := res.defaults(&p.Defaults)
	jobRequest, jobLimit := res.Defaults(p, "job")
	pairs := [][2]Setting{
		{{res.requestField, topRequest}, jobRequest},
		{{res.limitField, topLimit}, jobLimit},
	}
	for _, pair := range pairs {
		if top, job := pair[0], pair[1]; top.IsSet() && top.Field != job.Field {
			c.inert(top.Field, "never applies, since "+job.Field+" replaces it", job.Field)
		}
	}
	most, podMost := res.Caps(p)
	var reserved resource.Quantity
	var reservers []string
	for _, role := range Roles() {
		request, limit := res.Defaults(p, role)
		c.checkAtMost(request, limit)
		c.checkAtMost(limit, most)
		c.checkAtMost(request, most)
		if !request.IsSet() {
			request = limit // The limit is then what the container reserves.
		}
		c.checkAtMost(request, podMost)
		if (role == "job" || role == "helper") && request.IsSet() && !c.failed[request.Field] {
			reserved.Add(request.Value())
			reservers = append(reservers, request.Field)
		}
	}
	if podMost.IsSet() && reserved.Cmp(podMost.Value()) > 0 {
		const tooLow = "is below the default requests of a job and its helper together, so a pod that asks for nothing would be over it"
		c.warn(podMost.Field, tooLow, reservers...)
	}
}

func (c *checker) checkAtMost(low, high Setting) {
	if low.exceeds(high.Quantity) && !c.failed[high.Field] {
		message := fmt.Sprintf("%s is above %s %s; lower it or raise %[2]s", low.Quantity, high.Field, high.Quantity)
		c.fail(low.Field, message, high.Field)
	}
}

func (c *checker) checkPreferredNodes(p *Profile) {
	const preferred = "preferred_node_affinity"
	var expressions, values int
	for i, term := range p.PreferredNodeAffinity {
		for j, e := range term.MatchExpressions {
			expressions++
			values += len(e.Values)
			if value, fixed := p.NodeSelector[e.Key]; fixed && e.Operator == "In" && !slices.Contains(e.Values, value) {
				at := indexed(indexed(preferred, i)+".match_expressions", j)
				selector := keyed("node_selector", e.Key)
				c.inert(at, "never holds, since node_selector requires another value of this label", selector)
			}
		}
	}
	if terms := len(p.PreferredNodeAffinity); terms > maxTerms || expressions > maxExpressions || values > maxValues {
		c.fail(preferred, fmt.Sprintf("has %d terms, %d expressions and %d values; the most are %d, %d and %d",
			terms, expressions, values, maxTerms, maxExpressions, maxValues))
	}
}

func (c *checker) checkRequiredNodes(p *Profile) {
	const required = "required_node_affinity"
	expressions, values := len(p.RequiredNodeAffinity), 0
	for _, e := range p.RequiredNodeAffinity {
		values += len(e.Values)
	}
	if expressions > maxExpressions || values > maxValues {
		const tooMany = "has %d expressions and %d values; the most are %d and %d"
		c.fail(required, fmt.Sprintf(tooMany, expressions, values, maxExpressions, maxValues))
	}
	if slices.ContainsFunc(c.findings, func(f finding) bool { return strings.HasPrefix(f.field, required) }) {
		return
	}
	if key := p.Contradiction(p.NodeSelector, nil); key != "" {
		var involved []string
		for i, e := range p.RequiredNodeAffinity {
			if e.Key == key {
				involved = append(involved, indexed(required, i))
			}
		}
		const noNode = "holds for no node, together with node_selector and the other expressions on this label"
		involved = append(involved, keyed("node_selector", key))
		c.fail(involved[0], noNode, involved[1:]...)
	}
}

func (c *checker) checkSecretsAreWhole(p *Profile) {
	for _, name := range sortedKeys(p.Secrets) {
		at, secret := keyed("secrets", name), p.Secrets[name]
		if _, both := p.Containers.Job.Env[name]; both {
			c.inert(keyed("containers.job.env", name), "never applies, since the secret of the same name wins", at)
		}
		switch {
		case c.failed[at] || c.failed[at+".secret"] || c.failed[at+".key"]:
		case !secret.IsCopied() && (secret.Name == "" || secret.Key == ""):
			c.fail(at, "needs both secret and key, its own or inherited")
		// An abstract profile may leave the namespaces to its heirs, unless it is in a Secret: anyone can extend it.
		case secret.IsCopied() && len(p.AllowedNamespaces) == 0 && (!p.Abstract || c.InSecret):
			c.fail(
				"allowed_namespaces",
				"is required, since "+at+" is copied into jobs' namespaces; list the namespaces that may have it",
				at,
			)
		}
	}
}

func (c *checker) checkGuardsApply(p *Profile) {
	if p.AllowedJobs != nil && p.ServiceAccount == DefaultAccount {
		c.fail(
			"service_account",
			"default would be reserved for this profile's jobs, and every other pod of the namespace refused; name an account of their own",
			"allowed_jobs",
		)
	}
	if p.ServiceAccount != "" && len(p.Allow.ServiceAccounts) > 0 &&
		!slices.Contains(p.Allow.ServiceAccounts, p.ServiceAccount) {
		c.inert(
			"allow.service_accounts",
			"lets no pod keep another account, since service_account replaces it",
			"service_account",
		)
	}
	const unclosed = "has no effect without %s.tolerations, since any pod may then set nodeName"
	if p.Allow.NodeName && p.Allow.Tolerations == nil && p.Trial.Allow.Tolerations == nil {
		c.inert("allow.node_name", fmt.Sprintf(unclosed, "allow"))
	}
	if p.Trial.Allow.NodeName && p.Trial.Allow.Tolerations == nil {
		c.inert("trial.allow.node_name", fmt.Sprintf(unclosed, "trial.allow"))
	}
}

func (c *checker) checkTrialApplies(p *Profile) {
	if level := p.Trial.PodSecurity; level != "" && (level == p.PodSecurity || p.PodSecurity == Restricted) {
		c.inert("trial.pod_security", "can fail no pod, since pod_security is at least as strict", "pod_security")
	}
	for _, most := range trialCaps(p) {
		if most.own.IsSet() && !most.own.exceeds(most.Quantity) && p.Enforcement != Warn {
			c.inert(
				most.Field,
				"can fail no pod, since "+most.own.Field+" is no higher, and still binds",
				most.own.Field,
			)
		}
		if i := slices.IndexFunc(most.filled, func(s Setting) bool { return s.exceeds(most.Quantity) }); i >= 0 {
			above := most.filled[i].Field
			c.warn(most.Field, "is below "+above+", which must come down too before the trial is enforced", above)
		}
	}
}
