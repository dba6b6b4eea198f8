package history

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/cluster/records"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// world is the profiles, their archive and the replicas of one test. Each profile has a ConfigMap of its own.
type world struct {
	*testing.T
	archive *memoryArchive
	version int

	mu sync.Mutex
	// current holds the last change to each profile that exists.
	current map[string]cluster.Change
}

// inWorlds runs each test in an empty world, on a fake clock.
func inWorlds(t *testing.T, tests map[string]func(*world)) {
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.DiscardHandler))
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test(&world{
					T: t,
					archive: &memoryArchive{
						objects:  map[string]*appsv1.ControllerRevision{},
						backlogs: records.Backlogs{},
					},
					current: map[string]cluster.Change{},
				})
			})
		})
	}
}

func (w *world) Snapshot() *cluster.Snapshot {
	w.mu.Lock()
	defer w.mu.Unlock()
	var texts []string
	for name := range w.current {
		texts = append(texts, "{name: "+name+"}")
	}
	if len(texts) == 0 {
		return &cluster.Snapshot{Profiles: &profiles.Catalogue{}}
	}
	return &cluster.Snapshot{Profiles: testkit.Catalogue(w, "["+strings.Join(texts, ",")+"]")}
}

func (w *world) Fresh(context.Context, *profiles.Source) (*cluster.Snapshot, error) {
	return w.Snapshot(), nil
}

func (w *world) AwaitWatch(context.Context) error { return nil }

// write creates or edits a profile. No replica learns of it until it is shown the change.
func (w *world) write(name, fields string) cluster.Change {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.version++
	version := strconv.Itoa(w.version)
	before := w.current[name].Cause
	w.current[name] = cluster.Change{
		Name:  name,
		Entry: testkit.Catalogue(w, "{name: "+name+", "+fields+"}").Lookup(name),
		Cause: cluster.Write{
			WriteID: cluster.WriteID{
				UID:      cmp.Or(before.UID, types.UID(version)),
				Replaces: before.ResourceVersion,
			},
			Object:          profiles.SourceID{Kind: profiles.KindConfigMap, Name: name},
			ResourceVersion: version,
			Reviewed:        true,
		},
	}
	return w.current[name]
}

// remove deletes a profile.
func (w *world) remove(name string) cluster.Change {
	w.mu.Lock()
	defer w.mu.Unlock()
	cause := w.current[name].Cause
	cause.Replaces = cause.ResourceVersion
	cause.Deleted = true
	delete(w.current, name)
	return cluster.Change{Name: name, Cause: cause}
}

// move edits a profile by defining it in another ConfigMap, which takes precedence.
func (w *world) move(name, fields string) cluster.Change {
	w.remove(name)
	return w.write(name, fields)
}

// pass lets time go by, and then lets every replica come to rest.
func (w *world) pass(length time.Duration) {
	time.Sleep(length)
	synctest.Wait()
}

// rest waits long enough for replicas to record and announce what they have been shown.
func (w *world) rest() { w.pass(5 * time.Second) }

// records returns a profile's sound records, oldest first.
func (w *world) records(profile string) (found []*records.Record) {
	w.archive.mu.Lock()
	defer w.archive.mu.Unlock()
	for _, object := range w.archive.objects {
		if record, err := records.Decode(object); err == nil && record.Profile == profile {
			found = append(found, record)
		}
	}
	slices.SortFunc(found, func(a, b *records.Record) int { return cmp.Compare(a.Number, b.Number) })
	return found
}

// history describes each of a profile's records on a line, such as "2 update by ann, late, gap".
func (w *world) history(profile string) (lines []string) {
	for _, record := range w.records(profile) {
		action := strings.TrimPrefix(record.Action, "runner_profile.")
		line := fmt.Sprintf("%d %s by %s", record.Number, action, record.User)
		if record.Late {
			line += ", late"
		}
		if record.Gap {
			line += ", gap"
		}
		lines = append(lines, line)
	}
	return lines
}

func (w *world) events() []string {
	w.archive.mu.Lock()
	defer w.archive.mu.Unlock()
	return slices.Clone(w.archive.events)
}

func (w *world) backlogs() []records.Backlog {
	w.archive.mu.Lock()
	defer w.archive.mu.Unlock()
	return slices.Collect(maps.Values(w.archive.backlogs))
}

// replica is a running Recorder.
type replica struct {
	*Recorder
	witnesses Witnesses
	// stop returns once Run has.
	stop func()
}

// launch starts a replica, and does not wait for it to catch up.
func (w *world) launch() *replica {
	r := &replica{Recorder: newRecorder(w.archive, w, "own")}
	for _, change := range w.current {
		change.Initial = true
		r.sees(change)
	}
	ctx, cancel := context.WithCancel(w.Context())
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	r.stop = func() {
		cancel()
		running.Wait()
	}
	w.Cleanup(r.stop)
	return r
}

// start starts a replica, and lets it catch up.
func (w *world) start() *replica {
	r := w.launch()
	w.rest()
	return r
}

// sees shows the replica changes that another replica reviewed.
func (r *replica) sees(changes ...cluster.Change) {
	for _, change := range changes {
		r.enqueue(change, &r.witnesses)
	}
}

// reviews shows the replica a change, and who made it.
func (r *replica) reviews(user string, change cluster.Change) {
	r.witnesses.Saw(change.Cause.WriteID, user)
	r.sees(change)
}
