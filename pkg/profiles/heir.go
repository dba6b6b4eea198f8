package profiles

import (
	"fmt"
	"slices"
	"strings"

	"github.com/podtailor/podtailor/pkg/profiles/internal/yamltext"
)

// heir builds the resolved entry of one profile that extends others.
type heir struct {
	*Entry
	// isQuiet is set once its object has more faults than are shown. It then keeps only its first error.
	isQuiet, hasFailed bool
}

func newHeir(line *lineage, isQuiet bool) *heir {
	entry := new(*line.written)
	entry.lineage, entry.Faults = line, slices.Clone(entry.Faults)
	return &heir{entry, isQuiet, len(entry.Faults.Errors()) > 0}
}

// unmerged is for a profile that a cycle or a limit keeps from inheriting anything.
func unmerged(line *lineage, why string) *Entry {
	h := newHeir(line, false)
	h.mayBeGuarded, line.ancestors, line.sources = true, nil, nil
	// Only the first profile of a chain that is too long has that fault of its own.
	if !h.hasFailed && (line.generations <= maxGenerations+1 || !h.failOnParent()) {
		h.note(Fault{Position: h.positionOf("extends"), Field: "extends", Message: why})
	}
	return h.Entry
}

// merged merges even an invalid profile, which still reserves its secrets.
func merged(line *lineage, isQuiet bool) *Entry {
	h, own, parents := newHeir(line, isQuiet), line.written.values, line.knownParents()
	line.isMerged = true
	h.mayBeGuarded = h.mayBeGuarded || len(parents) < len(line.parents) ||
		slices.ContainsFunc(parents, func(p *Entry) bool { return p.mayBeGuarded })
	var layers []*Profile
	for _, parent := range parents {
		layers = append(layers, parent.values)
	}
	var m merger
	inherited := m.merge(layers...)
	disputed, idle := m.replaced, m.drop(inherited, own.Without)
	h.values = m.merge(inherited, own)
	h.values.Name, h.values.Description, h.values.Abstract = own.Name, own.Description, own.Abstract
	h.off, line.copied = turnOff(h.values, append(parents, line.written)), m.copied
	layers = append(layers, own)
	slices.Reverse(layers)
	narrow(h.values, layers)

	if !h.failOnParent() && !h.hasFailed {
		h.checkTogether()
		for _, i := range idle {
			h.warn(indexed("without", i), "drops nothing, since the profile does not inherit that")
		}
		h.warnOfEmptyFields()
		h.warnOfAccess()
		h.warnOfOverruled(disputed)
		h.warnOfOutrankedEnv()
	}
	h.Faults.Sort()
	if !h.hasFailed {
		h.Profile = h.values
	}
	return h.Entry
}

func (h *heir) wants(isWarning bool) bool {
	return !h.isQuiet && len(h.Faults) <= maxFaults || !isWarning && !h.hasFailed
}

func (h *heir) note(fault Fault) {
	fault.Profile = h.Name
	if h.wants(fault.Warning) {
		h.Faults = append(h.Faults, fault)
	}
	h.hasFailed = h.hasFailed || !fault.Warning
}

func (h *heir) warn(field, message string) {
	h.note(Fault{Position: h.positionOf(field), Field: field, Message: message, Warning: true})
}

// failOnParent reports each parent that is missing, or else the first that is invalid. A profile with errors of its own has no need of that.
func (h *heir) failOnParent() bool {
	line, wasSound := h.lineage, !h.hasFailed
	fail := func(i int, message, cause string) {
		h.note(Fault{Position: h.positionOf(indexed("extends", i)), Field: "extends", Message: message})
		if wasSound && line.cause == "" {
			line.cause = cause
		}
	}
	for i, name := range h.own().Extends {
		if line.parents[i] == nil && CheckName(name) == nil && name != h.Name {
			fail(
				i,
				fmt.Sprintf("there is no profile %q; add it, or mend the name", name),
				fmt.Sprintf("its ancestor %q extends %q, which does not exist", h.Name, name),
			)
		}
	}
	if i := slices.IndexFunc(
		line.parents,
		func(p *Entry) bool { return p != nil && p.Profile == nil },
	); i >= 0 &&
		!h.hasFailed {
		parent := line.parents[i]
		cause := fmt.Sprintf("its ancestor %q is invalid: %s", parent.Name, parent.Faults.Errors()[0])
		if parent.IsOrphan() {
			cause = parent.lineage.cause
		}
		fail(i, cause, cause)
		line.repeatsCause = true
	}
	return line.cause != ""
}

