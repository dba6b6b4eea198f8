package admission

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"golang.org/x/time/rate"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/internal/lastuse"
	"github.com/podtailor/podtailor/internal/metrics"
	"github.com/podtailor/podtailor/internal/review"
	"github.com/podtailor/podtailor/internal/secrets"
	"github.com/podtailor/podtailor/internal/store"
	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// liveDeadline ends a read of the API server before the webhook's own timeout does.
const liveDeadline = 4 * time.Second

var errLoading = fmt.Errorf("%w: it is still loading profiles", decide.ErrUndecided)

// Pods answers reviews of pods.
type Pods struct {
	Settings   decide.Settings
	Profiles   *store.Store
	Namespaces *store.Namespaces
	Copies     *secrets.Copies
	Usage      *lastuse.Tracker

	// missChecks limits the live reads for pods that are admitted without the profile they
	// would use: with no profile default, or beside gocdnext, that miss never ends.
	missChecks *rate.Limiter
}

// subject is the pod under review.
type subject struct {
	hook, namespace string
	meta            *metav1.ObjectMeta
	dryRun          bool
}

func (s subject) name() string { return cmp.Or(s.meta.Name, s.meta.GenerateName) }

// The values of the hook label.
const (
	mutateHook   = "mutate"
	validateHook = "validate"
)

// Mutator serves /mutate-pods.
func (p *Pods) Mutator() http.Handler {
	const burst = 5
	p.missChecks = rate.NewLimiter(rate.Every(time.Second), burst)
	return handler[review.Pod]{mutateHook, p.mutate}
}

// Validator serves /validate-pods.
func (p *Pods) Validator() http.Handler { return handler[review.SizedPod]{validateHook, p.validate} }

// mutate acts on CREATE only: a pod's spec is immutable, and patching an update would strand it.
func (p *Pods) mutate(ctx context.Context, request *review.Request[review.Pod], result *outcome) {
	if request.Operation != admissionv1.Create || request.SubResource != "" || !hasPod(request, result) {
		return
	}
	about := subject{mutateHook, request.Namespace, request.Object.Meta(), request.DryRun}
	untouched := request.Object
	verdict := p.judge(ctx, about, func(facts *decide.Facts) decide.Verdict {
		if untouched == nil {
			untouched = request.Again()
		}
		pod := untouched.Typed()
		untouched = nil
		return decide.Mutate(pod, facts)
	})
	if conclude(ctx, about, &verdict, result); verdict.Refusal != nil || verdict.Shaped == nil {
		return
	}
	result.Patch = request.Object.Complete(verdict.Shaped.Patch())
	applied := ""
	if verdict.Profile != nil {
		applied = verdict.Profile.Name + "@" + verdict.Profile.Revision()
		result.Audit = map[string]string{"profile": applied}
	}
	if log := slog.Default().Handler(); len(result.Patch) > 0 && log.Enabled(ctx, slog.LevelInfo) {
		// slog.Info would also walk the stack, for a source line that is never printed.
		line := slog.NewRecord(time.Now(), slog.LevelInfo, "pod shaped", 0)
		line.AddAttrs(slog.String("namespace", about.namespace), slog.String("pod", about.name()), slog.String("profile", applied),
			slog.String("runner", verdict.Runner), slog.Bool("dryRun", about.dryRun))
		_ = log.Handle(ctx, line) // A failure to log must not fail the pod.
	}
}

func (p *Pods) validate(ctx context.Context, request *review.Request[review.SizedPod], result *outcome) {
	isCreate := request.Operation == admissionv1.Create && request.SubResource == ""
	isUpdate := request.Operation == admissionv1.Update && request.OldObject != nil
	if !isCreate && !isUpdate || !hasPod(request, result) {
		return
	}
	pod := request.Object.Typed()
	about := subject{validateHook, request.Namespace, &pod.ObjectMeta, request.DryRun}
	var verdict decide.Verdict
	if isCreate {
		verdict = p.judge(ctx, about, func(facts *decide.Facts) decide.Verdict { return decide.Validate(pod, facts) })
	} else if before := request.OldObject.Typed(); decide.NeedsProfile(before, pod) {
		verdict = p.judge(ctx, about, func(facts *decide.Facts) decide.Verdict { return decide.Update(before, pod, facts) })
	} else {
		verdict = decide.Update(before, pod, nil)
	}
	conclude(ctx, about, &verdict, result)
	if isCreate && !request.DryRun && verdict.Refusal == nil && verdict.Profile != nil {
		p.Usage.Used(verdict.Profile.Name)
	}
}

