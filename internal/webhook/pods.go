package webhook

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

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/cluster/pools"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/internal/metrics"
	"github.com/podtailor/podtailor/internal/usage/sizing"
	"github.com/podtailor/podtailor/internal/webhook/review"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
	"github.com/podtailor/podtailor/pkg/validate"
)

// liveDeadline ends a read of the API server before the webhook's own timeout does.
const liveDeadline = 4 * time.Second

// missDeadline bounds the search for a profile that is not in the cache, when the pod can be admitted without it.
const missDeadline = 500 * time.Millisecond

var (
	errLoading = fmt.Errorf("%w: it is still loading profiles", decide.ErrUndecided)
	errNoPod   = errors.New("podtailor cannot read the review: it holds no pod")
)

// ProfileCache is what the hooks need of a cluster.Store.
type ProfileCache interface {
	Synced() bool
	Snapshot() *cluster.Snapshot
	Fresh(ctx context.Context, only *profiles.Source) (*cluster.Snapshot, error)
	Earlier(name string) []*profiles.Entry
}

// NamespaceCache is what the hooks need of cluster.Namespaces.
type NamespaceCache interface {
	Synced() bool
	Cached(name string) (*corev1.Namespace, []*corev1.LimitRange)
	Live(ctx context.Context, name string) (*corev1.Namespace, []*corev1.LimitRange, error)
}

// ClassCache is what the hooks need of cluster.Classes.
type ClassCache interface {
	Cached() validate.Classes
	Live(ctx context.Context) (validate.Classes, error)
}

// PodOptions are what reviews of pods depend on.
type PodOptions struct {
	Settings   decide.Settings
	Profiles   ProfileCache
	Namespaces NamespaceCache
	Classes    ClassCache
	Owners     cluster.Owners
	// Sizes is nil without a collector.
	Sizes  sizing.Sizes
	Lender *pools.Lender
	// CheckCopy says why the profile's secrets cannot be copied to the namespace.
	CheckCopy func(ctx context.Context, profile *profiles.Profile, namespace string) error
	// OnUse is called with the profile of each pod that is really created.
	OnUse func(profile string)
}

// Pods answers reviews of pods.
type Pods struct {
	PodOptions
	// missChecks limits how often we ask the API server whether a profile that is not in the cache exists after
	// all, for a pod that is admitted without it. A cluster with no profile default misses on every such pod.
	missChecks       *rate.Limiter
	reviews, patches lane
}

// NewPods returns both pod hooks.
func NewPods(options PodOptions) *Pods {
	const burst = 5
	return &Pods{options, rate.NewLimiter(rate.Every(time.Second), burst), newLane(), newLane()}
}

// subject is the pod under review.
type subject struct {
	hook string
	*review.Request[corev1.Pod]
}

// logged names the pod, and the job behind it, in a log line.
func (s subject) logged() slog.Attr {
	fields := []slog.Attr{
		slog.String("namespace", s.Namespace),
		slog.String("pod", cutShort(cmp.Or(s.Object.Name, s.Object.GenerateName))),
	}
	origin := runners.OriginOf(s.Object)
	optional := [...]slog.Attr{
		slog.String("project", origin.Project),
		slog.String("job", origin.Job),
		slog.String("url", origin.URL),
	}
	for _, field := range optional {
		if field.Value.String() != "" {
			fields = append(fields, field)
		}
	}
	return slog.GroupAttrs("", fields...)
}

// The values of the hook label.
const (
	mutateHook   = "mutate"
	validateHook = "validate"
	profilesHook = "profiles"
)

// Mutator serves /mutate-pods.
func (p *Pods) Mutator() http.Handler { return handler[corev1.Pod]{mutateHook, p.reviews, p.mutate} }

// Validator serves /validate-pods.
func (p *Pods) Validator() http.Handler {
	return handler[corev1.Pod]{validateHook, p.reviews, p.validate}
}

