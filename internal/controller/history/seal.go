package history

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/podtailor/podtailor/internal/cluster/records"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// seal returns digests of a profile's secrets, by which a later record can tell that one changed. They are keyed,
// since a plain hash would let anyone who can read records test guesses.
func (r *Recorder) seal(ctx context.Context, profile *profiles.Profile) (records.Seals, error) {
	if profile == nil || len(profile.Secrets) == 0 {
		return records.Seals{}, nil
	}
	key, err := r.archive.sealKey(ctx)
	if err != nil {
		return records.Seals{}, err
	}
	return sealWith(key, profile), nil
}

func sealWith(key []byte, profile *profiles.Profile) records.Seals {
	digest := func(content []byte) string {
		mac := hmac.New(sha256.New, key)
		mac.Write(content)
		return hex.EncodeToString(mac.Sum(nil)[:12])
	}
	// A global secret is sealed by its name, not its value: changing that value is no change to the profile.
	asWritten := func(name string) ([]byte, bool) { return []byte("\x00" + name + "\x00"), true }
	seals := records.Seals{Key: digest(nil), Values: map[string]string{}}
	for name, secret := range profile.Secrets {
		text, _ := secret.Render(asWritten) // It is empty for a reference to a Secret.
		content := fmt.Appendf(nil, "%s/%s/%s/%s/%s", profile.Name, name, secret.Name, secret.Key, text)
		seals.Values[name] = digest(content)
	}
	return seals
}

// sealChanged reports whether the seals prove that a secret changed. Seals made with different keys prove nothing.
func sealChanged(before, now records.Seals, name string) bool {
	was, is := before.Values[name], now.Values[name]
	return now.Key == before.Key && was != "" && is != "" && was != is
}
