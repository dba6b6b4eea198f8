package mutate_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/runners"
)

func labelledPod(t *testing.T, label, spec string) *corev1.Pod {
	t.Helper()
	pod := podOf(t, spec)
	pod.Labels = map[string]string{label: "x"}
	return pod
}

func TestAnEmptyPodLevelSizeIsRemoved(t *testing.T) {
	for resources, isRemoved := range map[string]bool{
		"{}":                         true,
		"{requests: {}, limits: {}}": true,
		"{requests: {cpu: 1}}":       false,
		"{limits: {memory: 1Gi}}":    false,
	} {
		// The job's own requests are lost to BestEffort too, so the profile need have no size.
		pod := podOf(t, "{resources: "+resources+", containers: [{name: job}]}")
		shape(t, pod, "")
		assert.Equal(t, isRemoved, pod.Spec.Resources == nil, resources)
	}
}

func TestADefaultLimitDoesNotUndercutThePodLevelSize(t *testing.T) {
	const profile = `
default_mem_request: 1Gi
default_mem_limit: 3Gi
max_mem: 16Gi
containers: {service: {default_mem_limit: 1Gi}, dind: {default_mem_request: 1Gi, default_mem_limit: 2Gi}}`
	for name, c := range map[string]struct{ whole, job, wantJob, wantDaemon string }{
		"a limit":                   {"limits: {memory: 14Gi}", "{}", "1Gi/14Gi", "1Gi/14Gi"},
		"a request alone":           {"requests: {memory: 10Gi}", "{}", "1Gi/10Gi", "1Gi/10Gi"},
		"another resource":          {"limits: {cpu: 8}", "{}", "1Gi/3Gi", "1Gi/2Gi"},
		"past the cap":              {"limits: {memory: 20Gi}", "{}", "1Gi/3Gi", "1Gi/2Gi"},
		"the container's own limit": {"limits: {memory: 14Gi}", "{limits: {memory: 4Gi}}", "-/4Gi", "1Gi/14Gi"},
		"the containers' own sum":   {"requests: {memory: 6Gi}", "{requests: {memory: 6Gi}}", "6Gi/6Gi", "0/2Gi"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := podOf(t, "{resources: {"+c.whole+"}, containers: [{name: job, resources: "+c.job+"}, "+
				"{name: d, image: 'docker:dind'}, {name: db}]}")
			shape(t, pod, profile)
			slots := testkit.AllSlots(pod)
			assert.Equal(t, "-/- "+c.wantJob, slots["job"])
			assert.Equal(t, "-/- "+c.wantDaemon, slots["d"])
			assert.True(t, strings.HasSuffix(slots["db"], "/1Gi"), "a service keeps its default: %s", slots["db"])
		})
	}
}

func stepsPod(t *testing.T, first string) *corev1.Pod {
	t.Helper()
	return labelledPod(t, "tekton.dev/taskRun",
		"{containers: [{name: step-a, resources: "+first+"}, {name: step-b}, {name: step-c}, {name: sidecar-db}]}")
}

func TestStepsShareWhatOthersLeaveOfTheBudget(t *testing.T) {
	const budget, withService = "default_mem_request: 6Gi\n", "containers: {service: {default_mem_request: 1Gi}}\n"
	for name, c := range map[string]struct{ first, profile, want string }{
		"none has its own":          {"{}", budget, "2Gi"},
		"a small request":           {"{requests: {memory: 64Mi}}", budget, "3040Mi"},
		"a lone limit":              {"{limits: {memory: 1Gi}}", budget, "2560Mi"},
		"another resource":          {"{requests: {cpu: 1}}", budget, "2Gi"},
		"the others leave nothing":  {"{requests: {memory: 8Gi}}", budget, "2Gi"},
		"the pod's cap leaves less": {"{requests: {memory: 64Mi}}", budget + withService + "max_pod_mem: 6Gi", "2528Mi"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := stepsPod(t, c.first)
			shape(t, pod, c.profile)
			assert.Subset(t, testkit.AllSlots(pod), map[string]string{
				"step-b": "-/- " + c.want + "/-", "step-c": "-/- " + c.want + "/-",
			})
		})
	}
	t.Run("under sizing", func(t *testing.T) {
		pod := stepsPod(t, "{requests: {memory: 64Mi}}")
		learnt := func(*runners.Layout) []mutate.Learnt {
			small := mutate.Learnt{MemRequest: resource.MustParse("50Mi")}
			return []mutate.Learnt{small, {MemRequest: resource.MustParse("4Gi")}, small, small}
		}
		_, err := mutate.Apply(pod, mutate.Input{Profile: testkit.Profile(t, budget+"sizing: auto"), Learn: learnt})
		require.NoError(t, err)
		assert.Subset(t, testkit.AllSlots(pod), map[string]string{"step-b": "-/- 2016Mi/-", "step-c": "-/- 2016Mi/-"})
	})
}

