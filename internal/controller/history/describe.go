package history

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/podtailor/podtailor/internal/cluster/records"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// describe returns the record that leads from last to the change, or nil if nothing differs.
func describe(change pending, seals records.Seals, last *records.Record) (*records.Record, error) {
	record := &records.Record{
		Version: records.Version,
		Profile: change.Name,
		Action:  records.Update,
		Time:    change.at.UTC(),
		Late:    change.Initial,
		Seals:   seals,
		Changes: []profiles.Difference{},
	}
	if record.Time.Before(last.Time) {
		record.Time = last.Time // Replicas' clocks differ, and --at needs the order.
	}
	switch {
	case change.Entry == nil:
		record.Action = records.Delete
	case last.Action == records.Delete:
		record.Action = records.Create
	}
	record.Invalid = change.Entry != nil && change.Entry.Profile == nil
	var err error
	record.State, err = asStored(change.profile())
	if err != nil {
		return nil, err
	}

	if profile := change.profile(); profile != nil {
		record.Revision = profile.Revision()
		record.Secrets = profile.ShownSecrets()
	}
	record.Changes = changesBetween(last, record)
	if len(record.Changes) == 0 && record.Invalid == last.Invalid && !change.gap {
		return nil, nil
	}
	// What start-up finds may be the sum of several changes.
	record.Gap = change.gap || change.Initial && last.Number > 0
	return record, nil
}

// changesBetween lists the fields that differ between two records. Secrets are compared apart from the rest, since a
// record's state hides them: their seals, and what they refer to, say which of them changed.
func changesBetween(last, next *records.Record) []profiles.Difference {
	changes := append([]profiles.Difference{}, profiles.Diff(last.State, next.State)...)
	was, is := secretsOf(last), secretsOf(next)
	isSecret := func(d profiles.Difference) bool { return was[d.Field] != nil || is[d.Field] != nil }
	changes = slices.DeleteFunc(changes, isSecret)
	for field := range was {
		if is[field] == nil {
			changes = append(changes, profiles.Difference{Field: field, Old: was[field]})
		}
	}
	for name := range next.Secrets {
		field := secretField(name)
		isNew := was[field] == nil
		// An older record has no Secrets, and so does not say what its secrets referred to.
		refersElsewhere := !isNew && last.Secrets != nil && *was[field] != *is[field]
		if isNew || refersElsewhere || sealChanged(last.Seals, next.Seals, name) {
			changes = append(changes, profiles.Difference{Field: field, Old: was[field], New: is[field]})
		}
	}
	slices.SortFunc(changes, func(a, b profiles.Difference) int { return strings.Compare(a.Field, b.Field) })
	return changes
}

func secretField(name string) string { return "secrets[" + name + "]" }

// secretsOf describes each of a record's secrets, by its field.
func secretsOf(record *records.Record) map[string]*string {
	described := map[string]*string{}
	if shown := record.Shown(); shown != nil {
		for name, secret := range shown.Secrets {
			described[secretField(name)] = new(secret.Describe())
		}
	}
	return described
}

// asStored returns the profile as a record gives it back, with no secret's text.
func asStored(profile *profiles.Profile) (stored *profiles.Profile, err error) {
	encoded, err := json.Marshal(profile)
	if err == nil {
		err = json.Unmarshal(encoded, &stored)
	}
	return stored, err
}
