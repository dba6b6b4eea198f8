package profiles

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

func (c *checker) checkStorage(p *Profile) {
	for _, size := range append(claimSizes(p), Setting{"max_volume_size", p.MaxVolumeSize}) {
		c.checkBytes(size)
	}
	c.checkOptionalName("workspace_storage_class", p.WorkspaceStorageClass)
	c.checkOptionalName("dind_storage_class", p.DindStorageClass)

	taken := map[[2]string]int{}
	for i, mount := range p.Mounts {
		at := indexed("mounts", i)
		c.checkMount(at, mount)
		for _, role := range Roles() {
			if !mount.Reaches(role) {
				continue
			}
			place := [2]string{role, path.Clean(mount.Path)}
			if earlier, found := taken[place]; found {
				c.fail(at+".path", "is already the path of "+indexed("mounts", earlier)+" for the same containers")
			}
			taken[place] = i
		}
	}
}

func claimSizes(p *Profile) []Setting {
	return []Setting{{"workspace_size", p.WorkspaceSize}, {"dind_storage_size", p.DindStorageSize}}
}

// Reaches reports whether containers of the role get the mount.
func (m Mount) Reaches(role string) bool { return len(m.Roles) == 0 || slices.Contains(m.Roles, role) }

// variableReference matches the start of $(NAME), ${NAME}, $NAME and {{ NAME }}.
var variableReference = regexp.MustCompile(`\$[({A-Za-z_]|\{\{`)

func (c *checker) checkMountPath(at, dir string) {
	if !path.IsAbs(dir) || path.Clean(dir) == "/" || strings.Contains(dir, ":") {
		c.failValue(at, "must be an absolute path below /, with no ':'")
	}
}

func (c *checker) checkMount(at string, m Mount) {
	c.checkMountPath(at+".path", m.Path)
	c.checkNotACache(at+".claim", m.Claim)
	if path.IsAbs(m.SubPath) || slices.Contains(strings.Split(m.SubPath, "/"), "..") {
		c.failValue(at+".sub_path", "must be a relative path with no '..'")
	}
	if variableReference.MatchString(m.SubPath) {
		c.warn(at+".sub_path", "is used as it is written, with no variable expanded, so all jobs share that one folder")
	}
	for i, role := range m.Roles {
		c.checkOneOf(indexed(at+".roles", i), role, Roles()...)
	}
	sources := 0
	for _, source := range [][2]string{{"config_map", m.ConfigMap}, {"secret", m.Secret}, {"claim", m.Claim}} {
		if source[1] != "" {
			sources++
			c.checkObjectName(at+"."+source[0], source[1])
		}
	}
	if m.EmptyDir != nil {
		sources++
		c.checkBytes(Setting{at + ".empty_dir.size", m.EmptyDir.Size})
	}
	if sources != 1 {
		c.fail(
			at,
			"needs exactly one of config_map, secret, claim and empty_dir, which with no settings is written empty_dir: {}",
		)
	}
}
