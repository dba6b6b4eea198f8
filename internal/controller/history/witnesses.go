package history

import (
	"slices"
	"sync"
	"time"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/cluster/records"
)

const (
	// sightingLife covers the rest of admission. A write that takes longer is recorded with its user unknown.
	sightingLife = 10 * time.Second
	maxSightings = 20000
	longestUser  = 1024
)

// Witnesses remembers who asked for each recent write. A review proves only an
// attempt, so a user is named only once the watch shows that very write.
type Witnesses struct {
	mu        sync.Mutex
	sightings []sighting
	// blindUntil is set when sightings were dropped: the true user's may be among them.
	blindUntil time.Time
}

type sighting struct {
	write cluster.WriteID
	user  string
	at    time.Time
}

// Saw notes a write that the profile webhook allowed.
func (w *Witnesses) Saw(write cluster.WriteID, user string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.expire()
	if len(w.sightings) >= maxSightings || len(user) > longestUser || len(write.UID)+len(write.Replaces) > longestUser {
		w.blindUntil = time.Now().Add(sightingLife)
		return
	}
	w.sightings = append(w.sightings, sighting{write, user, time.Now()})
}

func (w *Witnesses) expire() {
	fresh := slices.IndexFunc(w.sightings, func(s sighting) bool { return time.Since(s.at) <= sightingLife })
	if fresh < 0 {
		w.sightings = nil
		return
	}
	w.sightings = w.sightings[fresh:]
}

// of returns the annotations that name each user seen making the write.
func (w *Witnesses) of(write cluster.Write) map[string]string {
	if !write.Reviewed {
		return nil // Any review of it did not come from the API server.
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.expire()
	annotations := map[string]string{}
	note := func(user string) {
		key, value := records.Witness(user)
		annotations[key] = value
	}
	if time.Now().Before(w.blindUntil) {
		note(records.UnknownUser)
	}
	for _, s := range w.sightings {
		// A second user already makes it unknown.
		if s.write == write.WriteID && len(annotations) < 2 {
			note(s.user)
		}
	}
	return annotations
}
