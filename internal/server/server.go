// Package server wires the webhooks, caches and controllers into one process.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/podtailor/podtailor/certs"
	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/cluster/pools"
	"github.com/podtailor/podtailor/internal/controller/caches"
	"github.com/podtailor/podtailor/internal/controller/history"
	"github.com/podtailor/podtailor/internal/controller/lastuse"
	"github.com/podtailor/podtailor/internal/controller/prune"
	"github.com/podtailor/podtailor/internal/controller/secrets"
	"github.com/podtailor/podtailor/internal/metrics"
	"github.com/podtailor/podtailor/internal/usage/ledger"
	"github.com/podtailor/podtailor/internal/usage/sizing"
	"github.com/podtailor/podtailor/internal/version"
	"github.com/podtailor/podtailor/internal/webhook"
	"github.com/podtailor/podtailor/pkg/profiles"
)

type server struct {
	*Options
	client      kubernetes.Interface
	metadata    metadata.Interface
	certificate certs.Source
	profiles    *cluster.Store
	namespaces  *cluster.Namespaces
	pools       *pools.Watch
	draining    atomic.Bool
}

// Run serves until stop ends, and then for the drain delay.
func (o *Options) Run(stop context.Context) error {
	config, err := restConfig(o.Kubeconfig)
	if err != nil {
		return err
	}
	s, err := newServer(config, o)
	if err != nil {
		return err
	}
	mgr, err := s.newManager(config)
	if err != nil {
		return err
	}

	// The manager closes its listener at once and cancels requests in flight, so it is stopped only after the drain.
	ctx, cancel := context.WithCancel(context.WithoutCancel(stop))
	defer cancel()
	context.AfterFunc(stop, func() {
		s.draining.Store(true)
		slog.Info("draining", "delay", o.DrainDelay.String())
		time.AfterFunc(o.DrainDelay, cancel)
	})
	slog.Info("starting", "version", version.String(), "namespace", o.Namespace)
	return mgr.Start(ctx)
}

func restConfig(kubeconfig string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("finding the cluster (outside one, give --kubeconfig): %w", err)
	}
	// There is no client-side rate limit, which would queue a review's read behind background work.
	// Each controller makes only a few requests at once.
	config.QPS = -1
	config.ContentType = runtime.ContentTypeProtobuf
	config.UserAgent = kube.AppName
	return config, nil
}

func newServer(config *rest.Config, options *Options) (*server, error) {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	meta, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	s := &server{Options: options, client: client, metadata: meta, namespaces: cluster.NewNamespaces(client)}
	s.pools = pools.NewWatch(client, s.CacheNamespaces)
	s.profiles, err = cluster.NewStore(client, meta, s.Namespace, metrics.SourcesParsed.Inc)
	if err != nil {
		return nil, err
	}
	if s.CertPath != "" {
		s.certificate, err = certs.FromFiles(s.CertPath)
	} else {
		s.certificate = certs.SelfManaged(client, certs.Options{
			Name:         kube.AppName,
			Namespace:    s.Namespace,
			CALifetime:   s.CALifetime,
			LeafLifetime: s.CertLifetime,
		})
	}
	return s, err
}

func (s *server) newManager(config *rest.Config) (manager.Manager, error) {
	host, port, err := s.webhookHostPort()
	if err != nil {
		return nil, err
	}
	// Routes go on the mux directly: the server's Register would wrap them in metrics that ours repeat.
	routes := http.NewServeMux()
	mgr, err := manager.New(config, manager.Options{
		Metrics:                metricsserver.Options{BindAddress: s.MetricsAddress},
		HealthProbeBindAddress: s.ProbeAddress,
		// History takes as long as it needs to store its backlog, and gives up by itself if that stalls.
		GracefulShutdownTimeout: new(time.Duration(-1)),
		PprofBindAddress:        s.PprofAddress,
		WebhookServer: ctrlwebhook.NewServer(ctrlwebhook.Options{
			Host: host, Port: port, WebhookMux: routes,
			TLSOpts: []func(*tls.Config){func(c *tls.Config) { c.GetCertificate = s.certificate.GetCertificate }},
		}),
	})
	if err != nil {
		return nil, err
	}
	metrics.WatchProfiles(func() *profiles.Catalogue { return s.profiles.Snapshot().Profiles })
	metrics.WatchCertificate(func() (time.Time, error) { return certs.Expiry(s.certificate) })
	return mgr, errors.Join(
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("serving", s.ready),
		mgr.AddReadyzCheck("listening", mgr.GetWebhookServer().StartedChecker()),
		mgr.Add(manager.RunnableFunc(s.certificate.Start)),
		mgr.Add(s.wire(routes)),
	)
}

