// Package edit writes advice into the files that hold profiles, and changes no other byte of them.
package edit

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/podtailor/podtailor/internal/cli/files"
	"github.com/podtailor/podtailor/internal/usage/advice"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Change is a set of edits that has been tried, and is known to change nothing else.
type Change struct {
	Edits []advice.Edit
	// ByHand holds the wishes that no edit could grant safely.
	ByHand []Ungranted
	// before and after hold the edited files, by their paths.
	before, after map[string][]byte
}

// Ungranted is a wish, and why it is left to the user.
type Ungranted struct {
	advice.Wish
	Why error
}

// Editor edits the files of some profiles, which must have no errors.
type Editor struct {
	Set *files.Set
	// Reread reads the profiles again, with these files in place of those on disk.
	Reread func(texts map[string][]byte) (*files.Set, error)
	// WillWrite makes a file that cannot be written count as one that cannot be edited.
	WillWrite bool
}

// field names one field of one profile.
type field struct{ profile, path string }

// attempt is the state of one Try.
type attempt struct {
	Editor
	documents map[string]*document
	// fixed holds the values that cannot be edited, and refused the wishes that are left to the user.
	fixed   map[field]error
	refused map[bundle]error
}

// bundle is one profile's wishes for one resource. They were tried together on its pods, so all are granted or none.
type bundle struct {
	profile string
	isCPU   bool
}

func bundleOf(wish advice.Wish) bundle { return bundle{wish.Profile, wish.Field == advice.CPURequest} }

// Try works out, in memory, the edits that grant as many of the wishes as can be granted safely. Each round finds all
// that stands in the way, so the rounds are few however many the profiles.
func (e Editor) Try(wishes []advice.Wish) *Change {
	const mostRounds = 8
	a := &attempt{e, map[string]*document{}, map[field]error{}, map[bundle]error{}}
	change, why := &Change{}, error(nil)
	for range mostRounds {
		isRefused := func(wish advice.Wish) bool { return a.refused[bundleOf(wish)] != nil }
		change, why = a.round(slices.DeleteFunc(slices.Clone(wishes), isRefused))
		if why == nil {
			break
		}
	}
	if why != nil {
		change = &Change{}
	}
	for _, wish := range wishes {
		if reason := cmp.Or(a.refused[bundleOf(wish)], why); reason != nil {
			change.ByHand = append(change.ByHand, Ungranted{wish, reason})
		}
	}
	return change
}

// round grants all of the wishes, or fails and notes what the next round must leave alone.
func (a *attempt) round(wishes []advice.Wish) (*Change, error) {
	isFixed := func(profile, path string) bool { return a.fixed[field{profile, path}] != nil }
	plan := advice.PlanFor(a.Set.Profiles, wishes, isFixed)
	change := &Change{Edits: plan.Edits, before: map[string][]byte{}, after: map[string][]byte{}}
	if len(plan.Edits) == 0 {
		return change, nil
	}
	if err := a.apply(change); err != nil {
		return nil, err
	}
	edited, err := a.Reread(change.after)
	if err != nil {
		return nil, err
	}
	faults := plan.Verify(edited.Profiles)
	maps.Copy(faults, newFaults(a.Set.Faults, edited.Faults))
	hasWish := map[string]bool{}
	for _, wish := range wishes {
		hasWish[wish.Profile] = true
	}
	for _, name := range slices.Sorted(maps.Keys(faults)) {
		err = faults[name]
		blamed := []string{name}
		if entry := a.Set.Profiles.Lookup(name); entry != nil && !hasWish[name] {
			blamed = entry.Ancestors()
		}
		for _, profile := range blamed {
			a.refused[bundle{profile, false}], a.refused[bundle{profile, true}] = err, err
		}
	}
	return change, err
}

// apply makes the edits to copies of their files, and sorts them by where they are.
func (a *attempt) apply(change *Change) (failure error) {
	drafts := map[string]*draft{}
	for i := range change.Edits {
		edit := &change.Edits[i]
		found := a.document(edit.At.File)
		drafts[edit.At.File] = cmp.Or(drafts[edit.At.File], &draft{document: found})
		if err := drafts[edit.At.File].set(edit); err != nil {
			failure = fmt.Errorf("%s: %w", edit.At, err)
			a.noteFixed(*edit, failure)
		}
	}
	for path, edited := range drafts {
		change.before[path], change.after[path] = edited.text, edited.result()
	}
	slices.SortStableFunc(change.Edits, func(a, b advice.Edit) int {
		return cmp.Or(
			cmp.Compare(a.At.File, b.At.File),
			cmp.Compare(a.At.Line, b.At.Line),
			cmp.Compare(a.At.Column, b.At.Column),
		)
	})
	return failure
}

// noteFixed notes that an edit cannot be made, and what follows from that.
func (a *attempt) noteFixed(edit advice.Edit, why error) {
	a.fixed[field{edit.Owner, edit.Path}] = why
	for _, wish := range edit.For {
		if wish.Profile == edit.Owner {
			a.refused[bundleOf(wish)] = why
		}
	}
	if len(edit.For) > 0 {
		return
	}
	// It was to keep an heir as it is. So what the heir inherits must stay.
	for _, ancestor := range a.Set.Profiles.Lookup(edit.Owner).Ancestors() {
		a.fixed[field{ancestor, edit.Path}] = why
		a.refused[bundle{ancestor, strings.HasSuffix(edit.Path, advice.CPURequest)}] = why
	}
}

// document reads and parses a file, once.
func (a *attempt) document(path string) *document {
	if a.documents[path] == nil {
		a.documents[path] = readDocument(path, a.WillWrite)
	}
	return a.documents[path]
}

// newFaults returns, by profile, what lint would say after the edits and did not before.
func newFaults(before, after profiles.Faults) map[string]error {
	type kind struct {
		profile, field string
		isWarning      bool
	}
	known, found := map[kind]bool{}, map[string]error{}
	for _, fault := range before {
		known[kind{fault.Profile, fault.Field, fault.Warning}] = true
	}
	for _, fault := range after {
		if !known[kind{fault.Profile, fault.Field, fault.Warning}] {
			found[fault.Profile] = errors.New("lint would then say: " + fault.Text())
		}
	}
	return found
}
