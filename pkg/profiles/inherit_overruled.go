package profiles

import (
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
)

// mostTried bounds the work of looking for undone overrides, for each kind of value. Guards are always tried.
const mostTried = 20

// warnOfOverruled warns where two parents share an ancestor, and one brings back that ancestor's value although the
// other overrides or drops it. replaced lists the fields at which the parents differ.
func (h *heir) warnOfOverruled(replaced []string) {
	parents := h.lineage.parents
	if len(parents) < 2 {
		return
	}
	const putLast = "overrides it, since a later parent brings it back; put %q last, or set the field here"
	slices.Sort(replaced)
	replaced = slices.Compact(replaced)
	for i, field := range replaced {
		if i >= mostTried && !isGuard(field) {
			continue
		}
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
			replacement := slices.IndexFunc(parent.values.Mounts, func(other Mount) bool {
				return path.Clean(other.Path) == path.Clean(mount.Path) && !reflect.DeepEqual(other, mount)
			})
			return parent.writerOf(indexed("mounts", replacement))
		})
	}
	const dropHere = "drops it, since a parent other than %q brings it back; drop it here too"
	for _, dropper := range parents {
		onlyDropper := func(parent *Entry) *Entry {
			if parent != dropper {
				return nil
			}
			return dropper
		}
		for _, field := range dropper.dropped() {
			h.warnIfUndone(field, h.writerOf(field), dropHere, onlyDropper)
		}
	}
}

// warnIfUndone warns if the field's final value is from winner, although a parent that descends from winner overrides
// it. loserIn returns the profile that decides the field for a parent, or nil. how ends the message, and has a verb for
// the parent's name.
func (h *heir) warnIfUndone(field string, winner *Entry, how string, loserIn func(parent *Entry) *Entry) {
	if winner == nil || winner == h.Entry || !h.wants(true) {
		return
	}
	for _, parent := range h.lineage.parents {
		if _, isDescendant := slices.BinarySearch(parent.Ancestors(), winner.Name); !isDescendant {
			continue
		}
		if loser := loserIn(parent); loser != nil && loser != winner {
			start := fmt.Sprintf("%s is that of %q, although %q ", field, winner.Name, loser.Name)
			h.note(Fault{
				Position:     h.positionOf("extends"),
				Field:        "extends",
				Message:      start + fmt.Sprintf(how, parent.Name),
				Warning:      true,
				weakensGuard: h.values.isLaxerThan(parent.values, field),
			})
			return
		}
	}
}

func isGuard(field string) bool {
	return field == "pod_security" || field == "drop_privileged" || field == "enforcement" ||
		strings.HasPrefix(field, "allow.")
}

// isLaxerThan reports whether the field is a guard that may let a pod do more here than under the other profile.
func (p *Profile) isLaxerThan(other *Profile, field string) bool {
	switch field {
	case "pod_security":
		return p.PodSecurity == Baseline && other.PodSecurity == Restricted
	case "drop_privileged":
		return !p.DropPrivileged && other.DropPrivileged
	case "enforcement":
		return p.Enforcement == Warn && other.Enforcement != Warn
	case "allow.node_name":
		return p.Allow.NodeName && !other.Allow.NodeName
	}
	for i, list := range p.Allow.lists() {
		if field == dotted("allow", list.key) {
			isNew := func(glob string) bool { return !other.Allow.lists()[i].globs.Permits(glob) }
			return slices.ContainsFunc(list.globs, isNew)
		}
	}
	return false
}

// writerOf returns the nearest profile that wrote the field, or nil.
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

// dropped lists the fields that the profile lacks because they are under without: its own, or that of its first parent,
// that one's first parent, and so on.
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

// warnOfOutrankedEnv warns of a variable in the profile's own env that loses to an inherited secret or job variable of
// the same name. The author may expect the profile's own to win.
func (h *heir) warnOfOutrankedEnv() {
	for _, name := range sortedKeys(h.own().Env) {
		_, isSecret := h.values.Secrets[name]
		_, isForJobs := h.values.Containers.Job.Env[name]
		isOutranked := isSecret || isForJobs
		if !isOutranked || !h.wants(true) {
			continue
		}
		stronger := keyed("containers.job.env", name)
		if isSecret {
			stronger = keyed("secrets", name)
		}
		if writer := h.writerOf(stronger); writer != h.Entry {
			const outranked = "does not reach the job, which gets %s of %q; set that here, or drop it with without"
			h.warn(keyed("env", name), fmt.Sprintf(outranked, stronger, writer.Name))
		}
	}
}
