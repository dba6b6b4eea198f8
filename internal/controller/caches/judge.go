package caches

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/cluster/pools"
	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// awaitPod is how long a claim stays lent to a pod that has not appeared.
const awaitPod = 2 * time.Minute

type action int

const (
	leave action = iota
	// free makes the claim idle, and discard deletes it.
	free
	discard
	// unprotect lets a deletion finish, and recreate makes the claim anew for a pod that is waiting for it.
	unprotect
	recreate
)

// verdict is what to do under one name.
type verdict struct {
	action action
	// reason says why it is discarded.
	reason string
	// holder is the pod that has the claim, or had it last. It is nil if none is known.
	holder *pools.User
}

// judge decides what is to become of a claim. It calls nothing.
func judge(slot pools.Slot, catalogue *profiles.Catalogue, now time.Time) verdict {
	active := slices.DeleteFunc(slices.Clone(slot.Users), func(user *pools.User) bool { return !user.IsActive(now) })
	switch claim := slot.Claim; {
	case claim == nil:
		return judgeMissing(slot.Name, active, now)
	case !claim.IsOurs:
		return verdict{}
	case claim.DeletionTimestamp != nil:
		return judgeTerminating(slot)
	case len(active) > 0:
		return judgeHeld(claim, active, now)
	case claim.IsLent:
		return judgeReturned(slot, now)
	}
	cache, isGone := pools.CacheOf(slot.Claim.Pool, catalogue)
	if isGone {
		return verdict{action: discard, reason: "removed"}
	}
	if reason := slot.Claim.WhyUnfit(cache, now); reason != "" {
		return verdict{action: discard, reason: reason}
	}
	return verdict{}
}

// judgeMissing finds the pod that is waiting for a claim which was replaced, or which someone deleted.
func judgeMissing(name string, active []*pools.User, now time.Time) verdict {
	// The watch can show a new pod a moment before its new claim.
	const lag = 5 * time.Second
	if len(active) != 1 {
		return verdict{}
	}
	holder := active[0]
	if holder.IsGone || holder.Claim(name).Pool == nil || now.Sub(holder.CreationTimestamp.Time) < lag {
		return verdict{}
	}
	return verdict{action: recreate, holder: holder}
}

// judgeTerminating lets a claim go that only finished pods are keeping. Kubernetes waits for those to be deleted.
func judgeTerminating(slot pools.Slot) verdict {
	isKept := false
	for _, user := range slot.Users {
		if user.IsScheduled && !user.IsGone && !user.HasFinished {
			return verdict{}
		}
		isKept = isKept || user.IsScheduled && !user.IsGone
	}
	if isKept && slot.Claim.IsProtected() {
		return verdict{action: unprotect}
	}
	return verdict{}
}

// judgeHeld leaves a claim to its pod, unless its volume is all that keeps that pod from a node.
func judgeHeld(claim *pools.Claim, active []*pools.User, now time.Time) verdict {
	holder := active[0]
	isOnlyUser := len(active) == 1 && holder.Token == claim.Token && holder.Claim(claim.Name).Pool != nil
	hasWaited := now.Sub(holder.MisplacedSince) >= podlife.MisplacedFor &&
		now.Sub(claim.CreationTimestamp.Time) >= podlife.MisplacedFor
	if isOnlyUser && holder.IsMisplaced && hasWaited && claim.Phase == corev1.ClaimBound {
		return verdict{action: discard, reason: "misplaced", holder: holder}
	}
	return verdict{}
}

// judgeReturned judges a claim that is lent, and that no pod is using.
func judgeReturned(slot pools.Slot, now time.Time) verdict {
	claim := slot.Claim
	at := slices.IndexFunc(slot.Users, func(user *pools.User) bool { return user.Token == claim.Token })
	switch {
	case at < 0 && (now.Sub(claim.Since) < awaitPod || now.Sub(slot.WatchedSince) < awaitPod):
		// A pod that was deleted by force just before the watch began may still be stopping.
		return verdict{}
	case at < 0 && claim.Since.Before(slot.WatchedSince):
		// Its pod may have come and gone before the watch began.
		return verdict{action: discard, reason: "unseen"}
	case at < 0:
		return verdict{action: free}
	}
	v := verdict{action: discard, holder: slot.Users[at]}
	// A pod that was deleted by force may have started after its last status.
	mayHaveRun := v.holder.HasRun || v.holder.MayRun && v.holder.IsScheduled
	switch {
	case v.holder.WentUnseen || v.holder.HasFinished && v.holder.MayRun && !v.holder.WasCutOff():
		v.reason = "unseen"
	case mayHaveRun && v.holder.WasCutOff():
		v.reason = string(v.holder.Ending)
	case mayHaveRun && claim.Pool.Docker && !v.holder.Claim(claim.Name).StoppedCleanly:
		v.reason = "daemon-killed"
	default:
		v.action = free
	}
	return v
}
