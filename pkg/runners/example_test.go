package runners_test

import (
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/pkg/runners"
)

func ExampleDetect() {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"job.runner.gitlab.com/pod": "runner-1"}},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: "build"}, {Name: "helper"}, {Name: "svc-0", Image: "docker:28-dind"}},
		},
	}

	layout, err := runners.Detect(pod, runners.OwnersOf(pod))
	if err != nil {
		log.Fatal(err)
	}
	for _, container := range layout.Containers {
		fmt.Println(layout.Runner, container.Name, container.Role)
	}
	// Output:
	// gitlab build job
	// gitlab helper helper
	// gitlab svc-0 dind
}