func TestTheJenkinsPluginsRequestCountsAsEmpty(t *testing.T) {
	const (
		plugins = "requests: {cpu: 100m, memory: 256Mi}"
		profile = "default_cpu_request: 2\ndefault_mem_request: 4Gi\n"
	)
	for name, c := range map[string]struct{ label, resources, profile, want string }{
		"the exact pair":        {"jenkins/label", plugins, profile, "2/- 4Gi/-"},
		"only what is governed": {"jenkins/label", plugins, "default_mem_request: 4Gi", "100m/- 4Gi/-"},
		"a cap is no default":   {"jenkins/label", plugins, "max_mem: 4Gi", "100m/- 256Mi/4Gi"},
		"another value":         {"jenkins/label", "requests: {cpu: 200m, memory: 256Mi}", profile, "200m/- 256Mi/-"},
		"beside a limit":        {"jenkins/label", plugins + ", limits: {cpu: 1}", profile, "100m/1 256Mi/-"},
		"another runner":        {"tekton.dev/taskRun", plugins, profile, "100m/- 256Mi/-"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := labelledPod(t, c.label, "{containers: [{name: jnlp, resources: {"+c.resources+"}}]}")
			shape(t, pod, c.profile)
			assert.Equal(t, c.want, testkit.AllSlots(pod)["jnlp"])
			assert.Empty(t, shape(t, pod, c.profile).Patch())
		})
	}
	t.Run("only on the agent", func(t *testing.T) {
		pod := labelledPod(t, "jenkins/label",
			"{containers: [{name: maven, command: [cat], resources: {"+plugins+"}}, {name: jnlp}]}")
		shape(t, pod, profile)
		assert.Equal(t, "100m/- 256Mi/-", testkit.AllSlots(pod)["maven"])
	})
	t.Run("it gives way to the pod's cap", func(t *testing.T) {
		pod := labelledPod(t, "jenkins/label",
			"{containers: [{name: maven, command: [cat]}, {name: jnlp, resources: {"+plugins+"}}]}")
		shape(t, pod, profile+"max_pod_mem: 4608Mi\ncontainers: {helper: {default_mem_request: 1Gi}}")
		assert.Equal(t, map[string]string{"maven": "2/- 4Gi/-", "jnlp": "100m/- 512Mi/-"}, testkit.AllSlots(pod))
	})
}

func TestAGuessedServiceDoesNotTakeAPodPastItsCap(t *testing.T) {
	pod := labelledPod(t, "jenkins/label", `{containers: [
  {name: golang, command: [cat]}, {name: db, image: mysql, resources: {requests: {memory: 2Gi}}}, {name: jnlp}]}`)
	shape(t, pod, "default_mem_request: 4Gi\nmax_pod_mem: 5Gi")
	assert.Equal(t, "-/- 3Gi/-", testkit.AllSlots(pod)["golang"])
}

func TestAPodThatSkipsTheSchedulerIsWarnedOfItsRequests(t *testing.T) {
	for profile, warning := range map[string]string{
		"default_cpu_request: 2": "reserve the room on the runner's pod",
		"default_mem_limit: 2Gi": "reserve the room on the runner's pod",
		"max_cpu: 4":             "",
	} {
		pod := testkit.Fixture(t, "arc-kubernetes-workflow")
		require.NotEmpty(t, pod.Spec.NodeName)
		assertWarning(t, shape(t, pod, profile), warning)
	}
}