func (h *heir) checkTogether() {
	c := &checker{CheckOptions: CheckOptions{InSecret: h.inSecret}, failed: map[string]bool{}}
	c.checkTogether(h.values)
	for _, f := range c.findings {
		if f.warning && !f.isInert {
			h.lineage.warned = append(h.lineage.warned, f)
		}
		if h.wants(f.warning) && (!f.warning || !h.isInherited(f)) {
			h.note(h.placed(f))
		}
	}
}

// isInherited reports whether a warning is about a value that the profile overrides or has no use for, or is one that a parent has too.
func (h *heir) isInherited(f finding) bool {
	if f.isInert {
		writers := h.trace(f.field)
		return len(writers) > 0 && writers[0].Entry != h.Entry
	}
	return slices.ContainsFunc(h.lineage.parents, func(parent *Entry) bool {
		if parent.lineage != nil {
			return slices.ContainsFunc(
				parent.lineage.warned,
				func(other finding) bool { return other.field == f.field && other.message == f.message },
			)
		}
		return slices.ContainsFunc(
			parent.Faults,
			func(other Fault) bool { return other.Field == f.field && other.Message == f.message },
		)
	})
}

// placed puts a finding at the profile's own part in it, and says where each value involved is written.
func (h *heir) placed(f finding) Fault {
	const most = 10
	fault := Fault{Field: f.field, Message: f.message, Warning: f.warning, isAboutOrder: f.isAboutOrder}
	var wheres []string
	for _, field := range append([]string{f.field}, f.with...) {
		for _, w := range h.trace(field) {
			at := w.origin().Position
			if w.Entry != h.Entry {
				wheres = append(wheres, fmt.Sprintf("%s is from %q, at %s", field, w.Name, at))
			} else if wheres = append(wheres, fmt.Sprintf("%s is at %s", field, at)); fault.File == "" {
				fault.Position = at
			}
		}
	}
	if fault.File == "" {
		fault.Position = h.positionOf("extends")
	}
	if len(wheres) > most {
		wheres = append(wheres[:most], "and more")
	}
	if len(wheres) > 0 {
		fault.Message += " (" + strings.Join(wheres, "; ") + ")"
	}
	return fault
}

// warnOfEmptyFields is for those who expect tolerations: [] to drop what is inherited.
func (h *heir) warnOfEmptyFields() {
	for _, written := range h.places {
		field := written.path
		if own := h.own().
			at(field); own.IsValid() && isUnset(own) && !isUnset(h.values.at(field)) &&
			!h.setsOffWithin(field) {
			// The parser's warning takes the field to be unset.
			h.Faults = slices.DeleteFunc(h.Faults, func(f Fault) bool { return f.Warning && f.Field == field })
			h.warn(field, "is empty, so the inherited value stays; leave it out, or drop that with without")
		}
	}
}

func (h *heir) setsOffWithin(group string) bool {
	return slices.ContainsFunc(h.off, func(field string) bool { return strings.HasPrefix(field, group+".") })
}

func (h *heir) warnOfAccess() {
	own := h.own()
	if all := h.values.AllowedNamespaces; max(
		len(own.AllowedNamespaces),
		len(all),
	)*(len(all)+len(encoded(h.values.InheritedAccess))/yamltext.NodeWeight) <= mostPairs {
		if len(own.AllowedNamespaces) == 0 && len(all) > 0 && len(h.lineage.parents) > 1 &&
			!slices.ContainsFunc(all, func(name string) bool { return isGlob(name) || h.values.Allows(name) }) {
			h.warn("extends", "no namespace is allowed by all the parents, so no pod can use the profile")
		}
		for i, name := range own.AllowedNamespaces {
			if !isGlob(name) && !h.values.Allows(name) {
				h.warn(
					indexed("allowed_namespaces", i),
					"has no effect, since an ancestor does not allow this namespace",
				)
			}
		}
	}
	if h.inSecret && own.NeedsCopy() &&
		!slices.ContainsFunc(h.trace("allowed_namespaces"), func(w writer) bool { return w.inSecret }) {
		h.warn(
			"secrets",
			"go wherever a profile outside any Secret allows, so whoever edits that one can obtain them; give allowed_namespaces here too",
		)
	}
}
