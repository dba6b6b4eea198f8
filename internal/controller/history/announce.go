package history

import (
	"context"
	"log/slog"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/cluster/records"
)

// eventReasons holds the Event's reason for each action.
var eventReasons = map[string]string{
	records.Create: "ProfileCreated",
	records.Update: "ProfileUpdated",
	records.Delete: "ProfileDeleted",
}

// announce logs a record and creates an Event for it.
func (r *Recorder) announce(ctx context.Context, record records.Record) {
	record.User = r.awaitUser(ctx, &record)
	slog.Info("profile changed",
		"action", record.Action, "profile", record.Profile, "number", record.Number,
		"user", record.User, "changedAt", record.Time,
		"late", record.Late, "gap", record.Gap, "invalid", record.Invalid,
		"changes", record.Changes)

	message := record.Action + " " + record.Profile + " by " + record.User + ": " + record.Summary()
	r.archive.announce(ctx, subjectOf(&record, r.namespace), eventReasons[record.Action], message)
}

// awaitUser gives other replicas time to add the users that they saw, and then reads who made the change.
// A change that was found at start-up has no witness to wait for.
func (r *Recorder) awaitUser(ctx context.Context, record *records.Record) string {
	if record.Late {
		return records.UnknownUser
	}
	if !kube.Sleep(ctx, settle) {
		return records.UnknownUser
	}
	settled, _, _ := r.get(ctx, records.Name(record.Profile, record.Number), record.Number)
	if settled == nil {
		return records.UnknownUser
	}
	return settled.User
}

// subjectOf returns the object that a record's Event is about: the ConfigMap or Secret that was written or, if that
// is not known, the record itself.
func subjectOf(record *records.Record, namespace string) corev1.ObjectReference {
	if record.Cause.Name == "" {
		return corev1.ObjectReference{
			APIVersion: "apps/v1",
			Namespace:  namespace,
			Kind:       "ControllerRevision",
			Name:       records.Name(record.Profile, record.Number),
		}
	}
	return corev1.ObjectReference{
		APIVersion: "v1",
		Namespace:  namespace,
		Kind:       record.Cause.Kind,
		Name:       record.Cause.Name,
		UID:        record.Cause.UID,
	}
}
