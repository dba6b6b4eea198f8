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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/ledger"
	"github.com/podtailor/podtailor/internal/usage/sizing"
)

const (
	// The pace spares the API server and etcd. At it, the fullest ledger is written round in under four minutes.
	leastPause     = 300 * time.Millisecond
	bytesPerSecond = 256 << 10
	// maxWaiting bounds the runs that wait for one page.
	maxWaiting = 1000
)

// ended is a run on its way to the ledger.
type ended struct {
	usage.Row
	// held has the requests that the pod held for it.
	held                usage.Run
	isVouched, isShaped bool
}

// writer adds runs to the ledger, one page at a time. It keeps no page in memory, so two collectors can overlap during a rollout.
type writer struct {
	configMaps typedv1.ConfigMapInterface
	problems   *problems
	// onRecord is called once for each run that the ledger did not have.
	onRecord func(ended)

	mu      sync.Mutex
	waiting [ledger.Pages][]ended
	// due lists the pages to write, in order.
	due []int
}

func (w *writer) record(pod *tracked, end time.Time) {
	rows := pod.runs(end)
	for i, held := range usage.Held(rows) {
		w.add(ledger.PageOf(held.ID()), ended{rows[i], held.Run, pod.isVouched, pod.isShaped})
	}
}

// add with no runs only has the page trimmed.
func (w *writer) add(page int, runs ...ended) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting[page] = append(w.waiting[page], runs...)
	if len(w.waiting[page]) > maxWaiting {
		w.waiting[page] = slices.Delete(w.waiting[page], 0, len(w.waiting[page])-maxWaiting)
	}
	switch at := slices.Index(w.due, page); {
	// A job that was killed is soon tried again, so its page goes second: first would let a stream of kills starve the rest.
	case slices.ContainsFunc(runs, func(run ended) bool { return run.OOMKilled }) && at != 0:
		w.due = slices.DeleteFunc(w.due, func(other int) bool { return other == page })
		w.due = slices.Insert(w.due, min(1, len(w.due)), page)
	case at < 0:
		w.due = append(w.due, page)
	}
}

func (w *writer) take() (page int, runs []ended, found bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.due) == 0 {
		return 0, nil, false
	}
	page, w.due = w.due[0], w.due[1:]
	runs, w.waiting[page] = w.waiting[page], nil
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
		if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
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

func (w *writer) write(ctx context.Context, number int, runs []ended) (size int, err error) {
	var added []ended
	err = w.save(ctx, ledger.PageName(number), func(object *corev1.ConfigMap) (bool, error) {
		isNew := object.ResourceVersion == ""
		page, err := ledger.Decode(object)
		switch {
		case errors.Is(err, ledger.ErrNewer):
			return false, err
		case isNew && len(runs) == 0:
			return false, nil
		case err != nil && !isNew:
			slog.Error("starting a damaged page afresh", "error", err)
		}
		page, added = addRuns(page, runs)
		size = page.Trim(time.Now()).Encode(object)
		return true, nil
	})
	for i := 0; err == nil && i < len(added); i++ {
		w.onRecord(added[i])
	}
	return size, err
}

func addRuns(page ledger.Page, runs []ended) (_ ledger.Page, added []ended) {
	entries := map[usage.Job]*ledger.Entry{}
	for _, entry := range page {
		entries[entry.Job] = entry
	}
	for _, run := range runs {
		entry := entries[run.Job]
		if entry == nil {
			entry = &ledger.Entry{Job: run.Job}
			entries[run.Job], page = entry, append(page, entry)
		}
		entry.Role, entry.IsVouched = run.Role, run.isVouched
		if time.Since(run.End()) <= sizing.KeepFor && entry.Add(run.Run) {
			added = append(added, run)
		}
	}
	return page, added
}

// save creates or updates a ConfigMap, if change says to.
func (w *writer) save(ctx context.Context, name string, change func(*corev1.ConfigMap) (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	object, err := w.configMaps.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		object = &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{kube.ManagedByLabel: kube.AppName}},
		}
	} else if err != nil {
		return err
	}
	if wanted, err := change(object); !wanted {
		return err
	}
	if object.ResourceVersion == "" {
		_, err = w.configMaps.Create(ctx, object, metav1.CreateOptions{})
	} else {
		_, err = w.configMaps.Update(ctx, object, metav1.UpdateOptions{})
	}
	return err
}
