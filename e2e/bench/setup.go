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
	"net/netip"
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
	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// The arms. Each is also the name of its namespace.
const (
	none      = "no-admission"
	floor     = "floor"
	podtailor = "podtailor"
	native    = "native"
	textbook  = "textbook"
)

const (
	mutatePath, validatePath = "/mutate-pods", "/validate-pods"
	serviceName              = "podtailor.podtailor-system.svc"
)

var arms = []string{none, floor, podtailor, native, textbook}

// sample is one of the benchmark's pods.
type sample struct {
	name, file string
	json       []byte
	// cost scales the number of requests down for the larger pod.
	cost int
	// reviews are what the API server sends for it, by path.
	reviews map[string][]byte
}

type bench struct {
	clusters []*cluster.Cluster
	*cluster.Cluster
	samples []*sample
	// servers are the arms that are webhooks.
	servers map[string]*server
}

func (b *bench) stop() (err error) {
	for _, c := range b.clusters {
		err = errors.Join(err, c.Stop())
	}
	return err
}

func (b *bench) startCluster(ctx context.Context) (*cluster.Cluster, error) {
	c, err := cluster.Start(ctx, cluster.Options{APIServerOnly: true, APIServerFlags: map[string]string{
		"feature-gates": "MutatingAdmissionPolicy=true", "runtime-config": "admissionregistration.k8s.io/v1beta1=true",
	}})
	if err == nil {
		b.clusters = append(b.clusters, c)
	}
	return c, err
}

func profileObject(name, text string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: cluster.Namespace,
			Name:      name,
			Labels:    map[string]string{profiles.SourceLabel: "true"},
		},
		Data: map[string]string{"profile.yaml": text},
	}
}

func (b *bench) setUp(ctx context.Context) (err error) {
	for _, s := range []*sample{{name: "10 KB", file: "pod.json", cost: 1}, {name: "97 KB", file: "pod-10x.json", cost: 3}} {
		s.json, err = os.ReadFile(tools.Path("testdata", "bench", s.file))
		if err != nil {
			return err
		}
		b.samples = append(b.samples, s)
	}
	b.Cluster, err = b.startCluster(ctx)
	if err != nil {
		return err
	}
	for _, arm := range arms {
		err = errors.Join(err, b.AddNamespace(ctx, metav1.ObjectMeta{Name: arm}))
	}
	address, addressErr := cluster.FreeAddress()
	err = errors.Join(
		err,
		addressErr,
		b.Install(ctx, portOf(address)),
		b.Objects.Create(ctx, profileObject("gradle-heavy", profileText)),
		b.Apply(ctx, strings.ReplaceAll(nativePolicy, "REVISION", profile().Revision())),
	)
	if err != nil {
		return err
	}
	// The API server calls each webhook directly, with no balancer between.
	ours, _, err := startPodtailor(ctx, b.Cluster, "--webhook-bind-address="+address, "--pprof-bind-address="+*pprof)
	if err != nil {
		return err
	}
	b.servers = map[string]*server{podtailor: ours}
	if err := b.startPeers(ctx); err != nil {
		return err
	}
	return cluster.Await(ctx, 15*time.Second, func() error { return b.checkArms(ctx) })
}

func portOf(address string) int { return int(netip.MustParseAddrPort(address).Port()) }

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
		s.client, b.servers[peer] = trusting(certificate), s
		err = errors.Join(err, b.register(ctx, peer, s.address, certificate))
	}
	return err
}

// register gives an arm the shipped webhook configurations, limited to its namespace. A nil bundle keeps podtailor's.
func (b *bench) register(ctx context.Context, arm, address string, bundle []byte) error {
	var mutating registrationv1.MutatingWebhookConfiguration
	var validating registrationv1.ValidatingWebhookConfiguration
	shipped := client.ObjectKey{Name: podtailor}
	if err := errors.Join(
		b.Objects.Get(ctx, shipped, &mutating),
		b.Objects.Get(ctx, shipped, &validating),
	); err != nil {
		return err
	}
	point := func(config *registrationv1.WebhookClientConfig, selector *metav1.LabelSelector) {
		selector.MatchLabels, config.Service.Port = map[string]string{
			corev1.LabelMetadataName: arm,
		}, new(
			int32(portOf(address)),
		)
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
	var err error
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

// capture stands in the floor's place for a moment, and passes its reviews
// on to podtailor, to learn the reviews to replay and the floor's patch.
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

// create makes a dry-run pod, and returns it undecoded.
func (b *bench) create(ctx context.Context, arm string, pod []byte) ([]byte, error) {
	result := b.Client.CoreV1().RESTClient().Post().Namespace(arm).Resource("pods").Param("dryRun", metav1.DryRunAll).
		SetHeader("Content-Type", "application/json").SetHeader("Accept", "application/json").Body(pod).Do(ctx)
	body, _ := result.Raw() // Error gives the same failure, with the server's message.
	return body, result.Error()
}

var tokenName = regexp.MustCompile(`kube-api-access-\w+`)

// checkArms makes sure that the arms do the same work: the same pod, and but for the floor the same cap.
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
			result, _ := json.Marshal(
				corev1.PodTemplateSpec{
					ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations},
					Spec:       pod.Spec,
				},
			)
			results[arm] = tokenName.ReplaceAllString(string(result), "token")

			_, err = b.create(
				ctx,
				arm,
				bytes.Replace(s.json, []byte(`"cpu":"2"}`), []byte(`"cpu":"9"},"limits":{"cpu":"9"}`), 1),
			)
			if refused := err != nil &&
				strings.Contains(err.Error(), "exceeds profile max_cpu"); !refused && arm != none &&
				arm != floor {
				return errors.Join(fmt.Errorf("%s did not refuse a pod over the cap", arm), err)
			}
		}
		for _, arm := range arms {
			if (results[arm] == results[podtailor]) == (arm == none) {
				return fmt.Errorf(
					"%s does not give the %s pod that it should:\n%s",
					arm,
					s.name,
					diff.Diff(results[podtailor], results[arm]),
				)
			}
		}
	}
	return nil
}
