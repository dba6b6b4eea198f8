package profiles

import (
	"slices"
	"strings"
)

// narrow makes the merged profile require the access rules of every layer, so that an heir can never widen them. The
// layers come nearest first. The nearest list of each kind goes in its usual field, and the others in InheritedAccess.
func narrow(merged *Profile, layers []*Profile) {
	var namespaces [][]string
	var jobs [][]JobRule
	seen := map[string]bool{}
	for _, layer := range layers {
		own := Access{layer.AllowedNamespaces, layer.AllowedJobs}
		for _, access := range append([]Access{own}, layer.InheritedAccess...) {
			if len(access.AllowedNamespaces) > 0 {
				namespaces = appendNew(namespaces, access.AllowedNamespaces, seen)
			}
			if access.AllowedJobs != nil {
				jobs = appendNew(jobs, access.AllowedJobs, seen)
			}
		}
	}
	for i, list := range intersect(namespaces) {
		if i == 0 {
			merged.AllowedNamespaces = list
		} else {
			merged.InheritedAccess = append(merged.InheritedAccess, Access{AllowedNamespaces: list})
		}
	}
	for i, list := range jobs {
		if i == 0 {
			merged.AllowedJobs = list
		} else {
			merged.InheritedAccess = append(merged.InheritedAccess, Access{AllowedJobs: list})
		}
	}
}

// appendNew appends the list, unless an equal one has been seen.
func appendNew[T any](lists [][]T, list []T, seen map[string]bool) [][]T {
	identity := string(encoded(list))
	if seen[identity] {
		return lists
	}
	seen[identity] = true
	return append(lists, list)
}

// mostPairs bounds the work of comparing one profile's lists of namespaces.
const mostPairs = 2000

func isGlob(text string) bool { return strings.ContainsAny(text, "*?[") }

// intersect reduces several lists of namespaces to the one list of names that all of them allow. It returns them
// unchanged if each has a glob, if they are too long to compare, or if they have no name in common.
func intersect(lists [][]string) [][]string {
	plain := slices.IndexFunc(lists, func(list []string) bool { return !slices.ContainsFunc(list, isGlob) })
	if len(lists) < 2 || plain < 0 || len(lists[plain])*len(slices.Concat(lists...)) > mostPairs {
		return lists
	}
	common := slices.DeleteFunc(slices.Clone(lists[plain]), func(name string) bool {
		return slices.ContainsFunc(lists, func(list []string) bool { return !isListed(list, name) })
	})
	if len(common) == 0 {
		return lists // An empty list would allow all.
	}
	return [][]string{common}
}
