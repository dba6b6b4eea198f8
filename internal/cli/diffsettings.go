package cli

import (
	"maps"

	"github.com/podtailor/podtailor/internal/cli/preview"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// podSettings holds what one profile set on a pod. The keys are such as "build: memory limit".
type podSettings struct {
	// given is the value that the profile set.
	given map[string]string
	// own is the pod's own value, where the profile replaced one.
	own map[string]string
	// field is the field of the profile that the value came from.
	field map[string]string
}

// settingsOf collects what the profile set on the pod. It leaves out the annotations that only say what was done, which
// change with almost any edit.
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
		settings.given[key] = change.Value
		settings.field[key] = change.Field
	}
	delete(settings.given, "annotation "+profiles.AppliedAnnotation)
	delete(settings.given, "annotation "+profiles.NoteAnnotation)
	delete(settings.given, "annotation "+profiles.CachesAnnotation)
	for _, wish := range o.Shaped.CacheWishes {
		key := "cache " + wish.Cache.Name
		settings.given[key], settings.field[key] = describeWish(wish), wish.Field
	}
	return settings
}

// diffSettings returns how the pod differs between two outcomes. causes holds the same differences, each under the name
// of the profile's field behind it, so that they can be matched with the differences between the profiles.
func diffSettings(beforeOutcome, afterOutcome *preview.Outcome) (differences, causes []profiles.Difference) {
	before, after := settingsOf(beforeOutcome), settingsOf(afterOutcome)
	// Where only one of the profiles replaces a value, the pod keeps its own value under the other.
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
