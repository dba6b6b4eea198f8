package collect

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/podtailor/podtailor/internal/metrics"
	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/report"
)

// newCounters registers the counters of runs, and returns the function that adds a run to them. Only measured runs
// count as reserved, so that reserved and used can be compared.
func newCounters(auto promauto.Factory) func(news) {
	counter := func(name, help string, more ...string) *prometheus.CounterVec {
		return auto.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append([]string{"profile"}, more...))
	}
	runs := counter(
		"podtailor_usage_runs_total",
		"Runs recorded, by profile and by whether they were measured.",
		"measured",
	)
	kills := counter("podtailor_usage_oom_kills_total", "Runs that were OOM-killed.")
	memReserved := counter(
		"podtailor_usage_memory_reserved_byte_seconds_total",
		"The memory requests of measured runs, times their length.",
	)
	memUsed := counter(
		"podtailor_usage_memory_used_byte_seconds_total",
		"The memory peaks of measured runs, times their length.",
	)
	cpuReserved := counter(
		"podtailor_usage_cpu_reserved_seconds_total",
		"The CPU requests of measured runs, times their length.",
	)
	cpuUsed := counter("podtailor_usage_cpu_used_seconds_total", "The CPU time of measured runs.")
	return func(run news) {
		profile := run.Profile
		if !run.isShaped {
			profile = metrics.UnknownProfile // The job's author may have invented the name.
		}
		killed := kills.WithLabelValues(profile) // This exports a zero for a profile that has had no kill.
		if run.isNewKill {
			killed.Inc()
		}
		if !run.isNewRun {
			return
		}
		runs.WithLabelValues(profile, strconv.FormatBool(run.IsMeasured())).Inc()
		if run.IsMeasured() {
			memReserved.WithLabelValues(profile).Add(max(0, float64(run.held.MemRequest)*run.Seconds))
			memUsed.WithLabelValues(profile).Add(float64(run.MemPeak) * run.Seconds)
			cpuReserved.WithLabelValues(profile).Add(max(0, run.held.CPURequest*run.Seconds))
			cpuUsed.WithLabelValues(profile).Add(run.CPUSeconds)
		}
	}
}

// newPodCounters registers the metrics of how pods waited and ended, and returns the function that adds a pod to them.
func newPodCounters(auto promauto.Factory) func(pod *usage.Pod, isShaped bool) {
	endings := auto.NewCounterVec(prometheus.CounterOpts{
		Name: "podtailor_usage_pods_total",
		Help: "Job pods that have ended, by profile and by how.",
	}, []string{"profile", "ending"})
	waits := auto.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "podtailor_usage_wait_seconds",
		Help:    "How long those pods waited, from their creation until they started or were given up.",
		Buckets: report.WaitBounds,
	}, []string{"profile"})
	return func(pod *usage.Pod, isShaped bool) {
		profile := pod.Rows[0].Profile
		if !isShaped {
			profile = metrics.UnknownProfile
		}
		// Prometheus sees no increase in a series that begins at 1, so each begins with the profile's first pod.
		for _, ending := range podlife.Endings() {
			endings.WithLabelValues(profile, string(ending))
		}
		endings.WithLabelValues(profile, string(pod.Ending)).Inc()
		waits.WithLabelValues(profile).Observe(pod.WaitSeconds)
	}
}

func newEventCounter(auto promauto.Factory) *prometheus.CounterVec {
	return auto.NewCounterVec(prometheus.CounterOpts{
		Name: "podtailor_usage_events_total",
		Help: "Warning events for job pods, by reason and by whether they were written, failed or were dropped.",
	}, []string{"reason", "result"})
}

// registerGauges exports how far behind the ConfigMaps and the database are, and how many things are failing.
func registerGauges(auto promauto.Factory, w *writer, k *keeper, found *problems) {
	backlog := prometheus.GaugeOpts{Name: "podtailor_usage_backlog", Help: "Runs that are waiting to be recorded."}
	auto.NewGaugeFunc(backlog, func() float64 { return float64(w.backlog()) })
	unsaved := prometheus.GaugeOpts{
		Name: "podtailor_usage_unsaved_pods",
		Help: "Pods that are waiting to be saved in the database.",
	}
	auto.NewGaugeFunc(unsaved, func() float64 { return float64(k.backlog()) })
	failing := prometheus.GaugeOpts{
		Name: "podtailor_usage_problems",
		Help: "Kubelets, Prometheus, pages of records and databases that the collector cannot use.",
	}
	auto.NewGaugeFunc(failing, func() float64 { return float64(found.count()) })
}
