package mutate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/podtailor/podtailor/pkg/runners"
)

// dropPrivileged turns privileged off, if the profile asks for that. It is a guard, so it reaches every container.
func (s *shaping) dropPrivileged() {
	if !s.profile.DropPrivileged {
		return
	}
	// The warnings come first, since being privileged is one of the signs by which a daemon is found.
	s.warnOfLostPrivileges()
	dropped := false
	for _, c := range runners.Containers(s.pod) {
		if context := c.SecurityContext; context != nil && ptr.Deref(context.Privileged, false) {
			dropped = true
			change := Change{
				Field:     "drop_privileged",
				Container: c.Name,
				What:      "privileged",
				Was:       "true",
				Value:     "false",
			}
			s.record(change, setOptional(c.Pointer+"/securityContext/privileged", &context.Privileged, false))
		}
	}
	if !dropped {
		s.alreadySo("drop_privileged", "")
	}
}

func (s *shaping) warnOfLostPrivileges() {
	runtimeClass := cmp.Or(s.profile.RuntimeClass, ptr.Deref(s.pod.Spec.RuntimeClassName, ""))
	if runners.IsSysbox(runtimeClass) {
		return
	}
	remedy := "choose a profile that allows it"
	if runtimeClass != "" {
		remedy = fmt.Sprintf("unless runtime class %.253q makes up for that, %s", runtimeClass, remedy)
	}
	daemons, others := runners.NeedPrivileges(s.pod, s.Owners)
	for _, name := range daemons {
		s.warnf("profile %q has drop_privileged, so the Docker daemon in container %q is unlikely to start; %s",
			s.profile.Name, name, remedy)
	}
	if len(others) > 0 {
		s.warnf("profile %q has drop_privileged, so %s may fail without the privileges that it asked for; %s",
			s.profile.Name, describeContainers(others), remedy)
	}
	s.NeedPrivileges = slices.Concat(daemons, others)
}

// describeContainers returns, for example, `container "a"` or `each of containers "a", "b"`.
func describeContainers(names []string) string {
	quoted := `"` + strings.Join(names, `", "`) + `"`
	if len(names) == 1 {
		return "container " + quoted
	}
	return "each of containers " + quoted
}
