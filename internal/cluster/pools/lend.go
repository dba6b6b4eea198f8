package pools

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/pkg/mutate"
)

const (
	// patience is how long a pod waits for all its claims, before it goes without those that it has not got.
	patience = time.Second
	// secondCallWithin bounds the age of a loan that a pod can arrive with. The API server gives up on a request by
	// then.
	secondCallWithin = time.Minute
)

// Lender lends claims to the pods that are being admitted. It is safe for concurrent use.
type Lender struct {
	*Watch

	mu sync.Mutex
	// tried holds the writes that this replica has just begun. Until the watch shows their results, another pod would
	// only try the same and lose.
	tried map[attempt]time.Time
}

// attempt is a write to a claim in one state, or for "" its creation.
type attempt struct {
	claim cache.ObjectName
	state string
}

// NewLender returns a Lender of the watch's claims.
func NewLender(watch *Watch) *Lender { return &Lender{Watch: watch, tried: map[attempt]time.Time{}} }

// Borrower is the pod that wishes for caches.
type Borrower struct {
	// Token is the one that it came with, if any.
	Token string
	// MayBeACopy is set if the pod does not show whether its claims came from us or from its creator.
	MayBeACopy bool
	// Loans are those that it came with.
	Loans []mutate.Loan
}

// Lend answers each wish for which the pod may have a claim. It never fails: the pod then goes without.
func (l *Lender) Lend(ctx context.Context, pod Borrower, wishes []mutate.CacheWish) mutate.Loans {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	loans := mutate.Loans{ByCache: map[string]mutate.Loan{}}
	s := &lending{Lender: l, pod: pod, token: rand.Text()}
	for _, wish := range wishes {
		if wish.WhyNone != "" {
			continue
		}
		loan, err := s.answer(ctx, wish)
		if err != nil {
			loan = mutate.Loan{Cache: wish.Cache.Name, Result: mutate.Without, WhyNone: describe(err)}
			slog.InfoContext(ctx, "job goes without a cache", "namespace", wish.Pool.Namespace,
				"profile", wish.Pool.Profile, "cache", wish.Cache.Name, "project", wish.Pool.Project, "reason", err)
		} else if wish.Held == "" {
			loans.Token = s.token
		}
		loans.ByCache[wish.Cache.Name] = loan
	}
	return loans
}

// lending is the state of one Lend.
type lending struct {
	*Lender
	pod   Borrower
	token string
	// companion is the last token of the claim that the pod took before. Claims that served one pod are on one node.
	companion string
}

var (
	errBusy     = errors.New("all the volumes of its pool are in use")
	errAwaited  = errors.New("another pod is waiting for its volume to be replaced, which comes first")
	errNotYours = errors.New("the volume that it came with is not lent to it")
)

func (s *lending) answer(ctx context.Context, wish mutate.CacheWish) (mutate.Loan, error) {
	switch a := s.areaOf(wish.Pool.Namespace); {
	case a == nil:
		return mutate.Loan{}, errors.New(decide.OutOfCacheScope)
	case wish.Held != "":
		return s.confirm(ctx, wish)
	case !s.hasLoaded(a):
		return mutate.Loan{}, errors.New("podtailor has not been able to list the claims, pods and storage classes")
	case !s.hasClass(wish.Pool.StorageClass) && wish.Pool.StorageClass == "":
		return mutate.Loan{}, errors.New("it has no storage_class, and the cluster has no default one")
	case !s.hasClass(wish.Pool.StorageClass):
		return mutate.Loan{}, fmt.Errorf("its storage class %s does not exist", wish.Pool.StorageClass)
	}
	return s.take(ctx, wish)
}

// describe words an error for the pod's creator.
func describe(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "the API server took over a second"
	}
	return fmt.Sprintf("%.200s", err)
}

