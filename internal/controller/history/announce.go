package history

import (
	"context"
	"log/slog"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/cluster/records"
)

// announce logs a record and makes it an Event, once its user is settled.
func (r *Recorder) announce(ctx context.Context, record records.Record) {
	name := records.Name(record.Profile, record.Number)
	record.User = records.UnknownUser
	if !record.Late && kube.Sleep(ctx, settle) {
		if settled, _, _ := r.get(ctx, name, record.Number); settled != nil {
			record.User = settled.User
		}
	}
	slog.Info(
		"profile changed",
		"action",
		record.Action,
		"profile",
		record.Profile,
		"number",
		record.Number,
		"user",
		record.User,
		"changedAt",
		record.Time,
		"late",
		record.Late,
		"gap",
		record.Gap,
		"invalid",
		record.Invalid,
		"changes",
		record.Changes,
	)

	about := corev1.ObjectReference{
		APIVersion: "v1",
		Namespace:  r.namespace,
		Kind:       record.Cause.Kind,
		Name:       record.Cause.Name,
		UID:        record.Cause.UID,
	}
	if about.Name == "" {
		about = corev1.ObjectReference{
			APIVersion: "apps/v1",
			Namespace:  r.namespace,
			Kind:       "ControllerRevision",
			Name:       name,
		}
	}
	reason := map[string]string{records.Create: "ProfileCreated", records.Update: "ProfileUpdated", records.Delete: "ProfileDeleted"}[record.Action]
	kube.Announce(
		ctx,
		r.client,
		about,
		corev1.EventTypeNormal,
		reason,
		record.Action+" "+record.Profile+" by "+record.User+": "+record.Summary(),
	)
}
