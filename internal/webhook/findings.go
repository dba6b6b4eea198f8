package webhook

import (
	"errors"
	"fmt"
	"slices"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// findings is what a write to one ConfigMap or Secret would do to the profiles.
type findings struct {
	id profiles.SourceID
	// runFirst is decide.Settings.RunFirst, which silences the warnings about the order of webhooks.
	runFirst bool
	// invalid holds the errors in the object's own profiles, and broken those that the write would cause in valid
	// profiles of other objects.
	invalid, broken profiles.Faults
	warnings        []string
	// restsOnOthers is set if other objects are the cause of any of this.
	restsOnOthers bool
	wantsSizing   bool
}

// findingsOn works out what it would do to the known profiles if the object id came to hold source. source is nil if
// the object is to hold no profiles, and known is nil while the cache is still loading.
func findingsOn(id profiles.SourceID, source *profiles.Source, known *cluster.Snapshot, runFirst bool) *findings {
	f := &findings{id: id, runFirst: runFirst}
	if known == nil {
		if source != nil {
			f.addFaults(source)
		}
		return f
	}
	after := known.Profiles.Clone()
	after.Remove(id)
	if source != nil {
		after.Put(source)
		f.addOwn(after.Resolved(source), known)
	}
	for _, name := range after.ChangedSince(known.Profiles) {
		is := after.Lookup(name)
		isInvalidHeir := is != nil && is.Profile == nil && is.Source != source && len(is.Extends()) > 0
		if isInvalidHeir {
			f.addHeir(known.Profiles.Lookup(name), is, source != nil)
		}
	}
	return f
}

func (f *findings) warn(message string) {
	if len(f.warnings) <= mostWarnings {
		f.warnings = append(f.warnings, message)
	}
}

func (f *findings) addFaults(source *profiles.Source) {
	faults := source.AllFaults()
	if f.runFirst {
		faults = faults.WhenRunFirst()
	}
	f.invalid = faults.Errors()
	for _, fault := range faults.Warnings() {
		f.warn(fault.String())
	}
}

// addOwn records the faults and warnings of the object's own profiles. A missing or invalid ancestor is only a warning,
// since git may be about to apply the object that mends it.
func (f *findings) addOwn(source *profiles.Source, known *cluster.Snapshot) {
	isInvalidHeir := func(e *profiles.Entry) bool { return e.Profile == nil && len(e.Extends()) > 0 }
	f.restsOnOthers = slices.ContainsFunc(source.Entries, isInvalidHeir)
	others := new(*source)
	others.Entries = slices.DeleteFunc(slices.Clone(source.Entries), (*profiles.Entry).IsOrphan)
	f.addFaults(others)
	for _, entry := range source.Entries {
		if len(f.warnings) > mostWarnings {
			break
		}
		if entry.IsOrphan() {
			f.warnOfRefusals(entry)
		}
		for _, other := range known.Profiles.Definitions(entry.Name) {
			if other.Source.SourceID == source.SourceID || other.Guessed || entry.Guessed {
				continue
			}
			winner := slices.MinFunc([]*profiles.Source{source, other.Source}, profiles.CompareAge)
			const warning = "profile %q is also defined in %s; the oldest object, %s, wins until one is removed"
			f.warn(fmt.Sprintf(warning, entry.Name, other.Source, winner))
		}
		if entry.Profile != nil {
			f.wantsSizing = f.wantsSizing || entry.Profile.Sizing == profiles.Auto
			for _, missing := range known.Globals.Missing(entry.Profile) {
				f.warn(missing.Error())
			}
		}
	}
}

func (f *findings) warnOfRefusals(entry *profiles.Entry) {
	fault := entry.Faults.Errors()[0]
	fault.Position = profiles.Position{}
	f.warn(fault.String() + "; its pods are refused meanwhile")
}

// addHeir records that a profile of another object, which extends others, would be invalid after the write. was and is
// are that profile before and after. mayRefuse is false for a deletion, which is never refused.
func (f *findings) addHeir(was, is *profiles.Entry, mayRefuse bool) {
	const mostBroken = 100
	switch wasValid := was != nil && was.Profile != nil; {
	case wasValid && mayRefuse && !is.IsOrphan():
		f.restsOnOthers = true
		if len(f.broken) < mostBroken {
			f.broken = append(f.broken, is.Faults.Errors()...)
		}
	case wasValid || was != nil && was.IsOrphan() && !is.IsOrphan():
		f.warnOfRefusals(is)
	}
}

func (f *findings) refusal() error {
	var own, others error
	if len(f.invalid) > 0 {
		own = fmt.Errorf("%s has invalid profiles:\n%s", f.id, f.invalid)
	}
	if len(f.broken) > 0 {
		others = fmt.Errorf("%s would make profiles of other objects invalid; change those first:\n%s", f.id, f.broken)
	}
	return errors.Join(own, others)
}

// allWarnings returns the warnings for a write that is allowed. They include any errors in the object's own profiles.
func (f *findings) allWarnings() (all []string) {
	for _, fault := range f.invalid {
		all = append(all, fault.String())
	}
	return append(all, f.warnings...)
}
