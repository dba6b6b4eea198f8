package ledger

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Trim drops the runs that are too old, and then drops jobs until the page is within JobsPerPage. Each comes from the
// namespace that has the most jobs, and within it from the project that has the most, so whoever invents names pushes
// out only their own.
func (p Page) Trim(now time.Time) Page {
	p = slices.DeleteFunc(p, func(entry *Entry) bool {
		entry.Expire(now)
		return len(entry.Runs) == 0
	})
	if len(p) <= JobsPerPage {
		return p
	}
	// The most established come first, so that each group loses from its end.
	slices.SortStableFunc(p, func(a, b *Entry) int {
		return cmp.Or(
			cmp.Compare(len(b.Runs), len(a.Runs)),
			b.Runs[len(b.Runs)-1].Start.Compare(a.Runs[len(a.Runs)-1].Start),
		)
	})
	groups, sizes := map[string]map[string]Page{}, map[string]int{}
	for _, entry := range p {
		if groups[entry.Namespace] == nil {
			groups[entry.Namespace] = map[string]Page{}
		}
		groups[entry.Namespace][entry.owner()] = append(groups[entry.Namespace][entry.owner()], entry)
		sizes[entry.Namespace]++
	}
	dropped := map[*Entry]bool{}
	for range len(p) - JobsPerPage {
		namespace := largestOf(sizes, func(size int) int { return size })
		owner := largestOf(groups[namespace], func(group Page) int { return len(group) })
		group := groups[namespace][owner]
		dropped[group[len(group)-1]] = true
		groups[namespace][owner] = group[:len(group)-1]
		sizes[namespace]--
	}
	return slices.DeleteFunc(p, func(entry *Entry) bool { return dropped[entry] })
}

// owner returns the project that the entry counts against. All the projects whose names an author could invent count as
// one.
func (e *Entry) owner() string {
	if e.IsVouched {
		return e.Project
	}
	return ""
}

// largestOf returns the key whose value has the largest size. Of equals, it returns the last in sorted order.
func largestOf[V any](m map[string]V, size func(V) int) string {
	bySize := func(a, b string) int { return cmp.Or(cmp.Compare(size(m[a]), size(m[b])), cmp.Compare(a, b)) }
	return slices.MaxFunc(slices.Collect(maps.Keys(m)), bySize)
}
