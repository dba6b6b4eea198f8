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
	err := errors.Join(
		b.AddServiceAccount(ctx, podtailor, "release"),
		b.Objects.Create(ctx, profileObject(guarded, text)),
	)
	if err != nil {
		return err
	}
	return b.compareProfiles(ctx, guarded, 1.05, `"serviceAccountName":"release"`)
}

// compareProfiles times pod creation under another profile against the plain one. sign is a text that only the other
// profile puts in a pod, which shows that it was applied.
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

// podUnder returns the pod labelled with that profile. It first checks, in a dry run, that the admitted pod holds the
// sign if hasSign is set, and otherwise lacks it.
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

// asSharedFleetSends returns the pod as a shared GitLab runner would send it: with the labels and annotations that
// identify its job, and with every container privileged, as they are when the runner also serves dind.
func asSharedFleetSends(encoded []byte, profile string) ([]byte, error) {
	var pod corev1.Pod
	if err := json.Unmarshal(encoded, &pod); err != nil {
		return nil, err
	}
	pod.Labels[profiles.ProfileLabel] = profile
	pod.Labels["project.runner.gitlab.com/id"] = "42"
	pod.Annotations["job.runner.gitlab.com/ref"] = "main"
	pod.Annotations["job.runner.gitlab.com/url"] = "https://gitlab.example.com/acme/demo/-/jobs/81234"
	for _, c := range runners.Containers(&pod) {
		c.SecurityContext = &corev1.SecurityContext{Privileged: new(true)}
	}
	return json.Marshal(pod)
}
