package cli

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/podtailor/podtailor/internal/cli/edit"
	"github.com/podtailor/podtailor/internal/usage/advice"
	"github.com/podtailor/podtailor/internal/usage/report"
	"github.com/podtailor/podtailor/pkg/profiles"
)

type adviceReport struct {
	Changes []advised       `json:"changes"`
	Remarks []advice.Remark `json:"remarks"`
	Moves   []advice.Move   `json:"moves,omitempty"`
	// The savings are over the runs that were read. A negative one is a cost.
	SavedGiBHours  float64  `json:"savedGiBHours"`
	SavedCoreHours float64  `json:"savedCoreHours"`
	Written        []string `json:"written,omitempty"`
}

// advised is one change that advise suggests for a field of a profile.
type advised struct {
	profiles.Position
	Profile  string   `json:"profile"`
	Field    string   `json:"field"`
	Old      string   `json:"old,omitempty"`
	New      string   `json:"new"`
	Evidence []string `json:"evidence"`
	// ByHand says why --write cannot make this change.
	ByHand string `json:"byHand,omitempty"`
}

// reportOn lists the edits and the changes that must be made by hand, each with its evidence, and sums their savings.
func reportOn(change *edit.Change, counsel advice.Counsel) *adviceReport {
	report := &adviceReport{Changes: []advised{}, Remarks: orEmpty(counsel.Remarks), Moves: counsel.Moves}
	for _, edit := range change.Edits {
		one := advised{Position: edit.At, Profile: edit.Owner, Field: edit.Path, Old: edit.Old, New: edit.New}
		for _, wish := range edit.For {
			evidence := report.weigh(wish, edit.Value)
			one.Evidence = append(one.Evidence, evidence)
		}
		if len(edit.For) == 0 {
			one.Evidence = []string{edit.Owner + ": keeps what it has now, since its parent's value changes"}
		}
		report.Changes = append(report.Changes, one)
	}
	for _, left := range change.ByHand {
		evidence := report.weigh(left.Wish, left.To)
		one := advised{
			Profile:  left.Profile,
			Field:    left.Path,
			New:      left.Text(left.To),
			Evidence: []string{evidence},
			ByHand:   left.Why.Error(),
		}
		if left.From > 0 {
			one.Old = left.Text(left.From)
		}
		report.Changes = append(report.Changes, one)
	}
	return report
}

// weigh adds the wish's saving to the totals, and returns its evidence.
func (r *adviceReport) weigh(wish advice.Wish, value float64) string {
	saving := math.Round(wish.Saving(value)*1e6) / 1e6 // That drops floating-point error.
	total, unit := &r.SavedGiBHours, "GiB-hours"
	if wish.Field == advice.CPURequest {
		total, unit = &r.SavedCoreHours, "core-hours"
	}
	*total += saving
	if saving == 0 {
		return wish.Profile + ": " + wish.Evidence
	}
	return wish.Profile + ": " + wish.Evidence + "; " + describeSaving(saving, unit)
}

func describeSaving(saving float64, unit string) string {
	verb := "saves "
	if saving < 0 {
		verb = "costs "
	}
	return verb + report.Amount(math.Abs(saving)) + " " + unit
}

func (p *printer) advice(report *adviceReport, wrote bool) {
	for _, c := range report.Changes {
		fileAndLine := strings.TrimSuffix(c.String(), fmt.Sprint(":", c.Column))
		title := fmt.Sprintf("@@ %s: profile %s", cmp.Or(fileAndLine, "by hand"), c.Profile)
		p.printf("%s\n", p.paint(bold, plain(title)))
		if c.Old != "" && c.Old != c.New {
			p.printf("%s\n", p.paint(red, "- "+c.Field+": "+c.Old))
		}
		p.printf("%s\n", p.paint(green, "+ "+c.Field+": "+c.New))
		for _, line := range c.Evidence {
			p.printf("  %s\n", plain(line))
		}
		if c.ByHand != "" {
			p.printf("  %s\n", p.paint(yellow, plain("--write cannot do this: "+c.ByHand)))
		}
	}
	p.moves(report.Moves)
	if len(report.Remarks) > 0 {
		p.heading("No advice")
	}
	for _, r := range report.Remarks {
		p.printf("  %s\n", plain(strings.TrimSuffix(r.Profile+", "+r.Role, ", ")+": "+r.Message))
	}
	if len(report.Changes) == 0 {
		p.printf("\nNothing to change.\n")
		return
	}
	p.printf(
		"\nOver these runs, that %s of memory, and %s of CPU.\n",
		describeSaving(report.SavedGiBHours, "GiB-hours"),
		describeSaving(report.SavedCoreHours, "core-hours"),
	)
	if !wrote {
		p.printf("--write makes these changes.\n")
	} else if len(report.Written) > 0 {
		p.printf("%s\n", plain("Wrote "+strings.Join(report.Written, ", ")+"."))
	}
}

func (p *printer) moves(moves []advice.Move) {
	const mostShown = 20
	if len(moves) > 0 {
		p.heading("Jobs that suit another profile")
	}
	for _, move := range moves[:min(len(moves), mostShown)] {
		p.printf("  %s\n", plain(move.Message))
	}
	if more := len(moves) - mostShown; more > 0 {
		p.printf("  and %d more, which -o json lists\n", more)
	}
}
