// Package order finds out whether the cluster would accept a change to several objects of profiles. The cluster judges
// each write against the other objects as they are stored, so a change that is valid as a whole can still be refused.
package order

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// write is one step of a change. id is the stored object's, and source is nil for a deletion.
type write struct {
	id     profiles.SourceID
	source *profiles.Source
}

func (w write) String() string {
	if w.source == nil {
		return "delete " + w.id.String()
	}
	return "apply " + w.source.String()
}

// on returns the profiles after the write, and the faults for which the cluster would refuse it.
func (w write) on(stored *profiles.Catalogue) (*profiles.Catalogue, profiles.Faults) {
	verdict := decide.JudgeWrite(w.id, w.source, &decide.WriteFacts{Profiles: stored})
	return verdict.After, slices.Concat(verdict.Invalid, verdict.Broken)
}

// Check returns a fault if the order of the writes matters. It is an error if one would be refused in the order of
// after's sources, and a warning if only a dry run would refuse it. roots are the paths that the two were read from.
// Each of after's sources that replaces one of before's is given that one's age, as an update keeps it.
func Check(before, after *profiles.Catalogue, roots [2]string) profiles.Faults {
	writes := writesBetween(before, after, roots)
	if len(writes) < 2 {
		return nil
	}
	refused, cause := firstRefused(before, writes)
	if cause == nil {
		return slices.Concat(checkDryRun(before, writes), checkGaps(before, after, writes))
	}
	const inOrder = "the cluster would refuse %s in the order in which the change is applied, with: %s; "
	message := fmt.Sprintf(inOrder, refused.source, cause[0].Text())
	if working := (&search{kept: keptIn(before, after), tried: map[string]bool{}}).from(
		before,
		writes,
	); working != nil {
		message += "make the change in separate commits: " + describe(working)
	} else {
		message += "no other order was found to work, so split the change into commits that each change one object"
	}
	return faultOf(refused, profiles.Fault{Position: cause[0].Position, Message: message})
}

// checkDryRun warns of a write that is valid only after another. Flux tries each on the stored objects before it
// applies any, and so would never get past that one.
func checkDryRun(before *profiles.Catalogue, writes []write) profiles.Faults {
	const dryRun = "%s is valid only after another object has changed, so Flux's dry run would refuse it, with: %s; " +
		"with Flux, make the change in separate commits: %s"
	for _, w := range writes {
		if _, cause := w.on(before); len(cause) > 0 {
			message := fmt.Sprintf(dryRun, w.source, cause[0].Text(), describe(writes))
			return faultOf(w, profiles.Fault{Position: cause[0].Position, Message: message, Warning: true})
		}
	}
	return nil
}

// checkGaps warns of a profile that is missing or invalid between two of the writes, as when it moves to another
// object.
func checkGaps(before, after *profiles.Catalogue, writes []write) profiles.Faults {
	const gap = "after the step \"%s\", profile %q is missing or invalid until a later one: its pods are refused, " +
		"and a missing one reserves nothing; add it or its parent to the new object first, in a commit of its own"
	kept, stored := keptIn(before, after), before
	for _, w := range writes {
		stored, _ = w.on(stored)
		if name := firstUnusable(kept, stored); name != "" {
			return faultOf(w, profiles.Fault{Message: fmt.Sprintf(gap, w, name), Warning: true})
		}
	}
	return nil
}

// keptIn returns the names of the profiles that pods can use both before and after the change.
func keptIn(before, after *profiles.Catalogue) (names []string) {
	for _, was := range before.Entries() {
		if is := after.Lookup(was.Name); was.Profile != nil && is != nil && !is.Profile.Abstract {
			names = append(names, was.Name)
		}
	}
	return names
}

// firstUnusable returns the first of the names whose profile is missing or invalid, or "".
func firstUnusable(names []string, stored *profiles.Catalogue) string {
	for _, name := range names {
		if entry := stored.Lookup(name); entry == nil || entry.Profile == nil {
			return name
		}
	}
	return ""
}

// faultOf makes the fault only a warning if the refused write is of a bare file, since one object may hold them all.
func faultOf(refused write, fault profiles.Fault) profiles.Faults {
	if refused.id.Kind == profiles.KindFile {
		fault.Warning = true
		fault.Message = "if these files are stored in separate objects, " + fault.Message
	}
	return profiles.Faults{fault}
}

// writesBetween lists the objects that change, in after's order, and then the deletions, as a git tool prunes last.
// It lists none if a bare file is gone, since nothing then tells which object the others replace.
func writesBetween(before, after *profiles.Catalogue, roots [2]string) (writes []write) {
	stored := map[profiles.SourceID]*profiles.Source{}
	for _, source := range before.Sources() {
		stored[under(roots[0], source.SourceID)] = source
	}
	for _, source := range after.Sources() {
		id := under(roots[1], source.SourceID)
		old := stored[id]
		if old != nil {
			source.Created = old.Created
		}
		switch {
		case old == nil:
			writes = append(writes, write{source.SourceID, source})
		case !old.HasSameProfiles(source):
			writes = append(writes, write{old.SourceID, source})
		}
		delete(stored, id)
	}
	for _, gone := range slices.SortedFunc(maps.Values(stored), profiles.CompareAge) {
		if gone.Kind == profiles.KindFile {
			return nil
		}
		writes = append(writes, write{id: gone.SourceID})
	}
	return writes
}

// under returns the ID that a source has on both sides of the change: a file goes by its path below the root.
func under(root string, id profiles.SourceID) profiles.SourceID {
	if relative, err := filepath.Rel(root, id.Name); err == nil && id.Kind == profiles.KindFile {
		id.Name = relative
	}
	return id
}

// firstRefused makes the writes in their order. cause is nil if none is refused.
func firstRefused(stored *profiles.Catalogue, writes []write) (refused write, cause profiles.Faults) {
	for _, w := range writes {
		stored, cause = w.on(stored)
		if len(cause) > 0 {
			return w, cause
		}
	}
	return write{}, nil
}

func describe(order []write) string {
	steps := make([]string, len(order))
	for i, w := range order {
		steps[i] = w.String()
	}
	return strings.Join(steps, ", then ")
}

// search looks for an order in which no write is refused, and none takes away a profile that is to be kept.
type search struct {
	kept []string
	// tried holds the sets of remaining writes that lead nowhere.
	tried map[string]bool
	steps int
}

// from returns an order for the remaining writes, or nil if it finds none.
func (s *search) from(stored *profiles.Catalogue, remaining []write) []write {
	const mostSteps = 5000
	if len(remaining) == 0 {
		return []write{}
	}
	key := fmt.Sprint(remaining)
	for i := 0; i < len(remaining) && !s.tried[key] && s.steps < mostSteps; i++ {
		s.steps++
		next, cause := remaining[i].on(stored)
		if len(cause) > 0 || firstUnusable(s.kept, next) != "" {
			continue
		}
		if rest := s.from(next, slices.Delete(slices.Clone(remaining), i, i+1)); rest != nil {
			return append([]write{remaining[i]}, rest...)
		}
	}
	s.tried[key] = true
	return nil
}
