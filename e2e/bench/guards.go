package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

//go:embed guards.yaml
var guardsText string

// guards compares a profile that uses every guard with the same profile without them.
func (b *bench) guards(ctx context.Context) error {
	const guarded = "guarded"
	text := strings.ReplaceAll(profileText, "gradle-heavy", guarded) + guardsText
	if err := errors.Join(
		b.AddServiceAccount(ctx, podtailor, "release"),
		b.Objects.Create(ctx, profileObject(guarded, text)),
	); err != nil {
		return err
	}
	return b.compareProfiles(ctx, guarded, 1.05, `"serviceAccountName":"release"`)
}

// compareProfiles times creation under another profile against the plain one. sign is what only the other puts in a pod.
func (b *bench) compareProfiles(ctx context.Context, other string, target float64, sign string) error {
	plain := profile().Name
	for _, pod := range b.samples {
		pods := map[string]*sample{}
		for _, name := range []string{plain, other} {
			var err error
			pods[name], err = b.podUnder(ctx, pod, name, sign, name == other)
			if err != nil {
				return err
			}
		}
		results, err := interleave([]string{plain, other}, 1200/pod.cost, func(name string) (float64, error) {
			seconds, err := b.timeCreates(ctx, podtailor, pods[name], 1, 1)
			return seconds * 1000, err
		})
		if err != nil {
			return err
		}
		fmt.Printf(
			"\nPod creation p50, %s pod: %.1f ms under the plain profile, and %.1f ms under %s\n",
			pod.name,
			median(results[plain]),
			median(results[other]),
			other,
		)
		atMost(other+" / plain", results.ratio(other, plain), target)
	}
	return nil
}

// podUnder returns the pod with that profile's label, once it has seen that the profile does or does not put the sign in it.
func (b *bench) podUnder(ctx context.Context, pod *sample, profile, sign string, hasSign bool) (*sample, error) {
	encoded, err := asSharedFleetSends(pod.json, profile)
	if err != nil {
		return nil, err
	}
	stored, err := b.create(ctx, podtailor, encoded)
	if err != nil || bytes.Contains(stored, []byte(sign)) != hasSign {
		return nil, errors.Join(fmt.Errorf("profile %s does not give the pod that it should", profile), err)
	}
	return &sample{json: encoded}, nil
}

// asSharedFleetSends gives the pod the job's marks, and the privileges that a runner which also serves dind gives to all.
func asSharedFleetSends(encoded []byte, profile string) ([]byte, error) {
	var pod corev1.Pod
	if err := json.Unmarshal(encoded, &pod); err != nil {
		return nil, err
	}
	pod.Labels[profiles.ProfileLabel], pod.Labels["project.runner.gitlab.com/id"] = profile, "42"
	pod.Annotations["job.runner.gitlab.com/ref"], pod.Annotations["job.runner.gitlab.com/url"] = "main", "https://gitlab.example.com/acme/demo/-/jobs/81234"
	for _, c := range runners.Containers(&pod) {
		c.SecurityContext = &corev1.SecurityContext{Privileged: new(true)}
	}
	return json.Marshal(pod)
}
