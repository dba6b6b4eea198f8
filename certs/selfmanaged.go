package certs

import (
	"context"
	"crypto/x509"
	"log/slog"
	"sync"
	"time"

	cmtls "github.com/cert-manager/cert-manager/pkg/server/tls"
	cmauthority "github.com/cert-manager/cert-manager/pkg/server/tls/authority"
	"github.com/cert-manager/cert-manager/pkg/util/pki"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/podtailor/podtailor/internal/cluster/kube"
)

// Options configure self-managed certificates.
type Options struct {
	// Name is the name of the Service and of both webhook configurations. The CA is in the Secret <Name>-ca. A mutating
	// configuration named 0-<Name> gets the CA too.
	Name      string
	Namespace string
	// Each certificate is replaced after two thirds of its lifetime.
	CALifetime, LeafLifetime time.Duration
}

// SelfManaged serves a certificate that each replica signs for itself, in memory,
// with a CA that all share. It keeps that CA in the webhook configurations' bundles.
func SelfManaged(client kubernetes.Interface, options Options) Source {
	service := options.Name + "." + options.Namespace + ".svc"
	return &cmtls.DynamicSource{
		DNSNames:      []string{service, service + ".cluster.local"},
		Authority:     &authority{Options: options, client: client},
		RetryInterval: 250 * time.Millisecond,
	}
}

// authority signs the serving certificates and rotates the CA. It stands in for cert-manager's, which swaps its CA with
// no overlap. However the CA came to be replaced, this one first publishes the new CA beside the old, then signs with
// the new, and only then drops the old.
type authority struct {
	Options
	client kubernetes.Interface

	// newest is the CA in the Secret, and published is when we first saw it in every bundle.
	newest    *ca
	published time.Time

	mu       sync.Mutex
	signing  *ca
	rotation chan<- struct{}
}

func (a *authority) secretName() string { return a.Name + "-ca" }

// overlap is how long an old CA stays trusted, for every replica to move off it.
func (a *authority) overlap() time.Duration { return min(10*time.Minute, a.CALifetime/4) }

// settle is how long API servers get to load a new bundle. A replica with no certificate waits less.
func (a *authority) settle() time.Duration {
	if a.signing == nil || time.Now().After(a.signing.certificate.NotAfter) {
		return 500 * time.Millisecond
	}
	return min(10*time.Second, a.overlap()/3)
}

// informers watch the objects that a rotation depends on: the CA's Secret and the webhook configurations.
func (a *authority) informers() []cache.SharedIndexInformer {
	secret := kube.Watch[*corev1.Secret]{
		Client:        a.client.CoreV1().RESTClient(),
		Resource:      "secrets",
		Namespace:     a.Namespace,
		FieldSelector: "metadata.name=" + a.secretName(),
	}
	registration := a.client.AdmissionregistrationV1().RESTClient()
	mutator := kube.Watch[*admissionv1.MutatingWebhookConfiguration]{
		Client:        registration,
		Resource:      mutating,
		FieldSelector: "metadata.name=" + a.Name,
	}
	firstMutator := mutator
	firstMutator.FieldSelector = "metadata.name=" + a.firstName()
	validator := kube.Watch[*admissionv1.ValidatingWebhookConfiguration]{
		Client:        registration,
		Resource:      validating,
		FieldSelector: "metadata.name=" + a.Name,
	}
	return []cache.SharedIndexInformer{
		secret.Informer(&corev1.Secret{}, nil),
		mutator.Informer(&admissionv1.MutatingWebhookConfiguration{}, nil),
		firstMutator.Informer(&admissionv1.MutatingWebhookConfiguration{}, nil),
		validator.Informer(&admissionv1.ValidatingWebhookConfiguration{}, nil),
	}
}

// Run keeps the CA and the bundles current until ctx ends. It implements cert-manager's Authority.
func (a *authority) Run(ctx context.Context) error {
	changed := kube.NewSignal()
	for _, informer := range a.informers() {
		changed.RaiseOn(informer)
		go informer.RunWithContext(ctx)
	}
	for running := true; running; {
		pause, err := a.reconcile(ctx)
		switch {
		case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err):
			pause = 100 * time.Millisecond
		case err != nil && ctx.Err() == nil:
			slog.Error("could not keep the CA and its bundles; retrying", "error", err)
			pause = time.Second
		}
		running = changed.Wait(ctx, pause)
	}
	return nil
}

// reconcile takes the next step of a rotation, and returns the time until the one after.
func (a *authority) reconcile(ctx context.Context) (time.Duration, error) {
	// The configurations are read first, so a patch can never remove a CA newer than the one we read.
	configurations, err := a.configurations(ctx)
	if err != nil {
		return 0, err
	}
	shared, err := a.sharedCA(ctx)
	if err != nil {
		return 0, err
	}
	if a.newest == nil || !a.newest.certificate.Equal(shared.certificate) {
		a.newest = shared
		a.published = time.Time{}
	}

	trusted := []*x509.Certificate{a.newest.certificate}
	if a.signing != nil {
		trusted = append(trusted, a.signing.certificate)
	}
	overlapping := a.published.IsZero() || time.Since(a.published) < a.overlap()
	for _, c := range configurations {
		changed := c.trust(trusted, overlapping)
		if !changed {
			continue
		}
		if err := a.inject(ctx, c); err != nil {
			return 0, err
		}
	}
	if a.published.IsZero() {
		a.published = time.Now()
	}

	pause := min(time.Minute, time.Until(a.newest.renewAt()))
	if a.signing != a.newest {
		if wait := time.Until(a.published.Add(a.settle())); wait > 0 {
			return min(pause, wait), nil
		}
		a.signWith(a.newest)
	}
	if overlapping {
		pause = min(pause, time.Until(a.published.Add(a.overlap())))
	}
	return pause, nil
}

// signWith switches to the next CA and, unless it is the first, asks for a new serving certificate.
func (a *authority) signWith(next *ca) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.signing != nil {
		select {
		case a.rotation <- struct{}{}:
		default:
		}
	}
	a.signing = next
}

// WatchRotation implements cert-manager's Authority.
func (a *authority) WatchRotation(rotation chan<- struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.rotation = rotation
}

// StopWatchingRotation implements cert-manager's Authority.
func (a *authority) StopWatchingRotation(chan<- struct{}) { a.WatchRotation(nil) }

// Sign implements cert-manager's Authority.
func (a *authority) Sign(template *x509.Certificate) (*x509.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.signing == nil {
		return nil, cmauthority.ErrCertificateNotAvailable
	}
	setValidity(template, a.LeafLifetime)
	_, certificate, err := pki.SignCertificate(template, a.signing.certificate, template.PublicKey, a.signing.key)
	return certificate, err
}
