package profiles

import (
	"fmt"
	"path"
	"reflect"
	"slices"
)

// mostTried bounds the work of looking for undone overrides, for each kind of value.
const mostTried = 20

// warnOfOverruled finds where one parent brings back the very value that another overrides or drops, as both share an ancestor.
func (h *heir) warnOfOverruled(replaced []string) {
	parents := h.lineage.parents
	if len(parents) < 2 {
		return
	}
	const putLast = "overrides it, since a later parent brings it back; put %q last, or set the field here"
	slices.Sort(replaced)
	replaced = slices.Compact(replaced)
	for _, field := range replaced[:min(len(replaced), mostTried)] {
		h.warnIfUndone(field, h.writerOf(field), putLast, func(parent *Entry) *Entry { return parent.writerOf(field) })
	}
	var switches []string
	for _, parent := range parents {
		switches = append(switches, parent.off...)
	}
	slices.Sort(switches)
	for _, field := range slices.Compact(switches) {
		h.warnIfUndone(field, h.switcherOf(field), putLast, func(parent *Entry) *Entry {
			if parent.values.at(field).Bool() == h.values.at(field).Bool() {
				return nil
			}
			return parent.switcherOf(field)
		})
	}
	for i, mount := range h.values.Mounts[:min(len(h.values.Mounts), mostTried)] {
		h.warnIfUndone(indexed("mounts", i), h.writerOf(indexed("mounts", i)), putLast, func(parent *Entry) *Entry {
			return parent.writerOf(indexed("mounts", slices.IndexFunc(parent.values.Mounts, func(other Mount) bool {
				return path.Clean(other.Path) == path.Clean(mount.Path) && !reflect.DeepEqual(other, mount)
			})))
		})
	}
	for _, dropper := range parents {
		for _, field := range dropper.dropped() {
			h.warnIfUndone(
				field,
				h.writerOf(field),
				"drops it, since a parent other than %q brings it back; drop it here too",
				func(parent *Entry) *Entry {
					if parent != dropper {
						return nil
					}
					return dropper
				},
			)
		}
	}
}

// warnIfUndone warns if the winner is an ancestor of a parent that has the field from someone else.
func (h *heir) warnIfUndone(field string, winner *Entry, how string, loserIn func(parent *Entry) *Entry) {
	if winner == nil || winner == h.Entry || !h.wants(true) {
		return
	}
	for _, parent := range h.lineage.parents {
		if _, isDescendant := slices.BinarySearch(parent.Ancestors(), winner.Name); !isDescendant {
			continue
		}
		if loser := loserIn(parent); loser != nil && loser != winner {
			h.warn(
				"extends",
				fmt.Sprintf(
					"%s is that of %q, although %q ",
					field,
					winner.Name,
					loser.Name,
				)+fmt.Sprintf(
					how,
					parent.Name,
				),
			)
			return
		}
	}
}

func (e *Entry) writerOf(field string) *Entry {
	if writers := e.trace(field); len(writers) > 0 {
		return writers[0].Entry
	}
	return nil
}

// switcherOf returns the profile whose true or false decides the field, or nil.
func (e *Entry) switcherOf(field string) *Entry {
	if !slices.Contains(e.off, field) {
		return e.writerOf(field)
	}
	for e.lineage != nil && !slices.Contains(e.lineage.written.off, field) {
		heir := e
		for _, parent := range heir.lineage.parents {
			if slices.Contains(parent.off, field) {
				e = parent
			}
		}
		if e == heir {
			break
		}
	}
	return e
}

// dropped lists what the profile lacks because it, or its line of first parents, has it under without.
func (e *Entry) dropped() (fields []string) {
	for next := e; next.lineage != nil && len(fields) < mostTried; next = next.lineage.parents[0] {
		without := next.own().Without
		for _, text := range without[:min(len(without), mostTried)] {
			target, _ := parseTarget(text) // The profile is valid.
			field := target.field
			if target.key != "" {
				field = keyed(field, target.key)
			}
			if e.writerOf(field) == nil && !slices.Contains(fields, field) {
				fields = append(fields, field)
			}
		}
	}
	return fields
}

// warnOfOutrankedEnv is for those who expect a profile's own variable to beat any that it inherits.
func (h *heir) warnOfOutrankedEnv() {
	for _, name := range sortedKeys(h.own().Env) {
		_, isSecret := h.values.Secrets[name]
		if _, isForJobs := h.values.Containers.Job.Env[name]; !isSecret && !isForJobs || !h.wants(true) {
			continue
		}
		stronger := keyed("containers.job.env", name)
		if isSecret {
			stronger = keyed("secrets", name)
		}
		if writer := h.writerOf(stronger); writer != h.Entry {
			h.warn(
				keyed("env", name),
				fmt.Sprintf(
					"does not reach the job, which gets %s of %q; set that here, or drop it with without",
					stronger,
					writer.Name,
				),
			)
		}
	}
}
