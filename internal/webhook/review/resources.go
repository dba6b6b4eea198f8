package review

import (
	"slices"
	"strings"

	json "github.com/goccy/go-json/v2"
	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/runners"
)

// The API server always sends a container's resources, if only as {}, and the rules' patches rely on that.
// A file may leave them out. corev1.Container cannot show the difference, so decoding leaves a mark that
// changes no meaning: resources that were there have a list of claims that may be empty, but is not nil.

func decodeResources(data []byte, into *corev1.ResourceRequirements) error {
	err := json.Unmarshal(data, into, forResources)
	if string(data) != "null" && into.Claims == nil {
		into.Claims = []corev1.ResourceClaim{}
	}
	return err
}

// WithParents makes a patch apply to the JSON that the pod was decoded from, by first adding the resources that it lacked.
func WithParents(pod *corev1.Pod, patch []jsonpatch.Operation) []jsonpatch.Operation {
	var parents []jsonpatch.Operation
	for _, c := range runners.Containers(pod) {
		if c.Resources.Claims != nil {
			continue
		}
		pointer := c.Pointer + "/resources"
		if slices.ContainsFunc(patch, func(op jsonpatch.Operation) bool { return strings.HasPrefix(op.Path, pointer) }) {
			parents = append(parents, jsonpatch.NewOperation("add", pointer, struct{}{}))
		}
	}
	return slices.Insert(patch, 0, parents...)
}
