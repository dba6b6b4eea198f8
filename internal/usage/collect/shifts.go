package collect

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/podtailor/podtailor/internal/usage/store"
)

// shifts knows the spans of time in which this collector has missed no pod. A watch that breaks and resumes misses
// nothing. One that has to list the pods afresh may have, since it last heard from the API server.
type shifts struct {
	mu sync.Mutex
	// unsaved ends with the shift that is going on. It is empty until the pods are first listed.
	unsaved []store.Shift
	// heardAt is when the watch last heard from the API server, and lostAt what that was before the last listing.
	heardAt, lostAt time.Time
}

// An API server sends even a quiet watch a bookmark each minute.
const longestSilence = 3 * time.Minute

// Listed begins a new shift.
func (s *shifts) Listed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lostAt = s.heardAt
	s.seenUntil(s.heardAt)
	s.heardAt = time.Now()
	s.unsaved = append(s.unsaved, store.Shift{ID: rand.Int64(), Began: s.heardAt})
}

// Heard notes that the watch is alive.
func (s *shifts) Heard() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heardAt = time.Now()
}

// lose notes that a pod could not be kept. The time since the last save then shows as a gap.
func (s *shifts) lose() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unsaved = []store.Shift{{ID: rand.Int64(), Began: time.Now()}}
}

func (s *shifts) seenUntil(at time.Time) {
	if len(s.unsaved) > 0 {
		current := &s.unsaved[len(s.unsaved)-1]
		current.LastSeen = latest(current.Began, at)
	}
}

// toSave returns the shifts as they stand.
func (s *shifts) toSave() []store.Shift {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.heardAt) < longestSilence {
		s.seenUntil(time.Now())
	} else {
		s.seenUntil(s.heardAt)
	}
	return slices.Clone(s.unsaved)
}

// saved forgets those of the shifts that had ended when they were saved.
func (s *shifts) saved(shifts []store.Shift) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ended := shifts[:len(shifts)-1]
	s.unsaved = slices.DeleteFunc(s.unsaved, func(shift store.Shift) bool { return slices.Contains(ended, shift) })
}

// lastContact returns up to when the watch had missed nothing, before it last listed the pods.
func (s *shifts) lastContact() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lostAt
}

// silence returns an error if the watch seems dead.
func (s *shifts) silence() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.heardAt) < longestSilence {
		return nil
	}
	return fmt.Errorf("it has heard nothing since %s", s.heardAt.UTC().Format(time.RFC3339))
}
