package mutate_test

import (
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/profiles"
)

func ExampleApply() {
	profile := &profiles.Profile{Name: "spot", NodeSelector: map[string]string{"pool": "spot"}}
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "build", Image: "golang"}}}}

	result, err := mutate.Apply(pod, mutate.Input{Profile: profile})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(pod.Spec.NodeSelector, "because of", result.Changes[0].Field)
	for _, operation := range result.Patch() {
		fmt.Println(operation.Operation, operation.Path)
	}
	// Output:
	// map[pool:spot] because of node_selector[pool]
	// add /spec/nodeSelector
	// add /metadata/annotations
}
