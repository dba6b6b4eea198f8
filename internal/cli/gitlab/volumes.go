package gitlab

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// mountKeys are the keys of a volume that a profile's mount can express.
var mountKeys = []string{"name", "mount_path", "sub_path", "read_only"}

// volumes carries over the runner's ConfigMap, Secret and claim volumes as mounts.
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
			key := "volumes." + kind + " " + name
			mount := c.mountOf(volume, kind, name)
			if why := c.whyVolumeStays(volume, mount, path.Clean(buildsDir), paths); why != "" {
				c.leave(key, why)
			} else {
				c.move(key, "volume", func(p *profiles.Profile) { p.Mounts = append(p.Mounts, mount) })
			}
		}
	}
	c.leaveRest("kubernetes.volumes.", kinds)
}

func (c *converter) mountOf(volume table, kind, name string) profiles.Mount {
	mount := profiles.Mount{
		Path:     peek[string](c, volume, "mount_path"),
		SubPath:  peek[string](c, volume, "sub_path"),
		ReadOnly: peek[bool](c, volume, "read_only"),
	}
	switch kind {
	case "config_map":
		mount.ConfigMap = name
	case "secret":
		mount.Secret = name
	case "pvc":
		mount.Claim = name
	}
	return mount
}

// whyVolumeStays says why the mount cannot replace the volume, or returns "". paths are where all the runner's volumes
// are mounted.
func (c *converter) whyVolumeStays(volume table, mount profiles.Mount, buildsDir string, paths []string) string {
	var reasons []string
	if strings.Contains(peek[string](c, volume, "name")+mount.Path+mount.SubPath, "$") {
		reasons = append(reasons, runnerReads)
	}
	for _, key := range slices.Sorted(maps.Keys(volume)) {
		if !slices.Contains(mountKeys, key) {
			reasons = append([]string{"a profile's mount has no " + c.unlessSecret(key)}, reasons...)
		}
	}
	at := path.Clean(mount.Path)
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
