package advice

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/sizing"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Move says that a job would fit a smaller profile than its own, or needs a larger one.
type Move struct {
	usage.Job
	To      string `json:"to"`
	Message string `json:"message"`
}

// offer is a profile, with what it gives a job.
type offer struct {
	*profiles.Profile
	Defaults
}

// demand is what a job needs, by the rule of sizing: auto.
type demand struct {
	memory, cpu float64
	// peak is the most memory that it has needed.
	peak float64
}

func (o offer) covers(d demand) bool {
	limit := cmp.Or(o.Memory.Limit, o.Memory.Cap)
	hasCPU := o.CPU.reserved() == 0 || o.CPU.reserved() >= d.cpu
	return o.Memory.reserved() >= d.memory && hasCPU && (limit == 0 || limit > d.peak)
}

// moves finds a better profile for each job that has one, among the profiles as they will be.
func (r *Recent) moves(pools map[string][]*Pool, advised map[string]*profiles.Profile) (moves []Move) {
	var offers []offer
	for _, profile := range advised {
		// One that is kept for some jobs has its secrets, and is no mere size.
		if profile.AllowedJobs == nil && profile.Deprecated == "" {
			offers = append(offers, offer{profile, DefaultsOf(profile, "job")})
		}
	}
	slices.SortFunc(offers, func(a, b offer) int {
		return cmp.Or(
			cmp.Compare(a.Memory.reserved(), b.Memory.reserved()),
			cmp.Compare(a.CPU.reserved(), b.CPU.reserved()),
			cmp.Compare(a.Name, b.Name),
		)
	})
	for name, ofProfile := range pools {
		profile, pool := advised[name], ofProfile[0]
		if profile == nil || profile.AllowedJobs != nil || pool.Role != "job" {
			continue
		}
		// Sizing gives each job its own requests, except on ARC. A daemon's work may not have been measured.
		hidesWork := slices.ContainsFunc(ofProfile, func(p *Pool) bool { return p.MayHideWork })
		if hidesWork || profile.Sizing != "" && !r.isARCs(name) {
			continue
		}
		moves = append(moves, r.movesFrom(offer{profile, DefaultsOf(profile, "job")}, pool, offers)...)
	}
	slices.SortFunc(moves, func(a, b Move) int { return cmp.Compare(a.Message, b.Message) })
	return moves
}

func (r *Recent) movesFrom(own offer, pool *Pool, offers []offer) (moves []Move) {
	isDefault := func(sample Sample) bool { return !sample.IsOwn && sample.Job.Name != "" }
	cpu := pool.CPU.byJob()
	for job, memory := range pool.Memory.where(isDefault).byJob() {
		if len(memory) < sizing.MinRuns || own.Memory.reserved() == 0 {
			continue
		}
		needs := demand{
			memory: float64(sizing.Auto.MemRequest(memory.Needs())),
			peak:   sizing.Percentile(memory.Needs(), 1),
		}
		if len(cpu[job]) > 0 {
			// A job takes all the CPU that is spare, so it is not sent to a larger profile for that.
			needs.cpu = min(float64(sizing.Auto.MilliCPU(cpu[job].Needs()))/1000, own.CPU.reserved())
		}
		best := slices.IndexFunc(offers, func(o offer) bool { return o.covers(needs) && r.mayStandIn(o, own, job) })
		const clearlySmaller = 0.75
		var verdict string
		switch {
		case best < 0:
			continue
		case memory.usualNeed() > own.Memory.reserved():
			verdict = "needs a larger profile than"
		case offers[best].Memory.reserved() <= clearlySmaller*own.Memory.reserved():
			verdict = "would fit a smaller profile than"
		default:
			continue
		}
		to := offers[best].Name
		message := fmt.Sprintf(
			"%s needs %s, and so %s %s: use %s",
			nameOf(job),
			Bytes(needs.memory),
			verdict,
			own.Name,
			to,
		)
		if r.isARCs(own.Name) {
			message += ", by naming its scale set in runs-on"
		}
		moves = append(moves, Move{job, to, message})
	}
	return moves
}

// mayStandIn reports whether the job could use the other profile, and would run on the same kind of machine.
func (r *Recent) mayStandIn(other, own offer, job usage.Job) bool {
	isSameMachine := slices.Equal(
		slices.Sorted(maps.Keys(other.ExtendedResources)),
		slices.Sorted(maps.Keys(own.ExtendedResources)),
	)
	for _, key := range []string{corev1.LabelArchStable, corev1.LabelOSStable} {
		isSameMachine = isSameMachine && other.NodeSelector[key] == own.NodeSelector[key]
	}
	// Each of ARC's scale sets may have a namespace of its own.
	isOpen := job.Namespace == "" || other.Allows(job.Namespace) || r.isARCs(own.Name) && r.isARCs(other.Name)
	return isSameMachine && isOpen
}

func (r *Recent) isARCs(profile string) bool {
	return r.byProfile[profile] != nil && r.byProfile[profile].isARCs
}
