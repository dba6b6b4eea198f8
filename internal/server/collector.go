package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/pflag"
	// The image has no root certificates of its own, and a managed Prometheus or PostgreSQL needs the public ones.
	_ "golang.org/x/crypto/x509roots/fallback"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/usage/api"
	"github.com/podtailor/podtailor/internal/usage/collect"
	"github.com/podtailor/podtailor/internal/usage/report"
	"github.com/podtailor/podtailor/internal/usage/report/pages"
	"github.com/podtailor/podtailor/internal/usage/store"
	"github.com/podtailor/podtailor/internal/version"
)

// postgresVariable holds PostgreSQL's URL. It is no flag, since others can read a command line.
const postgresVariable = "PODTAILOR_POSTGRES_URL"

// CollectorOptions are the flags of `webhook collect`.
type CollectorOptions struct {
	Process
	Prometheus         collect.PrometheusOptions
	KubeletInsecureTLS bool
	DatabaseFile       string
	RetentionDays      int
	APIAddress         string
	PageAddress        string
	CostsFile          string
	Events             bool
}

// AddFlags registers the flags.
func (o *CollectorOptions) AddFlags(flags *pflag.FlagSet) {
	o.addFlags(flags)
	const urlHelp = "the `URL` of a Prometheus that has cAdvisor's series; without it the kubelets are read"
	flags.StringVar(&o.Prometheus.URL, "prometheus-url", "", urlHelp)
	const secretHelp = "a `folder` with the file token, or the files username and password, for Prometheus"
	flags.StringVar(&o.Prometheus.SecretDir, "prometheus-secret-dir", "", secretHelp)
	flags.Func("prometheus-header", "a `NAME=VALUE` to send to Prometheus; may be repeated", o.addHeader)
	flags.StringVar(
		&o.Prometheus.CAFile,
		"prometheus-ca-file",
		"",
		"the `file` of the CA that signed Prometheus' certificate",
	)
	flags.BoolVar(&o.KubeletInsecureTLS, "kubelet-insecure-tls", false, "do not verify the kubelets' certificates")

	const databaseHelp = "keep the record in this SQLite `file` (default: PostgreSQL at $" + postgresVariable + ", or a temporary file)"
	flags.StringVar(&o.DatabaseFile, "database", "", databaseHelp)
	flags.IntVar(&o.RetentionDays, "retention-days", 400, "keep each pod on record for this many `days`")
	const apiHelp = "the `address` at which the CLI reads the record; it asks for no credentials"
	flags.StringVar(&o.APIAddress, "api-bind-address", fmt.Sprint("127.0.0.1:", api.Port), apiHelp)
	flags.StringVar(&o.CostsFile, "costs", "", "the `file` with prices and teams")
	const pageHelp = "the `address` at which jobs' pages are served, to anyone who has a link (default: none)"
	flags.StringVar(&o.PageAddress, "page-bind-address", "", pageHelp)
	flags.BoolVar(&o.Events, "events", false, "write Warning events on job pods that wait, near a limit or are killed")
}

func (o *CollectorOptions) addHeader(text string) error {
	name, value, hasValue := strings.Cut(text, "=")
	if !hasValue {
		return errors.New("write it as NAME=VALUE")
	}
	o.Prometheus.Headers = labels.Merge(o.Prometheus.Headers, labels.Set{name: value})
	return nil
}

// Check finds the mistakes that parsing the flags cannot. Its errors omit the URLs, which may hold a password.
func (o *CollectorOptions) Check() error {
	var mistakes []error
	address, err := url.Parse(o.Prometheus.URL)
	isWebURL := err == nil && address.Host != "" && (address.Scheme == "http" || address.Scheme == "https")
	if o.Prometheus.URL != "" && !isWebURL {
		mistakes = append(
			mistakes,
			errors.New("--prometheus-url is not a URL such as http://prometheus.monitoring:9090"),
		)
	}
	if mostDays := 36_500; o.RetentionDays < 1 || o.RetentionDays > mostDays {
		mistakes = append(mistakes, fmt.Errorf("--retention-days must be from 1 to %d", mostDays))
	}
	if _, _, err := net.SplitHostPort(o.APIAddress); err != nil {
		mistakes = append(mistakes, errors.New("--api-bind-address is not an address such as 127.0.0.1:8082"))
	}
	if _, _, err := net.SplitHostPort(o.PageAddress); err != nil && o.servesPages() {
		mistakes = append(mistakes, errors.New("--page-bind-address is not an address such as :8090"))
	}
	_, databaseErr := databaseAt(o.DatabaseFile)
	_, costsErr := o.costs()
	return errors.Join(append(mistakes, databaseErr, costsErr)...)
}

