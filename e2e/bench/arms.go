package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/diff"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/e2e/cluster"
)

func (b *bench) startPeers(ctx context.Context) error {
	certificate, key, err := certutil.GenerateSelfSignedCertKey(serviceName, nil, nil)
	if err != nil {
		return err
	}
	self, err := os.Executable()
	err = errors.Join(
		err,
		os.WriteFile(filepath.Join(b.Dir, "tls.crt"), certificate, 0o600),
		os.WriteFile(filepath.Join(b.Dir, "tls.key"), key, 0o600),
		b.register(ctx, podtailor, b.servers[podtailor].address, nil),
	)
	if err == nil {
		err = b.capture(ctx, certificate, key)
	}
	for _, peer := range []string{floor, textbook} {
		if err != nil {
			return err
		}
		s := &server{}
		s.address, err = cluster.FreeAddress()
		if err != nil {
			return err
		}
		s.Process, err = b.Run(self, "--serve", peer, s.address, b.Dir)
		s.client = trusting(certificate)
		b.servers[peer] = s
		err = errors.Join(err, b.register(ctx, peer, s.address, certificate))
	}
	return err
}

// register gives an arm the shipped webhook configurations, limited to its namespace and pointed at the address.
// With a nil bundle they keep podtailor's CA bundle.
func (b *bench) register(ctx context.Context, arm, address string, bundle []byte) error {
	var mutating registrationv1.MutatingWebhookConfiguration
	var validating registrationv1.ValidatingWebhookConfiguration
	shipped := client.ObjectKey{Name: podtailor}
	err := errors.Join(b.Objects.Get(ctx, shipped, &mutating), b.Objects.Get(ctx, shipped, &validating))
	if err != nil {
		return err
	}
	point := func(config *registrationv1.WebhookClientConfig, selector *metav1.LabelSelector) {
		selector.MatchLabels = map[string]string{corev1.LabelMetadataName: arm}
		config.Service.Port = new(int32(portOf(address)))
		if bundle != nil {
			config.CABundle = bundle
		}
	}
	for i := range mutating.Webhooks {
		point(&mutating.Webhooks[i].ClientConfig, mutating.Webhooks[i].NamespaceSelector)
	}
	for i := range validating.Webhooks {
		point(&validating.Webhooks[i].ClientConfig, validating.Webhooks[i].NamespaceSelector)
	}
	for _, object := range []client.Object{&mutating, &validating} {
		if arm != podtailor {
			object.SetName(arm)
			object.SetUID("")
			object.SetResourceVersion("")
			err = errors.Join(err, client.IgnoreNotFound(b.Objects.Delete(ctx, object)), b.Objects.Create(ctx, object))
		} else {
			err = errors.Join(err, b.Objects.Update(ctx, object))
		}
	}
	return err
}

// capture records the reviews that the measures replay, and the patch that the floor returns. To see them, it stands in
// the floor's place for a moment and passes each review on to podtailor.
func (b *bench) capture(ctx context.Context, certificate, key []byte) error {
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	var reviews map[string][]byte
	var patch []byte
	tap := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // Any failure here fails the create below.
		answer, _ := b.servers[podtailor].post(ctx, r.URL.Path, body)
		var review admissionv1.AdmissionReview
		mu.Lock()
		defer mu.Unlock()
		reviews[r.URL.Path] = body
		if json.Unmarshal(answer, &review) == nil && review.Response.Patch != nil {
			patch = review.Response.Patch
		}
		_, _ = w.Write(answer)
	}))
	tap.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	tap.StartTLS()
	defer tap.Close()
	err = b.register(ctx, floor, tap.Listener.Addr().String(), certificate)
	for _, s := range b.samples {
		mu.Lock()
		s.reviews = map[string][]byte{}
		reviews = s.reviews
		mu.Unlock()
		err = errors.Join(err, cluster.Await(ctx, time.Minute, func() error {
			_, err := b.create(ctx, floor, s.json)
			mu.Lock()
			defer mu.Unlock()
			if err == nil && len(reviews) < 2 {
				err = errors.New("the reviews have not arrived")
			}
			return err
		}))
	}
	// Both pods get the same patch; checkArms would notice if they did not.
	return errors.Join(err, os.WriteFile(filepath.Join(b.Dir, "patch.json"), patch, 0o600))
}

var tokenName = regexp.MustCompile(`kube-api-access-\w+`)

// checkArms makes sure that the comparison is fair. Every arm but none must give the same pod as podtailor, and every
// arm but none and the floor must refuse a pod that is over the cap.
func (b *bench) checkArms(ctx context.Context) error {
	for _, s := range b.samples {
		results := map[string]string{}
		for _, arm := range arms {
			raw, err := b.create(ctx, arm, s.json)
			var pod corev1.Pod
			err = errors.Join(err, json.Unmarshal(raw, &pod))
			if err != nil {
				return fmt.Errorf("%s: %w", arm, err)
			}
			compared := corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations},
				Spec:       pod.Spec,
			}
			result, _ := json.Marshal(compared)
			results[arm] = tokenName.ReplaceAllString(string(result), "token")

			overCap := bytes.Replace(s.json, []byte(`"cpu":"2"}`), []byte(`"cpu":"9"},"limits":{"cpu":"9"}`), 1)
			_, err = b.create(ctx, arm, overCap)
			isRefused := err != nil && strings.Contains(err.Error(), "exceeds profile max_cpu")
			hasCaps := arm != none && arm != floor
			if hasCaps && !isRefused {
				return errors.Join(fmt.Errorf("%s did not refuse a pod over the cap", arm), err)
			}
		}
		for _, arm := range arms {
			isSame := results[arm] == results[podtailor]
			shouldBeSame := arm != none
			if isSame != shouldBeSame {
				difference := diff.Diff(results[podtailor], results[arm])
				return fmt.Errorf("%s does not give the %s pod that it should:\n%s", arm, s.name, difference)
			}
		}
	}
	return nil
}
