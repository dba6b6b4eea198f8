// Package metrics declares the server's Prometheus metrics. No label takes a
// value that a job's author can invent.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// The values of the outcome label.
const (
	Allowed = "allowed"
	// Warned is a pod over a cap whose enforcement is warn.
	Warned    = "warned"
	Denied    = "denied"
	Undecided = "undecided"
)

// UnknownProfile is the profile label for a name that no profile has. No profile can be named so.
const UnknownProfile = "(unknown)"

var auto = promauto.With(ctrlmetrics.Registry)

// The counters and histograms.
var (
	Admissions = auto.NewCounterVec(prometheus.CounterOpts{
		Name: "podtailor_admissions_total", Help: "Reviews answered, by hook, profile, runner and outcome.",
	}, []string{"hook", "profile", "runner", "outcome"})

	Latency = auto.NewHistogramVec(prometheus.HistogramOpts{
		Name: "podtailor_admission_duration_seconds", Help: "Time from the start of a review to its answer.",
		Buckets: []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .1, .25, 1, 2.5},
	}, []string{"hook"})

	TrialFailures = auto.NewCounterVec(prometheus.CounterOpts{
		Name: "podtailor_trial_failures_total",
		Help: "Pods admitted that their profile's trial would refuse, by profile and runner.",
	}, []string{"profile", "runner"})

	SourcesParsed = auto.NewCounter(prometheus.CounterOpts{
		Name: "podtailor_sources_parsed_total", Help: "ConfigMaps and Secrets of profiles parsed for the cache.",
	})

	CacheRequests = auto.NewCounterVec(prometheus.CounterOpts{
		Name: "podtailor_cache_requests_total",
		Help: "Jobs that a cache is for, by profile, cache and result: hit, miss or without.",
	}, []string{"profile", "cache", "result"})

	CacheDiscards = auto.NewCounterVec(prometheus.CounterOpts{
		Name: "podtailor_cache_discards_total", Help: "Claims of caches that were deleted, by reason.",
	}, []string{"reason"})

	PrunedPods = auto.NewCounterVec(prometheus.CounterOpts{
		Name: "podtailor_pruned_pods_total", Help: "Pods pruned, by opted-in namespace and reason.",
	}, []string{"namespace", "reason"})
)

func gauge(name, help string, read func() float64) {
	auto.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read)
}

// WatchProfiles reports on the catalogue at each scrape.
func WatchProfiles(catalogue func() *profiles.Catalogue) {
	gauge("podtailor_profiles", "Profile names that the server knows, valid or not.", func() float64 {
		return float64(len(catalogue().Entries()))
	})
	gauge(
		"podtailor_invalid_profiles",
		"Profiles that cannot be used. A source whose profiles cannot be told counts as one.",
		func() float64 { return float64(countInvalid(catalogue())) },
	)
}

// countInvalid counts the profiles that cannot be used. A source that has errors of its own counts as at least one.
func countInvalid(catalogue *profiles.Catalogue) int {
	invalid := 0
	for _, source := range catalogue.Sources() {
		count := 0
		for _, entry := range catalogue.Resolved(source).Entries {
			if entry.Profile == nil {
				count++
			}
		}
		invalid += max(count, min(1, len(source.Faults.Errors())))
	}
	return invalid
}

// WatchHistory reports how many profile changes are waiting to be recorded.
func WatchHistory(backlog func() int) {
	gauge(
		"podtailor_history_backlog",
		"Profile changes that this replica has yet to record, or to find recorded.",
		func() float64 { return float64(backlog()) },
	)
}

// WatchConfigurations reports how many of podtailor's webhook configurations exist.
func WatchConfigurations(count func() int) {
	gauge(
		"podtailor_webhook_configurations",
		"How many of podtailor's three webhook configurations exist.",
		func() float64 { return float64(count()) },
	)
}

// WatchCertificate reports when the served certificate expires, and 0 while there is none.
func WatchCertificate(expiry func() (time.Time, error)) {
	gauge("podtailor_certificate_expiry_timestamp_seconds", "When the serving certificate expires.", func() float64 {
		at, err := expiry()
		if err != nil {
			return 0
		}
		return float64(at.Unix())
	})
}
