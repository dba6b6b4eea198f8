package files

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// output is the result of building one kustomization, kept so that two versions of a folder can be compared.
type output struct {
	kustomization string
	// namespaces holds the namespace of each profile's object, by the profile's name.
	namespaces map[string]string
	// failure says why the build failed, if it did.
	failure profiles.Faults
}

func outputOf(kustomization string, files []profiles.File, failure profiles.Faults) output {
	o := output{kustomization, map[string]string{}, failure}
	for _, file := range files {
		for _, source := range file.Sources {
			var object struct{ Metadata struct{ Namespace string } }
			_ = json.Unmarshal(file.Manifests[0].JSON, &object) // kustomize has just encoded it.
			for _, entry := range source.Entries {
				o.namespaces[entry.Name] = object.Metadata.Namespace
			}
		}
	}
	return o
}

// BuildChanges compares each kustomization with the one at the same place under the other root. It reports a build
// that now fails, drops a profile or moves one to another namespace. Comparing the profiles alone would hide these,
// since those of all a folder's kustomizations are read as one set.
func BuildChanges(before, after *Set, roots [2]string) (faults profiles.Faults) {
	for _, was := range before.outputs {
		place := was.placeUnder(roots[0])
		i := slices.IndexFunc(after.outputs, func(o output) bool { return o.placeUnder(roots[1]) == place })
		if i < 0 || len(was.namespaces) == 0 {
			continue
		}
		is := after.outputs[i]
		faults = append(faults, is.failure...)
		var dropped, moved []string
		for _, name := range slices.Sorted(maps.Keys(was.namespaces)) {
			if namespace, isBuilt := is.namespaces[name]; !isBuilt && after.defined[name] != nil {
				dropped = append(dropped, name)
			} else if isBuilt && namespace != was.namespaces[name] {
				moved = append(moved, name)
			}
		}
		if len(dropped) > 0 {
			message := fmt.Sprintf(
				"no longer builds %s, which is still defined elsewhere; unless that is applied to the same cluster, compare this folder by itself",
				some(dropped),
			)
			faults = append(faults, fileWarning(is.kustomization, message))
		}
		if len(moved) > 0 {
			message := fmt.Sprintf("moves %s from namespace %q to %q, and podtailor reads only its own",
				some(moved), was.namespaces[moved[0]], is.namespaces[moved[0]])
			faults = append(faults, fileWarning(is.kustomization, message))
		}
	}
	return faults
}

// placeUnder returns the kustomization's folder, relative to the path that the user gave.
func (o output) placeUnder(root string) string {
	if isKustomization(root) {
		root = filepath.Dir(root)
	}
	place, _ := filepath.Rel(root, filepath.Dir(o.kustomization)) // It was found under the root.
	return place
}

// some names the first of the profiles for a message, and counts the rest.
func some(names []string) string {
	if len(names) > 1 {
		return fmt.Sprintf("profile %q (and %d more)", names[0], len(names)-1)
	}
	return fmt.Sprintf("profile %q", names[0])
}
