package pages

import (
	"cmp"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/podtailor/podtailor/internal/usage/advice"
)

// Advice is what podtailor advise says of the same profiles.
type Advice struct {
	Edits   []advice.Edit
	Remarks []advice.Remark
	Moves   []advice.Move
	// Basis is a sentence that says which runs it rests on.
	Basis string
	// Command makes the edits, and Where says in which folder it is to be run.
	Command, Where string
}

// introduce says where the advice comes from, and how to take it. a may be nil.
func (a *Advice) introduce() g.Node {
	if a == nil {
		return softly("No profiles were read, so the page gives no advice. With --profiles, it does.")
	}
	command := h.P(g.Text("To make these changes, run this "+a.Where+": "), h.Code(h.ID("command"), g.Text(a.Command)))
	return g.Group{softly(a.Basis), g.If(len(a.Edits) > 0, command)}
}

// forProfile lists what to change for one profile, and why there is no more to say. a may be nil.
func (a *Advice) forProfile(name string) g.Node {
	if a == nil {
		return nil
	}
	var changes, remarks g.Group
	for _, edit := range a.Edits {
		if len(edit.For) == 0 && edit.Owner == name {
			changes = append(changes, change(edit, name, "it keeps what it has now, since its parent's value changes"))
		}
		for _, wish := range edit.For {
			if wish.Profile == name {
				changes = append(changes, change(edit, name, wish.Evidence))
			}
		}
	}
	for _, move := range a.Moves {
		if move.Profile == name {
			remarks = append(remarks, h.Li(g.Text(move.Message)))
		}
	}
	verdict := "Nothing to change."
	for _, remark := range a.Remarks {
		if remark.Profile == name && remark.Role == "" {
			verdict = "No advice."
		}
		if remark.Profile == name {
			remarks = append(remarks, h.Li(h.Class("soft"), g.Text(cmp.Or(remark.Role, name)+": "+remark.Message)))
		}
	}
	return h.Div(h.Class("advice"),
		h.H4(g.Text("What to change")),
		g.If(changes == nil, paragraph(verdict)),
		g.If(changes != nil || remarks != nil, h.Ul(changes, remarks)),
	)
}

func change(edit advice.Edit, profile, evidence string) g.Node {
	return h.Li(h.Class("change"),
		h.Code(g.Text(edit.Path)),
		g.Text(" "+cmp.Or(edit.Old, "unset")+" → "),
		h.B(g.Text(edit.New)),
		g.If(edit.Owner != profile, g.Text(", in its ancestor "+edit.Owner)),
		h.Span(h.Class("soft"), g.Text(": "+evidence+".")),
	)
}
