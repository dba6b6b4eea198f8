// Package caches takes back the claims that jobs have borrowed, and deletes those that are not to be lent again.
package caches

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/cluster/pools"
	"github.com/podtailor/podtailor/internal/metrics"
	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Run keeps the pools until ctx ends. Only the leader calls it, with the profiles loaded. Every write is conditional,
// so a second leader does no harm.
func Run(ctx context.Context, watch *pools.Watch, catalogue func() *profiles.Catalogue) {
	// A round looks at every claim, so a busy fleet's changes are taken a few at a time.
	const soonest, latest = 200 * time.Millisecond, time.Second
	k := keeper{watch.API}
	failures := map[string]time.Time{}
	for kube.Sleep(ctx, soonest) {
		k.round(ctx, watch.Slots(), catalogue(), failures)
		watch.Changed.Wait(ctx, latest)
	}
}

type keeper struct{ api pools.API }

// round acts on each slot that calls for it. failures holds when each last failed, so that a lasting fault, such as a
// full quota, is tried and logged only now and then.
func (k keeper) round(
	ctx context.Context,
	slots []pools.Slot,
	catalogue *profiles.Catalogue,
	failures map[string]time.Time,
) {
	const atOnce, mostInARound, pause = 4, 200, 5 * time.Second
	now := time.Now()
	maps.DeleteFunc(failures, func(_ string, at time.Time) bool { return now.Sub(at) > pause })
	type task struct {
		pools.Slot
		verdict
	}
	var tasks []task
	for _, slot := range slots {
		if v := judge(slot, catalogue, now); v.action != leave && failures[slot.String()].IsZero() {
			tasks = append(tasks, task{slot, v})
		}
	}
	// Jobs are waiting for the rest, so the deletion of thousands of idle claims comes last.
	slices.SortStableFunc(tasks, func(a, b task) int { return cmp.Compare(a.lateness(), b.lateness()) })
	tasks = tasks[:min(len(tasks), mostInARound)]
	results := make([]error, len(tasks))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, t := range tasks {
		group.Go(func() error {
			results[i] = k.act(ctx, t.Slot, t.verdict)
			return nil
		})
	}
	_ = group.Wait() // The errors are in results.
	for i, err := range results {
		if err != nil && !pools.HasChanged(err) && ctx.Err() == nil {
			failures[tasks[i].String()] = now
			slog.Error("cannot keep the claim of a cache", "claim", tasks[i].String(), "error", err)
		}
	}
}

func (v verdict) lateness() int {
	if v.action == discard && v.holder == nil {
		return 1
	}
	return 0
}

func (k keeper) act(ctx context.Context, slot pools.Slot, v verdict) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if isSafe, err := k.isStillSo(ctx, slot, v); !isSafe {
		return err
	}
	switch claim := slot.Claim; v.action {
	case recreate:
		return k.api.Create(ctx, *v.holder.Claim(slot.Name).Pool, slot.Name, v.holder.Token)
	case unprotect:
		return k.api.Unprotect(ctx, claim)
	case discard:
		err := k.api.Delete(ctx, claim)
		if err == nil {
			metrics.CacheDiscards.WithLabelValues(v.reason).Inc()
			slog.Info(
				"cache discarded",
				"claim",
				slot.String(),
				"profile",
				claim.Pool.Profile,
				"cache",
				claim.Pool.Cache,
				"project",
				claim.Pool.Project,
				"reason",
				v.reason,
			)
		}
		return err
	default:
		state := claim.State
		state.IsLent, state.Since = false, time.Now().UTC()
		if v.holder != nil && v.holder.HasRun {
			state.Jobs++
		}
		_, err := k.api.SetState(ctx, claim, state)
		return err
	}
}

// isStillSo asks the API server where the verdict rests on something that a watch which lags could have wrong: that a
// loan has no pod, or that its pod has no node.
func (k keeper) isStillSo(ctx context.Context, slot pools.Slot, v verdict) (bool, error) {
	claim := slot.Claim
	isAbsent := claim != nil && claim.IsLent && v.holder == nil && v.action != unprotect
	isMisplaced := v.action == discard && v.holder != nil && v.holder.IsMisplaced
	if !isAbsent && !isMisplaced {
		return true, nil
	}
	pods, err := k.api.Holders(ctx, claim.Namespace, claim.Token)
	contradicts := func(pod corev1.Pod) bool {
		user := pools.UserOf(&pod)
		namesIt := user.Use != nil &&
			slices.ContainsFunc(user.Claims, func(c pools.UsedClaim) bool { return c.Name == claim.Name })
		return namesIt && (isAbsent || !podlife.IsKeptByAVolume(&pod))
	}
	return err == nil && !slices.ContainsFunc(pods, contradicts), err
}
