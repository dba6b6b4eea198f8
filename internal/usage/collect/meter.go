package collect

import (
	"math"
	"time"
)

// The series of cAdvisor's that are read.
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

// pageCache is what the kernel could drop. The cache series also counts files in memory, such as /dev/shm, which it cannot.
func (r *reading) pageCache() float64 {
	if r.hasActive && r.hasInactive {
		return r.activeFiles + r.inactiveFiles
	}
	return r.cache
}

// meter follows one container through its readings.
type meter struct {
	last      reading
	peak      float64
	oomKilled bool
	// These are set once the container has been seen to grow with a fault for each small page, and with fewer.
	grewBySmallPages, grewByHugePages bool
}

// mostFaulted returns the most memory that the container can have held since the last reading, by its page faults.
// A huge page takes one fault too, so that is known only for a container that is seen not to get them.
func (m *meter) mostFaulted(r reading) float64 {
	const page, telling = 4 << 10, 8 << 20
	faulted := (r.faults - m.last.faults) * page
	if growth := r.rss - m.last.rss; growth >= telling {
		m.grewBySmallPages, m.grewByHugePages = m.grewBySmallPages ||
			faulted >= 0.9*growth, m.grewByHugePages ||
			faulted < 0.9*growth
	}
	if !m.grewBySmallPages || m.grewByHugePages {
		return math.Inf(1)
	}
	return m.last.usage - m.last.pageCache() + faulted
}

// add takes readings in their order.
func (m *meter) add(r reading) {
	if !r.at.After(m.last.at) {
		return
	}
	m.peak, m.oomKilled = max(m.peak, r.rss), m.oomKilled || r.ooms > 0
	if r.hasCache {
		m.peak = max(m.peak, r.usage-r.pageCache())
	}
	// The kernel's own peak catches a spike between two readings. It counts the cache, and only the faults tell cache that has come and gone from a spike.
	if most := m.mostFaulted(r); r.hasCache && r.maxUsage > m.last.maxUsage {
		m.peak = max(m.peak, min(most, r.maxUsage-max(r.pageCache(), m.last.pageCache())))
	}
	m.last = r
}

// cAdvisor looks at a container as it starts, and then every 10 to 20 seconds.
const (
	shortestRun = 15 * time.Second
	// leastSeen tells the second reading from the first, which shows a container that has done nothing yet.
	leastSeen = 8 * time.Second
	// mostUnseen is how much of a run's end may be missing, unless that is under a tenth of it.
	mostUnseen = time.Minute
)

// result returns zeros if the readings say too little of a run from start to end.
func (m *meter) result(start, end time.Time) (peak int64, cpuSeconds float64) {
	length, seen := end.Sub(start), m.last.at.Sub(start)
	if length < shortestRun || seen < leastSeen || length-seen > max(mostUnseen, length/10) {
		return 0, 0
	}
	// The end, which no reading saw, is taken to have used CPU at the same rate.
	return int64(m.peak), m.last.cpu * max(1, length.Seconds()/seen.Seconds())
}
