// Package ledger is the stored form of the runs that the collector has seen: a fixed number of ConfigMaps, called
// pages, in a namespace that holds nothing else.
package ledger

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/sizing"
)

// Version is the format that this release writes.
const Version = 1

// The bounds on what is kept.
const (
	Pages        = 128
	JobsPerPage  = 400
	maxPageBytes = 400 << 10
	maxLineBytes = 32 << 10
)

const pageKey = "runs.jsonl.gz"

// NamespaceFor returns the namespace that holds an installation's records. It is not the installation's own, because
// whoever may write a ConfigMap there could write a profile.
func NamespaceFor(installation string) string { return installation + "-usage" }

// PageOf returns the number of the page that holds the job.
func PageOf(id usage.ID) int { return int(id[0]) % Pages }

// PageName returns the name of a page's ConfigMap.
func PageName(page int) string { return fmt.Sprintf("runs-%03d", page) }

// Entry is one job's record.
type Entry struct {
	usage.Job
	Role string
	// IsVouched is set if the job's author cannot choose the project's name.
	IsVouched bool
	sizing.Recent
}

// Page is the entries of one ConfigMap.
type Page []*Entry

// A page is stored as gzipped lines of JSON: a header, and then one line for each job.
type (
	header struct {
		Version int `json:"version"`
	}
	line struct {
		usage.Job
		Role     string      `json:"role"`
		Vouched  bool        `json:"vouched,omitempty"`
		KilledAt int64       `json:"killedAt,omitempty"`
		Runs     []storedRun `json:"runs"`
		// 0.2.0 passes over these two, and drops them when it writes. More has one for each run, or none.
		StrandedAt int64        `json:"strandedAt,omitempty"`
		More       []storedMore `json:"more,omitempty"`
	}
	// storedMore holds the room of a run's node, in MiB and in thousandths of a core, and the run's Member.
	storedMore [3]uint32
	// storedRun holds the serial, the start in Unix seconds, the seconds, the memory request and limit in bytes, the
	// peak in KiB, the CPU request, limit and seconds in thousandths, and 1 if it was OOM-killed.
	storedRun [10]int64
)

// storedRunOf converts a run to its stored form, with each value clamped to what Decode accepts.
func storedRunOf(r usage.Run) storedRun {
	milli := func(value float64) int64 { return int64(math.Ceil(value*1000 - 1e-6)) }
	stored := storedRun{
		int64(r.Serial),
		r.Start.Unix(),
		int64(math.Round(r.Seconds)),
		r.MemRequest,
		r.MemLimit,
		(r.MemPeak + 1023) >> 10,
		milli(r.CPURequest),
		milli(r.CPULimit),
		milli(r.CPUSeconds),
	}
	if r.OOMKilled {
		stored[9] = 1
	}
	for i := range stored {
		stored[i] = min(max(stored[i], 0), largest[i])
	}
	return stored
}

// largest is the most that each value of a stored run may be. It keeps arithmetic on any record from overflowing.
var largest = storedRun{math.MaxUint32, 1 << 34, 1 << 30, 1 << 50, 1 << 50, 1 << 40, 1 << 30, 1 << 30, 1 << 40, 1}

// largestLimit is the most that a memory limit may be.
var largestLimit = largest[4]

func (s storedRun) isSound() bool {
	for i, value := range s {
		if value < 0 || value > largest[i] {
			return false
		}
	}
	return true
}

func (s storedRun) run() usage.Run {
	return usage.Run{
		Serial:     uint32(s[0]),
		Start:      time.Unix(s[1], 0).UTC(),
		Seconds:    float64(s[2]),
		MemRequest: s[3],
		MemLimit:   s[4],
		MemPeak:    s[5] << 10,
		CPURequest: float64(s[6]) / 1000,
		CPULimit:   float64(s[7]) / 1000,
		CPUSeconds: float64(s[8]) / 1000,
		OOMKilled:  s[9] == 1,
	}
}

