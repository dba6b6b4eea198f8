// Package records is the stored form of a profile's history: one ControllerRevision for each change.
package records

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Version is the format of the records that this release writes.
const Version = 1

// The actions, named as in gocdnext's audit log.
const (
	Create = "runner_profile.create"
	Update = "runner_profile.update"
	Delete = "runner_profile.delete"
)

// UnknownUser is the user of a record when no replica saw who made the write, or more than one user tried to.
const UnknownUser = "unknown"

const (
	profileLabel = profiles.KeyPrefix + "history-of"
	// witnessPrefix begins an annotation that names a user whom a replica saw make the write.
	witnessPrefix = profiles.KeyPrefix + "user-"
)

// Record is one change to a profile.
type Record struct {
	Version int       `json:"version"`
	Profile string    `json:"profile"`
	Number  int64     `json:"number"`
	Action  string    `json:"action"`
	Time    time.Time `json:"time"`
	// User is worked out on reading, from the annotations.
	User string `json:"user,omitempty"`
	// Late is set if the change was found at start-up. Time is then when it was found.
	Late bool `json:"late,omitempty"`
	// Gap is set if changes between the record before and this one may be missing.
	Gap bool `json:"gap,omitempty"`
	// Abridged is set if Changes, and perhaps State too, were left out to make the record small enough to store.
	Abridged bool                  `json:"abridged,omitempty"`
	Cause    Cause                 `json:"cause,omitzero"`
	Changes  []profiles.Difference `json:"changes"`
	// State is the profile after the change, with each secret's value hidden. It is nil for a deleted or invalid one.
	State *profiles.Profile `json:"state,omitempty"`
	// Revision is the profile revision that pods shaped by this state show. Older records lack it.
	Revision string `json:"revision,omitempty"`
	// Secrets says what State's secrets refer to. Older records lack it.
	Secrets map[string]profiles.ShownSecret `json:"secrets,omitempty"`
	// Invalid is set if the change left the profile with faults.
	Invalid bool `json:"invalid,omitempty"`
	// Seals tell whether a secret's value changed, without revealing it.
	Seals Seals `json:"seals,omitzero"`
}

// Cause is the write behind a record.
type Cause struct {
	Kind            string    `json:"kind"`
	Name            string    `json:"name"`
	UID             types.UID `json:"uid"`
	ResourceVersion string    `json:"resourceVersion"`
	Deleted         bool      `json:"deleted,omitempty"`
}

// Seals are keyed digests of a profile's secrets.
type Seals struct {
	// Key identifies the key. Seals made with different keys say nothing of each other.
	Key    string            `json:"key"`
	Values map[string]string `json:"values"`
}

// Shown returns State with the names and keys that its secrets refer to, as far as the record has them.
func (r *Record) Shown() *profiles.Profile {
	if r.State == nil || r.Secrets == nil {
		return r.State
	}
	shown := new(*r.State)
	shown.Secrets = map[string]profiles.Secret{}
	for name, secret := range r.Secrets {
		shown.Secrets[name] = profiles.Secret(secret)
	}
	return shown
}

// Summary names the changed fields and their values on one line.
func (r *Record) Summary() string {
	parts := make([]string, len(r.Changes))
	for i, change := range r.Changes {
		parts[i] = change.String()
	}
	return strings.Join(parts, ", ")
}

// Name is the name of a record's object.
func Name(profile string, number int64) string { return NameBySlug(profiles.Slug(profile), number) }

// NameBySlug is Name for a caller that has only the profile's slug.
func NameBySlug(slug string, number int64) string {
	return fmt.Sprintf("%s-%s-%d", kube.AppName, slug, number)
}

// Object returns the record as it is stored, abridging it if it is too large for that.
// witnesses holds an annotation from Witness for each user.
func (r *Record) Object(witnesses map[string]string) (*appsv1.ControllerRevision, error) {
	const largest = 1400 << 10 // etcd takes 1.5 MiB.
	data, err := json.Marshal(r)
	if len(data) > largest {
		r.Abridged = true
		r.Changes = []profiles.Difference{}
		data, err = json.Marshal(r)
	}
	if len(data) > largest {
		r.State, r.Secrets, r.Seals = nil, nil, Seals{}
		data, err = json.Marshal(r)
	}
	return &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{
			Name:        Name(r.Profile, r.Number),
			Annotations: witnesses,
			Labels:      map[string]string{kube.ManagedByLabel: kube.AppName, profileLabel: r.Profile},
		},
		Revision: r.Number,
		Data:     runtime.RawExtension{Raw: data},
	}, err
}

// Witness returns the annotation which says that a replica saw the user make a record's write.
func Witness(user string) (key, value string) {
	sum := sha256.Sum256([]byte(user))
	return witnessPrefix + hex.EncodeToString(sum[:8]), cmp.Or(user, UnknownUser)
}

// Decode reads a stored record.
func Decode(object *appsv1.ControllerRevision) (*Record, error) {
	record := &Record{}
	if err := json.Unmarshal(object.Data.Raw, record); err != nil || record.Version != Version {
		const message = "ControllerRevision %s is not a history record of version %d; upgrade podtailor, or delete it"
		return nil, fmt.Errorf(message, object.Name, Version)
	}
	// An older record has no revision. It can be worked out only for a profile without secrets, since it depends on
	// what they refer to.
	if record.Revision == "" && record.State != nil && len(record.State.Secrets) == 0 {
		record.Revision = record.State.Revision()
	}
	var users []string
	for key, user := range object.Annotations {
		if strings.HasPrefix(key, witnessPrefix) {
			users = append(users, user)
		}
	}
	// Two users means that one's attempt failed, or was forged, and we cannot tell whose.
	record.User = UnknownUser
	if len(users) == 1 {
		record.User = users[0]
	}
	return record, nil
}
