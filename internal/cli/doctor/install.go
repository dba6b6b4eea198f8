package doctor

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/cluster/kube"
)

const reinstall = "install it with `helm upgrade --install`, or `kubectl apply -f install.yaml`; if it is in another namespace, give --namespace"

// reportIfMissing takes the error from reading a part of the installation. It makes a finding of NotFound, and returns
// any other error.
func (e *exam) reportIfMissing(err error, what string) (found bool, other error) {
	if apierrors.IsNotFound(err) {
		e.report(Error, what+" does not exist", reinstall)
	}
	return err == nil, kube.IgnoreNotFound(err)
}

// checkInstall checks that the server's Service and Deployment exist, and that enough replicas are ready.
func (e *exam) checkInstall(ctx context.Context) (string, error) {
	_, err := e.Client.CoreV1().Services(e.Namespace).Get(ctx, kube.AppName, metav1.GetOptions{})
	_, err = e.reportIfMissing(err, "Service "+e.Namespace+"/"+kube.AppName)
	if err != nil {
		return "", err
	}
	deployment, err := e.Deployment(ctx)
	found, err := e.reportIfMissing(err, "Deployment "+e.Namespace+"/"+kube.AppName)
	if !found {
		return "", err
	}
	return e.judgeDeployment(deployment), nil
}

// judgeDeployment reports bad flags and too few replicas. It keeps the settings and the count for later checks.
func (e *exam) judgeDeployment(deployment *appsv1.Deployment) (fine string) {
	if settings, err := cluster.SettingsOf(deployment); err != nil {
		e.report(Error, err.Error(), "mend the chart value behind that flag; the server cannot start with it")
	} else {
		e.settings = &settings
	}
	look := fmt.Sprintf("see `kubectl -n %s describe pods` and `kubectl -n %[1]s logs deploy/%s`",
		e.Namespace, kube.AppName)
	e.serverAccount = deployment.Spec.Template.Spec.ServiceAccountName
	e.readyReplicas = deployment.Status.ReadyReplicas
	switch e.readyReplicas {
	case 0:
		e.report(Error, "no replica is ready", look)
	case 1:
		e.report(Warning, "only one replica is ready, so losing it stops CI", "set replicas to 2 or more, or "+look)
	}
	return fmt.Sprintf("%d replicas are ready", e.readyReplicas)
}
