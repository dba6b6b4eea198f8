package gitlab

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// runnersVariable matches the variables that the runner itself reads. They must stay in its configuration, since it
// never sees those that a profile adds to the pod.
var runnersVariable = regexp.MustCompile(
	`^(GIT|KUBERNETES|FF|CI|GITLAB|RUNNER|ARTIFACT|CACHE|FASTZIP|WAIT_FOR_SERVICE)_|` +
		`^(GET_SOURCES_ATTEMPTS|RESTORE_CACHE_ATTEMPTS|EXECUTOR_JOB_SECTION_ATTEMPTS|` +
		`TRANSFER_METER_FREQUENCY|AFTER_SCRIPT_IGNORE_ERRORS|DOCKER_AUTH_CONFIG|HEALTHCHECK_TCP_PORT|` +
		`SECRETS_RETRIEVAL_ATTEMPTS|SLSA_PROVENANCE_SCHEMA_VERSION)$`,
)

// environment carries over the variables that only the job's scripts need and that are not credentials.
func (c *converter) environment(entry table) {
	entries, _ := take[[]string](c, entry, "environment")
	for i, text := range entries {
		name, value, found := strings.Cut(text, "=")
		key := "environment " + name
		others := slices.Delete(slices.Clone(entries), i, i+1)
		switch {
		case !found:
			c.leave("environment", "an entry is not NAME=value")
		case len(validation.IsEnvVarName(name)) > 0:
			c.leave("environment", "an entry's name is not a variable name")
		case runnersVariable.MatchString(name) || c.refersTo(name) || strings.Contains(value, "$"):
			c.leave(key, runnerReads)
		case slices.ContainsFunc(others, func(other string) bool { return strings.HasPrefix(other, name+"=") }):
			c.leave(key, "it is given twice")
		case c.isCredential(name, value):
			c.leave(key, "it may be a credential, and belongs under secrets if so")
		default:
			c.move(key, "", func(p *profiles.Profile) { p.Env = labels.Merge(p.Env, labels.Set{name: value}) })
		}
	}
	if len(c.Profile.Env) > 0 {
		c.note(
			"keep any variable that a pipeline refers to outside its scripts, as in its variables or in image: $REGISTRY/tool, since the runner expands those",
		)
	}
}

// refersTo reports whether another setting refers to the variable. The runner expands those before the pod exists.
func (c *converter) refersTo(name string) bool {
	return regexp.MustCompile(`\$\{?` + regexp.QuoteMeta(name) + `\b`).MatchString(c.text)
}
