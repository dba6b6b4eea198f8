package collect

import (
	"math"
	"time"

	"github.com/podtailor/podtailor/internal/usage/observe"
)

// meter works out one container's peak memory and CPU time from its readings. It follows the two apart, since a
// Prometheus may have a second series of CPU time, with other timestamps and no memory.
type meter struct {
	// last is the newest reading that has memory.
	last      reading
	peak      float64
	oomKilled bool
	// growth is how fast the peak rose up to the last reading, in bytes a second. growthBefore is the same for the one
	// before that.
	growth, growthBefore float64
	// These record how the container has been seen to grow: with a fault for each small page, or with fewer faults,
	// which means huge pages.
	grewBySmallPages, grewByHugePages bool

	cpu                cpuCounter
	periods, throttles float64
	hasRestarted       bool
}

// cpuCounter adds up CPU time across resets of its series.
type cpuCounter struct {
	at time.Time
	// last is the newest value. lost is what earlier counters had reached, and idle what was used before the work
	// began.
	last, lost, idle float64
}

func (c *cpuCounter) add(r reading, w window) {
	// Two series of one counter can be a little out of step, which is no reset.
	if r.cpu < c.last/2 {
		c.reset()
	}
	c.at, c.last = r.at, max(c.last, r.cpu)
	if r.at.Before(w.start) {
		c.idle = c.lost + c.last
	}
}

func (c *cpuCounter) reset() { c.lost, c.last = c.lost+c.last, 0 }

// restart notes that the container has restarted, so that its counters and the kernel's peak begin again from zero.
func (m *meter) restart() {
	m.last = reading{at: m.last.at}
	m.cpu.reset()
	m.hasRestarted = true
}

// faultedBytes returns the memory that the page faults since the last reading stand for, at one small page each.
func (m *meter) faultedBytes(r reading) float64 {
	const smallPage = 4 << 10
	return (r.faults - m.last.faults) * smallPage
}

// notePageSize learns whether the container gets huge pages, if it has grown enough since the last reading to tell.
func (m *meter) notePageSize(r reading) {
	const enoughToTell = 8 << 20
	growth := r.rss - m.last.rss
	if growth < enoughToTell {
		return
	}
	if m.faultedBytes(r) >= 0.9*growth {
		m.grewBySmallPages = true
	} else {
		m.grewByHugePages = true
	}
}

// mostFaulted returns the most memory that the container can have held since the last reading, by its page faults.
// A huge page takes one fault too, so there is a bound only for a container that is seen not to get them.
func (m *meter) mostFaulted(r reading) float64 {
	if !m.grewBySmallPages || m.grewByHugePages {
		return math.Inf(1)
	}
	return m.last.usage - m.last.pageCache() + m.faultedBytes(r)
}

// add takes in the next reading. It ignores one that is no newer than the last. The first that comes after the work has
// ended still shows that work, but later ones do not.
func (m *meter) add(r reading, w window) {
	isNews := func(last time.Time) bool { return r.at.After(last) && (w.end.IsZero() || last.Before(w.end)) }
	m.oomKilled = m.oomKilled || r.ooms > 0
	if r.hasCPU && isNews(m.cpu.at) {
		m.cpu.add(r, w)
	}
	if r.periods > m.periods {
		m.periods, m.throttles = r.periods, r.throttled
	}
	if r.hasMemory && isNews(m.last.at) {
		peak, since := m.peak, m.last.at
		if since.IsZero() {
			since = w.start
		}
		m.addMemory(r)
		m.growthBefore, m.growth = m.growth, (m.peak-peak)/max(1, r.at.Sub(since).Seconds())
	}
}

func (m *meter) addMemory(r reading) {
	m.peak = max(m.peak, r.rss)
	if r.hasCache {
		m.peak = max(m.peak, r.usage-r.pageCache())
	}
	m.notePageSize(r)
	// The kernel's own peak catches a spike between two readings. But it counts the cache, and only the faults tell a
	// spike from cache that has come and gone.
	if r.hasCache && r.maxUsage > m.last.maxUsage {
		spike := r.maxUsage - max(r.pageCache(), m.last.pageCache())
		m.peak = max(m.peak, min(spike, m.mostFaulted(r)))
	}
	m.last = r
}

// cAdvisor looks at a container as it starts, and then every 10 to 20 seconds.
const (
	// A run that is shorter than shortestRun counts as unmeasured.
	shortestRun = 15 * time.Second
	// leastSeen is how far into a run its last reading must be. That rules out the first reading, which shows a
	// container that has done nothing yet.
	leastSeen = 8 * time.Second
	// mostUnseen is how much of a run's end may be missing, unless that is under a tenth of it.
	mostUnseen = time.Minute
)

// result returns the peak memory and the CPU time of a run. Each is zero if the readings cover too little of it.
func (m *meter) result(w window) (peak int64, cpuSeconds float64) {
	length := w.end.Sub(w.start)
	covers := func(last time.Time) bool {
		seen := last.Sub(w.start)
		return length >= shortestRun && seen >= leastSeen && length-seen <= max(mostUnseen, length/10)
	}
	if covers(m.last.at) {
		peak = int64(m.peak)
	}
	if covers(m.cpu.at) {
		// The end, which no reading saw, is taken to have used CPU at the same rate.
		unseen := max(1, length.Seconds()/m.cpu.at.Sub(w.start).Seconds())
		cpuSeconds = min((m.cpu.lost+m.cpu.last-m.cpu.idle)*unseen, observe.MostCores)
	}
	return peak, cpuSeconds
}

// throttled returns the share of the periods in which the container had work that its CPU limit held it back.
func (m *meter) throttled() float64 { return min(1, m.throttles/max(1, m.periods)) }
