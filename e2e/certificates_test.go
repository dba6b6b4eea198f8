package e2e_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cert-manager/cert-manager/pkg/util/pki"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/testkit"
)

func (e *env) configurations() (*registrationv1.MutatingWebhookConfiguration, *registrationv1.ValidatingWebhookConfiguration) {
	mutating, validating := &registrationv1.MutatingWebhookConfiguration{}, &registrationv1.ValidatingWebhookConfiguration{}
	assert.NoError(e.t, e.get("", "podtailor", mutating))
	assert.NoError(e.t, e.get("", "podtailor", validating))
	return mutating, validating
}

func (e *env) bundle() []byte {
	mutating, _ := e.configurations()
	return mutating.Webhooks[0].ClientConfig.CABundle
}

func (e *env) setBundle(bundle []byte) {
	e.t.Helper()
	mutating, validating := e.configurations()
	first := &registrationv1.MutatingWebhookConfiguration{}
	require.NoError(e.t, e.get("", "0-podtailor", first))
	for i := range mutating.Webhooks {
		mutating.Webhooks[i].ClientConfig.CABundle = bundle
		first.Webhooks[i].ClientConfig.CABundle = bundle
	}
	for i := range validating.Webhooks {
		validating.Webhooks[i].ClientConfig.CABundle = bundle
	}
	require.NoError(e.t, e.save(first))
	require.NoError(e.t, e.save(mutating))
	require.NoError(e.t, e.save(validating))
}

// served returns a replica's certificate, if the bundle trusts it.
func (e *env) served(replica *cluster.Replica) (*x509.Certificate, error) {
	conn, err := tls.Dial("tcp", replica.WebhookAddress, e.trustingBundle())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0], nil
}

func TestReplicasStartedAtOnceShareOneCA(t *testing.T) {
	testkit.InTurn(t)
	e := onOwn(t, cluster.Options{APIServerOnly: true})
	e.helm("install", steadyValues)
	e.serve(3)
	secret := &corev1.Secret{}
	versions := func() []string {
		mutating, validating := e.configurations()
		require.NoError(t, e.get(cluster.Namespace, "podtailor-ca", secret))
		return []string{mutating.ResourceVersion, validating.ResourceVersion, secret.ResourceVersion}
	}
	before := versions()
	assert.Equal(t, secret.Data[corev1.TLSCertKey], e.bundle())
	assert.Equal(t, 1, strings.Count(e.serverLogs(), "made a new CA"))
	for _, replica := range e.replicas {
		_, err := e.served(replica)
		assert.NoError(t, err)
	}

	// A restart keeps the stored CA, and a bundle that was wiped comes back.
	e.killAll()
	e.serve(1)
	assert.Equal(t, before, versions(), "nothing has been written since the replicas were ready")
	require.NoError(
		t,
		e.Objects.Patch(
			t.Context(),
			&registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "podtailor"}},
			client.RawPatch(
				types.JSONPatchType,
				[]byte(`[{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]`),
			),
		),
	)
	e.eventually(func(c *assert.CollectT) { assert.Equal(c, secret.Data[corev1.TLSCertKey], e.bundle()) })
}

// It runs with runFirst, so that all three configurations must follow the CA: two are called, and bundle reads the
// third.
func TestSelfManagedRotationFailsNoCreate(t *testing.T) {
	e := onOwn(t, cluster.Options{APIServerOnly: true})
	e.helm("install", steadyValues+"certificates: {caLifetime: 32s, certLifetime: 9s}\nwebhook: {runFirst: true}")
	e.serve(2)
	load := e.startLoad()
	leaves := map[string]bool{}
	awaitNewCA := func(old []byte) []byte {
		var bundle []byte
		e.eventually(func(c *assert.CollectT) {
			for _, replica := range e.replicas {
				if leaf, err := e.served(replica); assert.NoError(t, err) {
					leaves[leaf.SerialNumber.String()] = true
				}
			}
			bundle = e.bundle()
			assert.False(c, bytes.Contains(bundle, old), "the old CA is dropped at last")
		})
		return bundle
	}
	renewed := awaitNewCA(e.bundle())
	// Deleting the Secret is how an admin replaces a CA that may have leaked.
	e.remove(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: "podtailor-ca"}})
	e.serve(1)
	awaitNewCA(renewed)
	require.NoError(t, load.finish())
	assert.Greater(t, len(leaves), 8, "leaves were renewed between the changes of CA too")
}

