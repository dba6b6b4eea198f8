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
	meta toml.MetaData
	// text is the whole config.toml.
	text string
	// tokens are those of every runner in the file. No output may hold one.
	tokens  []string
	patches []patch
}

// These reasons for leaving a setting in config.toml apply to many settings.
const (
	runnerReads  = "the runner itself reads or expands it"
	overwritable = "jobs may overwrite it"
	noSuchField  = "profiles have no such field"
)

const keepIt = "; keep it in config.toml"

// note tells the user of something else to do or know.
func (c *converter) note(text string) {
	c.Notes = append(c.Notes, text)
}

// leave lists a setting as one that must stay in config.toml, with the reason.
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

// decode returns a TOML value as a T, and reports whether it is one.
func decode[T any](c *converter, raw toml.Primitive) (value T, ok bool) {
	err := c.meta.PrimitiveDecode(raw, &value)
	return value, err == nil
}

// peek returns a key's value, or the zero value if it is absent or of another type.
func peek[T any](c *converter, from table, key string) (value T) {
	if raw, present := from[key]; present {
		_ = c.meta.PrimitiveDecode(raw, &value) // The key stays in its table, and is listed later.
	}
	return value
}

// take returns a key's value and removes the key from its table, so that the keys which remain at the end are those
// that nothing handled. It leaves a value of the wrong type in config.toml.
func take[T any](c *converter, from table, key string) (value T, ok bool) {
	raw, present := from[key]
	if !present {
		return value, false
	}
	delete(from, key)
	if err := c.meta.PrimitiveDecode(raw, &value); err != nil {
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
		text, isText := decode[string](c, rest[key])
		isOn, isSwitch := decode[bool](c, rest[key])
		inner, isTable := decode[table](c, rest[key])
		switch {
		case isText && text == "":
		case isSwitch && !isOn && slices.Contains(writtenAsFalse, key):
		case isTable && inner != nil:
			c.leaveRest(prefix+key+".", inner)
		case strings.Contains(key, "_overwrite_"):
			c.leave(prefix+key, "without it the runner ignores what jobs overwrite")
		default:
			c.leave(prefix+key, noSuchField)
		}
	}
}

// isPatched reports whether a pod_spec may touch this field of the pod. One that is in another file may touch any.
func (c *converter) isPatched(podField string) bool {
	mayTouch := func(p patch) bool { return p.Path != "" || strings.Contains(p.Text, podField) }
	return podField != "" && slices.ContainsFunc(c.patches, mayTouch)
}

// move carries a setting over by making the change to the profile, and reports whether it did. It leaves the setting
// if a pod_spec may build on it, or if the profile would be invalid or mean something else.
// podField is the field of the pod's spec that the setting fills, or "" to disregard pod_spec.
func (c *converter) move(key, podField string, change func(*profiles.Profile)) bool {
	if c.isPatched(podField) {
		c.leave(key, "a pod_spec may build on it")
		return false
	}
	whyNot := c.try(change)
	if whyNot != "" {
		c.leave(key, whyNot)
		return false
	}
	c.Moved = append(c.Moved, c.unlessSecret(key))
	return true
}

// try makes a change to the profile, or says why it cannot be made. It refuses one that would bring in a credential,
// text that something else expands, or a fault, so the output always passes lint.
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
