package profiles_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/podtailor/podtailor/pkg/profiles"
)

const guard = "allowed_jobs: [{requesters: [a]}]"

func secretNamed(name string) profiles.Credential {
	return profiles.Credential{Kind: profiles.KindSecret, Name: name}
}

func TestAProfileThatWasNeverValidReservesWhatItNames(t *testing.T) {
	const key = "{A: {secret: key, key: k}}"
	for _, text := range []string{
		"{name: p, extends: {name: guarded}, secrets: " + key + "}",
		"{name: p, " + guard + ", secrets: {B: {secret: other, key: k}}, secrets: " + key + "}",
		"{name: p, " + guard + ", secrets: {A: {secret: other, key: k}, A: {secret: key, key: k}}}",
		"{name: p, " + guard + ", sekrets: " + key + "}",
		"{name: p, " + guard + ", allowed_namespaces: [other], allowed_namespaces: [ci], secrets: " + key + "}",
		"[{name: base, abstract: true, secrets: {}, secrets: " + key + "}, {name: p, extends: base, " + guard + "}]",
	} {
		catalogue := family(text)
		assert.True(t, catalogue.IsReserved(secretNamed("key"), "ci"), text)
		assert.Equal(t, "p", catalogue.ReservedBy(secretNamed("key"), "ci"), text)
	}
	assert.False(t, family("{name: p, sekrets: "+key+"}").IsReserved(secretNamed("key"), "ci"), "nothing guards it")
}

func TestAnAccountsTokensAreReservedWithIt(t *testing.T) {
	catalogue := family("{name: p, service_account: signer, allowed_namespaces: [ci], " + guard + "}")
	for name, want := range map[string]bool{
		"signer-token": true, "signer-token-x7k2p": true, "signer-dockercfg-b2c4d": true,
		"signer": false, "signer-token-cache": false, "signer-dockercfg": false, "other-token": false, "a-signer-token": false,
	} {
		assert.Equal(t, want, catalogue.IsReserved(secretNamed(name), "ci"), name)
		assert.False(t, catalogue.IsReserved(secretNamed(name), "other"), name)
	}
}

func TestWhichReservationsAChangeBeginsAndEnds(t *testing.T) {
	guarded := func(fields string) string { return "{name: g, " + guard + ", service_account: a, " + fields + "}" }
	const inCI = "allowed_namespaces: [ci]"
	describe := func(reservations []profiles.Reservation) string {
		var parts []string
		for _, r := range reservations {
			parts = append(
				parts,
				fmt.Sprint(r.Profile, " ", r.Name, " ", r.Namespaces, strings.Join(r.Except, ","), " ", r.IsPrecaution),
			)
		}
		return strings.Join(parts, "; ")
	}
	for name, c := range map[string]struct{ before, after, begun, ended string }{
		"a new profile":                   {"", guarded(""), "g a [*] false", ""},
		"another field":                   {guarded(inCI), guarded(inCI + ", max_cpu: 1"), "", ""},
		"a rename":                        {guarded(inCI), strings.Replace(guarded(inCI), "name: g", "name: h", 1), "", ""},
		"other namespaces":                {guarded(inCI), guarded("allowed_namespaces: ['team-[ab]', 'x-*']"), "g a [x-* team-[ab]] false", "g a [ci] false"},
		"a glob that covers it":           {guarded(inCI), guarded("allowed_namespaces: ['c*']"), "g a [c*]ci false", ""},
		"allowed_jobs is dropped":         {guarded(inCI), "{name: g, service_account: a}", "", "g a [ci] false"},
		"an open profile gives it too":    {guarded(inCI), "[" + guarded(inCI) + ", {name: o, service_account: a}]", "", "g a [ci] false"},
		"an open profile gives its token": {guarded(inCI), "[" + guarded(inCI) + ", {name: o, mounts: [{path: /t, secret: a-token}]}]", "", "g a-token [ci] false"},
		"the open profile goes":           {"[" + guarded(inCI) + ", {name: o, service_account: a}]", guarded(inCI), "g a [ci] false", ""},
		"a narrower list":                 {guarded(""), guarded(inCI), "", "g a [*]ci false"},
		"an open glob that overlaps":      {guarded("allowed_namespaces: ['ci-*']"), "[" + guarded("allowed_namespaces: ['ci-*']") + ", {name: o, service_account: a, allowed_namespaces: ['*-dev']}]", "", "g a [ci-*-dev] false"},
		"a precaution that becomes meant": {"{name: g, extends: gone, service_account: a}", guarded(""), "g a [*] false", ""},
		"a precaution that ends":          {"{name: g, extends: gone, service_account: a}", "", "", "g a [*] true"},
		"a misspelt parent":               {"", "{name: typo, extends: smal, service_account: a, image_pull_secrets: [b]}", "typo a [*] true", ""},
		"two globs that overlap":          {"", "[{name: b, abstract: true, allowed_namespaces: ['*-prod']}, " + guarded("extends: b, allowed_namespaces: ['ci-*']") + "]", "g a [ci-*-prod] false", ""},
	} {
		t.Run(name, func(t *testing.T) {
			begun, ended := family(c.after).ReservationsSince(family(c.before))
			assert.Equal(t, c.begun, describe(begun))
			assert.Equal(t, c.ended, describe(ended))
		})
	}
}

func TestDeletingABrokenObjectEndsItsReservations(t *testing.T) {
	catalogue := family("{name: g, service_account: a, "+guard+"}", "[")
	account := profiles.Credential{Kind: profiles.KindServiceAccount, Name: "a"}
	before := catalogue.Clone()
	catalogue.Put(labelled("c0", 0, "["))
	catalogue.Follow(before)
	assert.True(t, catalogue.IsReserved(account, "ci"))

	before = catalogue.Clone()
	catalogue.Remove(profiles.SourceID{Kind: profiles.KindConfigMap, Name: "c0"})
	catalogue.Follow(before)
	assert.False(t, catalogue.IsReserved(account, "ci"), "another object's mistake does not keep it")
}
