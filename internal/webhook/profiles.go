package webhook

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"time"

	"github.com/goccy/go-json/jsontext"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/internal/webhook/review"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Profiles answers reviews of the ConfigMaps and Secrets that hold profiles.
type Profiles struct{ ProfileOptions }

// ProfileOptions are what reviews of profiles depend on.
type ProfileOptions struct {
	Settings decide.Settings
	Profiles ProfileCache
	// Namespaces returns the cached namespaces, whose default profiles a write may take away.
	Namespaces func() []*corev1.Namespace
	// OnWrite is called with each write that is allowed.
	OnWrite func(write cluster.WriteID, user string)
}

// NewProfiles returns the profile hook.
func NewProfiles(options ProfileOptions) *Profiles { return &Profiles{options} }

// Validator serves /validate-profiles.
func (p *Profiles) Validator() http.Handler {
	return handler[jsontext.Value]{profilesHook, newLane(), p.validate}
}

// written is a ConfigMap or Secret in a review.
type written struct {
	metav1.ObjectMeta
	text   map[string]string
	binary map[string][]byte
	// read parses it, and returns nil if it holds no profiles.
	read func() *profiles.Source
}

// errNotWellFormed stands in for the decoder's own error, which could quote a Secret.
var errNotWellFormed = errors.New("podtailor cannot read the review: it holds no well-formed ConfigMap or Secret")

func decodeWritten(kind string, raw *jsontext.Value) (*written, error) {
	var configMap corev1.ConfigMap
	var secret corev1.Secret
	switch {
	case raw == nil:
		return &written{read: func() *profiles.Source { return nil }}, nil
	case kind == profiles.KindConfigMap:
		if err := kubejson.Unmarshal(*raw, &configMap); err != nil {
			return nil, errNotWellFormed
		}
		return &written{
			ObjectMeta: configMap.ObjectMeta,
			text:       configMap.Data,
			binary:     configMap.BinaryData,
			read:       func() *profiles.Source { return profiles.FromConfigMap(&configMap) },
		}, nil
	case kind == profiles.KindSecret:
		if err := kubejson.Unmarshal(*raw, &secret); err != nil {
			return nil, errNotWellFormed
		}
		return &written{
			ObjectMeta: secret.ObjectMeta,
			binary:     secret.Data,
			read:       func() *profiles.Source { return profiles.FromSecret(&secret) },
		}, nil
	}
	return nil, errNotWellFormed
}

func (w *written) hasSameProfiles(other *written) bool {
	return w.Labels[profiles.SourceLabel] == other.Labels[profiles.SourceLabel] &&
		maps.Equal(w.text, other.text) && maps.EqualFunc(w.binary, other.binary, bytes.Equal)
}

func (p *Profiles) validate(ctx context.Context, request *review.Request[jsontext.Value], result *outcome) {
	now, err := decodeWritten(request.Kind.Kind, request.Object)
	before, oldErr := decodeWritten(request.Kind.Kind, request.OldObject)
	err = cmp.Or(err, oldErr)
	if err != nil {
		result.refuse(err)
		return
	}
	id := profiles.SourceID{Kind: request.Kind.Kind, Name: cmp.Or(now.Name, before.Name)}
	found, err := p.examine(ctx, id, now.read, result.turnsEnd)
	if err != nil {
		result.giveUp(errBusy)
		return
	}
	// An invalid object may have been stored while we were down. An update that leaves its
	// profiles as they are, such as removing a finalizer, must still pass.
	if refusal := found.Refusal(); refusal != nil && !now.hasSameProfiles(before) {
		result.refuse(refusal)
		faults := len(found.Invalid) + len(found.Broken)
		slog.WarnContext(ctx, "profile write refused",
			"source", id.String(), "faults", faults, "dryRun", request.IsDryRun())
		return
	}
	result.Warnings = found.Warnings()
	if request.IsDryRun() {
		return
	}
	write := cluster.WriteID{UID: before.UID, Replaces: before.ResourceVersion}
	if request.Operation != admissionv1.Delete {
		write.UID = now.UID
		write.Content = cluster.FingerprintOf(&now.ObjectMeta, now.text, now.binary)
	}
	p.OnWrite(write, request.UserInfo.Username)
}

// examine judges a write by the cached profiles. If the verdict depends on other objects, it judges again by fresh
// ones, since an ancestor or heir may have been written a moment ago.
func (p *Profiles) examine(
	ctx context.Context,
	id profiles.SourceID,
	read func() *profiles.Source,
	deadline time.Time,
) (found *decide.WriteVerdict, err error) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	inTurn := func(work func()) error {
		done, err := cluster.TurnToParse(ctx)
		if err == nil {
			defer done()
			work()
		}
		return err
	}
	var source *profiles.Source
	judgeBy := func(known *cluster.Snapshot) {
		facts := &decide.WriteFacts{Settings: p.Settings}
		if known != nil {
			facts.Profiles, facts.Globals, facts.Namespaces = known.Profiles, known.Globals, p.Namespaces()
		}
		found = decide.JudgeWrite(id, source, facts)
	}
	err = inTurn(func() {
		var known *cluster.Snapshot
		source = read()
		if p.Profiles.Synced() {
			known = p.Profiles.Snapshot()
		}
		judgeBy(known)
	})
	if err != nil || !found.RestsOnOthers {
		return found, err
	}
	if fresh, err := p.Profiles.Fresh(ctx, nil); err == nil {
		// If no time is left, the first answer stands.
		_ = inTurn(func() { judgeBy(fresh) })
	}
	return found, nil
}