// lineOf converts an entry to its stored form.
func lineOf(entry *Entry) line {
	l := line{Job: entry.Job, Role: entry.Role, Vouched: entry.IsVouched, KilledAt: min(entry.KilledAt, largestLimit)}
	l.Runs = make([]storedRun, len(entry.Runs))
	more := make([]storedMore, len(entry.Runs))
	for i, run := range entry.Runs {
		l.Runs[i] = storedRunOf(run)
		more[i] = storedMore{uint32(run.Room.Memory >> 20), uint32(math.Round(run.Room.CPU * 1000)), run.Member}
		if more[i] != (storedMore{}) {
			l.More = more
		}
	}
	if !entry.StrandedAt.IsZero() {
		l.StrandedAt = entry.StrandedAt.Unix()
	}
	return l
}

// isSound reports whether all that the line holds is within bounds.
func (l *line) isSound() bool {
	if len(l.Runs) > sizing.KeepRuns || l.KilledAt < 0 || l.KilledAt > largestLimit {
		return false
	}
	return !slices.ContainsFunc(l.Runs, func(s storedRun) bool { return !s.isSound() })
}

func (l *line) entry() *Entry {
	recent := sizing.Recent{KilledAt: l.KilledAt, Runs: make([]usage.Run, len(l.Runs))}
	for i, stored := range l.Runs {
		recent.Runs[i] = stored.run()
		if i < len(l.More) {
			recent.Runs[i].Room = usage.Room{Memory: int64(l.More[i][0]) << 20, CPU: float64(l.More[i][1]) / 1000}
			recent.Runs[i].Member = l.More[i][2]
		}
	}
	if l.StrandedAt > 0 {
		recent.StrandedAt = time.Unix(min(l.StrandedAt, largest[1]), 0).UTC()
	}
	return &Entry{l.Job, l.Role, l.Vouched, recent}
}

// The ways in which a page cannot be read.
var (
	ErrDamaged = errors.New("is damaged")
	ErrNewer   = errors.New("was written by a newer podtailor")
)

// Decode reads a page. It trusts nothing in it, since every kubelet sees the token that can write one.
func Decode(object *corev1.ConfigMap) (Page, error) {
	page, err := decode(object.BinaryData[pageKey])
	if err != nil {
		return nil, fmt.Errorf("the record of runs in ConfigMap %s/%s %w", object.Namespace, object.Name, err)
	}
	return page, nil
}

func decode(data []byte) (page Page, err error) {
	text, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, ErrDamaged
	}
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxLineBytes)
	hasHeader := lines.Scan()
	if !hasHeader {
		return nil, ErrDamaged
	}
	var first header
	err = json.Unmarshal(lines.Bytes(), &first)
	switch {
	case err != nil || first.Version < 1:
		return nil, ErrDamaged
	case first.Version > Version:
		return nil, ErrNewer
	}
	for lines.Scan() {
		var l line
		err := json.Unmarshal(lines.Bytes(), &l)
		if err != nil || !l.isSound() || len(page) == JobsPerPage {
			return nil, ErrDamaged
		}
		page = append(page, l.entry())
	}
	if lines.Err() != nil {
		return nil, ErrDamaged
	}
	return page, nil
}

// Encode puts a page, which must have been trimmed, in its ConfigMap, and returns its size in bytes. While the page is
// too large, every job loses its oldest runs.
func (p Page) Encode(into *corev1.ConfigMap) int {
	data := p.encode()
	for keep := sizing.KeepRuns * 3 / 4; len(data) > maxPageBytes && keep > 0; keep = keep * 3 / 4 {
		for _, entry := range p {
			entry.Keep(keep)
		}
		data = p.encode()
	}
	into.Data, into.BinaryData = nil, map[string][]byte{pageKey: data}
	return len(data)
}

func (p Page) encode() []byte {
	var data bytes.Buffer
	text := gzip.NewWriter(&data)
	// Strings and integers always encode, and a buffer takes any write.
	lines := json.NewEncoder(text)
	_ = lines.Encode(header{Version})
	for _, entry := range p {
		_ = lines.Encode(lineOf(entry))
	}
	_ = text.Close()
	return data.Bytes()
}
