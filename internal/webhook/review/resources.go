package review

import (
	"slices"
	"strconv"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
)

// The API server always sends a container's resources, if only as {}, and the rules' patches rely on that.
// A pod that somebody wrote may leave them out, which corev1.Container cannot show.

// outline is a pod's JSON, read only as far as to tell which containers have resources.
type outline struct {
	Spec struct {
		InitContainers []containerOutline `json:"initContainers"`
		Containers     []containerOutline `json:"containers"`
	} `json:"spec"`
}

type containerOutline struct {
	Resources *struct{} `json:"resources"`
}

// CompletePatch makes a patch apply to a pod's JSON, by first adding the resources that its containers lack.
func CompletePatch(pod []byte, patch []jsonpatch.Operation) []jsonpatch.Operation {
	read, _ := Unmarshal[outline](pod) // The caller has decoded the whole pod.
	return read.complete(patch)
}

// CompletePatch makes a patch apply to the request's pod, by first adding the resources that its containers lack.
func (r *Request[T]) CompletePatch(patch []jsonpatch.Operation) []jsonpatch.Operation {
	if len(patch) == 0 {
		return nil
	}
	read, _ := Decode[outline](r.body) // It has been decoded once already.
	return read.Object.complete(patch)
}

func (o *outline) complete(patch []jsonpatch.Operation) []jsonpatch.Operation {
	parents := slices.Concat(
		missingParents("/spec/initContainers/", o.Spec.InitContainers, patch),
		missingParents("/spec/containers/", o.Spec.Containers, patch),
	)
	return slices.Insert(patch, 0, parents...)
}

func missingParents(list string, containers []containerOutline, patch []jsonpatch.Operation) []jsonpatch.Operation {
	var parents []jsonpatch.Operation
	for i, c := range containers {
		if c.Resources != nil {
			continue
		}
		pointer := list + strconv.Itoa(i) + "/resources"
		needsParent := func(op jsonpatch.Operation) bool { return strings.HasPrefix(op.Path, pointer) }
		if slices.ContainsFunc(patch, needsParent) {
			parents = append(parents, jsonpatch.NewOperation("add", pointer, struct{}{}))
		}
	}
	return parents
}