// issue makes a new CA and leaves signed by it, as cert-manager would.
func issue(t *testing.T, leaves int) (ca []byte, pairs [][2][]byte) {
	t.Helper()
	key, err := pki.GenerateECPrivateKey(pki.ECCurve256)
	require.NoError(t, err)
	root, err := certutil.NewSelfSignedCACert(certutil.Config{CommonName: unique("ca")}, key)
	require.NoError(t, err)
	for range leaves {
		leafKey, err := pki.GenerateECPrivateKey(pki.ECCurve256)
		require.NoError(t, err)
		template := &x509.Certificate{
			DNSNames:  []string{"podtailor.podtailor-system.svc"},
			NotBefore: root.NotBefore,
			NotAfter:  root.NotAfter,
		}
		certificate, _, err := pki.SignCertificate(template, root, leafKey.Public(), key)
		require.NoError(t, err)
		keyPEM, err := pki.EncodePKCS8PrivateKey(leafKey)
		require.NoError(t, err)
		pairs = append(pairs, [2][]byte{certificate, keyPEM})
	}
	ca, err = certutil.EncodeCertificates(root)
	require.NoError(t, err)
	return ca, pairs
}

// project swaps a Secret volume's content as the kubelet does: by renaming one symlink.
func project(t *testing.T, volume string, pair [2][]byte) {
	t.Helper()
	data, err := os.MkdirTemp(volume, "..version")
	require.NoError(t, err)
	old, _ := os.Readlink(filepath.Join(volume, "..data"))
	for i, name := range []string{"tls.crt", "tls.key"} {
		require.NoError(t, os.WriteFile(filepath.Join(data, name), pair[i], 0o600))
		if old == "" {
			require.NoError(t, os.Symlink(filepath.Join("..data", name), filepath.Join(volume, name)))
		}
	}
	require.NoError(t, os.Symlink(data, filepath.Join(volume, "..new")))
	require.NoError(t, os.Rename(filepath.Join(volume, "..new"), filepath.Join(volume, "..data")))
	require.NoError(t, os.RemoveAll(old))
}

func TestCertManagerModeReloadsFiles(t *testing.T) {
	e := onOwn(t, cluster.Options{APIServerOnly: true})
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/cert-manager/cert-manager").Output()
	require.NoError(t, err)
	_, err = envtest.InstallCRDs(e.Config, envtest.CRDInstallOptions{
		Paths: []string{
			filepath.Join(strings.TrimSpace(string(module)), "deploy", "crds"),
		},
		ErrorIfPathMissing: true,
		MaxTime:            patience,
	})
	require.NoError(t, err)
	// Server-side apply refuses a field that the CRDs lack.
	e.helm("install", steadyValues+"certificates: {mode: cert-manager}")

	volume := t.TempDir()
	oldCA, oldPairs := issue(t, 2)
	newCA, newPairs := issue(t, 1)
	project(t, volume, oldPairs[0])
	e.setBundle(oldCA)
	e.serve(2, "--webhook-cert-path="+volume)
	load := e.startLoad()
	rotate := func(pair [2][]byte) {
		project(t, volume, pair)
		want, err := certutil.ParseCertsPEM(pair[0])
		require.NoError(t, err)
		for _, replica := range e.replicas {
			e.eventually(func(c *assert.CollectT) {
				leaf, err := e.served(replica)
				assert.True(c, err == nil && leaf.Equal(want[0]))
			})
		}
		load.awaitProgress()
	}
	rotate(oldPairs[1])
	e.setBundle(append(oldCA, newCA...))
	load.awaitProgress()
	rotate(newPairs[0])
	e.setBundle(newCA)
	require.NoError(t, load.finish())
	require.NoError(t, e.switchRunFirst(steadyValues+"certificates: {mode: cert-manager}"))
	assert.Equal(t, newCA, e.bundle(), "with files, the server never writes a bundle")
	assert.Contains(t, e.scrapes(), "\npodtailor_webhook_configurations 3\n", "but it still watches the configurations")

	require.NoError(
		t,
		e.save(
			&corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: "podtailor-tls"},
				Data:       map[string][]byte{corev1.TLSCertKey: newPairs[0][0]},
			},
		),
	)
	for _, runFirst := range []string{"false", "true"} {
		e.helm("upgrade", steadyValues+"certificates: {mode: cert-manager}\nwebhook: {runFirst: "+runFirst+"}")
		findings, _, _ := e.cli("doctor")
		assert.Contains(t, findings, "every webhook trusts the serving certificate, which is valid until", runFirst)
		assert.NotContains(t, findings, "no pod is shaped", runFirst)
	}
}
