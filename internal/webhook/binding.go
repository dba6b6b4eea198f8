package webhook

import (
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// stripBinding removes the profile label from a Binding, since the API server copies a Binding's labels to its pod. A
// refusal would stop any scheduler that merely repeats the pod's labels, and we may not read the pod to compare.
func stripBinding(binding *metav1.ObjectMeta, result *outcome) {
	if _, labelled := binding.Labels[profiles.ProfileLabel]; labelled {
		pointer := "/metadata/labels/" + strings.ReplaceAll(profiles.ProfileLabel, "/", "~1")
		result.Patch = []jsonpatch.Operation{jsonpatch.NewOperation("remove", pointer, nil)}
		result.Warnings = []string{
			"the label " + profiles.ProfileLabel + " was dropped from the Binding, since a pod's profile cannot change",
		}
	}
}
