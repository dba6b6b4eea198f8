package collect

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/ledger"
	"github.com/podtailor/podtailor/internal/usage/observe"
	"github.com/podtailor/podtailor/internal/usage/sizing"
)

const (
	// These pace the writes, to spare the API server and etcd. At this pace, every page of the fullest ledger is
	// written in under four minutes.
	leastPause     = 300 * time.Millisecond
	bytesPerSecond = 256 << 10
	// maxWaiting bounds the runs that wait for one page.
	maxWaiting = 1000
)

// ended is a run on its way to the ledger.
type ended struct {
	usage.Row
	// held is the same run, but a step has the requests of all the steps, since its pod holds them while it works.
	held                usage.Run
	isVouched, isShaped bool
	// strandedAt is set in place of a run, if the pod found no node.
	strandedAt time.Time
}

// isEarly reports whether the run only gives notice of a kill, ahead of its pod's end. Such a run has no length.
func isEarly(run usage.Run) bool { return run.OOMKilled && run.Seconds == 0 }

// news is what a page did not know of a run. A kill comes early, and its run later.
type news struct {
	ended
	isNewRun, isNewKill bool
}

// writer adds runs to the ledger, one page at a time. It keeps no page in memory, so two collectors can overlap during
// a rollout.
type writer struct {
	save     saver
	problems *problems
	// onRecord is called for each run or kill that the ledger did not have.
	onRecord func(news)

	mu      sync.Mutex
	waiting [ledger.Pages][]ended
	// due lists the pages to write, in order.
	due []int
}

// record queues the runs of a pod that has ended.
func (w *writer) record(pod *tracked) {
	w.recordStranding(pod)
	rows := pod.rows(pod.Facts.Gone)
	for i, held := range usage.Held(rows) {
		if rows[i].OOMKilled {
			rows[i].Seconds = max(1, rows[i].Seconds)
		}
		w.addRun(pod, rows[i], held.Run)
	}
}

// recordKills queues the kills of a pod that has not ended, so that its job's next try need not wait for that.
func (w *writer) recordKills(pod *tracked) {
	kills := slices.DeleteFunc(pod.rows(time.Now()), func(row usage.Row) bool { return !row.OOMKilled })
	if len(kills) == pod.reportedKills {
		return
	}
	pod.reportedKills = len(kills)
	for _, row := range kills {
		row.Seconds, row.MemPeak, row.CPUSeconds = 0, 0, 0
		w.addRun(pod, row, row.Run)
	}
}

// recordStranding sends a job back to the defaults, if a raise has left its pod with no node.
func (w *writer) recordStranding(pod *tracked) {
	now := time.Now()
	if pod.hasReportedStranding || !pod.isStranded(now) {
		return
	}
	pod.hasReportedStranding = true
	slog.Warn("a sized pod found no node, so its job gets the defaults", "namespace", pod.Namespace, "pod", pod.Name)
	for _, c := range pod.Containers {
		w.add(ledger.PageOf(c.ID()), ended{Row: c.Row, isVouched: pod.IsVouched, strandedAt: now})
	}
}

func (w *writer) addRun(pod *tracked, row usage.Row, held usage.Run) {
	if !row.NeverRan && row.Profile != observe.NoProfile {
		w.add(ledger.PageOf(row.ID()), ended{Row: row, held: held, isVouched: pod.IsVouched, isShaped: pod.IsShaped})
	}
}

// add queues runs for a page, and makes the page due. With no runs, the page is only trimmed.
func (w *writer) add(page int, runs ...ended) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting[page] = append(w.waiting[page], runs...)
	if len(w.waiting[page]) > maxWaiting {
		w.waiting[page] = slices.Delete(w.waiting[page], 0, len(w.waiting[page])-maxWaiting)
	}
	at := slices.Index(w.due, page)
	isUrgent := slices.ContainsFunc(runs, func(run ended) bool { return run.OOMKilled || !run.strandedAt.IsZero() })
	switch {
	case isUrgent && at != 0:
		// A job that was killed or stranded is soon tried again, so its page goes second. If it went first, a stream of
		// kills would
		// starve the rest.
		w.due = slices.DeleteFunc(w.due, func(other int) bool { return other == page })
		w.due = slices.Insert(w.due, min(1, len(w.due)), page)
	case at < 0:
		w.due = append(w.due, page)
	}
}

