package cli

import (
	"maps"

	"github.com/podtailor/podtailor/internal/cli/preview"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// podSettings holds what one profile set on a pod. The keys are such as "build: memory limit".
type podSettings struct {
	// given is the profile's value, own the pod's value that it replaced, and field the profile's field behind it.
	given, own, field map[string]string
}

// settingsOf leaves out the revision, which changes with any edit.
func settingsOf(o *preview.Outcome) podSettings {
	settings := podSettings{map[string]string{}, map[string]string{}, map[string]string{}}
	if o.Shaped == nil {
		return settings
	}
	for _, change := range o.Shaped.Changes {
		key := change.What
		if change.Container != "" {
			key = change.Container + ": " + key
		}
		if earlier, repeated := settings.given[key]; repeated {
			change.Value = earlier + "; " + change.Value
		} else if change.Was != "" {
			settings.own[key] = change.Was
		}
		settings.given[key], settings.field[key] = change.Value, change.Field
	}
	delete(settings.given, "annotation "+profiles.AppliedAnnotation)
	return settings
}

// diffSettings returns how the pod differs and, for each difference, the one in the profile that it would merely repeat.
func diffSettings(beforeOutcome, afterOutcome *preview.Outcome) (differences, causes []profiles.Difference) {
	before, after := settingsOf(beforeOutcome), settingsOf(afterOutcome)
	// What only one profile replaces keeps the pod's own value under the other.
	valuesBefore, valuesAfter := maps.Clone(after.own), maps.Clone(before.own)
	maps.Copy(valuesBefore, before.given)
	maps.Copy(valuesAfter, after.given)
	fields := maps.Clone(before.field)
	maps.Copy(fields, after.field)

	differences = profiles.DiffValues(valuesBefore, valuesAfter)
	for _, d := range differences {
		causes = append(causes, profiles.Difference{Field: fields[d.Field], Old: d.Old, New: d.New})
	}
	return differences, causes
}
