package server

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/decide"
)

// Process holds the flags that the server and the collector share.
type Process struct {
	Kubeconfig, Namespace                      string
	MetricsAddress, ProbeAddress, PprofAddress string
	LogLevel                                   slog.Level
}

func (p *Process) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&p.Kubeconfig, "kubeconfig", "", "a kubeconfig, when not running in a cluster")
	flags.StringVar(&p.Namespace, "namespace", ownNamespace(), "where profiles live")
	flags.StringVar(&p.MetricsAddress, "metrics-bind-address", ":8080", "`host:port` of /metrics, or 0 for none")
	flags.StringVar(
		&p.ProbeAddress,
		"health-probe-bind-address",
		":8081",
		"`host:port` of /healthz and /readyz, or 0 for none",
	)
	flags.StringVar(
		&p.PprofAddress,
		"pprof-bind-address",
		"0",
		"`host:port` of Go's profiler, or 0 for none; keep it on 127.0.0.1",
	)
	flags.TextVar(&p.LogLevel, "log-level", slog.LevelInfo, "the least `level` logged: debug, info, warn or error")
}

// Level returns the lowest level that is logged.
func (p *Process) Level() slog.Level { return p.LogLevel }

// Options are the server's flags.
type Options struct {
	Process
	decide.Settings
	LeaderElect    bool
	WebhookAddress string

	CertPath                 string
	CALifetime, CertLifetime time.Duration
	DrainDelay               time.Duration
}

// AddFlags registers the flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	o.addFlags(flags)
	o.Settings.AddFlags(flags)
	flags.BoolVar(
		&o.LeaderElect,
		"leader-elect",
		false,
		"elect one replica to copy secrets and prune; needed with more than one",
	)
	flags.StringVar(&o.WebhookAddress, "webhook-bind-address", ":9443", "`host:port` of the webhooks")
	flags.StringVar(
		&o.CertPath,
		"webhook-cert-path",
		"",
		"a `folder` with tls.crt and tls.key; without it the server manages its own certificates",
	)
	flags.DurationVar(&o.CALifetime, "ca-lifetime", 365*24*time.Hour, "the life of a self-managed CA")
	flags.DurationVar(
		&o.CertLifetime,
		"cert-lifetime",
		30*24*time.Hour,
		"the life of a self-managed serving certificate",
	)
	flags.DurationVar(
		&o.DrainDelay,
		"drain-delay",
		5*time.Second,
		"how long to keep serving after SIGTERM, while the Service stops sending",
	)
}

func ownNamespace() string {
	if own, err := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace"); err == nil {
		return strings.TrimSpace(string(own))
	}
	return kube.DefaultNamespace
}

// Check finds the mistakes that parsing the flags cannot.
func (o *Options) Check() error {
	_, _, err := o.webhookHostPort()
	if o.JobPageURL != "" && !o.Usage {
		err = errors.Join(err, errors.New("--job-page-url has no effect without --usage"))
	}
	const shortest = 3 * time.Second // Certificates count whole seconds.
	if o.CALifetime < 4*shortest || o.CertLifetime < shortest {
		tooShort := fmt.Errorf(
			"--ca-lifetime must be at least %s, and --cert-lifetime at least %s",
			4*shortest,
			shortest,
		)
		err = errors.Join(err, tooShort)
	}
	return err
}

func (o *Options) webhookHostPort() (string, int, error) {
	host, text, _ := net.SplitHostPort(o.WebhookAddress) // On failure the port is empty.
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return "", 0, fmt.Errorf("--webhook-bind-address %q is not host:port, such as :9443", o.WebhookAddress)
	}
	return host, int(port), nil
}
