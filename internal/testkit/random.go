package testkit

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// Random makes pods, profiles and LimitRanges for property tests. One seed always gives the same ones.
type Random struct {
	*rand.Rand
	t        testing.TB
	fixtures []*corev1.Pod
}

// NewRandom returns a seeded source. SEED=n tries other cases.
func NewRandom(t testing.TB, seed uint64) *Random {
	variation, err := strconv.ParseUint(cmp.Or(os.Getenv("SEED"), "0"), 10, 64)
	require.NoError(t, err)
	r := &Random{Rand: rand.New(rand.NewPCG(seed, variation)), t: t}
	for _, name := range Fixtures(t) {
		r.fixtures = append(r.fixtures, Fixture(t, name))
	}
	return r
}

// OneIn returns true with a chance of one in n.
func (r *Random) OneIn(n int) bool { return r.IntN(n) == 0 }

// scales holds rising values of each resource, some of them awkward.
var scales = []struct {
	name   corev1.ResourceName
	field  string
	values []string
}{
	{corev1.ResourceCPU, "cpu", []string{"7m", "100m", "333m", "1", "1100m", "2", "4", "16"}},
	{corev1.ResourceMemory, "mem", []string{"5Mi", "100M", "256Mi", "1Gi", "1500Mi", "4Gi", "8Gi", "32Gi"}},
}

// rising picks n of the values at random, with repeats, and returns them in rising order.
func (r *Random) rising(values []string, n int) []string {
	indexes := make([]int, n)
	for i := range indexes {
		indexes[i] = r.IntN(len(values))
	}
	slices.Sort(indexes)
	picked := make([]string, n)
	for i, index := range indexes {
		picked[i] = values[index]
	}
	return picked
}

func (r *Random) maybeSet(list *corev1.ResourceList, name corev1.ResourceName, value string, oneIn int) {
	if !r.OneIn(oneIn) {
		return
	}
	if *list == nil {
		*list = corev1.ResourceList{}
	}
	(*list)[name] = resource.MustParse(value)
}

// Pod returns a runner's pod with its resources and placement varied.
func (r *Random) Pod() *corev1.Pod {
	pod := r.fixtures[r.IntN(len(r.fixtures))].DeepCopy()
	pod.Spec.ServiceAccountName = ""
	if r.OneIn(4) {
		sidecar := corev1.Container{
			Name:          "native",
			Image:         "redis",
			RestartPolicy: new(corev1.ContainerRestartPolicyAlways),
		}
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, sidecar)
	}
	if r.OneIn(4) {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{
			Key:               corev1.TaintNodeUnreachable,
			Operator:          "Exists",
			Effect:            "NoExecute",
			TolerationSeconds: new(int64(300)),
		})
	}
	for _, scale := range scales {
		for _, c := range runners.Containers(pod) {
			_, hasRequest := c.Resources.Requests[scale.name]
			if !hasRequest && r.OneIn(3) {
				pair := r.rising(scale.values, 2)
				r.maybeSet(&c.Resources.Requests, scale.name, pair[0], 2)
				r.maybeSet(&c.Resources.Limits, scale.name, pair[1], 2)
			}
		}
		if r.OneIn(8) {
			pair := r.rising(scale.values[3:], 2)
			pod.Spec.Resources = cmp.Or(pod.Spec.Resources, &corev1.ResourceRequirements{})
			r.maybeSet(&pod.Spec.Resources.Requests, scale.name, pair[0], 2)
			r.maybeSet(&pod.Spec.Resources.Limits, scale.name, pair[1], 2)
		}
	}
	return pod
}

var optionalFields = []string{
	"env: {A: $(B), CI: ours, Z: $$}",
	"secrets: {A: {secret: s, key: k}}",
	"node_selector: {pool: big, example.com/zone: a}",
	"tolerations: [{key: ci-only, value: 'true', effect: NoSchedule}, " +
		"{operator: Exists, effect: NoExecute, toleration_seconds: 900}]",
	"preferred_node_affinity: [{weight: 5, match_expressions: [{key: spot, operator: Exists}]}]",
	"workspace_size: 10Gi",
	"workspace_storage_class: fast",
	"dind_storage_size: 20Gi",
	"default_image: alpine",
	"mounts: [{path: /cache, claim: cache}, {path: /workspace, config_map: c}, " +
		"{path: /var/lib/docker/, secret: s}, {path: /dev/shm, empty_dir: {memory: true}}]",
	"labels: {team: a, example.com/b: ''}",
	"annotations: {example.com/note: x}",
	"image_pull_secrets: [pull]",
	"max_duration: 30m",
	"termination_grace_seconds: 90",
	"extended_resources: {example.com/gpu: 1}",
}

