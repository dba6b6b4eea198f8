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
)

var configurationResources = []string{"mutatingwebhookconfigurations", "validatingwebhookconfigurations"}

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

	resource string
}

// configurations leaves out one that does not exist: it calls nobody, and is injected when it appears.
func (a *authority) configurations(ctx context.Context) ([]*configuration, error) {
	var found []*configuration
	for _, resource := range configurationResources {
		raw, err := a.client.AdmissionregistrationV1().RESTClient().Get().
			Resource(resource).Name(a.Name).SetHeader("Accept", "application/json").DoRaw(ctx)
		if apierrors.IsNotFound(err) {
			continue
		}
		c := &configuration{resource: resource}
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
			wanted = slices.Concat(trusted, slices.DeleteFunc(present, func(old *x509.Certificate) bool { return time.Now().After(old.NotAfter) }))
		}
		if encoded := encodeBundle(wanted); !bytes.Equal(*bundle, encoded) {
			*bundle, changed = encoded, true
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
	err = a.client.AdmissionregistrationV1().RESTClient().Patch(types.StrategicMergePatchType).Resource(c.resource).Name(a.Name).Body(patch).Do(ctx).Error()
	if err == nil {
		slog.Info("injected the CA bundle", "resource", c.resource)
	}
	return err
}

// encodeBundle sorts, so that all replicas write the same bytes and then stop writing.
func encodeBundle(certificates []*x509.Certificate) []byte {
	sorted := slices.SortedFunc(slices.Values(certificates), func(a, b *x509.Certificate) int { return bytes.Compare(a.Raw, b.Raw) })
	var bundle []byte
	for _, certificate := range slices.CompactFunc(sorted, (*x509.Certificate).Equal) {
		bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})...)
	}
	return bundle
}
