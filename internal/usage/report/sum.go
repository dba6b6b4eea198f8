// Package report sums runs up, replays them under sizing: auto, and draws them as a page.
package report

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/podtailor/podtailor/internal/usage"
)

// Sum is the total of some runs. Reserved and used count the same runs, those that were measured, so that they can be
// compared.
type Sum struct {
	Runs     int `json:"runs"`
	Measured int `json:"measured"`
	// A run is taken to use its peak memory throughout, since that is what it has to reserve.
	ReservedGiBHours  float64 `json:"reservedGiBHours"`
	UsedGiBHours      float64 `json:"usedGiBHours"`
	ReservedCoreHours float64 `json:"reservedCoreHours"`
	UsedCoreHours     float64 `json:"usedCoreHours"`
	OverRequest       int     `json:"overRequest"`
	OOMKills          int     `json:"oomKills"`
}

// Add counts one run.
func (s *Sum) Add(run usage.Run) {
	const gibibyte, hour = 1 << 30, 3600
	hours := run.Seconds / hour
	s.Runs++
	if run.OOMKilled {
		s.OOMKills++
	}
	if run.IsMeasured() {
		s.Measured++
		s.ReservedGiBHours += float64(run.MemRequest) / gibibyte * hours
		s.UsedGiBHours += float64(run.MemPeak) / gibibyte * hours
	}
	if run.MemPeak > run.MemRequest {
		s.OverRequest++
	}
	if run.CPUSeconds > 0 {
		s.ReservedCoreHours += run.CPURequest * hours
		s.UsedCoreHours += run.CPUSeconds / hour
	}
}

// Unused is the GiB-hours that were reserved beyond the peaks. It is negative if the peaks were above the requests.
func (s *Sum) Unused() float64 { return s.ReservedGiBHours - s.UsedGiBHours }

// Group is the sum of one profile, project or job.
type Group struct {
	usage.Job
	Sum
}

// GroupBy sums the runs that have the same key, and puts the group with the most unused memory first.
func GroupBy(rows []usage.Row, key func(usage.Job) usage.Job) []*Group {
	var groups []*Group
	byKey := map[usage.Job]*Group{}
	for _, pod := range usage.Pods(rows) {
		for _, row := range usage.Held(usage.Pick(rows, pod)) {
			group := byKey[key(row.Job)]
			if group == nil {
				group = &Group{Job: key(row.Job)}
				byKey[group.Job] = group
				groups = append(groups, group)
			}
			group.Add(row.Run)
		}
	}
	slices.SortStableFunc(groups, func(a, b *Group) int { return cmp.Compare(b.Unused(), a.Unused()) })
	return groups
}

// ByProfile is a key for GroupBy.
func ByProfile(job usage.Job) usage.Job { return usage.Job{Profile: job.Profile} }

// Amount formats hours for people to read: as a whole number from 100 up, and with three significant digits below.
func Amount(hours float64) string {
	if math.Abs(hours) >= 100 {
		return message.NewPrinter(language.English).Sprintf("%.0f", hours)
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(hours, 'g', 3, 64), 64) // It was just formatted.
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// Percent returns, for example, "3.3%".
func Percent(part, whole int) string {
	return strings.TrimSuffix(strconv.FormatFloat(100*float64(part)/float64(max(whole, 1)), 'f', 1, 64), ".0") + "%"
}
