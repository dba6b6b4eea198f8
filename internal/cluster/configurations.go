package cluster

import (
	"context"
	"sync"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/podtailor/podtailor/internal/cluster/kube"
)

// Configurations watches podtailor's own webhook configurations. The runbook has them deleted during an outage, and a
// server that is left without them looks healthy, though it sees no pod.
type Configurations []cache.SharedIndexInformer

// NewConfigurations returns a watch that is empty until Start. Each configuration has an informer of its own, since the
// server may list them only by name.
func NewConfigurations(client kubernetes.Interface) Configurations {
	registration := client.AdmissionregistrationV1().RESTClient()
	mutating := func(name string) cache.SharedIndexInformer {
		return kube.Watch[*registrationv1.MutatingWebhookConfiguration]{
			Client:        registration,
			Resource:      "mutatingwebhookconfigurations",
			FieldSelector: "metadata.name=" + name,
		}.Informer(&registrationv1.MutatingWebhookConfiguration{}, nil)
	}
	validating := kube.Watch[*registrationv1.ValidatingWebhookConfiguration]{
		Client:        registration,
		Resource:      "validatingwebhookconfigurations",
		FieldSelector: "metadata.name=" + kube.AppName,
	}.Informer(&registrationv1.ValidatingWebhookConfiguration{}, nil)
	return Configurations{mutating(kube.AppName), mutating(kube.FirstName), validating}
}

// Start watches until ctx ends.
func (c Configurations) Start(ctx context.Context) {
	var running sync.WaitGroup
	for _, informer := range c {
		running.Go(func() { informer.RunWithContext(ctx) })
	}
	running.Wait()
}

// Count returns how many of them are known to exist.
func (c Configurations) Count() (count int) {
	for _, informer := range c {
		count += len(informer.GetStore().ListKeys())
	}
	return count
}
