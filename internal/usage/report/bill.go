package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/podtailor/podtailor/internal/usage"
)

// biller prices pods, and keeps count of what it could not.
type biller struct {
	costs *Costs
	// prices remembers the price of each kind of node, or nil.
	prices map[usage.Pairs]*Price
	// seenLabels holds the keys that some pod's node had.
	seenLabels map[string]bool
	// unpriced counts the pods that no price matched, and unlabelled those that were priced with no node known.
	unpriced, unlabelled int
	// unpricedResources counts the containers that had each extended resource which their price lacks.
	unpricedResources map[string]int
}

func newBiller(costs *Costs) *biller {
	return &biller{
		costs:             costs,
		prices:            map[usage.Pairs]*Price{},
		seenLabels:        map[string]bool{},
		unpricedResources: map[string]int{},
	}
}

func (b *biller) priceOf(node usage.Pairs) *Price {
	price, isKnown := b.prices[node]
	if !isKnown {
		labels := maps.Collect(node.All())
		for key := range labels {
			b.seenLabels[strings.Clone(key)] = true
		}
		price = b.costs.priceOf(labels)
		if mostRemembered := 10_000; len(b.prices) < mostRemembered {
			b.prices[usage.Pairs(strings.Clone(string(node)))] = price
		}
	}
	return price
}

// bill returns what the pod cost, divided among its rows, or nil if no price matches its node. The pod pays for the
// larger of what it reserved and what it used, of memory and of CPU. reserved is the result of its Reserved.
func (b *biller) bill(pod *usage.Pod, reserved []usage.Amount) []float64 {
	costs := make([]float64, len(pod.Rows))
	if pod.KnowsHeld && pod.HeldSeconds == 0 && pod.Used() == (usage.Amount{}) {
		return costs // It never had a node, so it is free at any price.
	}
	price := b.priceOf(pod.NodeLabels)
	if price == nil {
		b.unpriced++
		return nil
	}
	if pod.NodeLabels == "" {
		b.unlabelled++
	}
	// Each row bears a part in proportion to what it would pay by itself.
	var held, weights usage.Amount
	alone := make([]usage.Amount, len(pod.Rows))
	for i := range pod.Rows {
		row := &pod.Rows[i]
		alone[i].Memory = max(reserved[i].Memory, float64(row.MemPeak)*pod.HeldBy(row))
		alone[i].CPU = max(reserved[i].CPU, row.CPUSeconds)
		weights.Memory += alone[i].Memory
		weights.CPU += alone[i].CPU
		held.Memory += reserved[i].Memory
		held.CPU += reserved[i].CPU
	}
	used := pod.Used()
	memory := max(held.Memory, used.Memory) / gibibyte / hour * price.GiBHour
	cpu := max(held.CPU, used.CPU) / hour * price.CoreHour
	for i := range pod.Rows {
		costs[i] = memory*shareOf(alone[i].Memory, weights.Memory) + cpu*shareOf(alone[i].CPU, weights.CPU)
		costs[i] += b.extendedCost(pod, i, price)
	}
	return costs
}

// CostOf returns what one pod has cost, or nil if it has no price. lacks says what that leaves out. c may be nil.
func (c *Costs) CostOf(pod *usage.Pod) (cost *float64, lacks []string) {
	if !c.HasPrices() {
		return nil, nil
	}
	b := newBiller(c)
	parts := b.bill(pod, pod.Reserved())
	if parts == nil {
		return nil, []string{"no price matches its node"}
	}
	cost = new(float64)
	for _, part := range parts {
		*cost += part
	}
	for _, name := range slices.Sorted(maps.Keys(b.unpricedResources)) {
		lacks = append(lacks, name+" has no price")
	}
	return cost, lacks
}

func shareOf(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return part / whole
}

// extendedCost prices the GPUs and the like of one of the pod's rows.
func (b *biller) extendedCost(pod *usage.Pod, row int, price *Price) (cost float64) {
	for name := range pod.Rows[row].Extended.All() {
		each, isPriced := price.Extended[name]
		if mostNamed := 10; !isPriced && (len(b.unpricedResources) < mostNamed || b.unpricedResources[name] > 0) {
			b.unpricedResources[name]++
		}
		cost += pod.ReservedOf(name)[row] / hour * each
	}
	return cost
}

// lacks says where the costs are too low, or may be wrong.
func (b *biller) lacks() (lacks []string) {
	if b.unpriced > 0 {
		lacks = append(
			lacks,
			fmt.Sprintf("the cost leaves out the unpriced pods, whose node no price matches: %d", b.unpriced),
		)
	}
	for _, name := range slices.Sorted(maps.Keys(b.unpricedResources)) {
		const unpriced = "the cost leaves out %s, which is unpriced for %d of the containers that had it; add it under extended"
		lacks = append(lacks, fmt.Sprintf(unpriced, name, b.unpricedResources[name]))
	}
	wanted := b.costs.NodeLabels()
	if b.unlabelled > 0 && len(wanted) > 0 {
		const unknown = "pods whose node is not on record got the price that names no label: %d"
		lacks = append(lacks, fmt.Sprintf(unknown, b.unlabelled))
	}
	for _, key := range wanted {
		if len(b.seenLabels) > 0 && !b.seenLabels[key] {
			const unseen = "no pod's node is on record with the label %s; an unusual one is recorded only if the collector's own costs name it"
			lacks = append(lacks, fmt.Sprintf(unseen, key))
		}
	}
	return lacks
}
