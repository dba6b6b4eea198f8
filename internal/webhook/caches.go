package webhook

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/cluster/pools"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/internal/metrics"
	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// lendCaches takes the claims that an admitted pod wishes for, and returns the verdict on the pod with them. facts are
// those that the first verdict rested on.
func (p *Pods) lendCaches(
	ctx context.Context,
	about subject,
	facts *decide.Facts,
	first decide.Verdict,
) decide.Verdict {
	wishes := first.Shaped.CacheWishes
	pod := about.Again()
	_, isSecondCall := pod.Annotations[profiles.CachesAnnotation]
	borrower := pools.Borrower{
		Token:      pod.Labels[profiles.CacheLoanLabel],
		MayBeACopy: !first.Shaped.Owners.AreKnown(),
		Loans:      mutate.LoansOf(pod),
	}
	// A refusal now would be for the sake of a cache, so the first verdict's word on secrets stands.
	facts.CheckCopy = nil
	facts.Loans = p.Lender.Lend(ctx, borrower, wishes)
	verdict := decide.Mutate(pod, facts)
	cameWithOne := slices.ContainsFunc(wishes, func(wish mutate.CacheWish) bool { return wish.Held != "" })
	if verdict.Refusal != nil && !cameWithOne {
		// It goes without. What it has been lent is freed when no pod appears with that.
		pod, facts.Loans = about.Again(), facts.Loans.Withheld("the pod would be refused if it had the volume")
		verdict = decide.Mutate(pod, facts)
	}
	if !isSecondCall {
		countLoans(verdict.Name, pod)
	}
	return verdict
}

func countLoans(profile string, pod *corev1.Pod) {
	for _, loan := range mutate.LoansOf(pod) {
		if loan.Result != "" {
			metrics.CacheRequests.WithLabelValues(profile, loan.Cache, string(loan.Result)).Inc()
		}
	}
}
