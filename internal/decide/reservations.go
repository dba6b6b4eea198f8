package decide

import (
	"fmt"
	"slices"
	"strings"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// ReservationNotices says what a change to the profiles newly reserves, and what it frees, with the effect on the pods
// of other profiles.
func ReservationNotices(before, after *profiles.Catalogue) (notices []string) {
	begun, ended := after.ReservationsSince(before)
	for _, group := range groupsOf(begun) {
		notices = append(notices, group.begins())
	}
	for _, group := range groupsOf(ended) {
		notices = append(notices, group.ends())
	}
	return notices
}

// PullSecretNotices names the pull secrets that are reserved. People seldom mean that, and it can stop every job.
func PullSecretNotices(catalogue *profiles.Catalogue) (notices []string) {
	reserved, _ := catalogue.ReservationsSince(&profiles.Catalogue{})
	reserved = slices.DeleteFunc(reserved, func(r profiles.Reservation) bool { return !r.IsPullSecret })
	for _, group := range groupsOf(reserved) {
		notices = append(notices, group.begins())
	}
	return notices
}

// reservations differ only in their credential, and so share one notice.
type reservations []profiles.Reservation

func groupsOf(all []profiles.Reservation) (groups []reservations) {
	indexOf := map[string]int{}
	for _, r := range all {
		key := fmt.Sprint(r.Profile, r.Namespaces, r.Except, r.IsPrecaution, r.IsFromInvalidText, r.IsPullSecret)
		if _, known := indexOf[key]; !known {
			indexOf[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[indexOf[key]] = append(groups[indexOf[key]], r)
	}
	return groups
}

func (g reservations) begins() string {
	notice := fmt.Sprintf("profile %q reserves %s, so other profiles' pods that use %s are refused",
		g[0].Profile, g.subject(), g.pronoun())
	switch {
	case g[0].IsPrecaution:
		return notice + "; that lasts until the profile is valid, since it may inherit allowed_jobs"
	case g[0].IsPullSecret:
		return notice + "; if a runner or ServiceAccount adds " + g.pronoun() + " to every pod, " + SharePullSecret
	}
	return notice
}

// SharePullSecret is the remedy where a pull secret is reserved, although ordinary pods get it too.
const SharePullSecret = "take it out of this profile, or list it in an ordinary one too"

func (g reservations) ends() string {
	return fmt.Sprintf("profile %q no longer reserves %s, so any job there can use %s",
		g[0].Profile, g.subject(), g.pronoun())
}

// subject names the credentials, and where they are reserved.
func (g reservations) subject() string {
	var names []string
	for _, r := range g {
		names = append(names, fmt.Sprintf("%s %q", r.Kind, r.Name))
	}
	if g[0].IsFromInvalidText {
		names = []string{"the credentials in its invalid text"}
	}
	where := "namespaces " + ListOf(g[0].Namespaces)
	if g[0].Namespaces[0] == "*" {
		where = "every namespace"
	} else if len(g[0].Namespaces) == 1 {
		where = "namespace " + g[0].Namespaces[0]
	}
	if len(g[0].Except) > 0 {
		where += " except " + ListOf(g[0].Except)
	}
	return ListOf(names) + " in " + where
}

func (g reservations) pronoun() string {
	if len(g) == 1 && !g[0].IsFromInvalidText {
		return "it"
	}
	return "them"
}

// ListOf joins the first few names for a message, and counts the rest.
func ListOf(names []string) string {
	if most := 10; len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