// take removes the next page that is due from the queue, along with its runs.
func (w *writer) take() (page int, runs []ended, found bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.due) == 0 {
		return 0, nil, false
	}
	page = w.due[0]
	w.due = w.due[1:]
	runs = w.waiting[page]
	w.waiting[page] = nil
	return page, runs, true
}

func (w *writer) backlog() (runs int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, waiting := range w.waiting {
		runs += len(waiting)
	}
	return runs
}

// run writes until stop ends, and then what is still waiting, for as long as ctx lasts.
func (w *writer) run(ctx, stop context.Context) {
	for pause := time.Duration(0); kube.Sleep(ctx, pause); {
		if stop.Err() != nil && w.backlog() == 0 {
			return
		}
		pause = leastPause
		page, runs, found := w.take()
		if !found {
			continue
		}
		size, err := w.write(ctx, page, runs)
		lostRace := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
		if !lostRace {
			w.problems.set("ConfigMap "+ledger.PageName(page), err)
		}
		if err != nil && !errors.Is(err, ledger.ErrNewer) {
			w.add(page, runs...)
		}
		if stop.Err() == nil {
			pause = max(pause, time.Duration(size)*time.Second/bytesPerSecond)
		}
	}
}

// write adds runs to one page of the ledger, and returns the page's size in bytes.
func (w *writer) write(ctx context.Context, number int, runs []ended) (size int, err error) {
	var update pageUpdate
	err = w.save(ctx, ledger.PageName(number), func(object *corev1.ConfigMap) (_ bool, err error) {
		update, err = updatePage(object, runs, time.Now())
		return update.shouldWrite, err
	})
	if err == nil {
		for _, run := range update.added {
			w.onRecord(run)
		}
	}
	return update.size, err
}

// pageUpdate is what updatePage did to a ConfigMap.
type pageUpdate struct {
	shouldWrite bool
	// added holds what the page did not have, and size is the page's new size in bytes.
	added []news
	size  int
}

// updatePage adds runs to the page in a ConfigMap, and trims it. It replaces a page that is damaged, but refuses to
// touch one that a newer release wrote.
func updatePage(object *corev1.ConfigMap, runs []ended, now time.Time) (pageUpdate, error) {
	isNew := object.ResourceVersion == ""
	page, err := ledger.Decode(object)
	switch {
	case errors.Is(err, ledger.ErrNewer):
		return pageUpdate{}, err
	case isNew && len(runs) == 0:
		return pageUpdate{}, nil
	case err != nil && !isNew:
		slog.Error("starting a damaged page afresh", "error", err)
	}
	page, added := addRuns(page, runs, now)
	size := page.Trim(now).Encode(object)
	return pageUpdate{shouldWrite: true, added: added, size: size}, nil
}

// addRuns puts each run in its job's entry. added leaves out the runs that the page already had, or that are too old.
func addRuns(page ledger.Page, runs []ended, now time.Time) (_ ledger.Page, added []news) {
	entries := map[usage.Job]*ledger.Entry{}
	for _, entry := range page {
		entries[entry.Job] = entry
	}
	for _, run := range runs {
		entry := entries[run.Job]
		if entry == nil {
			entry = &ledger.Entry{Job: run.Job}
			entries[run.Job] = entry
			page = append(page, entry)
		}
		entry.Role = run.Role
		entry.IsVouched = run.isVouched
		entry.StrandedAt = latest(entry.StrandedAt, run.strandedAt)
		if !run.strandedAt.IsZero() || now.Sub(run.End()) > sizing.KeepFor {
			continue
		}
		// Two collectors can date a run a little differently, since each corrects for its node's clock.
		if i := slices.IndexFunc(entry.Runs, func(r usage.Run) bool { return r.Serial == run.Serial }); i >= 0 {
			run.Start = entry.Runs[i].Start
		}
		known, _ := entry.Find(run.Run)
		isNew := entry.Add(run.Run)
		found := news{run, !isEarly(run.Run) && (isNew || isEarly(known)), run.OOMKilled && !known.OOMKilled}
		if found.isNewRun || found.isNewKill {
			added = append(added, found)
		}
	}
	return page, added
}
