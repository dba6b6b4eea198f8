package history

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/cluster/records"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// sealSecret holds the key of the seals. A plain hash would let anyone who can read records test guesses.
const sealSecret = kube.AppName + "-history-key"

func (r *Recorder) seal(ctx context.Context, profile *profiles.Profile) (records.Seals, error) {
	if profile == nil || len(profile.Secrets) == 0 {
		return records.Seals{}, nil
	}
	key, err := r.sealKey(ctx)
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
	asWritten := func(name string) ([]byte, bool) { return []byte("\x00" + name + "\x00"), true }
	seals := records.Seals{Key: digest(nil), Values: map[string]string{}}
	for name, secret := range profile.Secrets {
		text, _ := secret.Render(asWritten) // It is empty for a reference to a Secret.
		seals.Values[name] = digest(
			fmt.Appendf(nil, "%s/%s/%s/%s/%s", profile.Name, name, secret.Name, secret.Key, text),
		)
	}
	return seals
}

func (r *Recorder) sealKey(ctx context.Context) ([]byte, error) {
	secrets := r.client.CoreV1().Secrets(r.namespace)
	secret, err := secrets.Get(ctx, sealSecret, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		secret, err = secrets.Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Name:   sealSecret,
				Labels: map[string]string{kube.ManagedByLabel: kube.AppName},
			},
			Data:      map[string][]byte{"key": []byte(rand.Text())},
			Immutable: new(true),
		}, metav1.CreateOptions{})
	}
	if err != nil {
		return nil, err
	}
	return secret.Data["key"], nil
}

func sealChanged(before, now records.Seals, name string) bool {
	was, is := before.Values[name], now.Values[name]
	return now.Key == before.Key && was != "" && is != "" && was != is
}
