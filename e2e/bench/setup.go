package main

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// The arms are the ways to admit a pod that the benchmark compares. Each is also the name of its namespace.
const (
	none      = "no-admission"
	floor     = "floor"
	podtailor = "podtailor"
	native    = "native"
	textbook  = "textbook"
)

const (
	mutatePath   = "/mutate-pods"
	validatePath = "/validate-pods"
	serviceName  = "podtailor.podtailor-system.svc"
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

// bench holds what the measures share. The embedded cluster is the one on which all the arms run.
type bench struct {
	*cluster.Cluster
	// started are the clusters that have not been stopped, in the order of their start.
	started []*cluster.Cluster
	samples []*sample
	// servers are the arms that are webhooks.
	servers map[string]*server
}

// stopAllBut stops every cluster but the first few.
func (b *bench) stopAllBut(kept int) (err error) {
	for _, c := range b.started[kept:] {
		err = errors.Join(err, c.Stop())
	}
	b.started = b.started[:kept]
	return err
}

func (b *bench) startCluster(ctx context.Context) (*cluster.Cluster, error) {
	c, err := cluster.Start(ctx, cluster.Options{APIServerOnly: true, APIServerFlags: map[string]string{
		"feature-gates": "MutatingAdmissionPolicy=true", "runtime-config": "admissionregistration.k8s.io/v1beta1=true",
	}})
	if err == nil {
		b.started = append(b.started, c)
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
	samples := []*sample{
		{name: "10 KB", file: "pod.json", cost: 1},
		{name: "97 KB", file: "pod-10x.json", cost: 3},
	}
	for _, s := range samples {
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

// create makes a dry-run pod, and returns it undecoded.
func (b *bench) create(ctx context.Context, arm string, pod []byte) ([]byte, error) {
	result := b.Client.CoreV1().RESTClient().Post().Namespace(arm).Resource("pods").Param("dryRun", metav1.DryRunAll).
		SetHeader("Content-Type", "application/json").SetHeader("Accept", "application/json").Body(pod).Do(ctx)
	body, _ := result.Raw() // Error gives the same failure, with the server's message.
	return body, result.Error()
}