// ProfileText returns a valid profile.
func (r *Random) ProfileText(name string) string {
	lines := []string{"name: " + name}
	roleFields := map[string][]string{}
	for _, scale := range scales {
		values := r.rising(scale.values, 3)
		for i, format := range []string{"default_%s_request: %s", "default_%s_limit: %s", "max_%s: %s"} {
			field := fmt.Sprintf(format, scale.field, values[i])
			if !r.OneIn(3) {
				lines = append(lines, field)
			}
			for _, role := range profiles.Roles() {
				if i < 2 && r.OneIn(6) {
					roleFields[role] = append(roleFields[role], field)
				}
			}
		}
	}
	lines = append(lines, "containers:")
	for _, role := range profiles.Roles() {
		lines = append(lines, "  "+role+": {"+strings.Join(roleFields[role], ", ")+"}")
	}
	for _, field := range optionalFields {
		if r.OneIn(2) {
			lines = append(lines, field)
		}
	}
	return strings.Join(lines, "\n")
}

// Profile returns a random valid profile, parsed from ProfileText.
func (r *Random) Profile(name string) *profiles.Profile { return Profile(r.t, r.ProfileText(name)) }

// guards holds the choices for each guard that may stand either in a profile or in its trial.
var guards = [][]string{
	{"pod_security: baseline", "pod_security: baseline", "pod_security: restricted"},
	{
		"allow: {tolerations: [ci-*]}",
		"allow: {tolerations: [], node_name: true, priority_classes: []}",
		"allow: {extended_resources: [], service_accounts: []}",
	},
}

// GuardText returns random fields about access and guards, to be appended to the text of ProfileText.
func (r *Random) GuardText() string {
	var lines, trial []string
	for _, choices := range guards {
		if r.OneIn(2) {
			lines = append(lines, choices[r.IntN(len(choices))])
		} else if r.OneIn(2) {
			trial = append(trial, choices[r.IntN(len(choices))])
		}
	}
	for _, scale := range scales {
		if r.OneIn(2) {
			trial = append(trial, "max_"+scale.field+": "+r.rising(scale.values, 1)[0])
		}
	}
	accessFields := []string{
		"drop_privileged: true",
		"service_account: chosen",
		"required_node_affinity: [{key: trusted, operator: NotIn, values: ['no']}]",
		"allowed_jobs: [{requesters: [admin], runner: gitlab, projects: [acme/*]}, " +
			"{requesters: [admin], runner: drone, projects: [acme/*]}, {requesters: [nobody]}]",
	}
	for _, field := range accessFields {
		if r.OneIn(4) {
			lines = append(lines, field)
		}
	}
	lines = append(lines, "trial: {"+strings.Join(trial, ", ")+"}")
	return "\n" + strings.Join(lines, "\n")
}

// Overreach may give the pod things that a guard could refuse.
func (r *Random) Overreach(pod *corev1.Pod) {
	spec := &pod.Spec
	first := &pod.Spec.Containers[0]
	changes := []func(){
		func() { spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Operator: "Exists"}) },
		func() {
			spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Key: "ci-spot", Operator: "Exists"})
		},
		func() { spec.HostPID = true },
		func() { spec.NodeName = "node-1" },
		func() { spec.NodeSelector = map[string]string{"trusted": "no"} },
		func() { spec.ServiceAccountName = "chosen" },
		func() { spec.PriorityClassName = "system-node-critical" },
		func() { first.SecurityContext = &corev1.SecurityContext{Privileged: new(true)} },
		func() { r.maybeSet(&first.Resources.Limits, "example.com/fpga", "1", 1) },
		func() {
			spec.ImagePullSecrets = append(spec.ImagePullSecrets, corev1.LocalObjectReference{Name: "reserved"})
		},
	}
	for _, change := range changes {
		if r.OneIn(10) {
			change()
		}
	}
}

// LimitRange returns a random LimitRange for containers, for pods, or for both.
func (r *Random) LimitRange() *corev1.LimitRange {
	limitRange := &corev1.LimitRange{}
	limitRange.Name = "limits"
	choices := [][]corev1.LimitType{{"Container"}, {"Container"}, {"Pod"}, {"Container", "Pod"}}
	kinds := choices[r.IntN(len(choices))]
	for _, kind := range kinds {
		item := corev1.LimitRangeItem{Type: kind}
		for _, scale := range scales {
			low := r.rising(scale.values[:3], 1)[0]
			high := r.rising(scale.values[4:], 2)
			r.maybeSet(&item.Min, scale.name, low, 3)
			r.maybeSet(&item.Max, scale.name, high[1], 2)
			ratio := []string{"1", "1100m", "3"}[r.IntN(3)]
			r.maybeSet(&item.MaxLimitRequestRatio, scale.name, ratio, 4)
			if kind == corev1.LimitTypeContainer {
				r.maybeSet(&item.Default, scale.name, high[0], 3)
			}
		}
		limitRange.Spec.Limits = append(limitRange.Spec.Limits, item)
	}
	return limitRange
}
