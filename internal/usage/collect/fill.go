package collect

import (
	"context"
	"iter"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/ledger"
	"github.com/podtailor/podtailor/internal/usage/store"
)

// runKey tells a run from all others. It leaves out the project and the job, which the record may know better.
type runKey struct {
	namespace string
	serial    uint32
}

// fill adds to a new record the runs that the ledger has from before it began, and does nothing to any other. It may be
// stopped and run again, since it gives a pod the same UID each time.
func fill(ctx context.Context, db *store.DB, read saver) error {
	origin, err := db.Origin(ctx)
	if err != nil || origin.IsFilled {
		return err
	}
	pages, err := readPages(ctx, read)
	if err != nil {
		return err
	}
	// The pods that still existed when the record began are in it already.
	recorded, finished, err := runsFromBefore(ctx, db)
	if err != nil {
		return err
	}
	isMissing := func(row *usage.Row) bool {
		known, isRecorded := recorded[runKey{row.Namespace, row.Serial}]
		if known != nil && !known.IsMeasured() {
			// Only the earlier collector saw it work.
			known.MemPeak, known.CPUSeconds = row.MemPeak, row.CPUSeconds
			known.OOMKilled = known.OOMKilled || row.OOMKilled
		}
		return !isRecorded && row.Start.Before(origin.Began)
	}
	if err := savePartial(ctx, db, pages.Pods(isMissing)); err != nil {
		return err
	}
	if err := db.SaveContainers(ctx, finished); err != nil {
		return err
	}
	slog.Info("filled the record from the ConfigMaps")
	return db.MarkFilled(ctx)
}

// runsFromBefore returns the runs that are on record from before the record began, and those of their pods that have
// finished. The row of any other pod is nil, to save memory.
func runsFromBefore(ctx context.Context, db *store.DB) (runs map[runKey]*usage.Row, finished []*usage.Pod, _ error) {
	pods, err := db.FromBefore(ctx)
	runs = map[runKey]*usage.Row{}
	for _, pod := range pods {
		isFinished := pod.Stage == usage.Final
		if isFinished {
			finished = append(finished, pod)
		}
		for i, row := range pod.Rows {
			key := runKey{row.Namespace, row.Serial}
			runs[key] = nil
			if isFinished {
				runs[key] = &pod.Rows[i]
			}
		}
	}
	return runs, finished, err
}

func readPages(ctx context.Context, read saver) (pages ledger.Stored, err error) {
	keep := func(page *corev1.ConfigMap) (shouldWrite bool, _ error) {
		if page.ResourceVersion != "" {
			pages = append(pages, page)
		}
		return false, nil
	}
	for number := 0; number < ledger.Pages && err == nil; number++ {
		err = read(ctx, ledger.PageName(number), keep)
	}
	return pages, err
}

func savePartial(ctx context.Context, db *store.DB, pods iter.Seq[[]usage.Row]) error {
	const batchSize = 500
	var batch []*usage.Pod
	began := time.Now()
	for rows := range pods {
		batch = append(batch, partialPod(rows))
		if len(batch) < batchSize {
			continue
		}
		if err := db.Save(ctx, batch); err != nil {
			return err
		}
		// A million runs take a while, and the recording comes first. So this works for only a quarter of the time.
		kube.Sleep(ctx, 3*time.Since(began))
		batch, began = nil, time.Now()
	}
	return db.Save(ctx, batch)
}

// partialPod makes a record of runs that seem to have shared a pod.
func partialPod(rows []usage.Row) *usage.Pod {
	pod := &usage.Pod{
		UID:       store.PartialUID(rows[0]),
		Started:   rows[0].Start,
		Rows:      rows,
		IsPartial: true,
		Stage:     usage.Final,
	}
	if i := slices.IndexFunc(rows, func(row usage.Row) bool { return row.OOMKilled }); i >= 0 {
		pod.Outcome = podlife.OutOfMemory(rows[i].Container)
	}
	return pod
}
