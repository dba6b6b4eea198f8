package history

import (
	"context"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/cluster/records"
)

// keepReporting publishes this replica's backlog, so that other replicas can wait for it, or mark a gap if it dies.
// It writes nothing while history keeps up.
func (r *Recorder) keepReporting(ctx context.Context) {
	// published is set while the archive may hold a report of ours, which has to be renewed or withdrawn.
	published := false
	for kube.Sleep(ctx, reportEvery) {
		own := r.backlog.report()
		hasInherited := r.caughtUp.Load() && len(r.inherited) > 0
		if published || !own.IsEmpty() || hasInherited {
			stored := r.report(ctx, own)
			published = !stored || !own.IsEmpty()
		}
	}
}

// report stores this replica's backlog, or withdraws it if it is empty. It also drops the backlogs that were
// inherited from dead replicas, once their gaps are marked.
func (r *Recorder) report(ctx context.Context, own records.Backlog) (stored bool) {
	own.Started = r.started
	gapsAreMarked := r.isUpToDate()
	err := r.archive.updateBacklogs(ctx, func(all records.Backlogs) {
		all[r.id] = own
		if own.IsEmpty() {
			delete(all, r.id)
		}
		if gapsAreMarked {
			for _, dead := range r.inherited {
				delete(all, dead)
			}
		}
	})
	if err == nil && gapsAreMarked {
		r.inherited = nil
	}
	return err == nil
}
