package advice

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// Wish is advice for one field of one profile.
type Wish struct {
	Advice
	Profile, Role string
	// Path is the field with its role, such as containers.dind.default_mem_request.
	Path string
	// followsLimit is set if the role has no default request, and so reserves its default limit.
	followsLimit bool
}

// isMetBy reports whether a value that several profiles share grants the wish, without too much to spare. It
// may not raise the field further than was wished, since only that much is known to do no harm.
func (w Wish) isMetBy(value float64) bool {
	const mostToSpare = 1.5
	return w.To > 0 && w.To <= value && value <= min(mostToSpare*w.To, max(w.To, w.From))
}

func resourceNamed(name corev1.ResourceName) profiles.Resource {
	all := profiles.Resources()
	return all[slices.IndexFunc(all, func(res profiles.Resource) bool { return res.Name == name })]
}

func amountOf(setting profiles.Setting) float64 {
	value := setting.Value()
	return value.AsApproximateFloat64()
}

// DefaultsOf returns a role's settings.
func DefaultsOf(p *profiles.Profile, role string) Defaults {
	boundsOf := func(name corev1.ResourceName) Bounds {
		request, limit := resourceNamed(name).Defaults(p, role)
		most, podMost := resourceNamed(name).Caps(p)
		return Bounds{amountOf(request), amountOf(limit), amountOf(most), amountOf(podMost)}
	}
	return Defaults{boundsOf(corev1.ResourceMemory), boundsOf(corev1.ResourceCPU), p.Sizing != ""}
}

// WishFor ties advice to the field that decides the role's value. For the job role that is the top-level field, unless
// the profile sets one under containers.job.
func WishFor(p *profiles.Profile, role string, advice Advice) Wish {
	wish := Wish{
		advice,
		p.Name,
		role,
		"containers." + role + "." + advice.Field,
		DefaultsOf(p, role).Memory.Request == 0,
	}
	if _, isSet := p.Values()[wish.Path]; role == "job" && !isSet {
		wish.Path = advice.Field
	}
	return wish
}

// Edit gives a profile a value in its own text.
type Edit struct {
	// At is where that profile begins, until the edit has been made. It is then where the value stood, if it had one.
	At profiles.Position
	// Owner is the profile whose text is edited. Path is the field, and Old and New are its values as text.
	Owner, Path, Old, New string
	// For lists the wishes that the edit grants, and Value is New as a number. Both are empty for an edit that only
	// keeps an heir as it was.
	For   []Wish
	Value float64
}

// Plan is the edits that grant some wishes, and what each profile's fields must then be.
type Plan struct {
	catalogue *profiles.Catalogue
	Edits     []Edit
	expected  map[profileField]string
	// isFixed reports whether a profile's text cannot be edited. paths holds the fields that are.
	isFixed func(profile, path string) bool
	paths   map[string]bool
}

// profileField names one field of one profile.
type profileField struct{ profile, path string }

// PlanFor works out the edits that grant the wishes, and leave every other profile as it is. Where isFixed
// says that a parent's value cannot be edited, its heirs get values of their own.
func PlanFor(catalogue *profiles.Catalogue, wishes []Wish, isFixed func(profile, path string) bool) *Plan {
	p := &Plan{catalogue: catalogue, expected: map[profileField]string{}, isFixed: isFixed, paths: map[string]bool{}}
	byPath := map[string]map[string]Wish{}
	for _, wish := range wishes {
		if byPath[wish.Path] == nil {
			byPath[wish.Path] = map[string]Wish{}
		}
		byPath[wish.Path][wish.Profile] = wish
	}
	usable := usableIn(catalogue)
	ancestorsFirst := func(a, b *profiles.Entry) int { return cmp.Compare(len(a.Ancestors()), len(b.Ancestors())) }
	slices.SortStableFunc(usable, ancestorsFirst)
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		p.paths[path] = true
		p.addField(path, byPath[path], usable)
	}
	return p
}

