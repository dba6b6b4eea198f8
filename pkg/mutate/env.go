package mutate

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// variable is an env entry that the profile wants, ready for any container of a role.
type variable struct {
	corev1.EnvVar
	change Change
	// copied is set if the value comes from the profile's copied secrets.
	copied bool
}

// env puts the profile's variables ahead of each container's own, which may
// then refer to them. Precedence: env < containers.<role>.env < secrets < the container's own.
func (s *shaping) env() {
	common := plainVariables("env", s.profile.Env)
	for _, role := range profiles.Roles() {
		extra := plainVariables("containers."+role+".env", s.profile.Containers.For(role).Env)
		if runners.Role(role) == runners.Job {
			extra = append(extra, s.secretVariables()...)
		}
		containers := s.Layout.With(runners.Role(role))
		if len(containers) == 0 {
			for _, v := range extra {
				s.skip(v.change.Field, "", noContainer(role))
			}
			continue
		}
		variables := s.lastOfEachName(role, common, extra)
		for _, c := range containers {
			s.prepend(c, variables)
		}
	}
	s.warnOfSecretsInDoubt()
}

// warnOfSecretsInDoubt warns of each job container that gets the profile's secrets but may really be a service.
func (s *shaping) warnOfSecretsInDoubt() {
	if len(s.profile.Secrets) == 0 {
		return
	}
	for _, job := range s.Layout.With(runners.Job) {
		if s.Layout.MayBeService(job) {
			s.warnf("container %q gets the secrets of profile %q, but may be a service; "+
				"give it a command such as sleep, or name its role in the annotation %s",
				job.Name, s.profile.Name, runners.RolesAnnotation)
		}
	}
}

func plainVariables(field string, env map[string]string) []variable {
	variables := make([]variable, 0, len(env))
	for _, name := range sortedKeys(env) {
		variables = append(variables, variable{
			EnvVar: corev1.EnvVar{Name: name, Value: escapeExpansion(env[name])},
			change: Change{Field: keyed(field, name), What: "env " + name, Value: env[name]},
		})
	}
	return variables
}

// secretVariables returns the profile's secrets as references to Secrets. None is optional, since a job must not start
// without its credential.
func (s *shaping) secretVariables() []variable {
	var variables []variable
	for _, name := range sortedKeys(s.profile.Secrets) {
		secret := s.profile.Secrets[name]
		reference := &corev1.SecretKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: secret.Name},
			Key:                  secret.Key,
		}
		if secret.IsCopied() {
			reference.Name = s.profile.CopyName()
			reference.Key = name
		}
		variables = append(variables, variable{
			EnvVar: corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: reference}},
			change: Change{
				Field: keyed("secrets", name),
				What:  "env " + name,
				Value: "key " + reference.Key + " of Secret " + reference.Name,
			},
			copied: secret.IsCopied(),
		})
	}
	return variables
}

// lastOfEachName merges two lists of variables into one, sorted by name. Where a name repeats, the later variable wins
// and the earlier is recorded as skipped.
func (s *shaping) lastOfEachName(role string, common, extra []variable) []variable {
	if len(extra) == 0 {
		return common
	}
	all := slices.Concat(common, extra)
	slices.SortStableFunc(all, func(a, b variable) int { return strings.Compare(a.Name, b.Name) })
	kept := all[:0]
	for i, v := range all {
		if i+1 < len(all) && all[i+1].Name == v.Name {
			s.skip(v.change.Field, "", all[i+1].change.Field+" replaces it in "+role+" containers")
			continue
		}
		kept = append(kept, v)
	}
	return kept
}

// prepend puts the variables ahead of the container's own, except those that it already has. They must be sorted by
// name.
func (s *shaping) prepend(c runners.Container, variables []variable) {
	added := make([]corev1.EnvVar, 0, len(variables))
	pointer := c.Pointer + "/env"
	own := make([]bool, len(variables))
	byName := func(v variable, name string) int { return strings.Compare(v.Name, name) }
	for i := range c.Env {
		if at, found := slices.BinarySearchFunc(variables, c.Env[i].Name, byName); found {
			own[at] = true
		}
	}
	for i, v := range variables {
		if own[i] {
			s.skip(v.change.Field, c.Name, hasItsOwn)
			continue
		}
		v.change.Container = c.Name
		s.record(v.change, insertion(pointer, len(c.Env)+len(added), len(added), v.EnvVar))
		added = append(added, v.EnvVar)
		s.UsesCopy = s.UsesCopy || v.copied
	}
	c.Env = slices.Insert(c.Env, 0, added...)
}

// escapeExpansion doubles each $ that the kubelet would read as part of $(X) or $$.
func escapeExpansion(value string) string {
	if !strings.Contains(value, "$") {
		return value
	}
	var escaped strings.Builder
	for i := range len(value) {
		escaped.WriteByte(value[i])
		if value[i] != '$' {
			continue
		}
		before, rest := value[:i], value[i+1:]
		if strings.HasPrefix(rest, "(") || strings.HasPrefix(rest, "$") || strings.HasSuffix(before, "$") {
			escaped.WriteByte('$')
		}
	}
	return escaped.String()
}
