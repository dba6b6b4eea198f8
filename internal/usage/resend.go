package usage

import (
	"fmt"
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podtailor/podtailor/pkg/runners"
)

// Resend returns a pod as its runner might send it again: a container for each of the rows, with that row's role and
// with only the resources that were its own. ContainerName gives each container's name.
func Resend(rows []Row) *corev1.Pod {
	pod := &corev1.Pod{}
	pod.Namespace = rows[0].Namespace
	var roles []string
	for i, row := range rows {
		c := corev1.Container{Name: ContainerName(rows, i), Image: "recorded", Resources: ownResources(row)}
		if row.MayHideWork() {
			c.Image, c.SecurityContext = "docker:dind", &corev1.SecurityContext{Privileged: new(true)}
		}
		if row.IsStep() {
			pod.Labels = map[string]string{"tekton.dev/taskRun": "recorded"}
		}
		if row.IsInit() {
			pod.Spec.InitContainers = append(pod.Spec.InitContainers, c)
		} else {
			pod.Spec.Containers = append(pod.Spec.Containers, c)
		}
		roles = append(roles, c.Name+"="+row.Role)
	}
	pod.Annotations = map[string]string{runners.RolesAnnotation: strings.Join(roles, ",")}
	return pod
}

// ContainerName returns the name that Resend gives to one of the rows.
func ContainerName(rows []Row, index int) string {
	if rows[index].IsStep() {
		return fmt.Sprint("step-", index)
	}
	return fmt.Sprint("container-", index)
}

// ownResources takes a container that gave its own request to have given its limit too.
func ownResources(row Row) corev1.ResourceRequirements {
	own := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	set := func(name corev1.ResourceName, request, limit *resource.Quantity) {
		own.Requests[name] = *request
		if !limit.IsZero() {
			own.Limits[name] = *limit
		}
	}
	if row.OwnsMemory {
		set(corev1.ResourceMemory, Bytes(row.MemRequest), Bytes(row.MemLimit))
	}
	if row.OwnsCPU {
		set(corev1.ResourceCPU, Cores(row.CPURequest), Cores(row.CPULimit))
	}
	return own
}

// Bytes returns a size as a quantity.
func Bytes(size int64) *resource.Quantity { return resource.NewQuantity(size, resource.BinarySI) }

// Cores returns CPU as a quantity, to the nearest thousandth.
func Cores(cores float64) *resource.Quantity {
	return resource.NewMilliQuantity(int64(math.Round(cores*1000)), resource.DecimalSI)
}