// servesPages takes 0 for no address, as the flags of the metrics and the probes do.
func (o *CollectorOptions) servesPages() bool { return o.PageAddress != "" && o.PageAddress != "0" }

// databaseAt returns the SQLite file, or else the PostgreSQL of the environment, or nil if neither is given.
func databaseAt(file string) (collect.Database, error) {
	switch address := os.Getenv(postgresVariable); {
	case address != "" && file != "":
		return nil, errors.New("give either --database or " + postgresVariable)
	case address != "":
		postgres, err := store.ParsePostgres(address)
		if err != nil {
			return nil, fmt.Errorf("%s %w", postgresVariable, err)
		}
		return postgres, nil
	case file != "":
		return store.SQLite(file), nil
	}
	return nil, nil
}

// costs returns nil if none are given.
func (o *CollectorOptions) costs() (*report.Costs, error) {
	if o.CostsFile == "" {
		return nil, nil
	}
	file, err := os.Open(o.CostsFile)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // It was only read.
	return report.ReadCosts(o.CostsFile, file)
}

// Run collects until stop ends.
func (o *CollectorOptions) Run(stop context.Context) error {
	config, err := restConfig(o.Kubeconfig)
	database, databaseErr := databaseAt(o.DatabaseFile)
	costs, costsErr := o.costs()
	err = cmp.Or(err, databaseErr, costsErr)
	if err != nil {
		return err
	}
	// In a large fleet most of the heap is long-lived, and Go would by default let it double.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
	if database == nil {
		var remove func()
		database, remove, err = store.Temporary()
		if err != nil {
			return fmt.Errorf("making a temporary database, since there is no --database: %w", err)
		}
		defer remove()
	}
	options := collect.Options{
		Namespace:          o.Namespace,
		Prometheus:         o.Prometheus,
		KubeletInsecureTLS: o.KubeletInsecureTLS,
		Database:           database,
		Retention:          time.Duration(o.RetentionDays) * 24 * time.Hour,
		NodeLabels:         costs.NodeLabels(),
		Events:             o.Events,
	}
	collector, err := collect.New(config, options, ctrlmetrics.Registry)
	if err != nil {
		return err
	}
	o.serve(stop, collector, costs)
	mgr, err := manager.New(config, manager.Options{
		Metrics: metricsserver.Options{
			BindAddress: o.MetricsAddress,
		},
		HealthProbeBindAddress:  o.ProbeAddress,
		PprofBindAddress:        o.PprofAddress,
		GracefulShutdownTimeout: new(time.Duration(-1)), // The collector has a deadline of its own.
	})
	if err != nil {
		return err
	}
	ready := func(*http.Request) error {
		if !collector.Synced() {
			return errors.New("still listing job pods")
		}
		return nil
	}
	err = errors.Join(
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("listed", ready),
		mgr.Add(manager.RunnableFunc(collector.Run)),
	)
	if err != nil {
		return err
	}
	slog.Info("starting the collector", "version", version.String(), "namespace", o.Namespace)
	return mgr.Start(stop)
}

// serve serves the record's API, and the jobs' pages, until stop ends. A port that is taken does not stop the
// recording.
func (o *CollectorOptions) serve(stop context.Context, collector *collect.Collector, costs *report.Costs) {
	keepServing := func(flag, address string, serve func(net.Listener) error) {
		for pause := time.Duration(0); kube.Sleep(stop, pause); pause = 5 * time.Second {
			listener, err := net.Listen("tcp", address)
			collector.Report(flag, err)
			if err == nil {
				_ = serve(listener) // It is tried again.
			}
		}
	}
	server := &http.Server{Handler: api.Handler(collector.Record(), costs), ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(stop, func() { _ = server.Close() }) // A report that is cut short says so.
	go keepServing("--api-bind-address", o.APIAddress, server.Serve)
	if o.servesPages() {
		go keepServing("--page-bind-address", o.PageAddress, func(listener net.Listener) error {
			return pages.Serve(stop, listener, collector.Record(), costs)
		})
	}
}
