// Package gitlab turns GitLab Runner's configuration into profiles. A setting is carried
// over only if every job gets the same pod once it has been removed from the configuration.
package gitlab

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// Runner is the result of importing one [[runners]] entry. Its lists name settings, and the values are in Profile.
type Runner struct {
	Name string
	// Profile is nil if the runner has no Kubernetes section.
	Profile *profiles.Profile
	// Moved names the settings that the profile replaces.
	Moved []string
	// Left names each setting that was not carried over, with the reason.
	Left []string
	// Notes say what else the user must do or know.
	Notes []string
}

// Import reads a config.toml, or YAML that holds one. Its errors never quote the file, which holds tokens.
func Import(data []byte) ([]Runner, error) {
	configs, err := readConfigs(data)
	if err != nil {
		return nil, err
	}
	tokens := tokensIn(configs)
	var runners []Runner
	for _, config := range configs {
		for _, entry := range config.Runners {
			c := &converter{
				meta:   config.meta,
				text:   config.text,
				tokens: tokens,
				Runner: Runner{Notes: slices.Clone(config.notes)},
			}
			c.Name = c.freeName(cmp.Or(peek[string](c, entry, "name"), config.name), runners)
			c.convert(entry)
			runners = append(runners, c.Runner)
		}
	}
	if !slices.ContainsFunc(runners, func(r Runner) bool { return r.Profile != nil }) {
		return nil, errors.New("has no [runners.kubernetes] section")
	}
	return runners, nil
}

// tokensIn returns the token of every runner, so that each can be kept out of the output wherever else it occurs.
func tokensIn(configs []config) []string {
	var tokens []string
	for _, config := range configs {
		for _, entry := range config.Runners {
			if token := peek[string](&converter{meta: config.meta}, entry, "token"); token != "" {
				tokens = append(tokens, token)
			}
		}
	}
	return tokens
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// freeName turns a runner's name into a valid profile name that no earlier runner has.
func (c *converter) freeName(typed string, taken []Runner) string {
	const longest = 50
	base := notInName.ReplaceAllString(strings.ToLower(typed), "-")
	base = strings.Trim(base[:min(len(base), longest)], "-")
	if base == "" || c.holdsSecret(typed) {
		base = "gitlab-" + strconv.Itoa(len(taken)+1)
	}
	name := base
	for n := 2; slices.ContainsFunc(taken, func(r Runner) bool { return r.Name == name }); n++ {
		name = base + "-" + strconv.Itoa(n)
	}
	return name
}

// registration are the keys that only connect a runner to GitLab.
var registration = []string{"name", "url", "id", "token", "token_obtained_at", "token_expires_at", "executor"}

// convert makes a profile of one [[runners]] entry, and lists each setting as moved or left.
func (c *converter) convert(entry table) {
	section, found := take[table](c, entry, "kubernetes")
	executor := peek[string](c, entry, "executor")
	hasOtherExecutor := executor != "" && executor != "kubernetes"
	if !found || hasOtherExecutor {
		c.Left = append(c.Left, "the runner: it does not use the Kubernetes executor")
		return
	}
	c.Profile = &profiles.Profile{Name: c.Name}
	c.patches = peek[[]patch](c, section, "pod_spec")
	c.resources(section)
	c.placement(section)
	c.podFields(section)
	c.volumes(section, cmp.Or(peek[string](c, entry, "builds_dir"), "/builds"))
	c.environment(entry)
	c.leaveRest("kubernetes.", section)

	_, hasCache := take[table](c, entry, "cache")
	if hasCache {
		c.leave("[runners.cache]", "the runner itself stores and fetches caches")
	}
	for _, key := range registration {
		delete(entry, key)
	}
	c.leaveRest("", entry)
}