func hasPod[T any](request *review.Request[T], result *outcome) bool {
	if request.Object == nil || cmp.Or(request.Kind.Kind, "Pod") != "Pod" {
		result.refuse(errors.New("podtailor cannot read the review: it holds no pod"))
		return false
	}
	return true
}

// judge answers from the caches. It asks the API server only when they miss or the pod is about to be refused.
func (p *Pods) judge(ctx context.Context, about subject, verdictOn func(*decide.Facts) decide.Verdict) decide.Verdict {
	if !p.Profiles.Synced() || !p.Namespaces.Synced() {
		return decide.Verdict{Refusal: errLoading}
	}
	namespace, limitRanges := p.Namespaces.Cached(about.namespace)
	var cached decide.Verdict
	usable := !seemsStale(about.meta, namespace, limitRanges)
	if usable {
		cached = verdictOn(p.facts(ctx, p.Profiles.Snapshot(), namespace, limitRanges))
		missed := about.hook == mutateHook && cached.Entry == nil && cached.Name != ""
		if cached.Refusal == nil && (!missed || !p.missChecks.Allow()) {
			return cached
		}
	}

	ctx, cancel := context.WithTimeout(ctx, liveDeadline)
	defer cancel()
	namespace, limitRanges, err := p.Namespaces.Live(ctx, about.namespace)
	snapshot := p.Profiles.Snapshot()
	if err == nil {
		snapshot, err = p.Profiles.Fresh(ctx, soleSource(&cached))
	}
	switch {
	case err == nil:
		return verdictOn(p.facts(ctx, snapshot, namespace, limitRanges))
	case !usable || cached.Refusal != nil:
		cached.Refusal = fmt.Errorf("%w: %w", decide.ErrUndecided, err)
	}
	return cached
}

// seemsStale spots a review that the API server would not have sent if our cache were current.
func seemsStale(pod *metav1.ObjectMeta, namespace *corev1.Namespace, limitRanges []*corev1.LimitRange) bool {
	_, labelled := pod.Labels[profiles.ProfileLabel]
	_, ranged := pod.Annotations[mutate.LimitRangerAnnotation]
	return namespace == nil || !labelled && !decide.IsCI(namespace) || ranged && len(limitRanges) == 0
}

// soleSource returns the one object that a verdict rested on, or nil if others may matter.
func soleSource(verdict *decide.Verdict) *profiles.Source {
	if verdict.Kind != decide.Named || verdict.Profile == nil || verdict.Profile.NeedsCopy() {
		return nil
	}
	return verdict.Entry.Source
}

func (p *Pods) facts(ctx context.Context, snapshot *store.Snapshot, namespace *corev1.Namespace, limitRanges []*corev1.LimitRange) *decide.Facts {
	return &decide.Facts{
		Settings: p.Settings, Profiles: snapshot.Profiles, Namespace: namespace, LimitRanges: limitRanges,
		Earlier: p.Profiles.Earlier,
		CheckCopy: func(profile *profiles.Profile) error {
			return errors.Join(secrets.CheckGlobals(profile, snapshot.Globals), p.Copies.Check(ctx, profile, namespace.Name))
		},
	}
}

func conclude(ctx context.Context, about subject, verdict *decide.Verdict, result *outcome) {
	result.runner, result.overCap, result.Warnings = verdict.Runner, verdict.OverCap, verdict.Warnings
	switch {
	case verdict.Entry != nil:
		result.profile = verdict.Entry.Name
	case verdict.Name != "" && verdict.Kind != decide.Fallback:
		result.profile = metrics.UnknownProfile
	}
	message, reason := "pod refused", ""
	switch {
	case errors.Is(verdict.Refusal, decide.ErrUndecided):
		result.giveUp(verdict.Refusal)
		message = "pod undecided"
	case verdict.Refusal != nil:
		result.refuse(verdict.Refusal)
	case verdict.OverCap:
		message, reason = "pod over a cap admitted", strings.Join(verdict.Warnings, "; ")
	default:
		return
	}
	// Runners show one line of an error.
	result.Message = strings.ReplaceAll(result.Message, "\n", "; ")
	slog.WarnContext(ctx, message, "hook", about.hook, "namespace", about.namespace, "pod", about.name(),
		"profile", result.profile, "runner", result.runner, "reason", cmp.Or(reason, result.Message), "dryRun", about.dryRun)
}
