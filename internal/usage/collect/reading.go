package collect

import (
	"cmp"
	"time"

	"github.com/podtailor/podtailor/internal/usage/observe"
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
	periodsSeries      = "container_cpu_cfs_periods_total"
	throttledSeries    = "container_cpu_cfs_throttled_periods_total"
	oomSeries          = "container_oom_events_total"
)

var allSeries = []string{
	maxUsageSeries, usageSeries, rssSeries, cacheSeries, activeFileSeries, inactiveFileSeries, faultsSeries,
	cpuSeries, periodsSeries, throttledSeries, oomSeries,
}

// seriesKey is the labels by which a series names its container.
type seriesKey struct {
	containerName
	id, name string
}

// keyOf returns the container that a series is about, given a way to look up its labels. A series is not wanted if it
// is for a single CPU, or counts anything but the container's own page faults.
func keyOf(label func(name string) string) (key seriesKey, isWanted bool) {
	key = seriesKey{containerName{label("namespace"), label("pod"), label("container")}, label("id"), label("name")}
	unsetOr := func(name, wanted string) bool { return cmp.Or(label(name), wanted) == wanted }
	return key, unsetOr("cpu", "total") && unsetOr("failure_type", "pgfault") && unsetOr("scope", "container")
}

// reading is cAdvisor's view of one container at one moment. It may have only some of the series.
type reading struct {
	at                                 time.Time
	maxUsage, usage, rss, faults, ooms float64
	cache, activeFiles, inactiveFiles  float64
	cpu, periods, throttled            float64

	hasMemory, hasPeak, hasCache, hasActive, hasInactive, hasCPU bool
}

// set stores the value of one series. It ignores a value that no container could have.
func (r *reading) set(series string, value float64) {
	if !(value >= 0 && value < observe.MostBytes) { // That leaves out NaN too.
		return
	}
	switch series {
	case maxUsageSeries:
		r.maxUsage, r.hasMemory, r.hasPeak = value, true, true
	case usageSeries:
		r.usage, r.hasMemory = value, true
	case rssSeries:
		r.rss, r.hasMemory = value, true
	case cacheSeries:
		r.cache, r.hasCache = value, true
	case activeFileSeries:
		r.activeFiles, r.hasActive = value, true
	case inactiveFileSeries:
		r.inactiveFiles, r.hasInactive = value, true
	case faultsSeries:
		r.faults = value
	case cpuSeries:
		r.cpu, r.hasCPU = min(value, observe.MostCores), true
	case periodsSeries:
		r.periods = value
	case throttledSeries:
		r.throttled = value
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
