package webhook

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"

	"github.com/goccy/go-json/jsontext"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/webhook/review"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Profiles answers reviews of the ConfigMaps and Secrets that hold profiles.
type Profiles struct {
	cache   ProfileCache
	onWrite func(write cluster.WriteID, user string)
}

// NewProfiles returns the profile hook. It calls onWrite with each write that it allows.
func NewProfiles(cache ProfileCache, onWrite func(write cluster.WriteID, user string)) *Profiles {
	return &Profiles{cache, onWrite}
}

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

func decodeWritten(kind string, raw *jsontext.Value) (*written, error) {
	var configMap corev1.ConfigMap
	var secret corev1.Secret
	switch {
	case raw == nil:
		return &written{read: func() *profiles.Source { return nil }}, nil
	case kind == profiles.KindConfigMap && kubejson.Unmarshal(*raw, &configMap) == nil:
		return &written{configMap.ObjectMeta, configMap.Data, configMap.BinaryData, func() *profiles.Source { return profiles.FromConfigMap(&configMap) }}, nil
	case kind == profiles.KindSecret && kubejson.Unmarshal(*raw, &secret) == nil:
		return &written{secret.ObjectMeta, nil, secret.Data, func() *profiles.Source { return profiles.FromSecret(&secret) }}, nil
	}
	// The decoder's own error could quote a Secret.
	return nil, errors.New("podtailor cannot read the review: it holds no well-formed ConfigMap or Secret")
}

func (w *written) hasSameProfiles(other *written) bool {
	return w.Labels[profiles.SourceLabel] == other.Labels[profiles.SourceLabel] &&
		maps.Equal(w.text, other.text) && maps.EqualFunc(w.binary, other.binary, bytes.Equal)
}

func (p *Profiles) validate(ctx context.Context, request *review.Request[jsontext.Value], result *outcome) {
	now, err := decodeWritten(request.Kind.Kind, request.Object)
	before, oldErr := decodeWritten(request.Kind.Kind, request.OldObject)
	if err = cmp.Or(err, oldErr); err != nil {
		result.refuse(err)
		return
	}
	waiting, cancel := context.WithDeadline(ctx, result.turnsEnd)
	defer cancel()
	done, err := cluster.TurnToParse(waiting)
	if err != nil {
		result.giveUp(errBusy)
		return
	}
	defer done()
	if source := now.read(); source != nil {
		faults := source.AllFaults()
		// An invalid object may have been stored while we were down. An update that leaves its
		// profiles as they are, such as removing a finalizer, must still pass.
		if invalid := faults.Errors(); len(invalid) > 0 && !now.hasSameProfiles(before) {
			result.refuse(fmt.Errorf("%s has invalid profiles:\n%s", source, invalid))
			slog.WarnContext(ctx, "profile write refused", "source", source.String(), "faults", len(invalid), "dryRun", request.IsDryRun())
			return
		}
		for _, fault := range faults {
			result.Warnings = append(result.Warnings, fault.String())
		}
		result.Warnings = append(result.Warnings, p.warnings(source)...)
	}
	if request.IsDryRun() {
		return
	}
	write := cluster.WriteID{UID: before.UID, Replaces: before.ResourceVersion}
	if request.Operation != admissionv1.Delete {
		write.UID, write.Content = now.UID, cluster.FingerprintOf(&now.ObjectMeta, now.text, now.binary)
	}
	p.onWrite(write, request.UserInfo.Username)
}

// warnings are about other objects, which git may be about to apply, so they never refuse.
func (p *Profiles) warnings(source *profiles.Source) []string {
	if !p.cache.Synced() {
		return nil
	}
	snapshot := p.cache.Snapshot()
	var warnings []string
	for _, entry := range source.Entries {
		if len(warnings) > mostWarnings {
			break
		}
		for _, other := range snapshot.Profiles.Definitions(entry.Name) {
			if other.Source.SourceID == source.SourceID || other.Guessed || entry.Guessed {
				continue
			}
			winner := slices.MinFunc([]*profiles.Source{source, other.Source}, profiles.CompareAge)
			warnings = append(warnings, fmt.Sprintf("profile %q is also defined in %s; the oldest object, %s, wins until one is removed", entry.Name, other.Source, winner))
		}
		if entry.Profile != nil {
			for _, missing := range snapshot.Globals.Missing(entry.Profile) {
				warnings = append(warnings, missing.Error())
			}
		}
	}
	return warnings
}