// take takes the pool's most recently used idle claim, or else creates one.
func (s *lending) take(ctx context.Context, wish mutate.CacheWish) (mutate.Loan, error) {
	loan := mutate.Loan{Cache: wish.Cache.Name, Result: mutate.Miss, Pool: &wish.Pool}
	idle, vacant := s.survey(wish)
	for _, claim := range idle {
		if !s.isFirstToTry(attempt{cache.MetaObjectToName(claim), claim.stateText}) {
			continue
		}
		taken, err := s.SetState(
			ctx,
			claim,
			State{Token: s.token, IsLent: true, Since: time.Now().UTC(), Jobs: claim.Jobs},
		)
		if HasChanged(err) || err == nil && (taken.DeletionTimestamp != nil || !taken.IsOurs) {
			continue
		}
		if claim.Jobs > 0 {
			loan.Result = mutate.Hit
		}
		loan.Claim, s.companion = claim.Name, claim.Token
		return loan, err
	}
	if len(vacant) > 0 && s.isClaimAwaited(wish.Pool.Namespace) {
		// Under a tight quota, a new claim would take the room that the replacement needs.
		return loan, errAwaited
	}
	for _, name := range vacant {
		if !s.isFirstToTry(attempt{claim: name}) {
			continue
		}
		err := s.Create(ctx, wish.Pool, name.Name, s.token)
		if apierrors.IsAlreadyExists(err) {
			continue
		}
		if err != nil {
			s.forget(attempt{claim: name})
		}
		loan.Claim = name.Name
		return loan, err
	}
	return loan, errBusy
}

// survey returns the pool's claims that can be lent, the best first, and the names under which there is none.
func (s *lending) survey(wish mutate.CacheWish) (idle []*Claim, vacant []cache.ObjectName) {
	now := time.Now()
	isActive := func(user *User) bool { return user.IsActive(now) }
	for number := range wish.Cache.MostVolumes() {
		name := cache.NewObjectName(wish.Pool.Namespace, wish.Pool.ClaimName(number))
		switch claim := s.claim(name); {
		// A pod may be waiting for its claim to be made anew under that name.
		case slices.ContainsFunc(s.usersOf(name), isActive):
		case claim == nil:
			vacant = append(vacant, name)
		case claim.IsOurs && !claim.IsLent && claim.DeletionTimestamp == nil && claim.WhyUnfit(wish.Cache, now) == "":
			idle = append(idle, claim)
		}
	}
	rank := func(claim *Claim) int {
		switch {
		case claim.Token == s.companion:
			return 0
		case claim.Jobs > 0:
			return 1
		}
		return 2
	}
	slices.SortFunc(idle, func(a, b *Claim) int { return cmp.Or(rank(a)-rank(b), b.Since.Compare(a.Since)) })
	return idle, vacant
}

// isFirstToTry notes an attempt, and reports whether no other pod has just made it.
func (l *Lender) isFirstToTry(a attempt) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.tried, func(_ attempt, at time.Time) bool { return time.Since(at) > patience })
	if _, isTried := l.tried[a]; isTried {
		return false
	}
	l.tried[a] = time.Now()
	return true
}

func (l *Lender) forget(a attempt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.tried, a)
}

// confirm lets a pod keep the claim that it came with, if it has just been lent that, and no stored pod has it. Another
// replica may have lent it a moment ago, so this asks the API server.
func (s *lending) confirm(ctx context.Context, wish mutate.CacheWish) (mutate.Loan, error) {
	loan := s.pod.Loans[slices.IndexFunc(s.pod.Loans, func(l mutate.Loan) bool { return l.Cache == wish.Cache.Name })]
	stored, err := s.Client.CoreV1().
		PersistentVolumeClaims(wish.Pool.Namespace).
		Get(ctx, wish.Held, metav1.GetOptions{})
	if err != nil {
		return loan, err
	}
	claim := Read(stored)
	isCurrent := claim.IsOurs && claim.IsLent && claim.Token == s.pod.Token &&
		time.Since(claim.Since) < secondCallWithin
	hadThisToken := func(user *User) bool { return user.Token == claim.Token }
	isHeld := slices.ContainsFunc(s.usersOf(cache.MetaObjectToName(claim)), hadThisToken)
	if isCurrent && !isHeld && s.pod.MayBeACopy {
		holders, err := s.Holders(ctx, claim.Namespace, claim.Token)
		if err != nil {
			return loan, err
		}
		isHeld = len(holders) > 0
	}
	if !isCurrent || isHeld || claim.DeletionTimestamp != nil || claim.Pool.Arch != wish.Pool.Arch {
		return loan, errNotYours
	}
	return loan, nil
}
