package node

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"embed"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/cert-manager/cert-manager/pkg/util/pki"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/keyutil"

	"github.com/podtailor/podtailor/e2e/cluster"
)

const (
	// configDir is where the node's programs find their files, inside the sandbox.
	configDir = "/" + runDir + "/config"

	serviceRange        = "10.96.0.0/24"
	kubernetesServiceIP = "10.96.0.1"
)

//go:embed config
var fixedConfiguration embed.FS

// writeConfiguration fills configDir with the embedded files and this run's credentials, and makes the clients for the
// API server that will use them.
func (n *Node) writeConfiguration(context.Context) error {
	dir := filepath.Join(n.Dir, configDir)
	certificate, key, err := newCertificate()
	err = errors.Join(err, os.CopyFS(filepath.Dir(dir), fixedConfiguration))
	if err != nil {
		return err
	}
	// The controller manager has its usual name, by which the webhook configurations exempt runner managers.
	admin, manager := rand.Text(), rand.Text()
	tokens := fmt.Appendf(nil, "%s,admin,1,system:masters\n%s,system:kube-controller-manager,2\n", admin, manager)
	n.Kubeconfig = filepath.Join(n.Dir, "kubeconfig")
	const server = "https://" + apiServerAddress
	err = errors.Join(
		n.programs.link(dir),
		os.WriteFile(filepath.Join(dir, "node.crt"), certificate, 0o600),
		os.WriteFile(filepath.Join(dir, "node.key"), key, 0o600),
		os.WriteFile(filepath.Join(dir, "tokens.csv"), tokens, 0o600),
		cluster.WriteKubeconfig(filepath.Join(dir, "admin.kubeconfig"), server, certificate, admin),
		cluster.WriteKubeconfig(filepath.Join(dir, "controller-manager.kubeconfig"), server, certificate, manager),
		cluster.WriteKubeconfig(n.Kubeconfig, "https://"+n.sandbox.apiServer, certificate, admin),
	)
	if err != nil {
		return err
	}
	config, err := clientcmd.BuildConfigFromFlags("", n.Kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1
	return n.Connect(config)
}

// newCertificate makes the node's one certificate. It is its own CA, the API
// server and the kubelet both serve it, and the API server shows it to the kubelet.
func newCertificate() (certificatePEM, keyPEM []byte, err error) {
	key, err := pki.GenerateECPrivateKey(pki.ECCurve256)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: Name, Organization: []string{"system:masters"}},
		IPAddresses: []net.IP{
			net.IPv4(127, 0, 0, 1),
			net.ParseIP(nodeIP),
			net.ParseIP(secondIP),
			net.ParseIP(kubernetesServiceIP),
		},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(0, 1, 0),
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	certificatePEM, _, err = pki.SignCertificate(template, template, key.Public(), key)
	if err != nil {
		return nil, nil, err
	}
	keyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	return certificatePEM, keyPEM, err
}
