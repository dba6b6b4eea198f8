package history

import (
	"slices"
	"sync"
	"time"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/cluster/records"
)

const (
	// sightingLife is how long a sighting is kept, which is enough for the rest of admission. A write that takes
	// longer is recorded with its user unknown.
	sightingLife = 10 * time.Second
	// These bound the memory that sightings take. longestUser also bounds the text that identifies a write.
	maxSightings = 20000
	longestUser  = 1024
)

// Witnesses remembers who asked for each recent write. A review proves only an
// attempt, so a user is named only once the watch shows that very write.
type Witnesses struct {
	mu        sync.Mutex
	sightings []sighting
	// blindUntil is when the last dropped sighting would have expired. Until then no user is certain, since the
	// dropped one may have been the true one.
	blindUntil time.Time
}

// sighting is one user's attempt at a write, as the profile webhook saw it.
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
	isTooLong := len(user) > longestUser || len(write.UID)+len(write.Replaces) > longestUser
	if len(w.sightings) >= maxSightings || isTooLong {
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
		// Two users already make the record's user unknown, so more would add nothing.
		if s.write == write.WriteID && len(annotations) < 2 {
			note(s.user)
		}
	}
	return annotations
}
