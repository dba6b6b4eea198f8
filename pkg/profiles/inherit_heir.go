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
	// isQuiet is set if the heir's source already has more faults than are shown, and the heir then keeps only its
	// first error. hasFailed is set once it has any error.
	isQuiet, hasFailed bool
}

func newHeir(line *lineage, isQuiet bool) *heir {
	entry := new(*line.written)
	entry.lineage = line
	entry.Faults = slices.Clone(entry.Faults)
	return &heir{entry, isQuiet, len(entry.Faults.Errors()) > 0}
}

// unmerged returns the invalid entry for a profile that a cycle or a limit keeps from inheriting anything.
func unmerged(line *lineage, why string) *Entry {
	h := newHeir(line, false)
	h.mayBeGuarded = true
	line.ancestors, line.sources = nil, nil
	if h.hasFailed {
		return h.Entry
	}
	// In a chain that is too long, only the first profile past the limit gets that fault. The rest blame their parent.
	isOrphan := false
	if line.generations > maxGenerations+1 {
		isOrphan = h.failOnParent()
	}
	if !isOrphan {
		h.note(Fault{Position: h.positionOf("extends"), Field: "extends", Message: why})
	}
	return h.Entry
}

// merged returns the entry for a profile laid over its parents, with the faults of the result. An invalid profile is
// merged too, because the credentials that it inherits must stay reserved.
func merged(line *lineage, isQuiet bool) *Entry {
	h := newHeir(line, isQuiet)
	own, parents := line.written.values, line.knownParents()
	line.isMerged = true
	h.mayBeGuarded = h.mayBeGuarded || len(parents) < len(line.parents) ||
		slices.ContainsFunc(parents, func(p *Entry) bool { return p.mayBeGuarded })
	var layers []*Profile
	for _, parent := range parents {
		h.hasInvalidText = h.hasInvalidText || parent.hasInvalidText
		layers = append(layers, parent.values)
	}
	var m merger
	inherited := m.merge(layers...)
	disputed := m.replaced // So far, only where one parent replaced another's value.
	idle := m.drop(inherited, own.Without)
	h.values = m.merge(inherited, own)
	h.values.Name, h.values.Description = own.Name, own.Description
	h.values.Abstract, h.values.Deprecated = own.Abstract, own.Deprecated
	h.off = turnOff(h.values, append(parents, line.written))
	line.copied = m.copied
	layers = append(layers, own)
	slices.Reverse(layers)
	narrow(h.values, layers)

	isOrphan := h.failOnParent()
	if !isOrphan && !h.hasFailed {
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

// wants reports whether another fault would be kept. The first error always is.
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

// failOnParent records a fault for each parent that is missing or, if the heir has no other error, for the first that
// is invalid. It reports whether the heir is an orphan: invalid only because of an ancestor.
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
			message := fmt.Sprintf("there is no profile %q; add it, or mend the name", name)
			cause := fmt.Sprintf("its ancestor %q extends %q, which does not exist", h.Name, name)
			fail(i, message, cause)
		}
	}
	isInvalid := func(p *Entry) bool { return p != nil && p.Profile == nil }
	if i := slices.IndexFunc(line.parents, isInvalid); i >= 0 && !h.hasFailed {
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

// checkTogether runs the checks that need the merged profile, and records what they find.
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

// isInherited reports whether a warning is an ancestor's business and not the heir's: either it says that an inherited
// value has no effect, or a parent has the same warning.
func (h *heir) isInherited(f finding) bool {
	if f.isInert {
		writers := h.trace(f.field)
		return len(writers) > 0 && writers[0].Entry != h.Entry
	}
	sameFinding := func(other finding) bool { return other.field == f.field && other.message == f.message }
	sameFault := func(other Fault) bool { return other.Field == f.field && other.Message == f.message }
	return slices.ContainsFunc(h.lineage.parents, func(parent *Entry) bool {
		if parent.lineage != nil {
			return slices.ContainsFunc(parent.lineage.warned, sameFinding)
		}
		return slices.ContainsFunc(parent.Faults, sameFault)
	})
}

// placed turns a finding into a fault. Its position is that of the first value involved that the heir itself writes, or
// else of extends. Its message says where each value involved is written.
func (h *heir) placed(f finding) Fault {
	const most = 10
	fault := Fault{Field: f.field, Message: f.message, Warning: f.warning, isAboutOrder: f.isAboutOrder}
	var wheres []string
	for _, field := range append([]string{f.field}, f.with...) {
		for _, w := range h.trace(field) {
			at := w.origin().Position
			if w.Entry != h.Entry {
				wheres = append(wheres, fmt.Sprintf("%s is from %q, at %s", field, w.Name, at))
				continue
			}
			wheres = append(wheres, fmt.Sprintf("%s is at %s", field, at))
			if fault.File == "" {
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

// warnOfEmptyFields warns of a field that is written empty, as in tolerations: [], where a value is inherited. The
// author may expect that to drop the value, and it does not.
func (h *heir) warnOfEmptyFields() {
	for _, written := range h.places {
		field := written.path
		own := h.own().at(field)
		isWrittenEmpty := own.IsValid() && isUnset(own)
		if isWrittenEmpty && !isUnset(h.values.at(field)) && !h.setsOffWithin(field) {
			// Any warning that the parser gave assumed that the field ends up unset, so this one replaces it.
			h.Faults = slices.DeleteFunc(h.Faults, func(f Fault) bool { return f.Warning && f.Field == field })
			h.warn(field, "is empty, so the inherited value stays; leave it out, or drop that with without")
		}
	}
}

// setsOffWithin reports whether a field inside the group, such as allow.node_name in allow, is set to false.
func (h *heir) setsOffWithin(group string) bool {
	return slices.ContainsFunc(h.off, func(field string) bool { return strings.HasPrefix(field, group+".") })
}

// warnOfAccess warns where inheritance leaves the allowed namespaces other than the author is likely to expect.
func (h *heir) warnOfAccess() {
	h.warnOfBarredNamespaces()
	isInSecret := func(w writer) bool { return w.inSecret }
	if h.inSecret && h.own().NeedsCopy() && !slices.ContainsFunc(h.trace("allowed_namespaces"), isInSecret) {
		h.warn(
			"secrets",
			"go wherever a profile outside any Secret allows, so whoever edits that one can obtain them; give allowed_namespaces here too",
		)
	}
}

// warnOfBarredNamespaces warns of namespaces that are listed, but that an ancestor does not allow.
// It gives up on lists that would take too long to compare.
func (h *heir) warnOfBarredNamespaces() {
	own, all := h.own().AllowedNamespaces, h.values.AllowedNamespaces
	globs := len(all) + len(encoded(h.values.InheritedAccess))/yamltext.NodeWeight // An estimate.
	if max(len(own), len(all))*globs > mostPairs {
		return
	}
	mayBeAllowed := func(name string) bool { return isGlob(name) || h.values.Allows(name) }
	isFromParents := len(own) == 0 && len(all) > 0 && len(h.lineage.parents) > 1
	if isFromParents && !slices.ContainsFunc(all, mayBeAllowed) {
		h.warn("extends", "no namespace is allowed by all the parents, so no pod can use the profile")
	}
	for i, name := range own {
		if !mayBeAllowed(name) {
			h.warn(indexed("allowed_namespaces", i), "has no effect, since an ancestor does not allow this namespace")
		}
	}
}
