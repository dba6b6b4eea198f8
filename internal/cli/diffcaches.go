package cli

import (
	"fmt"

	"github.com/podtailor/podtailor/internal/cluster/pools"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// emptiedCaches words a warning for each cache whose volumes a change deletes.
func emptiedCaches(before, after *profiles.Catalogue) (warnings []string) {
	for _, was := range before.Entries() {
		if !isUsable(was) {
			continue
		}
		for i := range was.Profile.Caches {
			if what := whatIsDeleted(was.Name, &was.Profile.Caches[i], after); what != "" {
				warnings = append(warnings, fmt.Sprintf("cache %q of profile %q %s",
					was.Profile.Caches[i].Name, was.Name, what))
			}
		}
	}
	return warnings
}

// whatIsDeleted ends the warning about one cache, or returns "" if it keeps its volumes.
func whatIsDeleted(profile string, was *profiles.Cache, after *profiles.Catalogue) string {
	now, isGone := pools.CacheNamed(profile, was.Name, after)
	switch {
	case isGone:
		return "is gone under that name, so its volumes will be deleted"
	case now == nil:
		return ""
	case profiles.CachePool{}.Under(was).IsOutdated(now):
		return "has changed, so its volumes will be deleted, and its jobs start cold"
	case was.TrustedRefs != nil && profiles.CachePool{IsTrusted: true}.Under(was).IsOutdated(now):
		return "has other trusted_refs, so the volumes of those refs will be deleted"
	}
	return ""
}
