package collect

import (
	"math"
	"time"
)

// The cAdvisor series that the collector reads.
const (
	maxUsageSeries     = "container_memory_max_usage_bytes"
	usageSeries        = "container_memory_usage_bytes"
	rssSeries          = "container_memory_rss"
	cacheSeries        = "container_memory_cache"
	activeFileSeries   = "container_memory_total_active_file_bytes"
	inactiveFileSeries = "container_memory_total_inactive_file_bytes"
	faultsSeries       = "container_memory_failures_total"
	cpuSeries          = "container_cpu_usage_seconds_total"
	oomSeries          = "container_oom_events_total"
)

var allSeries = []string{
	maxUsageSeries,
	usageSeries,
	rssSeries,
	cacheSeries,
	activeFileSeries,
	inactiveFileSeries,
	faultsSeries,
	cpuSeries,
	oomSeries,
}

// reading is cAdvisor's view of one container at one moment.
type reading struct {
	at                                      time.Time
	maxUsage, usage, rss, faults, cpu, ooms float64
	cache, activeFiles, inactiveFiles       float64
	hasCache, hasActive, hasInactive        bool
}

// set stores the value of one series. It ignores a value that no container could have.
func (r *reading) set(series string, value float64) {
	if !(value >= 0 && value < 1<<50) { // That leaves out NaN too.
		return
	}
	switch series {
	case maxUsageSeries:
		r.maxUsage = value
	case usageSeries:
		r.usage = value
	case rssSeries:
		r.rss = value
	case cacheSeries:
		r.cache, r.hasCache = value, true
	case activeFileSeries:
		r.activeFiles, r.hasActive = value, true
	case inactiveFileSeries:
		r.inactiveFiles, r.hasInactive = value, true
	case faultsSeries:
		r.faults = value
	case cpuSeries:
		r.cpu = value
	case oomSeries:
		r.ooms = value
	}
}

// pageCache returns the cached bytes that the kernel could drop. It prefers the two file series, because the cache
// series also counts files in memory, such as /dev/shm, which the kernel cannot drop.
func (r *reading) pageCache() float64 {
	if r.hasActive && r.hasInactive {
		return r.activeFiles + r.inactiveFiles
	}
	return r.cache
}

// meter works out one container's peak memory and CPU time from its readings.
type meter struct {
	last      reading
	peak      float64
	oomKilled bool
	// These record how the container has been seen to grow: with a fault for each small page, or with fewer faults,
	// which means huge pages.
	grewBySmallPages, grewByHugePages bool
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

// add takes in the next reading. It ignores one that is no newer than the last.
func (m *meter) add(r reading) {
	if !r.at.After(m.last.at) {
		return
	}
	m.oomKilled = m.oomKilled || r.ooms > 0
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

// result returns the peak memory and the CPU time of a run from start to end, or zeros if the readings cover too little
// of it.
func (m *meter) result(start, end time.Time) (peak int64, cpuSeconds float64) {
	length, seen := end.Sub(start), m.last.at.Sub(start)
	if length < shortestRun || seen < leastSeen || length-seen > max(mostUnseen, length/10) {
		return 0, 0
	}
	// The end, which no reading saw, is taken to have used CPU at the same rate.
	return int64(m.peak), m.last.cpu * max(1, length.Seconds()/seen.Seconds())
}
