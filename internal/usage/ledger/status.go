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
	// ValidUntil is when the records become stale, unless the collector renews its status first. They must expire,
	// because with no collector a job that grows or is killed would go unseen.
	ValidUntil time.Time `json:"validUntil"`
	// Problem says what keeps the collector from measuring or recording some runs.
	Problem string `json:"problem,omitempty"`
	// Notices say what else an admin should see to.
	Notices []Notice `json:"notices,omitempty"`
}

// Notice is something that is wrong, and what to do about it.
type Notice struct {
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
}

// Encode puts the status in its ConfigMap.
func (s Status) Encode(into *corev1.ConfigMap) {
	s.Version = Version
	data, _ := json.Marshal(s) // A time of our own always encodes.
	into.Data, into.BinaryData = map[string]string{statusKey: string(data)}, nil
}

// DecodeStatus reads the status in a ConfigMap. One that cannot be read comes back empty, as if it had never been
// written.
func DecodeStatus(object *corev1.ConfigMap) (status Status) {
	if err := json.Unmarshal([]byte(object.Data[statusKey]), &status); err != nil {
		return Status{}
	}
	return status
}

// The reasons for which no record is used.
var (
	ErrNoCollector = errors.New("no collector has recorded any run")
	ErrStale       = errors.New("the collector has stopped, and its records are stale")
)

// Check returns the reason why the records cannot be used now, or nil if they can.
func (s Status) Check(now time.Time) error {
	switch {
	case s.ValidUntil.IsZero():
		return ErrNoCollector
	case now.After(s.ValidUntil):
		return ErrStale
	}
	return nil
}
