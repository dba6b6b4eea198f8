// Package certs provides the webhook's serving certificate: from files, as
// cert-manager writes them, or from a CA that the replicas manage themselves.
package certs

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
)

// Source keeps a serving certificate current.
type Source interface {
	// Start runs until ctx ends.
	Start(ctx context.Context) error
	// GetCertificate suits tls.Config. It fails until a certificate can be served.
	GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error)
}

// FromFiles serves tls.crt and tls.key of a folder, and reloads them when they change.
// Whoever writes them also injects the CA bundle.
func FromFiles(dir string) (Source, error) {
	watcher, err := certwatcher.New(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
	if err != nil {
		return nil, fmt.Errorf("reading tls.crt and tls.key in %s: %w", dir, err)
	}
	// The kubelet swaps a symlink, which a file watch can miss.
	return watcher.WithWatchInterval(time.Second), nil
}

// Expiry returns when the certificate being served expires.
func Expiry(source Source) (time.Time, error) {
	certificate, err := source.GetCertificate(nil)
	if err != nil {
		return time.Time{}, err
	}
	if certificate == nil || certificate.Leaf == nil {
		return time.Time{}, errors.New("no certificate is loaded")
	}
	return certificate.Leaf.NotAfter, nil
}
