package preview

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	applier "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/webhook/review"
	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// trial is a random pod as the API server would send it, and its surroundings.
type trial struct {
	name  string
	pod   *corev1.Pod
	facts *decide.Facts
}

func trials(t *testing.T) []trial {
	random := testkit.NewRandom(t, 2)
	list := make([]trial, 600)
	for i := range list {
		text, pod := random.ProfileText("default"), random.Pod()
		if random.OneIn(3) {
			text += strings.ReplaceAll(random.GuardText(), "allowed_jobs", "#")
			random.Overreach(pod)
		}
		facts := &decide.Facts{Profiles: testkit.Catalogue(t, text), Namespace: &corev1.Namespace{}}
		if random.OneIn(2) {
			facts.LimitRanges = append(facts.LimitRanges, withDefaults(random.LimitRange()))
			facts.Baseline = mutate.Baseline{
				NodeSelector: map[string]string{"pool": "fleet"},
				Tolerations:  []corev1.Toleration{{Key: "fleet"}},
			}
		}
		if pod.Labels[profiles.ProfileLabel] != "" {
			pod.Labels[profiles.ProfileLabel] = "default"
		}
		apiServer{}.beforeMutation(pod)
		claimOwnership(pod)
		applyLimitRanges(pod, facts.LimitRanges)
		pod = testkit.Object[corev1.Pod](t, string(encode(t, pod))) // Encoding respells some quantities.
		list[i] = trial{
			fmt.Sprintf("trial %d: %v\n%s\n%s", i, testkit.AllSlots(pod), text, encode(t, facts.LimitRanges)),
			pod,
			facts,
		}
	}
	return list
}

func encode[T any](t *testing.T, value T) []byte {
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	return encoded
}

// pass does what the webhook does with these bytes, and applies the patch as strictly as the API server.
func pass(t *testing.T, document []byte, facts *decide.Facts) (patch, patched []byte) {
	decoded, err := review.Unmarshal[corev1.Pod](document)
	require.NoError(t, err)
	var encoded bytes.Buffer
	require.NoError(
		t,
		review.EncodePatch(&encoded, review.CompletePatch(document, decide.Mutate(decoded, facts).Shaped.Patch())),
	)
	patch = bytes.TrimSpace(encoded.Bytes())
	operations, err := applier.DecodePatch(patch)
	require.NoError(t, err)
	patched, err = operations.Apply(document)
	require.NoError(t, err, string(patch))
	return patch, patched
}

func TestThePatchAppliesAndGivesThePodThatTheRulesSaw(t *testing.T) {
	for _, trial := range trials(t) {
		document := encode(t, trial.pod)
		patch, patched := pass(t, document, trial.facts)
		again, _ := pass(t, document, trial.facts)
		require.Equal(t, string(patch), string(again), "the same bytes every time")

		decide.Mutate(trial.pod, trial.facts)
		var got corev1.Pod
		require.NoError(t, json.Unmarshal(patched, &got))
		require.JSONEq(t, string(encode(t, trial.pod)), string(encode(t, got)), trial.name)
	}
}

func TestASecondPassChangesNothing(t *testing.T) {
	for _, trial := range trials(t) {
		_, once := pass(t, encode(t, trial.pod), trial.facts)
		patch, _ := pass(t, once, trial.facts)
		require.Equal(t, "[]", string(patch), trial.name)
	}
}

func TestNoAdmittedContainerIsOverACap(t *testing.T) {
	admitted, refused := 0, 0
	for _, trial := range trials(t) {
		verdict := decide.Admit(
			trial.pod,
			trial.facts,
			func(pod *corev1.Pod) error { apiServer{minor: sumsLimitsFrom}.afterMutation(pod); return nil },
		)
		if verdict.Refusal != nil {
			refused++
			continue
		}
		admitted++
		for name, most := range map[corev1.ResourceName]profiles.Quantity{"cpu": verdict.Profile.MaxCPU, "memory": verdict.Profile.MaxMem} {
			for _, c := range runners.Containers(trial.pod) {
				request, limit := c.Resources.Requests[name], c.Resources.Limits[name]
				require.True(
					t,
					!most.IsSet() || limit.Sign() > 0 && limit.Cmp(most.Value()) <= 0 && request.Cmp(most.Value()) <= 0,
					trial.name,
				)
			}
		}
	}
	assert.Greater(t, min(admitted, refused), 100)
}

