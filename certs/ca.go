package certs

import (
	"context"
	"crypto"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"log/slog"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"github.com/cert-manager/cert-manager/pkg/util/pki"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ca is a signing certificate with its key.
type ca struct {
	certificate *x509.Certificate
	key         crypto.Signer
}

// renewAt returns when the CA is due to be replaced, which is when a third of its life is left.
func (c *ca) renewAt() time.Time {
	return c.certificate.NotAfter.Add(-c.certificate.NotAfter.Sub(c.certificate.NotBefore) / 3)
}

// setValidity makes a certificate valid for the lifetime from now. It starts a little early, for API servers whose
// clocks are behind.
func setValidity(template *x509.Certificate, lifetime time.Duration) {
	now := time.Now()
	template.NotBefore = now.Add(-min(time.Hour, lifetime/10))
	template.NotAfter = now.Add(lifetime)
}

// newCA makes a self-signed CA, and returns it as the data of a Secret.
func newCA(name string, lifetime time.Duration) (map[string][]byte, error) {
	key, err := pki.GenerateECPrivateKey(pki.ECCurve256)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	setValidity(template, lifetime)
	certificatePEM, _, err := pki.SignCertificate(template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	keyPEM, err := pki.EncodePrivateKey(key, cmapi.PKCS8)
	return map[string][]byte{corev1.TLSCertKey: certificatePEM, corev1.TLSPrivateKeyKey: keyPEM}, err
}

func parseCA(data map[string][]byte) (*ca, error) {
	certificate, err := pki.DecodeX509CertificateBytes(data[corev1.TLSCertKey])
	if err != nil {
		return nil, err
	}
	key, err := pki.DecodePrivateKeyBytes(data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return nil, err
	}
	matches, err := pki.PublicKeyMatchesCertificate(key.Public(), certificate)
	if err != nil || !matches || !certificate.IsCA {
		return nil, errors.New("the certificate is not a CA's, or the key is not its own")
	}
	return &ca{certificate, key}, nil
}

// sharedCA returns the CA in the Secret, replacing one that is missing, damaged or due.
// Of replicas that try at once one wins, and the others get an error and read its CA.
func (a *authority) sharedCA(ctx context.Context) (*ca, error) {
	secrets := a.client.CoreV1().Secrets(a.Namespace)
	secret, err := secrets.Get(ctx, a.secretName(), metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	if missing {
		secret = &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Name:   a.secretName(),
				Labels: map[string]string{"app.kubernetes.io/managed-by": a.Name},
			},
		}
	} else if err != nil {
		return nil, err
	}
	if current, err := parseCA(secret.Data); err == nil && time.Now().Before(current.renewAt()) {
		return current, nil
	}

	secret.Data, err = newCA(a.secretName(), a.CALifetime)
	if err != nil {
		return nil, err
	}
	if missing {
		_, err = secrets.Create(ctx, secret, metav1.CreateOptions{})
	} else {
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
	}
	if err != nil {
		return nil, err
	}
	slog.Info("made a new CA", "secret", a.secretName())
	return parseCA(secret.Data)
}
