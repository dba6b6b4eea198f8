package records

import (
	"context"
	"encoding/json"
	"time"

	"github.com/podtailor/podtailor/internal/cluster/kube"
)

const (
	backlogKey = "history-backlog"
	// MostNamed is how many profiles one Backlog names, so that those of several replicas fit in a ConfigMap.
	MostNamed = 1000
	// TooLong is how long a change may wait before people are told.
	TooLong = time.Minute
	// silence is how long a replica with a backlog goes without reporting it before it counts as dead.
	silence = 10 * time.Second
)

// Backlog is one replica's report of the changes that it has yet to record. It stays behind if the replica is
// killed.
type Backlog struct {
	Changes int `json:"changes"`
	// Oldest is when the replica saw the oldest of them.
	Oldest time.Time `json:"oldest"`
	// Seen is when the replica made this report.
	Seen time.Time `json:"seen"`
	// Started is when the replica started.
	Started time.Time `json:"started"`
	// Newest holds the resource version of each profile's newest waiting change.
	Newest map[string]string `json:"newest"`
	// Found counts the profiles that were there at start-up, and have waited TooLong to be compared with their
	// records.
	Found int `json:"found,omitempty"`
}

// IsEmpty reports whether there is nothing to report.
func (b Backlog) IsEmpty() bool { return b.Changes+b.Found == 0 }

// IsAbandoned reports whether the replica has stopped without recording these changes.
func (b Backlog) IsAbandoned() bool { return time.Since(b.Seen) > silence }

// Backlogs holds a Backlog for each replica that has one.
type Backlogs map[string]Backlog

// decodeBacklogs parses the stored reports. Damaged text counts as no reports, so that it cannot stop history.
func decodeBacklogs(text string) Backlogs {
	var backlogs Backlogs
	err := json.Unmarshal([]byte(text), &backlogs)
	if err != nil || backlogs == nil {
		return Backlogs{}
	}
	return backlogs
}

// ReadBacklogs returns what the replicas last reported.
func ReadBacklogs(ctx context.Context, state kube.State) (Backlogs, error) {
	text, err := state.Read(ctx, backlogKey)
	return decodeBacklogs(text), err
}

// UpdateBacklogs edits the stored reports. It calls change again if another replica wrote first.
func UpdateBacklogs(ctx context.Context, state kube.State, change func(Backlogs)) error {
	return state.Update(ctx, backlogKey, func(text string) (string, error) {
		backlogs := decodeBacklogs(text)
		change(backlogs)
		if len(backlogs) == 0 {
			return "", nil
		}
		encoded, err := json.Marshal(backlogs)
		return string(encoded), err
	})
}
