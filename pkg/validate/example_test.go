package validate_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/validate"
)

func ExampleCheck() {
	file := profiles.ReadFile("small.yaml", []byte("name: small\nmax_mem: 2Gi"), profiles.FileOptions{})
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{
		Name:      "build",
		Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{"memory": resource.MustParse("8Gi")}},
	}}}}

	for _, fault := range validate.Check(validate.Input{Pod: pod, Profile: file.Sources[0].Entries[0].Profile}).Faults {
		fmt.Println(fault.Field)
		fmt.Println(fault.Message)
		fmt.Println(fault.Remedy)
	}
	// Output:
	// max_mem
	// container "build": memory limit 8Gi exceeds profile max_mem 2Gi (profile "small")
	// ask for no more than the cap, or choose a larger profile
}