// node is any JSON value.
type node = json.RawMessage

// walk calls visit on each object, with its parent's key, and keeps what it changes.
func walk(t *testing.T, key string, value node, visit func(key string, object map[string]node)) node {
	switch value[0] {
	case '[':
		var list []node
		require.NoError(t, json.Unmarshal(value, &list))
		for i := range list {
			list[i] = walk(t, key, list[i], visit)
		}
		return encode(t, list)
	case '{':
		var object map[string]node
		require.NoError(t, json.Unmarshal(value, &object))
		for name := range object {
			object[name] = walk(t, name, object[name], visit)
		}
		visit(key, object)
		return encode(t, object)
	}
	return value
}

func TestInventedFieldsSurviveInPlace(t *testing.T) {
	structs := []string{
		"",
		"metadata",
		"spec",
		"containers",
		"initContainers",
		"env",
		"resources",
		"tolerations",
		"volumes",
		"volumeMounts",
		"affinity",
		"securityContext",
		"ephemeral",
	}
	// An invented field says which element it was put on.
	mark := func(key string, object map[string]node) node {
		return encode(t, key+string(object["name"])+string(object["key"])+string(object["mountPath"]))
	}
	for _, trial := range trials(t)[:100] {
		planted, found := 0, 0
		if whole := trial.pod.Spec.Resources; whole != nil && whole.Size() == 0 {
			continue // An empty one is removed, with whatever is planted in it.
		}
		document := walk(t, "", encode(t, trial.pod), func(key string, object map[string]node) {
			if slices.Contains(structs, key) {
				object["invented"] = mark(key, object)
				planted++
			}
		})
		_, patched := pass(t, document, trial.facts)
		walk(t, "", patched, func(key string, object map[string]node) {
			if invented, present := object["invented"]; present {
				require.Equal(t, string(mark(key, object)), string(invented))
				found++
			}
		})
		require.Equal(t, planted, found, trial.name)
	}
}

func TestAPodFailsATrialOnlyIfEnforcingItWouldRefuseThePod(t *testing.T) {
	random, tally := testkit.NewRandom(t, 3), map[bool]int{}
	settings := func(o *Outcome) string { return strings.ReplaceAll(string(o.JSON), o.Profile.Revision(), "") }
	for range 600 {
		fields, pod := strings.ReplaceAll(random.GuardText(), "allowed_jobs", "#"), random.Pod()
		if random.OneIn(2) {
			random.Overreach(pod)
		}
		metav1.SetMetaDataLabel(&pod.ObjectMeta, profiles.ProfileLabel, "p")
		admit := func(text string) *Outcome {
			facts := &decide.Facts{
				Profiles:  testkit.Catalogue(t, "name: p\nmax_pod_cpu: 100\ntolerations: [{key: own}]"+text),
				Namespace: &corev1.Namespace{},
			}
			outcome, err := apiServer{}.admit(&Pod{JSON: encode(t, pod)}, facts, "own")
			require.NoError(t, err)
			return outcome
		}
		own, trial, _ := strings.Cut(fields, "\ntrial: ")
		if tried := admit(fields); tried.Refusal == nil {
			enforced := admit(own + "\n<<: " + trial)
			require.Equal(
				t,
				enforced.Refusal != nil,
				len(tried.Trial) > 0,
				"%s\n%s\n%v\n%s",
				fields,
				encode(t, pod),
				enforced.Refusal,
				tried.TrialReason(),
			)
			require.Equal(t, settings(admit(own)), settings(tried), "a trial changes no pod")
			tally[len(tried.Trial) > 0]++
		}
	}
	assert.Greater(t, min(tally[true], tally[false]), 50)
}