// wire registers the routes, and returns what runs the caches and controllers behind them.
func (s *server) wire(routes *http.ServeMux) manager.RunnableFunc {
	state := kube.State{Client: s.client, Namespace: s.Namespace}
	witnesses := &history.Witnesses{}
	recorder := history.NewRecorder(s.client, s.metadata, s.Namespace, s.profiles, witnesses)
	metrics.WatchHistory(recorder.Backlog)
	copies := cluster.NewCopies(s.client, s.SecretNamespaces)
	copier := secrets.NewController(state, s.SecretNamespaces, copies, s.profiles, s.namespaces)
	classes := cluster.NewClasses(s.client)
	profileExists := func(name string) bool { return s.profiles.Snapshot().Profiles.Lookup(name) != nil }
	uses := lastuse.NewTracker(state, profileExists)
	configurations := cluster.NewConfigurations(s.client)
	metrics.WatchConfigurations(configurations.Count)

	watches := []task{s.namespaces.Start, classes.Start, copies.Start, configurations.Start}
	var sizes sizing.Sizes
	if s.Usage {
		var watch task
		sizes, watch = ledger.Watch(s.client, s.Namespace)
		watches = append(watches, watch)
	}

	pods := webhook.NewPods(webhook.PodOptions{
		Settings: s.Settings, Profiles: s.profiles, Namespaces: s.namespaces, Classes: classes, Sizes: sizes,
		Owners: cluster.Owners{Client: s.client}, CheckCopy: copies.Check, OnUse: uses.Used,
		Lender: pools.NewLender(s.pools),
	})
	routes.Handle("/mutate-pods", s.closingWhenDraining(pods.Mutator()))
	routes.Handle("/validate-pods", s.closingWhenDraining(pods.Validator()))
	profileHook := webhook.NewProfiles(webhook.ProfileOptions{
		Settings: s.Settings, Profiles: s.profiles, Namespaces: s.namespaces.All, OnWrite: witnesses.Saw,
	})
	routes.Handle("/validate-profiles", s.closingWhenDraining(profileHook.Validator()))

	leaderTasks := []task{copier.Run}
	if s.Prune {
		leaderTasks = append(leaderTasks, func(ctx context.Context) { prune.Run(ctx, s.client, s.namespaces) })
	}
	if len(s.CacheNamespaces) > 0 {
		catalogue := func() *profiles.Catalogue { return s.profiles.Snapshot().Profiles }
		watches = append(watches, s.pools.Start)
		leaderTasks = append(leaderTasks, func(ctx context.Context) { caches.Run(ctx, s.pools, catalogue) })
	}
	onceSynced := func(ctx context.Context) {
		if cache.WaitForCacheSync(ctx.Done(), s.profiles.Synced, s.namespaces.Synced) {
			slog.Info("profiles are loaded", "profiles", len(s.profiles.Snapshot().Profiles.Entries()))
			runAll(ctx, recorder.Run, uses.Run, s.asLeader(leaderTasks))
		}
	}
	return func(ctx context.Context) error {
		// The watch on profiles outlives ctx, so that history can record the last changes while it stops.
		watching, stop := context.WithCancel(context.WithoutCancel(ctx))
		defer stop()
		go s.profiles.Start(watching)
		runAll(ctx, append(watches, onceSynced)...)
		return nil
	}
}

// task runs until its context ends.
type task func(context.Context)

func runAll(ctx context.Context, tasks ...task) {
	var running sync.WaitGroup
	for _, run := range tasks {
		running.Go(func() { run(ctx) })
	}
	running.Wait()
}

func (s *server) ready(*http.Request) error {
	if s.draining.Load() {
		return errors.New("draining")
	}
	if !s.profiles.Synced() || !s.namespaces.Synced() {
		return errors.New("still loading profiles and namespaces")
	}
	if !s.pools.IsSettled() {
		return errors.New("still loading the claims of caches")
	}
	expiry, err := certs.Expiry(s.certificate)
	if err == nil && time.Now().After(expiry) {
		return errors.New("the serving certificate has expired")
	}
	return err
}

// closingWhenDraining closes each connection after its answer once the server is draining. That moves the API server's
// kept-alive connections to other replicas before this one stops.
func (s *server) closingWhenDraining(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.draining.Load() {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}
