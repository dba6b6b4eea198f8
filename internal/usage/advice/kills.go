package advice

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Kills finds the jobs whose recorded peaks are above a memory limit that a change lowers.
type Kills struct {
	changes map[string][2]*profiles.Profile
	byJob   map[usage.Job]*killed
	// unsure counts the runs that a lower default would kill, but whose limit may have been their own.
	unsure int
}

type killed struct {
	runs, above int
	peak, limit float64
}

// Watch adds a change to the profile that has this name on record. before is nil if it was not valid.
func (k *Kills) Watch(name string, before, after *profiles.Profile) {
	if k.changes == nil {
		k.changes, k.byJob = map[string][2]*profiles.Profile{}, map[usage.Job]*killed{}
	}
	k.changes[name] = [2]*profiles.Profile{cmp.Or(before, &profiles.Profile{}), after}
}

// Add takes in one pod on record.
func (k *Kills) Add(pod *usage.Pod) {
	change, isChanged := k.changes[pod.Rows[0].Profile]
	for _, row := range pod.Rows {
		if !isChanged || row.MemNeed() == 0 {
			continue
		}
		was, is := limitsOf(row, change[0], change[1])
		if is == 0 || was != 0 && is >= was {
			continue
		}
		if row.OwnsMemory && row.MemLimit > 0 && float64(row.MemLimit) != was {
			if float64(row.MemNeed()) > is {
				k.unsure++
			}
			continue
		}
		job := slim(row).Job
		found := cmp.Or(k.byJob[job], &killed{})
		k.byJob[job] = found
		found.runs++
		if need := float64(row.MemNeed()); need > is {
			found.above++
			found.peak, found.limit = max(found.peak, need), is
		}
	}
}

// limitsOf returns the memory limit that the run would have before a change and after it, or 0 for none.
func limitsOf(row usage.Row, before, after *profiles.Profile) (was, is float64) {
	old, changed, recorded := DefaultsOf(before, row.Role), DefaultsOf(after, row.Role), float64(row.MemLimit)
	was, is = limitUnder(before, old.Memory), limitUnder(after, changed.Memory)
	switch {
	case row.OwnsMemory:
	case old.IsAuto && changed.IsAuto && recorded > was && was > 0:
		// Sizing raised it after a kill, and goes on doing so up to the cap.
		return recorded, max(is, min(recorded, changed.Memory.Cap))
	case old.IsAuto && was > 0:
		was = max(was, recorded)
	}
	// A default limit is raised to the job's own request.
	if row.OwnsMemory && is > 0 {
		is = max(is, float64(row.MemRequest))
	}
	return was, is
}

// limitUnder returns a role's default limit, for which a cap that is enforced stands in.
func limitUnder(profile *profiles.Profile, memory Bounds) float64 {
	if profile.Enforcement == profiles.Warn {
		return memory.Limit
	}
	return cmp.Or(memory.Limit, memory.Cap)
}

// Doubt says what the record leaves open, or returns "".
func (k *Kills) Doubt() string {
	if k.unsure == 0 {
		return ""
	}
	return fmt.Sprintf(
		"%d runs peaked above a new default limit, but they gave their own request and had another limit, "+
			"which is taken to be their own too",
		k.unsure,
	)
}

// Sentences has one for each job that would be killed.
func (k *Kills) Sentences() (sentences []string) {
	for job, found := range k.byJob {
		if found.above == 0 {
			continue
		}
		name := nameOf(job)
		if job.Container != "" {
			name += ", container " + job.Container
		}
		const format = "profile %q: a memory limit of %s would have killed %d of the %d recorded runs of %s, which peaked at %s"
		sentences = append(
			sentences,
			fmt.Sprintf(format, job.Profile, Bytes(found.limit), found.above, found.runs, name, Bytes(found.peak)),
		)
	}
	slices.Sort(sentences)
	return sentences
}
