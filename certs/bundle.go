package certs

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"log/slog"
	"slices"
	"time"

	"github.com/cert-manager/cert-manager/pkg/util/pki"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podtailor/podtailor/internal/cluster/kube"
)

const (
	mutating   = "mutatingwebhookconfigurations"
	validating = "validatingwebhookconfigurations"
)

// configurationID names a webhook configuration.
type configurationID struct{ resource, name string }

// firstName returns the name of the chart's second mutating configuration, which has the rules under webhook.runFirst.
func (a *authority) firstName() string { return kube.FirstPrefix + a.Name }

// configuration is the part of either kind of webhook configuration that we
// read. Sent back, it is a strategic merge patch that fails if the object has changed.
type configuration struct {
	Metadata struct {
		ResourceVersion string `json:"resourceVersion"`
	} `json:"metadata"`
	Webhooks []struct {
		Name         string `json:"name"`
		ClientConfig struct {
			CABundle []byte `json:"caBundle"`
		} `json:"clientConfig"`
	} `json:"webhooks"`

	id configurationID
}

// configurations reads the webhook configurations that need the CA. One that does not exist is left out: it calls
// nobody, and gets the CA when it appears.
func (a *authority) configurations(ctx context.Context) ([]*configuration, error) {
	var found []*configuration
	for _, id := range []configurationID{{mutating, a.Name}, {validating, a.Name}, {mutating, a.firstName()}} {
		raw, err := a.client.AdmissionregistrationV1().RESTClient().Get().
			Resource(id.resource).Name(id.name).SetHeader("Accept", "application/json").DoRaw(ctx)
		// An older chart has no configuration with the first name, and so grants no right to read it.
		isOlderChart := apierrors.IsForbidden(err) && id.name == a.firstName()
		if apierrors.IsNotFound(err) || isOlderChart {
			continue
		}
		c := &configuration{id: id}
		if err == nil {
			err = json.Unmarshal(raw, c)
		}
		if err != nil {
			return nil, err
		}
		found = append(found, c)
	}
	return found, nil
}

// trust makes every bundle trust the CAs, and reports whether that changed any. With keepOthers it also
// keeps whatever else is there and unexpired, since another replica's certificate may be signed by that.
func (c *configuration) trust(trusted []*x509.Certificate, keepOthers bool) (changed bool) {
	for i := range c.Webhooks {
		bundle := &c.Webhooks[i].ClientConfig.CABundle
		wanted := trusted
		if keepOthers {
			present, _ := pki.DecodeX509CertificateSetBytes(*bundle) // An empty or damaged bundle has nothing to keep.
			hasExpired := func(old *x509.Certificate) bool { return time.Now().After(old.NotAfter) }
			wanted = slices.Concat(trusted, slices.DeleteFunc(present, hasExpired))
		}
		if encoded := encodeBundle(wanted); !bytes.Equal(*bundle, encoded) {
			*bundle = encoded
			changed = true
		}
	}
	return changed
}

// inject stores the configuration's bundles.
func (a *authority) inject(ctx context.Context, c *configuration) error {
	patch, err := json.Marshal(c)
	if err != nil {
		return err
	}
	err = a.client.AdmissionregistrationV1().RESTClient().Patch(types.StrategicMergePatchType).
		Resource(c.id.resource).Name(c.id.name).Body(patch).Do(ctx).Error()
	if err == nil {
		slog.Info("injected the CA bundle", "resource", c.id.resource, "name", c.id.name)
	}
	return err
}

// encodeBundle returns the certificates as PEM, sorted and without repeats, so that all replicas write the same bytes
// and then stop writing.
func encodeBundle(certificates []*x509.Certificate) []byte {
	byBytes := func(a, b *x509.Certificate) int { return bytes.Compare(a.Raw, b.Raw) }
	sorted := slices.SortedFunc(slices.Values(certificates), byBytes)
	var bundle []byte
	for _, certificate := range slices.CompactFunc(sorted, (*x509.Certificate).Equal) {
		bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})...)
	}
	return bundle
}
