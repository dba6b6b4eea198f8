package mutate

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// A claim is taken only for a pod that is admitted, and yet the pod's other changes depend on whether it gets one. So
// Apply is first called with no Loans, and lists what the pod wishes for. It is then called on a fresh copy of the pod,
// with the answers.

// CacheWish is one cache of the pod's profile, as it concerns this pod.
type CacheWish struct {
	// Field is such as caches[0].
	Field string
	Cache *profiles.Cache
	// Pool is the one that the pod may borrow from, unless WhyNone is set.
	Pool    profiles.CachePool
	WhyNone string
	// Held is the claim that the pod came with, if it did. It keeps that only if the loan is still good.
	Held string
}

// CacheResult says what a pod got for a cache.
type CacheResult string

// The results. It is empty for a dry run, and for a job that the cache is not for.
const (
	// Hit is a volume that an earlier job has used, and Miss is a new one.
	Hit  CacheResult = "hit"
	Miss CacheResult = "miss"
	// Without is a job that could not be given a volume.
	Without CacheResult = "without"
)

// Loan is what a pod got for one cache.
type Loan struct {
	Cache  string      `json:"cache"`
	Result CacheResult `json:"result,omitempty"`
	// Claim and Pool are set if it got a volume, and WhyNone if it went without.
	Claim   string              `json:"claim,omitempty"`
	Pool    *profiles.CachePool `json:"pool,omitempty"`
	WhyNone string              `json:"why,omitempty"`
}

// Loans answers a pod's wishes.
type Loans struct {
	// Token is on each claim that is lent, and is put on the pod.
	Token string
	// ByCache holds the loans by the names of their caches.
	ByCache map[string]Loan
}

// Withheld returns the answers with which the pod goes without each of these caches, for this reason.
func (l Loans) Withheld(why string) Loans {
	none := Loans{ByCache: map[string]Loan{}}
	for name := range l.ByCache {
		none.ByCache[name] = Loan{Cache: name, Result: Without, WhyNone: why}
	}
	return none
}

// LoansOf reads what admission has noted of a pod's caches. A client may have written that too.
func LoansOf(pod *corev1.Pod) (loans []Loan) {
	if text, isNoted := pod.Annotations[profiles.CachesAnnotation]; isNoted {
		_ = json.Unmarshal([]byte(text), &loans) // Text that cannot be read lists no loan.
	}
	return loans
}

// notedLoan returns what the pod came with a note of, or else a loan of nothing.
func (s *shaping) notedLoan(cache *profiles.Cache) (loan Loan, isNoted bool) {
	for _, noted := range LoansOf(s.pod) {
		if noted.Cache == cache.Name {
			return noted, true
		}
	}
	return Loan{Cache: cache.Name}, false
}

// noteLoans annotates the pod with what it got, and labels it with the token of its claims.
func (s *shaping) noteLoans(loans []Loan) {
	const field, key, label = "caches", profiles.CachesAnnotation, profiles.CacheLoanLabel
	if _, wasNoted := s.pod.Annotations[key]; len(loans) == 0 && !wasNoted {
		return
	}
	text, _ := json.Marshal(loans) // A Loan holds nothing that can fail to encode.
	if s.pod.Annotations[key] != string(text) {
		change := Change{Field: field, What: "annotation " + key, Value: string(text)}
		s.record(change, setKey(annotationsPointer, &s.pod.Annotations, key, string(text)))
	}
	if token := s.Loans.Token; token != "" && s.pod.Labels[label] != token {
		change := Change{Field: field, What: "label " + label, Value: token}
		s.record(change, setKey(labelsPointer, &s.pod.Labels, label, token))
	}
}
