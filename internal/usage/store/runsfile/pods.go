package runsfile

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/podtailor/podtailor/internal/usage"
)

const (
	mostPods       = 5_000_000
	mostContainers = 1000
)

// errEnough stops the reading when the caller wants no more pods.
var errEnough = errors.New("enough")

// Pods yields the file's pods. Rows that name no pod are grouped by a guess, and come last.
func (f *File) Pods() usage.Source {
	return func(yield func(*usage.Pod, error) bool) {
		if !f.has("pod") {
			f.limit = whole
		}
		j := newJoiner(f, func(pod *usage.Pod) bool { return yield(pod, nil) })
		err := f.eachLine(func(l line, _ []string, number int) error { return j.add(l, number) })
		if err == nil {
			err = j.finish()
		}
		if err != nil && !errors.Is(err, errEnough) {
			yield(nil, err)
		}
	}
}

// uidHash is no number, since a map would pad that to twice its size, and a year has millions.
type uidHash [8]byte

// joiner joins rows into pods.
type joiner struct {
	file *File
	emit func(*usage.Pod) bool
	// open is the pod whose rows are being read. seen holds a hash of each pod's UID, to notice rows that are apart.
	open *usage.Pod
	seen map[uidHash]struct{}
	seed maphash.Seed
	// loose holds the rows that name no pod, and facts what those that say anything of their pod say, by their index.
	loose []usage.Row
	facts map[int]*usage.Pod
}

func newJoiner(file *File, emit func(*usage.Pod) bool) *joiner {
	return &joiner{
		file:  file,
		emit:  emit,
		seen:  map[uidHash]struct{}{},
		seed:  maphash.MakeSeed(),
		facts: map[int]*usage.Pod{},
	}
}

func (j *joiner) add(l line, number int) error {
	if l.pod.UID == "" {
		return j.addLoose(l)
	}
	if l.row.PodContainer != "" {
		l.row.Serial = usage.SerialOf(l.pod.UID, l.row.PodContainer)
	}
	if j.open != nil && j.open.UID == l.pod.UID {
		if err := j.join(l); err != nil {
			return j.file.errorAt(number, fmt.Errorf("pod %.40q %w", l.pod.UID, err))
		}
		return nil
	}
	if err := j.close(); err != nil {
		return err
	}
	var hash uidHash
	binary.BigEndian.PutUint64(hash[:], maphash.String(j.seed, l.pod.UID))
	if _, isRepeat := j.seen[hash]; isRepeat {
		const apart = "pod %.40q also has rows further up; sort the file by the column pod, and remove any repeats"
		return j.file.errorAt(number, fmt.Errorf(apart, l.pod.UID))
	}
	if len(j.seen) == mostPods {
		return fmt.Errorf(
			"%s passes the limit of %d million pods; export a shorter period",
			j.file.name,
			mostPods/1_000_000,
		)
	}
	j.seen[hash] = struct{}{}
	j.open = new(*l.pod)
	j.open.Rows = append(make([]usage.Row, 0, 2), *l.row)
	return nil
}

// join adds a further row to the open pod. What the first row left empty of the pod, a later one may give.
func (j *joiner) join(l line) error {
	pod := j.open
	isRepeat := func(row usage.Row) bool {
		row.Serial, row.Index = l.row.Serial, l.row.Index
		return row == *l.row || row.PodContainer != "" && row.PodContainer == l.row.PodContainer
	}
	switch {
	case len(pod.Rows) == mostContainers:
		return fmt.Errorf("passes the limit of %d rows", mostContainers)
	case slices.ContainsFunc(pod.Rows, isRepeat):
		return errors.New("has this container twice; remove the repeats")
	case pod.NodeLabels != "" && l.pod.NodeLabels != "" && pod.NodeLabels != l.pod.NodeLabels:
		return errors.New("has other node_labels in the row above; a pod has one node")
	}
	pod.Rows = append(pod.Rows, *l.row)
	pod.NodeLabels = cmp.Or(pod.NodeLabels, l.pod.NodeLabels)
	pod.Note = cmp.Or(pod.Note, l.pod.Note)
	pod.URL = cmp.Or(pod.URL, l.pod.URL)
	pod.Outcome = cmp.Or(pod.Outcome, l.pod.Outcome)
	pod.WaitSeconds = cmp.Or(pod.WaitSeconds, l.pod.WaitSeconds)
	// A pod holds all its requests until its last container is gone.
	pod.HeldSeconds = max(pod.HeldSeconds, l.pod.HeldSeconds)
	pod.KnowsHeld = pod.KnowsHeld || l.pod.KnowsHeld
	return nil
}

func (j *joiner) addLoose(l line) error {
	const mostLoose = 2_000_000
	if len(j.loose) == mostLoose {
		return fmt.Errorf("%s passes the limit of 2 million rows that name no pod; keep the newest", j.file.name)
	}
	if l.pod.KnowsHeld || l.pod.Ending != "" || l.pod.NodeLabels != "" || l.pod.URL != "" || l.pod.Runner != "" ||
		l.pod.WaitSeconds > 0 {
		j.facts[len(j.loose)] = new(*l.pod)
	}
	j.loose = append(j.loose, *l.row)
	return nil
}

// close emits the open pod, if there is one.
func (j *joiner) close() error {
	pod := j.open
	j.open = nil
	if pod != nil && !j.emit(pod) {
		return errEnough
	}
	return nil
}

func (j *joiner) finish() error {
	err := j.close()
	pods := usage.GuessPods(j.loose)
	slices.SortFunc(pods, func(a, b []int) int { return a[0] - b[0] }) // That keeps the file's order.
	for _, indexes := range pods {
		// Rows that say different things of their pods had no pod in common.
		for len(indexes) > 0 && err == nil {
			j.open = j.podOf(indexes[0])
			indexes = slices.DeleteFunc(indexes, func(i int) bool {
				other := j.podOf(i)
				isSame := other.HeldSeconds == j.open.HeldSeconds && other.NodeLabels == j.open.NodeLabels
				if isSame {
					j.open.Rows = append(j.open.Rows, j.loose[i])
				}
				return isSame
			})
			err = j.close()
		}
	}
	return err
}

// podOf returns what a loose row says of its pod.
func (j *joiner) podOf(index int) *usage.Pod {
	if facts := j.facts[index]; facts != nil {
		return facts
	}
	return &usage.Pod{Stage: usage.Final}
}

// Table is a whole runs file, with its cells as they were written.
type Table struct {
	// Pods holds all the rows, each with its Index.
	Pods []*usage.Pod
	// SaysOwn is set if the file has the column own_request.
	SaysOwn bool
	header  []string
	cells   [][]string
}

// Table reads the whole file into memory.
func (f *File) Table() (*Table, error) {
	f.limit = whole
	t := &Table{header: f.names, SaysOwn: f.has("own_request")}
	j := newJoiner(f, func(pod *usage.Pod) bool {
		t.Pods = append(t.Pods, pod)
		return true
	})
	err := f.eachLine(func(l line, cells []string, number int) error {
		l.row.Index = len(t.cells)
		t.cells = append(t.cells, slices.Clone(cells))
		return j.add(l, number)
	})
	if err != nil {
		return nil, err
	}
	return t, j.finish()
}
