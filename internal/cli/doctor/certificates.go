package doctor

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/podtailor/podtailor/internal/cluster/kube"
)

// clientConfigs reads how the API server reaches each of our webhooks, and reports a configuration that is missing.
func (e *exam) clientConfigs(ctx context.Context) ([]admissionv1.WebhookClientConfig, error) {
	api := e.Client.AdmissionregistrationV1()
	var configs []admissionv1.WebhookClientConfig

	mutating, err := api.MutatingWebhookConfigurations().Get(ctx, kube.AppName, metav1.GetOptions{})
	found, err := e.reportIfMissing(err, "MutatingWebhookConfiguration "+kube.AppName)
	if err != nil {
		return nil, err
	}
	if found {
		for i := range mutating.Webhooks {
			configs = append(configs, mutating.Webhooks[i].ClientConfig)
		}
	}

	// An older chart has no such configuration. If it is needed and missing, checkOrder says so.
	first, err := api.MutatingWebhookConfigurations().Get(ctx, kube.FirstName, metav1.GetOptions{})
	if kube.IgnoreNotFound(err) != nil {
		return nil, err
	}
	for i := range first.Webhooks {
		configs = append(configs, first.Webhooks[i].ClientConfig)
	}

	validating, err := api.ValidatingWebhookConfigurations().Get(ctx, kube.AppName, metav1.GetOptions{})
	found, err = e.reportIfMissing(err, "ValidatingWebhookConfiguration "+kube.AppName)
	if found {
		for i := range validating.Webhooks {
			configs = append(configs, validating.Webhooks[i].ClientConfig)
		}
	}
	return configs, err
}

// namedCertificate is a certificate with the name that findings give it. A self-managed serving certificate is never
// one of these, since it never leaves its replica's memory.
type namedCertificate struct {
	*x509.Certificate
	name string
}

// checkCertificates checks that the API server trusts the server, and will for another week.
func (e *exam) checkCertificates(ctx context.Context) (string, error) {
	configs, err := e.clientConfigs(ctx)
	if err != nil || len(configs) == 0 {
		return "", err
	}
	stored, err := e.storedCertificates(ctx)
	if err != nil {
		return "", err
	}
	return e.judgeCertificates(configs, stored), nil
}

// judgeCertificates reports the first webhook that trusts no valid certificate, or else a certificate that expires
// soon. There must be at least one config.
func (e *exam) judgeCertificates(configs []admissionv1.WebhookClientConfig, stored []namedCertificate) (fine string) {
	const remedy = "a running server renews and injects its own CA, so read its log; with cert-manager, see `kubectl describe certificate` and its cainjector"
	var soonest namedCertificate
	for _, config := range configs {
		bundle, _ := certutil.ParseCertsPEM(config.CABundle) // A damaged bundle is as good as none.
		if len(bundle) == 0 {
			e.report(Error, "a webhook has no usable caBundle, so the API server cannot call it", remedy)
			return ""
		}
		trusted := firstTrusted(stored, bundle)
		if trusted.Certificate == nil {
			const message = "the server's certificate or its CA has expired, or a webhook's caBundle does not trust it"
			e.report(Error, message, remedy)
			return ""
		}
		if soonest.Certificate == nil || trusted.NotAfter.Before(soonest.NotAfter) {
			soonest = trusted
		}
	}
	if left := time.Until(soonest.NotAfter); left < 7*24*time.Hour {
		e.report(Warning, fmt.Sprintf("%s expires in %s", soonest.name, left.Round(time.Minute)), remedy)
	}
	lastDay := soonest.NotAfter.UTC().Format(time.DateOnly)
	return fmt.Sprintf("every webhook trusts %s, which is valid until %s", soonest.name, lastDay)
}

// firstTrusted returns the first stored certificate that is valid now and that the bundle trusts, or the zero value. If
// none is stored, the server's certificate is mounted from elsewhere, so the bundle's own CAs are tried instead.
func firstTrusted(stored []namedCertificate, bundle []*x509.Certificate) namedCertificate {
	roots := x509.NewCertPool()
	candidates := slices.Clone(stored)
	for _, ca := range bundle {
		roots.AddCert(ca)
		if len(stored) == 0 {
			candidates = append(candidates, namedCertificate{ca, "a CA"})
		}
	}
	for _, candidate := range candidates {
		if _, err := candidate.Verify(x509.VerifyOptions{Roots: roots}); err == nil {
			return candidate
		}
	}
	return namedCertificate{}
}

// storedCertificates returns cert-manager's certificate and the self-managed CA, whichever exist.
func (e *exam) storedCertificates(ctx context.Context) ([]namedCertificate, error) {
	var stored []namedCertificate
	for _, place := range []struct{ secret, holds string }{
		{kube.AppName + "-tls", "the serving certificate"},
		{kube.AppName + "-ca", "podtailor's CA"},
	} {
		secret, err := e.Client.CoreV1().Secrets(e.Namespace).Get(ctx, place.secret, metav1.GetOptions{})
		if kube.IgnoreNotFound(err) != nil {
			return nil, err
		}
		if chain, err := certutil.ParseCertsPEM(secret.Data[corev1.TLSCertKey]); err == nil {
			stored = append(stored, namedCertificate{chain[0], place.holds})
		}
	}
	return stored, nil
}
