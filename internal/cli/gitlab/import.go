// Package gitlab turns GitLab Runner's config.toml into profiles.
package gitlab

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/BurntSushi/toml"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// Runner is what became of one [[runners]] entry.
type Runner struct {
	Name string
	// Profile is nil if the runner has no Kubernetes section.
	Profile *profiles.Profile
	// Left names each setting that was not carried over, with the reason. It holds no values.
	Left []string
}

// table is a TOML table whose values are decoded on demand.
type table map[string]toml.Primitive

// Import reads a config.toml. Its errors never quote the file, which holds tokens.
func Import(given []byte) ([]Runner, error) {
	// Decoding never fails: it puts the replacement character in the place of malformed UTF-16.
	data, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), given)
	if !bytes.HasSuffix(given, data) && bytes.ContainsRune(data, utf8.RuneError) {
		return nil, errors.New("is UTF-16 with a damaged character; save the file as UTF-8")
	}
	var config struct {
		Runners []table `toml:"runners"`
	}
	meta, err := toml.Decode(string(data), &config)
	if syntax := (toml.ParseError{}); errors.As(err, &syntax) {
		return nil, fmt.Errorf("is not valid TOML at line %d, column %d", syntax.Position.Line, syntax.Position.Col)
	} else if err != nil {
		return nil, errors.New("runners must be a list of tables, each begun with [[runners]]")
	}

	var tokens []string
	for _, entry := range config.Runners {
		if token, _ := take[string](&converter{meta: meta}, entry, "token"); token != "" {
			tokens = append(tokens, token)
		}
	}
	var runners []Runner
	for i, entry := range config.Runners {
		c := &converter{meta: meta, tokens: tokens}
		c.Name = c.freeName(entry, i, runners)
		c.convert(entry)
		runners = append(runners, c.Runner)
	}
	if !slices.ContainsFunc(runners, func(r Runner) bool { return r.Profile != nil }) {
		return nil, errors.New("has no [runners.kubernetes] section")
	}
	return runners, nil
}

// converter is the state of one runner's conversion.
type converter struct {
	Runner
	meta   toml.MetaData
	tokens []string
}

func (c *converter) leave(key, why string) { c.Left = append(c.Left, c.unlessSecret(key)+": "+why) }

// take removes a key from its table, so that what remains at the end is what was not carried over.
func take[T any](c *converter, from table, key string) (value T, ok bool) {
	raw, present := from[key]
	if !present {
		return value, false
	}
	delete(from, key)
	if c.meta.PrimitiveDecode(raw, &value) != nil {
		c.leave(key, "it does not have the type that GitLab Runner expects")
		return value, false
	}
	return value, true
}

// leaveRest lists a table's remaining keys, but not those that the runner writes out at their zero value.
func (c *converter) leaveRest(prefix string, rest table) {
	for _, key := range slices.Sorted(maps.Keys(rest)) {
		var text string
		var flag bool
		var inner table
		switch raw := rest[key]; {
		case c.meta.PrimitiveDecode(raw, &text) == nil && text == "", c.meta.PrimitiveDecode(raw, &flag) == nil && !flag:
		case c.meta.PrimitiveDecode(raw, &inner) == nil && inner != nil:
			c.leaveRest(prefix+key+".", inner)
		default:
			c.leave(prefix+key, "profiles have no such field; keep it in config.toml")
		}
	}
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func (c *converter) freeName(entry table, index int, taken []Runner) string {
	const longest = 50
	typed, _ := take[string](c, entry, "name")
	base := notInName.ReplaceAllString(strings.ToLower(typed), "-")
	if base = strings.Trim(base[:min(len(base), longest)], "-"); base == "" || c.holdsSecret(typed) {
		base = "gitlab-" + strconv.Itoa(index+1)
	}
	name := base
	for n := 2; slices.ContainsFunc(taken, func(r Runner) bool { return r.Name == name }); n++ {
		name = base + "-" + strconv.Itoa(n)
	}
	return name
}

func (c *converter) convert(entry table) {
	section, found := take[table](c, entry, "kubernetes")
	if executor, _ := take[string](c, entry, "executor"); !found || executor != "" && executor != "kubernetes" {
		c.leave("the runner", "it does not use the Kubernetes executor")
		return
	}
	c.Profile = &profiles.Profile{Name: c.Name}
	for _, step := range []func(table){c.resources, c.placement, c.podFields, c.volumes} {
		step(section)
	}
	c.environment(entry)
	c.leaveRest("kubernetes.", section)
}

// try keeps a change only if the profile is still valid with it, so the output always lints.
func (c *converter) try(key string, change func(*profiles.Profile)) {
	next := *c.Profile
	change(&next)
	text, err := next.YAML()
	if err != nil || c.holdsSecret(string(text)) {
		c.leave(key, "it seems to hold a credential")
		return
	}
	if faults := next.Check(profiles.CheckOptions{}).Errors(); len(faults) > 0 {
		c.leave(key, "as "+faults[0].Field+": "+faults[0].Message)
		return
	}
	c.Profile = &next
}
