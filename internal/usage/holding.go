package usage

import (
	"maps"
	"slices"
	"strconv"
)

// Amount is memory in byte-seconds and CPU in core-seconds.
type Amount struct{ Memory, CPU float64 }

// Reserved returns what the pod held on its node for each of its rows. Together they are what the scheduler counted: an
// init container adds only what it asks beyond the others, and the first job container bears what is the pod's alone.
func (p *Pod) Reserved() []Amount {
	reserved := make([]Amount, len(p.Rows))
	if !p.KnowsHeld {
		for i, row := range Held(p.Rows) {
			reserved[i] = Amount{float64(row.MemRequest) * row.Seconds, row.CPURequest * row.Seconds}
		}
		return reserved
	}
	memory := p.shares(float64(p.MemRequest), func(row *Row) float64 { return float64(row.MemRequest) })
	cpu := p.shares(p.CPURequest, func(row *Row) float64 { return row.CPURequest })
	for i := range reserved {
		reserved[i] = Amount{memory[i] * p.HeldSeconds, cpu[i] * p.HeldSeconds}
	}
	return reserved
}

// ReservedOf is Reserved for an extended resource, in unit-seconds.
func (p *Pod) ReservedOf(resource string) []float64 {
	countOf := func(row *Row) float64 {
		count, _ := strconv.ParseFloat(maps.Collect(row.Extended.All())[resource], 64) // One that is absent is 0.
		return count
	}
	reserved := p.shares(0, countOf)
	for i := range p.Rows {
		if !p.KnowsHeld {
			reserved[i] = countOf(&p.Rows[i])
		}
		reserved[i] *= p.HeldBy(&p.Rows[i])
	}
	return reserved
}

// shares divides the pod's request for one resource among its rows. whole is 0 if the pod's own is not known.
func (p *Pod) shares(whole float64, requestOf func(*Row) float64) []float64 {
	shares := make([]float64, len(p.Rows))
	sum := 0.0
	for i := range p.Rows {
		if row := &p.Rows[i]; !row.IsInit() {
			shares[i] = requestOf(row)
			sum += shares[i]
		}
	}
	for i := range p.Rows {
		if row := &p.Rows[i]; row.IsInit() {
			shares[i] = max(0, requestOf(row)-sum)
			sum += shares[i]
		}
	}
	firstJob := slices.IndexFunc(p.Rows, func(row Row) bool { return row.Role == "job" })
	shares[max(0, firstJob)] += max(0, whole-sum)
	return shares
}

// Used returns what the pod is taken to have used: its CPU time, and its peak memory for as long as it held its node.
func (p *Pod) Used() (used Amount) {
	for i := range p.Rows {
		used.CPU += p.Rows[i].CPUSeconds
		used.Memory += float64(p.Rows[i].MemPeak) * p.Rows[i].Seconds
	}
	if p.KnowsHeld {
		used.Memory = float64(p.Peak()) * p.HeldSeconds
	}
	return used
}

// Peak returns the most memory that the pod can have used at once.
func (p *Pod) Peak() int64 {
	// Init containers run before the rest, and steps run in turn, so only the largest of each counts.
	var together, largestStep, largestInit int64
	for i := range p.Rows {
		switch row := &p.Rows[i]; {
		case row.IsInit():
			largestInit = max(largestInit, row.MemPeak)
		case row.IsStep():
			largestStep = max(largestStep, row.MemPeak)
		default:
			together += row.MemPeak
		}
	}
	return max(largestInit, together+largestStep)
}

// Requested returns the bytes and the cores that the pod's containers request, as the scheduler adds them up.
func (p *Pod) Requested() (requested Room) {
	for _, share := range p.shares(0, func(row *Row) float64 { return float64(row.MemRequest) }) {
		requested.Memory += int64(share)
	}
	for _, share := range p.shares(0, func(row *Row) float64 { return row.CPURequest }) {
		requested.CPU += share
	}
	return requested
}

// HeldBy returns for how many seconds the pod held the requests of one of its rows.
func (p *Pod) HeldBy(row *Row) float64 {
	if p.KnowsHeld {
		return p.HeldSeconds
	}
	return row.Seconds
}