// mutate answers with the patch that shapes a new pod, or that strips a Binding's profile label. It leaves updates
// alone: most of a pod's spec is immutable, so a patch would make them fail.
func (p *Pods) mutate(ctx context.Context, request *review.Request[corev1.Pod], result *outcome) {
	if request.Kind.Kind == "Binding" && request.Object != nil {
		stripBinding(&request.Object.ObjectMeta, result) // Its metadata decodes as a pod's.
		return
	}
	if request.Operation != admissionv1.Create || request.SubResource != "" {
		return
	}
	if !hasPod(request) {
		result.refuse(errNoPod)
		return
	}
	about := subject{mutateHook, request}
	var pod *corev1.Pod
	reserved := false
	reserve := func(size int) error {
		// A second verdict must not wait for the room that the first still holds.
		if reserved || size <= large {
			return nil
		}
		reserved = true
		return p.patches.enter(ctx, int64(size), result)
	}
	var lastFacts *decide.Facts
	verdict := p.judge(ctx, about, func(facts *decide.Facts) decide.Verdict {
		lastFacts = facts
		if pod == nil {
			pod = request.Object
		} else {
			pod = request.Again() // The first verdict has changed the pod.
		}
		facts.Reserve = reserve
		return decide.Mutate(pod, facts)
	})
	if verdict.Refusal == nil && verdict.Shaped != nil && len(verdict.Shaped.CacheWishes) > 0 && !about.IsDryRun() {
		verdict = p.lendCaches(ctx, about, lastFacts, verdict)
	}
	conclude(ctx, about, &verdict, result)
	if verdict.Refusal != nil || verdict.Shaped == nil {
		return
	}
	result.Patch = request.CompletePatch(verdict.Shaped.Patch())
	applied := ""
	if verdict.Profile != nil {
		applied = pod.Annotations[profiles.AppliedAnnotation]
		result.Audit = map[string]string{"profile": applied}
	}
	if len(result.Patch) > 0 {
		slog.InfoContext(ctx, "pod shaped", about.logged(),
			"profile", applied, "runner", verdict.Runner, "dryRun", about.IsDryRun())
	}
}

func (p *Pods) validate(ctx context.Context, request *review.Request[corev1.Pod], result *outcome) {
	pod, before := request.Object, request.OldObject
	isCreate := request.Operation == admissionv1.Create && request.SubResource == ""
	isUpdate := request.Operation == admissionv1.Update && before != nil
	if !isCreate && !isUpdate {
		return
	}
	if !hasPod(request) {
		result.refuse(errNoPod)
		return
	}
	about := subject{validateHook, request}
	var verdict decide.Verdict
	switch {
	case isCreate:
		verdict = p.judge(ctx, about, func(facts *decide.Facts) decide.Verdict { return decide.Validate(pod, facts) })
	case decide.NeedsProfile(before, pod):
		verdict = p.judge(ctx, about, func(facts *decide.Facts) decide.Verdict {
			facts.IsManaged = func(pod *corev1.Pod) (bool, error) { return p.Owners.IsManaged(ctx, pod) }
			return decide.Update(before, pod, facts)
		})
	default:
		verdict = decide.Update(before, pod, nil)
		verdict.Suggest(nil, &decide.Facts{Settings: p.Settings})
	}
	conclude(ctx, about, &verdict, result)
	if isCreate && !about.IsDryRun() && verdict.Refusal == nil && verdict.Profile != nil {
		p.OnUse(verdict.Profile.Name)
	}
}

func hasPod(request *review.Request[corev1.Pod]) bool {
	return request.Object != nil && cmp.Or(request.Kind.Kind, "Pod") == "Pod"
}

// conclude turns a verdict into the outcome. It logs a pod that is refused, undecided, over a cap or failing a trial.
func conclude(ctx context.Context, about subject, verdict *decide.Verdict, result *outcome) {
	result.runner = verdict.Runner
	result.overCap = verdict.IsOverCap()
	result.Warnings = verdict.Warnings
	switch {
	case verdict.Entry != nil:
		result.profile = verdict.Entry.Name
	case verdict.Name != "" && verdict.Kind != decide.Fallback:
		result.profile = metrics.UnknownProfile
	}
	log := func(message, reason string) {
		attributes := []slog.Attr{
			slog.String("hook", about.hook),
			about.logged(),
			slog.String("profile", result.profile),
			slog.String("runner", result.runner),
			slog.String("reason", cutShort(reason)),
			slog.Bool("dryRun", about.IsDryRun()),
		}
		if reservers := verdict.Reservers(); len(reservers) > 0 {
			attributes = append(attributes, slog.String("reservedBy", decide.ListOf(reservers)))
		}
		slog.LogAttrs(ctx, slog.LevelWarn, message, attributes...)
	}
	if verdict.Refusal == nil {
		if verdict.IsOverCap() {
			log("pod over a cap admitted", strings.Join(verdict.Warnings, "; "))
		}
		if len(verdict.Trial) > 0 {
			metrics.TrialFailures.WithLabelValues(result.profile, result.runner).Inc()
			log("pod failed a trial", verdict.TrialReason())
		}
		return
	}
	message := "pod refused"
	if errors.Is(verdict.Refusal, decide.ErrUndecided) {
		result.giveUp(verdict.Refusal)
		message = "pod undecided"
	} else {
		result.refuse(verdict.Refusal)
	}
	// Runners show one line of an error.
	result.Message = strings.ReplaceAll(result.Message, "\n", "; ")
	log(message, result.Message)
}
