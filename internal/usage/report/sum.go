// Package report sums pods up and prices them, and replays them under sizing. Beneath it, pages draws them.
package report

import (
	"github.com/podtailor/podtailor/internal/usage"
)

const gibibyte, hour = 1 << 30, 3600

// Sum is the total of some runs.
type Sum struct {
	Runs     int `json:"runs"`
	Measured int `json:"measured"`
	// Measurable counts the runs that were measured, or should have been. Most init containers are too short.
	Measurable int `json:"measurable"`
	// What was reserved counts every container. A run is taken to use its peak memory for as long as it works, since
	// that is what it has to reserve.
	ReservedGiBHours  float64 `json:"reservedGiBHours"`
	UsedGiBHours      float64 `json:"usedGiBHours"`
	ReservedCoreHours float64 `json:"reservedCoreHours"`
	UsedCoreHours     float64 `json:"usedCoreHours"`
	// These are what the measured runs reserved, which is what their use can be compared with.
	MeasuredReservedGiBHours  float64 `json:"measuredReservedGiBHours"`
	MeasuredReservedCoreHours float64 `json:"measuredReservedCoreHours"`
	OverRequest               int     `json:"overRequest"`
	OOMKills                  int     `json:"oomKills"`
}

// Add counts one container, for which its pod held this much.
func (s *Sum) Add(row *usage.Row, reserved usage.Amount) {
	memory, cpu := reserved.Memory/gibibyte/hour, reserved.CPU/hour
	s.ReservedGiBHours += memory
	s.ReservedCoreHours += cpu
	if row.NeverRan {
		return
	}
	s.Runs++
	if row.IsMeasured() || !row.IsInit() {
		s.Measurable++
	}
	if row.OOMKilled {
		s.OOMKills++
	}
	if row.IsMeasured() {
		s.Measured++
		s.MeasuredReservedGiBHours += memory
		s.UsedGiBHours += float64(row.MemPeak) / gibibyte * (row.Seconds / hour)
	}
	if row.MemPeak > row.MemRequest {
		s.OverRequest++
	}
	if row.CPUSeconds > 0 {
		s.MeasuredReservedCoreHours += cpu
		s.UsedCoreHours += row.CPUSeconds / hour
	}
}

// Unused is the GiB-hours that measured runs reserved beyond their peaks. It is negative if the peaks were higher.
func (s *Sum) Unused() float64 { return s.MeasuredReservedGiBHours - s.UsedGiBHours }
