package server

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/pflag"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/podtailor/podtailor/internal/usage/collect"
	"github.com/podtailor/podtailor/internal/version"
)

// CollectorOptions are the flags of `webhook collect`.
type CollectorOptions struct {
	Process
	PrometheusURL      string
	KubeletInsecureTLS bool
}

// AddFlags registers the flags.
func (o *CollectorOptions) AddFlags(flags *pflag.FlagSet) {
	o.addFlags(flags)
	flags.StringVar(
		&o.PrometheusURL,
		"prometheus-url",
		"",
		"the `URL` of a Prometheus that has cAdvisor's series; without it the kubelets are read",
	)
	flags.BoolVar(&o.KubeletInsecureTLS, "kubelet-insecure-tls", false, "do not verify the kubelets' certificates")
}

// Check finds the mistakes that parsing the flags cannot. Its error omits the URL, which may hold a password.
func (o *CollectorOptions) Check() error {
	if o.PrometheusURL == "" {
		return nil
	}
	address, err := url.Parse(o.PrometheusURL)
	isWebURL := err == nil && address.Host != "" && (address.Scheme == "http" || address.Scheme == "https")
	if !isWebURL {
		return errors.New("--prometheus-url is not a URL such as http://prometheus.monitoring:9090")
	}
	return nil
}

// Run collects until stop ends.
func (o *CollectorOptions) Run(stop context.Context) error {
	config, err := restConfig(o.Kubeconfig)
	if err != nil {
		return err
	}
	options := collect.Options{
		Namespace:          o.Namespace,
		PrometheusURL:      o.PrometheusURL,
		KubeletInsecureTLS: o.KubeletInsecureTLS,
	}
	collector, err := collect.New(config, options, ctrlmetrics.Registry)
	if err != nil {
		return err
	}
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
