package cluster

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/pkg/validate"
)

// Classes caches the cluster's PriorityClasses and RuntimeClasses. Nothing waits for it to load:
// a class that it lacks can only cause a refusal, and the API server is asked before any refusal.
type Classes struct {
	client               kubernetes.Interface
	priorities, runtimes cache.SharedIndexInformer
}

// NewClasses returns a cache that is empty until Start.
func NewClasses(client kubernetes.Interface) *Classes {
	priorities := kube.Watch[*schedulingv1.PriorityClass]{
		Client:   client.SchedulingV1().RESTClient(),
		Resource: "priorityclasses",
	}
	runtimes := kube.Watch[*nodev1.RuntimeClass]{Client: client.NodeV1().RESTClient(), Resource: "runtimeclasses"}
	return &Classes{
		client:     client,
		priorities: priorities.Informer(&schedulingv1.PriorityClass{}, nil),
		runtimes:   runtimes.Informer(&nodev1.RuntimeClass{}, nil),
	}
}

// Start watches until ctx ends.
func (c *Classes) Start(ctx context.Context) {
	go c.priorities.RunWithContext(ctx)
	c.runtimes.RunWithContext(ctx)
}

// Cached returns what the watches have delivered.
func (c *Classes) Cached() validate.Classes {
	return ClassesOf(
		kube.Typed[*schedulingv1.PriorityClass](c.priorities.GetStore().List()),
		kube.Typed[*nodev1.RuntimeClass](c.runtimes.GetStore().List()),
	)
}

// Live reads the classes from the API server, bypassing the cache.
func (c *Classes) Live(ctx context.Context) (validate.Classes, error) {
	return ReadClasses(ctx, c.client)
}

// ReadClasses reads the PriorityClasses and RuntimeClasses from the API server.
func ReadClasses(ctx context.Context, client kubernetes.Interface) (validate.Classes, error) {
	var priorities []*schedulingv1.PriorityClass
	var runtimes []*nodev1.RuntimeClass
	keepPriority := func(c *schedulingv1.PriorityClass) { priorities = append(priorities, c) }
	keepRuntime := func(c *nodev1.RuntimeClass) { runtimes = append(runtimes, c) }
	_, err := kube.Each(ctx, client.SchedulingV1().PriorityClasses().List, metav1.ListOptions{}, keepPriority)
	if err == nil {
		_, err = kube.Each(ctx, client.NodeV1().RuntimeClasses().List, metav1.ListOptions{}, keepRuntime)
	}
	if err != nil {
		return validate.Classes{}, fmt.Errorf("reading the priority and runtime classes: %w", err)
	}
	return ClassesOf(priorities, runtimes), nil
}

// ClassesOf extracts what verdicts need from the classes: the default priorities, and each runtime's tolerations.
func ClassesOf(priorities []*schedulingv1.PriorityClass, runtimes []*nodev1.RuntimeClass) validate.Classes {
	classes := validate.Classes{RuntimeTolerations: map[string][]corev1.Toleration{}}
	for _, class := range priorities {
		if class.GlobalDefault {
			classes.DefaultPriorities = append(classes.DefaultPriorities, class.Name)
		}
	}
	for _, class := range runtimes {
		if class.Scheduling != nil {
			classes.RuntimeTolerations[class.Name] = class.Scheduling.Tolerations
		}
	}
	return classes
}
