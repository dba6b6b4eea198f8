package profiles

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podtailor/podtailor/pkg/runners"
)

const (
	// mostCaches is low, since each is a disk to attach and a write at admission.
	mostCaches       = 8
	mostCacheVolumes = 200
)

func (c *checker) checkCaches(p *Profile) {
	named := map[string]int{}
	for i := range p.Caches {
		at, cache := indexed("caches", i), &p.Caches[i]
		if c.failed[at] {
			continue
		}
		c.checkCache(at, cache)
		c.checkCacheJobs(at, cache)
		if earlier, isTaken := named[cache.Name]; isTaken {
			c.fail(at+".name", "is already the name of "+indexed("caches", earlier))
		}
		named[cache.Name] = i
	}
}

func (c *checker) checkCache(at string, cache *Cache) {
	const longest = validation.DNS1123LabelMaxLength - len(CachePrefix)
	if cache.Name == "" {
		c.fail(at+".name", "is required")
	} else if len(cache.Name) > longest || len(validation.IsDNS1123Label(cache.Name)) > 0 {
		const rule = "must be at most %d lower-case letters, digits and '-', starting and ending with a letter or digit"
		c.failValue(at+".name", fmt.Sprintf(rule, longest))
	}
	switch {
	case c.failed[at+".path"] || c.failed[at+".docker"]:
	case cache.Docker == (cache.Path != ""):
		c.fail(at, "needs exactly one of path and docker: true")
	case cache.Path != "":
		c.checkMountPath(at+".path", cache.Path)
	}
	if path.Clean(cache.Path) == "/var/lib/docker" {
		c.warn(at+".path", "is Docker's data folder, which a kill can damage; write docker: true in its place")
	}
	if variableReference.MatchString(cache.Path) {
		c.warn(at+".path", "is used as it is written, with no variable expanded")
	}
	if size := cache.Size.Value(); size.IsZero() {
		c.fail(at+".size", "is required, and must be above zero; write one like 20Gi")
	}
	c.checkBytes(Setting{at + ".size", cache.Size})
	c.checkOptionalName(at+".storage_class", cache.StorageClass)
	if volumes := cache.MostVolumes(); volumes < 1 || volumes > mostCacheVolumes {
		c.failValue(at+".volumes", fmt.Sprintf("must be from 1 to %d", mostCacheVolumes))
	}
	if cache.MaxAge < 0 {
		c.fail(at+".max_age", "must be above zero")
	} else if time.Duration(cache.Lifetime()) < time.Hour {
		c.warn(at+".max_age", "is under an hour, so most jobs will find the cache empty; for days, write one like 7d")
	}
}

func (c *checker) checkCacheJobs(at string, cache *Cache) {
	if len(cache.Jobs) == 0 {
		const example = "[{requesters: [system:serviceaccount:ci:gitlab-runner], runner: gitlab}]"
		c.fail(at+".jobs", "is required, to say which jobs get a volume; write one like "+example)
	}
	globs := len(cache.TrustedRefs)
	for i, rule := range cache.Jobs {
		ruleAt := indexed(at+".jobs", i)
		c.checkJobRule(ruleAt, rule)
		globs += len(rule.Requesters) + len(rule.ProjectIDs) + len(rule.Projects) + len(rule.Refs)
		showsProject := runners.Vouches(rule.Runner, runners.Project) || runners.Vouches(rule.Runner, runners.ProjectID)
		if rule.Runner != "" && !showsProject {
			c.warn(ruleAt+".runner", "vouches for no project, so none of these jobs gets a volume; "+
				"leave it out, and they all share one pool")
		}
	}
	if globs > maxGlobs {
		c.fail(at, fmt.Sprintf("has %d globs, past the limit of %d", globs, maxGlobs))
	}
	refsAt := at + ".trusted_refs"
	if cache.TrustedRefs == nil {
		return
	}
	if len(cache.TrustedRefs) == 0 {
		c.fail(refsAt, noValues)
	}
	c.checkGlobs(refsAt, cache.TrustedRefs)
	for i, rule := range cache.Jobs {
		if runners.Vouches(rule.Runner, runners.Ref) {
			c.checkCondition(refsAt, rule.Runner, condition{runners.Ref, cache.TrustedRefs})
		} else {
			c.warn(refsAt, "has no effect on the jobs of "+indexed("jobs", i)+", which names no runner that vouches "+
				"for a ref, so all their branches share one pool")
		}
	}
}

// checkCachesTogether compares the caches with one another, and with the rest of the profile.
func (c *checker) checkCachesTogether(p *Profile) {
	if len(p.Caches) > mostCaches {
		c.fail("caches", fmt.Sprintf("has %d entries, past the limit of %d", len(p.Caches), mostCaches))
		return
	}
	for i, cache := range p.Caches {
		at := indexed("caches", i)
		isSamePlace := func(other Cache) bool {
			return other.Docker == cache.Docker && path.Clean(other.Path) == path.Clean(cache.Path)
		}
		if earlier := slices.IndexFunc(p.Caches[:i], isSamePlace); earlier >= 0 {
			other := indexed("caches", earlier)
			c.fail(at, "is for the same folder as "+other, other)
		}
		isInTheWay := func(m Mount) bool {
			return !cache.Docker && m.Reaches("job") && path.Clean(m.Path) == path.Clean(cache.Path)
		}
		if mount := slices.IndexFunc(p.Mounts, isInTheWay); mount >= 0 {
			other := indexed("mounts", mount)
			c.fail(at, "has the path of "+other, other)
		}
		if len(p.Secrets) > 0 || p.ServiceAccount != "" {
			c.warnOfSharedPool(at, cache)
		}
	}
}

// warnOfSharedPool warns of a cache that all branches share, in a profile that has credentials.
func (c *checker) warnOfSharedPool(at string, cache Cache) {
	const risk = ", though the profile has secrets or an account, so a job of any branch can " +
		"leave files that a protected branch then runs, or read what that left; "
	showsRef := func(rule JobRule) bool { return runners.Vouches(rule.Runner, runners.Ref) }
	var message string
	switch {
	case slices.Contains(cache.TrustedRefs, "*") || slices.Contains(cache.TrustedRefs, "**"):
		message = "trusts refs of any name" + risk + "list the protected ones in trusted_refs"
	case cache.TrustedRefs != nil:
		return
	case slices.ContainsFunc(cache.Jobs, showsRef):
		message = "has no trusted_refs" + risk + "set trusted_refs"
	default:
		message = "has no trusted_refs" + risk +
			"no runner of its jobs vouches for a ref, so keep those jobs on a runner of their own, or drop the cache"
	}
	c.warn(at, message, "secrets", "service_account")
}

// checkNotACache keeps a profile from handing out the claim of a cache.
func (c *checker) checkNotACache(at, claim string) {
	if strings.HasPrefix(claim, CachePrefix) {
		c.failValue(at, "is named like the claim of a cache, which only that cache's own jobs may mount; use caches")
	}
}
