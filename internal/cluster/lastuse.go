package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/podtailor/podtailor/internal/cluster/kube"
)

const (
	// LastUseKey is the key of the server's state that holds a LastUse.
	LastUseKey     = "last-use"
	lastUseVersion = 1
)

// LastUse is the stored record of when each profile last shaped a pod.
type LastUse struct {
	Version int `json:"version"`
	// Since is when tracking began. Nothing is known of use before it.
	Since    time.Time            `json:"since"`
	Profiles map[string]time.Time `json:"profiles"`
}

// IdleSince returns the start of the time in which the profile is known to have had no use.
func (r LastUse) IdleSince(profile string, created time.Time) time.Time {
	if last, used := r.Profiles[profile]; used {
		return last
	}
	if r.Since.IsZero() {
		return time.Now()
	}
	return slices.MaxFunc([]time.Time{r.Since, created}, time.Time.Compare)
}

// ReadLastUse returns the stored record, which is empty if the server has never run.
func ReadLastUse(ctx context.Context, state kube.State) (LastUse, error) {
	text, err := state.Read(ctx, LastUseKey)
	if err != nil {
		return LastUse{}, err
	}
	return ParseLastUse(text)
}

// ParseLastUse reads the stored text, which may be empty.
func ParseLastUse(text string) (LastUse, error) {
	record := LastUse{Version: lastUseVersion}
	if text != "" {
		if err := json.Unmarshal([]byte(text), &record); err != nil || record.Version != lastUseVersion {
			return LastUse{}, fmt.Errorf(
				"key %s of ConfigMap %s is not a last-use record of version %d; upgrade podtailor, or remove the key to start afresh",
				LastUseKey,
				kube.StateName,
				lastUseVersion,
			)
		}
	}
	if record.Profiles == nil {
		record.Profiles = map[string]time.Time{}
	}
	return record, nil
}
