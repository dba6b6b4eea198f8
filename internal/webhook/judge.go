package webhook

import (
	"context"
	"errors"
	"fmt"
	"sync"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/validate"
)

// judge returns the verdict on a pod. It answers from the caches, and asks the API server only when they miss or the
// pod is about to be refused. So it may call verdictOn twice.
func (p *Pods) judge(ctx context.Context, about subject, verdictOn func(*decide.Facts) decide.Verdict) decide.Verdict {
	if !p.Profiles.Synced() || !p.Namespaces.Synced() {
		return decide.Verdict{Refusal: errLoading}
	}
	namespace, limitRanges := p.Namespaces.Cached(about.Namespace)
	var cached decide.Verdict
	deadline := liveDeadline
	usable := !seemsStale(&about.Object.ObjectMeta, namespace, limitRanges)
	if usable {
		cached = verdictOn(p.facts(ctx, about, p.Profiles.Snapshot(), namespace, limitRanges))
		missed := about.hook == mutateHook && cached.Entry == nil && cached.Name != ""
		if errors.Is(cached.Refusal, errBusy) {
			return cached
		}
		if cached.Refusal == nil {
			if !missed {
				return cached
			}
			mayCheck := p.missChecks.Allow()
			if !mayCheck {
				return cached
			}
			deadline = missDeadline
		}
	}

	ctx, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	namespace, limitRanges, err := p.Namespaces.Live(ctx, about.Namespace)
	snapshot := p.Profiles.Snapshot()
	if err == nil {
		snapshot, err = p.Profiles.Fresh(ctx, soleSource(&cached))
	}
	switch {
	case err == nil:
		return p.judgeAfresh(ctx, about, p.facts(ctx, about, snapshot, namespace, limitRanges), verdictOn)
	case !usable || cached.Refusal != nil:
		cached.Refusal = fmt.Errorf("%w: %w", decide.ErrUndecided, err)
	}
	return cached
}

// judgeAfresh returns the verdict on facts that were just read from the API server. It reads the classes too, but only
// if the verdict turns out to need them. Every final refusal of judge is made here, so this is where suggestions are
// added.
func (p *Pods) judgeAfresh(
	ctx context.Context,
	about subject,
	facts *decide.Facts,
	verdictOn func(*decide.Facts) decide.Verdict,
) decide.Verdict {
	var err error
	facts.Classes = sync.OnceValue(func() (classes validate.Classes) {
		classes, err = p.Classes.Live(ctx)
		return classes
	})
	verdict := verdictOn(facts)
	switch {
	case verdict.Refusal == nil:
	case err != nil:
		verdict.Refusal = fmt.Errorf("%w: %w", decide.ErrUndecided, err)
	case about.Operation != admissionv1.Create:
		verdict.Suggest(nil, facts)
	case about.hook == mutateHook:
		verdict.Suggest(about.Again(), facts) // The verdict has changed the pod.
	default:
		verdict.Suggest(about.Object, facts)
	}
	return verdict
}

// seemsStale reports whether the review itself shows that our cache is behind: the namespace is
// missing, it lacks the label without which we would not be called, or it lacks a LimitRange that has acted.
func seemsStale(pod *metav1.ObjectMeta, namespace *corev1.Namespace, limitRanges []*corev1.LimitRange) bool {
	_, labelled := pod.Labels[profiles.ProfileLabel]
	_, ranged := pod.Annotations[mutate.LimitRangerAnnotation]
	return namespace == nil || !labelled && !decide.IsCI(namespace) || ranged && len(limitRanges) == 0
}

// soleSource returns the one object that a verdict rested on, or nil if others may matter.
func soleSource(verdict *decide.Verdict) *profiles.Source {
	if verdict.Kind != decide.Named || verdict.Profile == nil {
		return nil
	}
	if verdict.Profile.NeedsCopy() || verdict.RestsOnOthers() || len(verdict.Entry.Extends()) > 0 {
		return nil
	}
	return verdict.Entry.Source
}

func (p *Pods) facts(
	ctx context.Context,
	about subject,
	snapshot *cluster.Snapshot,
	namespace *corev1.Namespace,
	limitRanges []*corev1.LimitRange,
) *decide.Facts {
	return &decide.Facts{
		Settings:    p.Settings,
		Profiles:    snapshot.Profiles,
		Revision:    snapshot.Revision,
		Namespace:   namespace,
		LimitRanges: limitRanges,
		Requester:   about.UserInfo.Username,
		Sizes:       p.Sizes,
		Earlier:     p.Profiles.Earlier,
		Classes:     func() validate.Classes { return p.Classes.Cached() },
		CheckCopy: func(profile *profiles.Profile) error {
			return errors.Join(snapshot.Globals.Check(profile), p.CheckCopy(ctx, profile, namespace.Name))
		},
	}
}
