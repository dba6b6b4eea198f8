package certs

import (
	"crypto/x509"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/testkit"
)

func storedCA(t *testing.T, lifetime time.Duration) (map[string][]byte, *ca) {
	data, err := newCA("test", lifetime)
	require.NoError(t, err)
	parsed, err := parseCA(data)
	require.NoError(t, err)
	return data, parsed
}

func TestTheStoredCA(t *testing.T) {
	data, parsed := storedCA(t, 300*24*time.Hour)
	t.Run("is renewed with a third of its life left", func(t *testing.T) {
		assert.InDelta(t, 100*24, parsed.certificate.NotAfter.Sub(parsed.renewAt()).Hours(), 1)
	})
	other, _ := storedCA(t, time.Hour)
	for name, damaged := range map[string]map[string][]byte{
		"empty":              nil,
		"with no key":        {corev1.TLSCertKey: data[corev1.TLSCertKey]},
		"with another's key": {corev1.TLSCertKey: data[corev1.TLSCertKey], corev1.TLSPrivateKeyKey: other[corev1.TLSPrivateKeyKey]},
	} {
		t.Run("is refused if "+name, func(t *testing.T) {
			_, err := parseCA(damaged)
			assert.Error(t, err)
		})
	}
}

func TestBundles(t *testing.T) {
	_, ours := storedCA(t, time.Hour)
	_, theirs := storedCA(t, time.Hour)
	_, expired := storedCA(t, -time.Hour)
	bundle := func(cas ...*ca) []byte {
		var certificates []*x509.Certificate
		for _, c := range cas {
			certificates = append(certificates, c.certificate)
		}
		return encodeBundle(certificates)
	}
	assert.Equal(t, bundle(ours, theirs), bundle(theirs, ours, theirs), "every replica writes the same bytes")
	for name, c := range map[string]struct {
		before, after []byte
		overlapping   bool
	}{
		"a damaged one is replaced":             {[]byte("junk"), bundle(ours), true},
		"another CA is kept during the overlap": {bundle(theirs, expired), bundle(ours, theirs), true},
		"it is dropped afterwards":              {bundle(ours, theirs), bundle(ours), false},
		"one that is current is not written":    {bundle(ours), bundle(ours), true},
	} {
		t.Run(name, func(t *testing.T) {
			config := testkit.Object[configuration](t, "webhooks: [{name: a}]")
			config.Webhooks[0].ClientConfig.CABundle = c.before
			assert.Equal(
				t,
				string(c.before) != string(c.after),
				config.trust([]*x509.Certificate{ours.certificate}, c.overlapping),
			)
			assert.Equal(t, c.after, config.Webhooks[0].ClientConfig.CABundle)
		})
	}
}

func TestSigning(t *testing.T) {
	_, first := storedCA(t, time.Hour)
	_, second := storedCA(t, time.Hour)
	a, rotation := &authority{Options: Options{LeafLifetime: time.Minute}}, make(chan struct{}, 1)
	a.WatchRotation(rotation)
	sign := func() (*x509.Certificate, error) { return a.Sign(&x509.Certificate{PublicKey: first.key.Public()}) }
	t.Run("waits for a CA", func(t *testing.T) {
		_, err := sign()
		assert.Error(t, err)
	})
	t.Run("moves to a new CA, and asks for a new certificate", func(t *testing.T) {
		a.signWith(first)
		assert.Empty(t, rotation)
		a.signWith(second)
		assert.Len(t, rotation, 1)
		leaf, err := sign()
		require.NoError(t, err)
		assert.NoError(t, leaf.CheckSignatureFrom(second.certificate))
	})
}

func TestFromFiles(t *testing.T) {
	dir := t.TempDir()
	t.Run("names the folder that lacks them", func(t *testing.T) {
		_, err := FromFiles(dir)
		assert.ErrorContains(t, err, dir)
	})
	t.Run("serves what is there", func(t *testing.T) {
		data, parsed := storedCA(t, time.Hour)
		for name, content := range data {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		}
		source, err := FromFiles(dir)
		require.NoError(t, err)
		expiry, err := Expiry(source)
		require.NoError(t, err)
		assert.Equal(t, parsed.certificate.NotAfter, expiry)
	})
}
