package gitlab

import (
	"maps"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// table is a TOML table whose values are decoded on demand.
type table map[string]toml.Primitive

// patch is an entry of pod_spec, which the runner applies to the pod that it has made from the other settings.
type patch struct {
	Text string `toml:"patch"`
	Path string `toml:"patch_path"`
}

// converter is the state of one runner's conversion.
type converter struct {
	Runner
	meta    toml.MetaData
	text    string
	tokens  []string
	patches []patch
}

// The reasons that many settings share.
const (
	runnerReads  = "the runner itself reads or expands it"
	overwritable = "jobs may overwrite it"
	noSuchField  = "profiles have no such field"
)

const keepIt = "; keep it in config.toml"

func (c *converter) leave(key, why string) {
	c.Left = append(c.Left, c.unlessSecret(key)+": "+why+keepIt)
}

// leaveIfGiven takes the keys out of their table, and lists those that it had.
func (c *converter) leaveIfGiven(from table, why string, keys ...string) {
	for _, key := range keys {
		if _, given := from[key]; given {
			delete(from, key)
			c.leave(key, why)
		}
	}
}

// peek returns a key's value, or the zero value if it is absent or of another type.
func peek[T any](c *converter, from table, key string) (value T) {
	if raw, present := from[key]; present {
		_ = c.meta.PrimitiveDecode(raw, &value) // The key stays in its table, and is listed later.
	}
	return value
}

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

// writtenAsFalse are the switches that the runner writes out when they are off. For others, false is a choice.
var writtenAsFalse = []string{"privileged", "bearer_token_overwrite_allowed"}

// leaveRest lists a table's remaining keys, but not those that the runner writes out at their zero value.
func (c *converter) leaveRest(prefix string, rest table) {
	for _, key := range slices.Sorted(maps.Keys(rest)) {
		var text string
		var flag bool
		var inner table
		switch raw := rest[key]; {
		case c.meta.PrimitiveDecode(raw, &text) == nil && text == "":
		case c.meta.PrimitiveDecode(raw, &flag) == nil && !flag && slices.Contains(writtenAsFalse, key):
		case c.meta.PrimitiveDecode(raw, &inner) == nil && inner != nil:
			c.leaveRest(prefix+key+".", inner)
		case strings.Contains(key, "_overwrite_"):
			c.leave(prefix+key, "without it the runner ignores what jobs overwrite")
		default:
			c.leave(prefix+key, noSuchField)
		}
	}
}

// isPatched reports whether a pod_spec may touch this field of the pod. It leaves the key if so.
func (c *converter) isPatched(key, podField string) bool {
	patched := podField != "" &&
		slices.ContainsFunc(c.patches, func(p patch) bool { return p.Path != "" || strings.Contains(p.Text, podField) })
	if patched {
		c.leave(key, "a pod_spec may build on it")
	}
	return patched
}

// move carries a setting over, unless the profile would then be invalid or mean something else.
func (c *converter) move(key string, change func(*profiles.Profile)) bool {
	if why := c.try(change); why != "" {
		c.leave(key, why)
		return false
	}
	c.Moved = append(c.Moved, c.unlessSecret(key))
	return true
}

// try keeps a change to the profile, or says why not. So the output always lints.
func (c *converter) try(change func(*profiles.Profile)) (whyNot string) {
	next := *c.Profile
	change(&next)
	for _, difference := range profiles.Diff(c.Profile, &next) {
		switch text := difference.String(); {
		case c.holdsSecret(text):
			return "it seems to hold a credential"
		case strings.Contains(text, "{{"):
			return "Helm expands it"
		case strings.Contains(text, "$"):
			return runnerReads
		}
	}
	if faults := next.Check(profiles.CheckOptions{}).Errors(); len(faults) > 0 {
		return "as " + faults[0].Field + ": " + faults[0].Message
	}
	c.Profile = &next
	return ""
}
