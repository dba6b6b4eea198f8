package gitlab

import (
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// mountKeys are the keys of a volume that a profile's mount can express.
var mountKeys = []string{"name", "mount_path", "sub_path", "read_only"}

// emptyDirKeys are the further keys that it can express of an empty_dir.
var emptyDirKeys = []string{"medium", "size_limit"}

// volumes carries over the runner's ConfigMap, Secret, claim and empty volumes as mounts.
func (c *converter) volumes(section table, buildsDir string) {
	kinds, _ := take[table](c, section, "volumes")
	var paths []string
	for kind := range kinds {
		for _, volume := range peek[[]table](c, kinds, kind) {
			paths = append(paths, path.Clean(peek[string](c, volume, "mount_path")))
		}
	}
	for _, kind := range []string{"config_map", "secret", "pvc", "empty_dir"} {
		volumes, _ := take[[]table](c, kinds, kind)
		for _, volume := range volumes {
			name := peek[string](c, volume, "name")
			key := "volumes." + kind + " " + name
			mount := c.mountOf(volume, kind, name)
			why := c.whyVolumeStays(volume, mount, path.Clean(buildsDir), paths)
			if why == "" && mount.EmptyDir != nil {
				why = c.whyEmptyDirStays(volume, volumes)
			}
			if why != "" {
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
	case "empty_dir":
		mount.EmptyDir = &profiles.EmptyDir{
			Memory: peek[string](c, volume, "medium") == string(corev1.StorageMediumMemory),
		}
		_ = mount.EmptyDir.Size.UnmarshalText(
			[]byte(peek[string](c, volume, "size_limit")),
		) // whyEmptyDirStays checks it.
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
		isOfEmptyDir := mount.EmptyDir != nil && slices.Contains(emptyDirKeys, key)
		if !slices.Contains(mountKeys, key) && !isOfEmptyDir {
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

// whyEmptyDirStays says why a profile's empty_dir would differ from the volume, or returns "". all are the runner's
// empty volumes.
func (c *converter) whyEmptyDirStays(volume table, all []table) string {
	name, medium := peek[string](c, volume, "name"), corev1.StorageMedium(peek[string](c, volume, "medium"))
	hasOtherName := func(other table) bool { return peek[string](c, other, "name") != name }
	_, hasSize := volume["size_limit"]
	size, isText := decode[string](c, volume["size_limit"])
	switch {
	case len(slices.DeleteFunc(slices.Clone(all), hasOtherName)) > 1:
		return "it is mounted at several paths, and a profile would give each a folder of its own"
	case medium != corev1.StorageMediumDefault && medium != corev1.StorageMediumMemory:
		return "a profile's empty_dir is on disk or in memory, and has no other medium"
	case hasSize && (!isText || new(profiles.Quantity).UnmarshalText([]byte(size)) != nil):
		return "its size_limit is not a quantity"
	}
	return ""
}
