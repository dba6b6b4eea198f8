package ledger

import (
	"encoding/json"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// StatusName is the ConfigMap in which the collector says that it is at work.
const StatusName = "collector"

const statusKey = "status.json"

// Status is how the collector is doing.
type Status struct {
	Version int `json:"version"`
	// ValidUntil is when the records are stale unless the collector has written this again. Without it, a job that grows or is killed would go unseen.
	ValidUntil time.Time `json:"validUntil"`
	// Problem says what keeps it from measuring or recording some runs.
	Problem string `json:"problem,omitempty"`
}

// Encode puts the status in its ConfigMap.
func (s Status) Encode(into *corev1.ConfigMap) {
	s.Version = Version
	data, _ := json.Marshal(s) // A time of our own always encodes.
	into.Data, into.BinaryData = map[string]string{statusKey: string(data)}, nil
}

// DecodeStatus takes one that cannot be read for one that has never been written.
func DecodeStatus(object *corev1.ConfigMap) (status Status) {
	if json.Unmarshal([]byte(object.Data[statusKey]), &status) != nil {
		return Status{}
	}
	return status
}

// The reasons for which no record is used.
var (
	ErrNoCollector = errors.New("no collector has recorded any run")
	ErrStale       = errors.New("the collector has stopped, and its records are stale")
)

// Check says why the records cannot be used, if so.
func (s Status) Check(now time.Time) error {
	switch {
	case s.ValidUntil.IsZero():
		return ErrNoCollector
	case now.After(s.ValidUntil):
		return ErrStale
	}
	return nil
}
