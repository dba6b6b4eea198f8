package collect

import (
	"cmp"
	"errors"
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/usage"
)

// recordedLabels are those that say what kind of node it is: its instance type, zone, architecture, capacity type and
// pool, as Kubernetes, Karpenter, EKS, GKE and AKS write them.
var recordedLabels = []string{
	corev1.LabelInstanceTypeStable,
	corev1.LabelTopologyZone,
	corev1.LabelArchStable,

	"karpenter.sh/capacity-type",
	"eks.amazonaws.com/capacityType",
	"cloud.google.com/gke-spot",
	"cloud.google.com/gke-preemptible",
	"kubernetes.azure.com/scalesetpriority",
	"kubernetes.azure.com/priority",

	"karpenter.sh/nodepool",
	"eks.amazonaws.com/nodegroup",
	"cloud.google.com/gke-nodepool",
	"kubernetes.azure.com/agentpool",
}

// node is the little that the collector keeps of one.
type node struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	labels      usage.Pairs
	allocatable usage.Room
	// kubelet is its host and port, or "".
	kubelet string
}

// DeepCopyObject lets an informer list nodes. A node never changes, so it is its own copy.
func (n *node) DeepCopyObject() runtime.Object { return n }

// nodeOf keeps recordedLabels, and the further ones that are given.
func nodeOf(whole *corev1.Node, moreLabels []string) *node {
	labels := map[string]string{}
	for _, key := range slices.Concat(recordedLabels, moreLabels) {
		if value, isSet := whole.Labels[key]; isSet {
			labels[key] = value
		}
	}
	return &node{
		ObjectMeta:  metav1.ObjectMeta{Name: whole.Name, ResourceVersion: whole.ResourceVersion},
		labels:      usage.PairsOf(labels),
		allocatable: roomIn(whole.Status.Allocatable),
		kubelet:     kubeletAddress(whole),
	}
}

// kubeletAddress returns the host and port of a node's kubelet, or "". It prefers the node's internal IP.
func kubeletAddress(node *corev1.Node) string {
	const usualPort = 10250
	port := strconv.Itoa(int(cmp.Or(node.Status.DaemonEndpoints.KubeletEndpoint.Port, usualPort)))
	for _, kind := range []corev1.NodeAddressType{corev1.NodeInternalIP, corev1.NodeExternalIP, corev1.NodeHostName} {
		for _, address := range node.Status.Addresses {
			if address.Type == kind {
				return net.JoinHostPort(address.Address, port)
			}
		}
	}
	return ""
}

// nodes is a cache of the cluster's nodes.
type nodes struct{ cache.SharedIndexInformer }

func newNodes(client kubernetes.Interface, moreLabels []string) nodes {
	watch := kube.Watch[*corev1.Node]{Client: client.CoreV1().RESTClient(), Resource: "nodes", PageSize: 100}
	return nodes{
		watch.Informer(&corev1.Node{}, func(whole *corev1.Node) kube.Object { return nodeOf(whole, moreLabels) }),
	}
}

// named returns an empty node for one that is not known.
func (n nodes) named(name string) *node {
	found, exists, _ := n.GetStore().GetByKey(name) // A store in memory has no error.
	if !exists {
		return &node{}
	}
	return found.(*node)
}

func (n nodes) labelsOf(name string) usage.Pairs { return n.named(name).labels }

func (n nodes) addressOf(name string) (string, error) {
	if address := n.named(name).kubelet; address != "" {
		return address, nil
	}
	return "", errors.New("the node is gone, or has no address")
}
