package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/e2e/tools"
)

// AddNamespace creates a namespace with its default ServiceAccount, so that pods can be created at once.
func (c *Cluster) AddNamespace(ctx context.Context, meta metav1.ObjectMeta) error {
	if err := c.Objects.Create(ctx, &corev1.Namespace{ObjectMeta: meta}); err != nil {
		return err
	}
	return c.AddServiceAccount(ctx, meta.Name, "default")
}

// AddServiceAccount creates a ServiceAccount, unless it exists.
func (c *Cluster) AddServiceAccount(ctx context.Context, namespace, name string) error {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	return client.IgnoreAlreadyExists(c.Objects.Create(ctx, account))
}

// AddNode creates a Node that the scheduler will use, with 4Gi of memory for each CPU. Each taint is NoSchedule.
func (c *Cluster) AddNode(ctx context.Context, name string, cpus int64, nodeLabels labels.Set, taints ...string) error {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:   name,
			Labels: labels.Merge(nodeLabels, labels.Set{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"}),
		},
		Status: corev1.NodeStatus{Capacity: corev1.ResourceList{
			corev1.ResourceCPU:    *resource.NewQuantity(cpus, resource.DecimalSI),
			corev1.ResourceMemory: *resource.NewQuantity(cpus<<32, resource.BinarySI),
			corev1.ResourcePods:   resource.MustParse("110"),
		}},
	}
	if err := c.Objects.Create(ctx, node); err != nil {
		return err
	}
	// The taints are set by an update, which also drops the not-ready taint that creation adds.
	node.Spec.Taints = nil
	for _, key := range taints {
		taint := corev1.Taint{Key: key, Value: "true", Effect: corev1.TaintEffectNoSchedule}
		node.Spec.Taints = append(node.Spec.Taints, taint)
	}
	return c.Objects.Update(ctx, node)
}

// DiskPath is the folder of a class's volume on its node.
func DiskPath(class string, index int) string {
	return fmt.Sprintf("/var/lib/disks/%s-%d", class, index+1)
}

// AddVolumes creates a StorageClass and one local volume of each size on the node. There is no provisioner.
func (c *Cluster) AddVolumes(ctx context.Context, class, node string, sizes ...string) error {
	manifests := fmt.Sprintf(`
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: %s}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
`, class)
	for i, size := range sizes {
		manifests += fmt.Sprintf(`---
apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s-%[3]s-%[2]d}
spec:
  storageClassName: %[3]s
  capacity: {storage: %[4]s}
  accessModes: [ReadWriteOnce]
  local: {path: %[5]s}
  nodeAffinity:
    required:
      nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%[1]s]}]}]
`, node, i+1, class, size, DiskPath(class, i))
	}
	return c.Apply(ctx, manifests)
}

// Fixture reads a pod of testdata/pods.
func Fixture(name string) (*corev1.Pod, error) {
	data, err := os.ReadFile(tools.Path("testdata", "pods", name+".json"))
	if err != nil {
		return nil, err
	}
	pod := &corev1.Pod{}
	err = json.Unmarshal(data, pod)
	return pod, err
}
