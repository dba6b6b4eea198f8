package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/cluster/records"
)

// checkHistory checks that the replicas keep up with recording the changes to profiles.
func (e *exam) checkHistory(ctx context.Context) (string, error) {
	backlogs, err := records.ReadBacklogs(ctx, e.State())
	for _, replica := range slices.Sorted(maps.Keys(backlogs)) {
		e.judgeBacklog(backlogs[replica])
	}
	return "no change has waited long to be recorded", err
}

// judgeBacklog warns if one replica has fallen behind, or has stopped with changes unrecorded.
func (e *exam) judgeBacklog(backlog records.Backlog) {
	const findTheCause = "the server's log says why; check its rights to ControllerRevisions, and the namespace's quota"
	since := backlog.Oldest.UTC().Format(time.RFC3339)
	switch {
	case backlog.Changes == 0 && !backlog.IsAbandoned():
		message := fmt.Sprintf(
			"since a replica started, %d profiles are waiting for their history to be brought up to date",
			backlog.Found)
		e.report(Warning, message, findTheCause)
	case backlog.Changes == 0: // The replica has stopped, but no change was lost with it.
	case backlog.IsAbandoned():
		message := fmt.Sprintf("a replica stopped with %d profile changes unrecorded, the oldest from %s",
			backlog.Changes, since)
		remedy := fmt.Sprintf("the next replica to start marks any gap: `kubectl -n %s rollout restart deploy/%s`",
			e.Namespace, kube.AppName)
		e.report(Warning, message, remedy)
	case time.Since(backlog.Oldest) > records.TooLong:
		message := fmt.Sprintf("%d profile changes are waiting to be recorded, the oldest since %s",
			backlog.Changes, since)
		e.report(Warning, message, findTheCause)
	}
}
