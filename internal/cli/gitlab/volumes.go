package gitlab

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// mountKeys are those of a volume that a profile's mount can express.
var mountKeys = []string{"name", "mount_path", "sub_path", "read_only"}

func (c *converter) volumes(section table, buildsDir string) {
	kinds, _ := take[table](c, section, "volumes")
	var paths []string
	for kind := range kinds {
		for _, volume := range peek[[]table](c, kinds, kind) {
			paths = append(paths, path.Clean(peek[string](c, volume, "mount_path")))
		}
	}
	for _, kind := range []string{"config_map", "secret", "pvc"} {
		volumes, _ := take[[]table](c, kinds, kind)
		for _, volume := range volumes {
			name := peek[string](c, volume, "name")
			mount := profiles.Mount{
				Path:     peek[string](c, volume, "mount_path"),
				SubPath:  peek[string](c, volume, "sub_path"),
				ReadOnly: peek[bool](c, volume, "read_only"),
			}
			*map[string]*string{"config_map": &mount.ConfigMap, "secret": &mount.Secret, "pvc": &mount.Claim}[kind] = name
			key := "volumes." + kind + " " + name
			if why := c.whyVolumeStays(
				volume,
				name+mount.Path+mount.SubPath,
				path.Clean(mount.Path),
				path.Clean(buildsDir),
				paths,
			); why != "" {
				c.leave(key, why)
			} else if !c.isPatched(
				key,
				"volume",
			) {
				c.move(key, func(p *profiles.Profile) { p.Mounts = append(p.Mounts, mount) })
			}
		}
	}
	c.leaveRest("kubernetes.volumes.", kinds)
}

// whyVolumeStays takes the paths of all the runner's volumes.
func (c *converter) whyVolumeStays(volume table, text, at, buildsDir string, paths []string) string {
	var reasons []string
	if strings.Contains(text, "$") {
		reasons = append(reasons, runnerReads)
	}
	for _, key := range slices.Sorted(maps.Keys(volume)) {
		if !slices.Contains(mountKeys, key) {
			reasons = append([]string{"a profile's mount has no " + c.unlessSecret(key)}, reasons...)
		}
	}
	nests := func(other string) bool {
		return other != at && other != buildsDir && (runners.Holds(other, at) || runners.Holds(at, other))
	}
	switch {
	case len(reasons) > 0:
		return strings.Join(reasons, ", and ")
	case runners.Holds(at, buildsDir):
		return "it holds the builds folder, where the runner would otherwise mount an empty volume"
	case slices.ContainsFunc(paths, nests):
		return "it and another volume lie one inside the other, which a profile's mounts may not be allowed to"
	}
	return ""
}
