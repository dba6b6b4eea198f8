package doctor

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/internal/install"
	"github.com/podtailor/podtailor/internal/kube"
)

const reinstall = "install it with `helm upgrade --install`, or `kubectl apply -f install.yaml`; if it is in another namespace, give --namespace"

// exists reports a missing object, and passes any other error on.
func (e *exam) exists(err error, what string) (bool, error) {
	if apierrors.IsNotFound(err) {
		e.report(Error, what+" does not exist", reinstall)
	}
	return err == nil, client.IgnoreNotFound(err)
}

func (e *exam) checkInstall(ctx context.Context) (string, error) {
	_, err := e.Client.CoreV1().Services(e.Namespace).Get(ctx, kube.AppName, metav1.GetOptions{})
	if _, err = e.exists(err, "Service "+e.Namespace+"/"+kube.AppName); err != nil {
		return "", err
	}
	deployment, err := e.Deployment(ctx)
	if found, err := e.exists(err, "Deployment "+e.Namespace+"/"+kube.AppName); !found {
		return "", err
	}
	if settings, err := install.SettingsOf(deployment); err != nil {
		e.report(Error, err.Error(), "mend the chart value behind that flag; the server cannot start with it")
	} else {
		e.settings = &settings
	}
	look := fmt.Sprintf("see `kubectl -n %s describe pods` and `kubectl -n %[1]s logs deploy/%s`", e.Namespace, kube.AppName)
	switch ready := deployment.Status.ReadyReplicas; ready {
	case 0:
		e.report(Error, "no replica is ready", look)
	case 1:
		e.report(Warning, "only one replica is ready, so losing it stops CI", "set replicas to 2 or more, or "+look)
	}
	return fmt.Sprintf("%d replicas are ready", deployment.Status.ReadyReplicas), nil
}

func (e *exam) clientConfigs(ctx context.Context) ([]admissionv1.WebhookClientConfig, error) {
	var configs []admissionv1.WebhookClientConfig
	mutating, err := e.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(ctx, kube.AppName, metav1.GetOptions{})
	if found, err := e.exists(err, "MutatingWebhookConfiguration "+kube.AppName); err != nil {
		return nil, err
	} else if found {
		for i := range mutating.Webhooks {
			configs = append(configs, mutating.Webhooks[i].ClientConfig)
		}
	}
	validating, err := e.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx, kube.AppName, metav1.GetOptions{})
	found, err := e.exists(err, "ValidatingWebhookConfiguration "+kube.AppName)
	for i := 0; found && i < len(validating.Webhooks); i++ {
		configs = append(configs, validating.Webhooks[i].ClientConfig)
	}
	return configs, err
}

func (e *exam) checkCertificates(ctx context.Context) (string, error) {
	configs, err := e.clientConfigs(ctx)
	if err != nil {
		return "", err
	}
	const remedy = "a running server renews and injects its own CA, so read its log; with cert-manager, see `kubectl describe certificate` and its cainjector"
	stored, err := e.storedCertificates(ctx)
	if err != nil {
		return "", err
	}
	var expiry time.Time
	for _, config := range configs {
		bundle, _ := certutil.ParseCertsPEM(config.CABundle) // A damaged bundle is as good as none.
		if len(bundle) == 0 {
			e.report(Error, "a webhook has no usable caBundle, so the API server cannot call it", remedy)
			return "", nil
		}
		roots := x509.NewCertPool()
		for _, ca := range bundle {
			roots.AddCert(ca)
		}
		candidates := stored
		if len(stored) == 0 {
			candidates = bundle // The certificate is mounted from elsewhere.
		}
		trusted := slices.DeleteFunc(slices.Clone(candidates), func(c *x509.Certificate) bool {
			_, err := c.Verify(x509.VerifyOptions{Roots: roots})
			return err != nil
		})
		if len(trusted) == 0 {
			e.report(Error, "the server's certificate has expired, or a webhook's caBundle does not trust it", remedy)
			return "", nil
		}
		expiry = trusted[0].NotAfter
	}
	if left := time.Until(expiry); len(configs) > 0 && left < 7*24*time.Hour {
		e.report(Warning, "the certificate expires in "+left.Round(time.Minute).String(), remedy)
	}
	return "every webhook trusts the server's certificate, which is valid until " + expiry.UTC().Format(time.DateOnly), nil
}

// storedCertificates returns cert-manager's certificate and the self-managed CA, whichever exist.
func (e *exam) storedCertificates(ctx context.Context) ([]*x509.Certificate, error) {
	var stored []*x509.Certificate
	for _, name := range []string{kube.AppName + "-tls", kube.AppName + "-ca"} {
		secret, err := e.Client.CoreV1().Secrets(e.Namespace).Get(ctx, name, metav1.GetOptions{})
		if client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		if chain, err := certutil.ParseCertsPEM(secret.Data[corev1.TLSCertKey]); err == nil {
			stored = append(stored, chain[0])
		}
	}
	return stored, nil
}