// addField plans the edits to one field. It changes a value where it is written if that suits, and then gives a value
// of its own to each profile that would be left with the wrong one.
func (p *Plan) addField(path string, wishes map[string]Wish, usable []*profiles.Entry) {
	sharers, writerOf := map[string][]*profiles.Entry{}, map[string]string{}
	for _, entry := range usable {
		if origins := entry.Origins(path); len(origins) > 0 {
			writerOf[entry.Name] = origins[0].Profile
			sharers[origins[0].Profile] = append(sharers[origins[0].Profile], entry)
		}
	}
	editAt, hasNew := map[string]int{}, map[string]bool{}
	for _, entry := range usable {
		writer, wish := writerOf[entry.Name], wishes[entry.Name]
		if group := sharers[writer]; len(group) > 0 && group[0] == entry {
			if edit, suits := p.inPlace(path, group, wishes); suits && !p.isFixed(writer, path) {
				editAt[writer] = len(p.Edits)
				p.Edits = append(p.Edits, edit)
			}
		}
		i, isEdited := editAt[writer]
		// If a nearer ancestor is getting a value of its own, this profile will inherit that, and not the edited one.
		isCutOff := !p.writesItself(entry, path) &&
			slices.ContainsFunc(entry.Ancestors(), func(name string) bool { return hasNew[name] })
		switch {
		case isEdited && !isCutOff && wish.isMetBy(p.Edits[i].Value):
			p.Edits[i].For = append(p.Edits[i].For, wish)
			p.expected[profileField{entry.Name, path}] = p.Edits[i].New
		case wish.To > 0 || isEdited || isCutOff:
			hasNew[entry.Name] = true
			p.giveOwn(entry, path, wish)
		}
	}
}

// writesItself reports whether the profile sets the field in its own text, and so does not inherit it.
func (p *Plan) writesItself(entry *profiles.Entry, path string) bool {
	origins := entry.Origins(path)
	return len(origins) > 0 && origins[0].Profile == entry.Name
}

// inPlace returns the edit that changes a value on the line where it is written; group is the profiles that share that
// value. The profiles that write it decide, or all of the group if it is written in an abstract parent. The edit suits
// only if each of those wishes for a change, and it takes the largest wish.
func (p *Plan) inPlace(path string, group []*profiles.Entry, wishes map[string]Wish) (edit Edit, suits bool) {
	origin := group[0].Origins(path)[0]
	edit = Edit{
		At:    p.catalogue.Lookup(origin.Profile).Position,
		Owner: origin.Profile,
		Path:  path,
		Old:   group[0].Profile.Values()[path],
	}
	inherits := func(e *profiles.Entry) bool { return e.Origins(path)[0].Profile != e.Name }
	deciders := slices.DeleteFunc(slices.Clone(group), inherits)
	if len(deciders) == 0 {
		deciders = group
	}
	for _, entry := range deciders {
		wish, wanted := wishes[entry.Name]
		if !wanted {
			return edit, false
		}
		if wish.To > edit.Value {
			edit.Value, edit.New = wish.To, wish.Text(wish.To)
		}
	}
	return edit, true
}

// giveOwn plans an edit that sets the field in the profile itself. With no wish, it pins the value that the profile has
// now, which for a request may be its limit.
func (p *Plan) giveOwn(entry *profiles.Entry, path string, wish Wish) {
	values := entry.Profile.Values()
	edit := Edit{At: entry.Position, Owner: entry.Name, Path: path, Old: values[path], Value: wish.To}
	if wish.To > 0 {
		edit.New = wish.Text(wish.To)
		edit.For = []Wish{wish}
	} else {
		limitPath := strings.Replace(path, "_request", "_limit", 1)
		edit.New = cmp.Or(edit.Old, values[limitPath])
	}
	if edit.New == "" {
		return // Nothing can be written, and Verify then finds the change.
	}
	p.Edits = append(p.Edits, edit)
	p.expected[profileField{entry.Name, path}] = edit.New
}

// Verify returns, by profile, each way in which the edited profiles differ from the old ones other than as planned.
func (p *Plan) Verify(edited *profiles.Catalogue) map[string]error {
	faults := map[string]error{}
	for _, was := range p.catalogue.Entries() {
		is := edited.Lookup(was.Name)
		if is == nil || is.Profile == nil {
			faults[was.Name] = fmt.Errorf("the edit would leave profile %q invalid", was.Name)
			continue
		}
		for _, difference := range profiles.Diff(was.Profile, is.Profile) {
			if !p.mayChange(was, difference.Field) {
				faults[was.Name] = fmt.Errorf("the edit would also change %s of profile %q", difference.Field, was.Name)
			}
		}
	}
	for field, value := range p.expected {
		if faults[field.profile] == nil && edited.Lookup(field.profile).Profile.Values()[field.path] != value {
			const format = "the edit would not give profile %q the %s that it should have"
			faults[field.profile] = fmt.Errorf(format, field.profile, field.path)
		}
	}
	return faults
}

// mayChange reports whether the plan allows for a change to a profile's field. No pod uses an abstract profile, so one
// may change in any field that the plan edits.
func (p *Plan) mayChange(entry *profiles.Entry, path string) bool {
	_, isExpected := p.expected[profileField{entry.Name, path}]
	return isExpected || entry.Profile.Abstract && p.paths[path]
}
