package runners

import (
	"fmt"
	"slices"
	"strings"
)

// RolesAnnotation is the pod annotation that overrides the detected roles, as in "maven=job,docker=dind".
const RolesAnnotation = "gocdnext.io/roles"

func parseRoles(annotation string) (map[string]Role, error) {
	var roles map[string]Role
	for entry := range strings.SplitSeq(annotation, ",") {
		entry = strings.TrimSpace(entry)
		if entry == "" {
			continue
		}
		name, word, _ := strings.Cut(entry, "=")
		name, role := strings.TrimSpace(name), Role(strings.TrimSpace(word))
		if name == "" || !slices.Contains([]Role{Job, Helper, Service, Dind, Init}, role) {
			return nil, fmt.Errorf("annotation %s: %.80q is not container=role; "+
				"the roles are job, helper, service, dind and init", RolesAnnotation, entry)
		}
		if earlier, found := roles[name]; found && earlier != role {
			return nil, fmt.Errorf("annotation %s: container %.80q has two roles; keep one", RolesAnnotation, name)
		}
		if roles == nil {
			roles = map[string]Role{}
		}
		roles[name] = role
	}
	return roles, nil
}
