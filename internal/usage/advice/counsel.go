package advice

import (
	"maps"
	"slices"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// Counsel is all that the runs say of some profiles.
type Counsel struct {
	Wishes  []Wish
	Remarks []Remark
	Moves   []Move
}

// Remark says why there is no advice, or less than the rule would give, for a profile or for one of its roles.
type Remark struct {
	Profile string `json:"profile"`
	Role    string `json:"role,omitempty"`
	Message string `json:"message"`
}

// Advise returns the changes that the runs call for in the profiles, as far as those harm no pod on record.
func (r *Recent) Advise(catalogue *profiles.Catalogue, shape Shaper) (c Counsel, err error) {
	pools := map[string][]*Pool{}
	for _, pool := range r.Pools() {
		pools[pool.Profile] = append(pools[pool.Profile], pool)
	}
	// advised holds each profile as it will be.
	advised := map[string]*profiles.Profile{}
	for _, entry := range usableIn(catalogue) {
		advised[entry.Name] = entry.Profile
	}
	shapes := r.shapes.byProfile()
	for _, name := range slices.Sorted(maps.Keys(pools)) {
		if advised[name] == nil {
			c.Remarks = append(c.Remarks, Remark{name, "", "it has runs, but is not among these profiles"})
			continue
		}
		t := &trial{profile: advised[name], pods: shapes[name], largest: r.shapes.largest[name], shape: shape}
		c.Wishes = append(c.Wishes, t.harmless(c.wishesFor(advised[name], pools[name]))...)
		c.Remarks = append(c.Remarks, t.remarks...)
		advised[name] = t.profile
		if t.err != nil {
			return c, t.err
		}
	}
	for _, entry := range usableIn(catalogue) {
		if pools[entry.Name] == nil {
			c.Remarks = append(c.Remarks, Remark{entry.Name, "", "too few runs: it has none"})
		}
	}
	c.Moves = r.moves(pools, advised)
	return c, nil
}

// usableIn returns the profiles that a pod can get.
func usableIn(catalogue *profiles.Catalogue) []*profiles.Entry {
	return slices.DeleteFunc(
		catalogue.Entries(),
		func(e *profiles.Entry) bool { return e.Profile == nil || e.Profile.Abstract },
	)
}

func (c *Counsel) wishesFor(profile *profiles.Profile, pools []*Pool) (wishes []Wish) {
	for _, pool := range pools {
		list, remarks := pool.Advise(DefaultsOf(profile, pool.Role))
		for _, one := range list {
			wishes = append(wishes, WishFor(profile, pool.Role, one))
		}
		for _, remark := range remarks {
			c.Remarks = append(c.Remarks, Remark{profile.Name, pool.Role, remark})
		}
	}
	return wishes
}
