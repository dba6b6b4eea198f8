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

func (e *exam) checkHistory(ctx context.Context) (string, error) {
	const findTheCause = "the server's log says why; check its rights to ControllerRevisions, and the namespace's quota"
	backlogs, err := records.ReadBacklogs(ctx, e.State())
	for _, replica := range slices.Sorted(maps.Keys(backlogs)) {
		backlog := backlogs[replica]
		since := backlog.Oldest.UTC().Format(time.RFC3339)
		switch {
		case backlog.Changes == 0 && !backlog.IsAbandoned():
			e.report(
				Warning,
				fmt.Sprintf(
					"since a replica started, %d profiles are waiting for their history to be brought up to date",
					backlog.Found,
				),
				findTheCause,
			)
		case backlog.Changes == 0:
		case backlog.IsAbandoned():
			e.report(
				Warning,
				fmt.Sprintf(
					"a replica stopped with %d profile changes unrecorded, the oldest from %s",
					backlog.Changes,
					since,
				),
				fmt.Sprintf(
					"the next replica to start marks any gap: `kubectl -n %s rollout restart deploy/%s`",
					e.Namespace,
					kube.AppName,
				),
			)
		case time.Since(backlog.Oldest) > records.TooLong:
			e.report(
				Warning,
				fmt.Sprintf(
					"%d profile changes are waiting to be recorded, the oldest since %s",
					backlog.Changes,
					since,
				),
				findTheCause,
			)
		}
	}
	return "no change has waited long to be recorded", err
}
