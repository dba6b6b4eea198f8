package decide

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// mostWriteWarnings stops the search for warnings, well past the number that an answer shows.
const mostWriteWarnings = 100

// WriteFacts is everything besides the object that the verdict on a write rests on.
type WriteFacts struct {
	Settings
	// Profiles are those from before the write. It is nil while they are still loading.
	Profiles   *profiles.Catalogue
	Globals    Globals
	Namespaces []*corev1.Namespace
}

// WriteVerdict is what a write to one ConfigMap or Secret would do to the profiles.
type WriteVerdict struct {
	// Invalid holds the errors in the object's own profiles, and Broken those that the write would cause in valid
	// profiles of other objects.
	Invalid, Broken profiles.Faults
	// RestsOnOthers is set if other objects may be the cause of a fault or a warning.
	RestsOnOthers bool
	// After is the profiles as the write would leave them. It is nil if WriteFacts.Profiles was.
	After *profiles.Catalogue

	id       profiles.SourceID
	warnings []string
}

// JudgeWrite works out what it would do if the object id came to hold source, which is nil if it is to hold no
// profiles.
func JudgeWrite(id profiles.SourceID, source *profiles.Source, facts *WriteFacts) *WriteVerdict {
	v := &WriteVerdict{id: id}
	if facts.Profiles == nil {
		if source != nil {
			v.addFaults(source, facts)
		}
		return v
	}
	v.After = facts.Profiles.Clone()
	v.After.Remove(id)
	if source != nil {
		v.After.Put(source)
	}
	v.After.Follow(facts.Profiles)

	// What stops other teams' jobs or frees a secret comes first, since an answer shows only so many warnings.
	var namespaces []NamespaceChange
	for _, namespace := range facts.Namespaces {
		namespaces = append(namespaces, NamespaceChange{namespace, namespace})
	}
	for _, problem := range LostDefaults(namespaces, facts.Profiles, v.After) {
		v.warn(problem.Error())
	}
	for _, notice := range ReservationNotices(facts.Profiles, v.After) {
		v.warn(notice)
	}
	v.RestsOnOthers = len(v.warnings) > 0

	if source != nil {
		v.addOwn(v.After.Resolved(source), facts)
	}
	for _, name := range v.After.ChangedSince(facts.Profiles) {
		is := v.After.Lookup(name)
		isInvalidHeir := is != nil && is.Profile == nil && is.Source != source && len(is.Extends()) > 0
		if isInvalidHeir {
			v.addHeir(facts.Profiles.Lookup(name), is, source != nil)
		}
	}
	return v
}

func (v *WriteVerdict) warn(message string) {
	if len(v.warnings) < mostWriteWarnings {
		v.warnings = append(v.warnings, message)
	}
}

func (v *WriteVerdict) addFaults(source *profiles.Source, facts *WriteFacts) {
	faults := source.AllFaults()
	if facts.RunFirst {
		faults = faults.WhenRunFirst()
	}
	v.Invalid = faults.Errors()
	for _, fault := range faults.Warnings() {
		v.warn(fault.String())
	}
}

// addOwn records the faults and warnings of the object's own profiles. A missing or invalid ancestor is only a warning,
// since git may be about to apply the object that mends it.
func (v *WriteVerdict) addOwn(source *profiles.Source, facts *WriteFacts) {
	isInvalidHeir := func(e *profiles.Entry) bool { return e.Profile == nil && len(e.Extends()) > 0 }
	v.RestsOnOthers = v.RestsOnOthers || slices.ContainsFunc(source.Entries, isInvalidHeir)
	others := new(*source)
	others.Entries = slices.DeleteFunc(slices.Clone(source.Entries), (*profiles.Entry).IsOrphan)
	v.addFaults(others, facts)
	for _, entry := range source.Entries {
		if len(v.warnings) == mostWriteWarnings {
			break
		}
		if entry.IsOrphan() {
			v.warnOfRefusals(entry)
		}
		v.warnOfNamesakes(entry, facts.Profiles)
		if entry.Profile != nil {
			for _, missing := range facts.Globals.Missing(entry.Profile) {
				v.warn(missing.Error())
			}
		}
	}
	wantsSizing := func(e *profiles.Entry) bool { return e.Profile != nil && e.Profile.Sizing != "" }
	if !facts.Usage && slices.ContainsFunc(source.Entries, wantsSizing) {
		v.warn(NoCollector.Error())
	}
	hasCaches := func(e *profiles.Entry) bool { return e.Profile != nil && len(e.Profile.Caches) > 0 }
	if len(facts.CacheNamespaces) == 0 && slices.ContainsFunc(source.Entries, hasCaches) {
		v.warn(NoCaches.Error())
	}
}

// warnOfNamesakes warns of each other object that defines the entry's name.
func (v *WriteVerdict) warnOfNamesakes(entry *profiles.Entry, known *profiles.Catalogue) {
	for _, other := range known.Definitions(entry.Name) {
		if other.Source.SourceID == v.id || other.Guessed || entry.Guessed {
			continue
		}
		winner := slices.MinFunc([]*profiles.Source{entry.Source, other.Source}, profiles.CompareAge)
		const warning = "profile %q is also defined in %s; the oldest object, %s, wins until one is removed"
		v.warn(fmt.Sprintf(warning, entry.Name, other.Source, winner))
	}
}

func (v *WriteVerdict) warnOfRefusals(entry *profiles.Entry) {
	fault := entry.Faults.Errors()[0]
	fault.Position = profiles.Position{}
	v.warn(fault.String() + "; its pods are refused meanwhile")
}

// addHeir records that a profile of another object, which extends others, would be invalid after the write. was and is
// are that profile before and after. mayRefuse is false for a deletion, which is never refused.
func (v *WriteVerdict) addHeir(was, is *profiles.Entry, mayRefuse bool) {
	const mostBroken = 100
	switch wasValid := was != nil && was.Profile != nil; {
	case wasValid && mayRefuse && !is.IsOrphan():
		v.RestsOnOthers = true
		if len(v.Broken) < mostBroken {
			v.Broken = append(v.Broken, is.Faults.Errors()...)
		}
	case wasValid || was != nil && was.IsOrphan() && !is.IsOrphan():
		v.warnOfRefusals(is)
	}
}

// Refusal returns nil if the write is allowed.
func (v *WriteVerdict) Refusal() error {
	var own, others error
	if len(v.Invalid) > 0 {
		own = fmt.Errorf("%s has invalid profiles:\n%s", v.id, v.Invalid)
	}
	if len(v.Broken) > 0 {
		others = fmt.Errorf("%s would make profiles of other objects invalid; change those first:\n%s", v.id, v.Broken)
	}
	return errors.Join(own, others)
}

// Warnings returns the warnings for a write that is allowed. They include any errors in the object's own profiles.
func (v *WriteVerdict) Warnings() (all []string) {
	for _, fault := range v.Invalid {
		all = append(all, fault.String())
	}
	return append(all, v.warnings...)
}
