package mutate_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/testkit/heavy"
	"github.com/podtailor/podtailor/pkg/mutate"
)

func TestTheLimitsOfAPod(t *testing.T) {
	for name, c := range map[string]struct {
		fields     string
		containers int
		want       string
	}{
		"a large variable in many containers": {heavy.LargeVariable(), 1000, "past the limit of 4 MiB"},
		"one that grows as it is encoded":     {"env: {A: '" + strings.Repeat("<", 100_000) + "'}", 10, "past the limit of 4 MiB"},
		"many small ones":                     {"env: {" + heavy.Lines(1000, "V%d: a,") + "}", 100, "past the limit of 4 MiB"},
		"too many containers":                 {"", 2001, "2001 containers, past the limit of 2000"},
		"too many tolerations":                {"tolerations: [{key: k, operator: Exists}]", 501, "the limit of 500"},
		"a large variable in a few":           {heavy.LargeVariable(), 30, ""},
		"one that only the job gets":          {"containers: {job: {" + heavy.LargeVariable() + "}}", 1000, ""},
		"an ordinary profile on many":         {"env: {A: b}\ndefault_mem_limit: 1Gi\nmax_cpu: 2", 2000, ""},
	} {
		t.Run(name, func(t *testing.T) {
			pod := &corev1.Pod{
				Spec: corev1.PodSpec{
					Containers:  heavy.Containers(c.containers),
					Tolerations: make([]corev1.Toleration, c.containers),
				},
			}
			reserved := 0
			result, err := mutate.Apply(pod, mutate.Input{
				Profile: testkit.Catalogue(t, "name: p\n"+c.fields).Lookup("p").Profile,
				Reserve: func(size int) error { reserved = size; return nil },
			})
			if c.want != "" {
				require.ErrorContains(t, err, c.want)
				assert.Empty(t, pod.Spec.Containers[0].Env, "nothing was built")
				return
			}
			require.NoError(t, err)
			patch, err := json.Marshal(result.Patch())
			require.NoError(t, err)
			assert.LessOrEqual(t, len(patch), reserved)
		})
	}
}

// BenchmarkLargePods shows that time grows in step with the number of containers, under each runner whose rules compare
// them.
func BenchmarkLargePods(b *testing.B) {
	profile := testkit.Catalogue(b, "{name: p, default_image: a, default_mem_limit: 1Gi, env: {A: b}, workspace_size: 1Gi, dind_storage_size: 1Gi}").
		Lookup("p").
		Profile
	for _, label := range []string{"unknown", "jenkins/label", "created-by-prow", "workflows.argoproj.io/workflow", "tekton.dev/taskRun"} {
		for name, count := range map[string]int{"200": 200, "2000": 2000} {
			b.Run(label+"/"+name, func(b *testing.B) {
				for b.Loop() {
					pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: heavy.Containers(count)}}
					pod.Labels = map[string]string{label: "a"}
					for i := range count / 2 {
						pod.Spec.Containers[i].Image, pod.Spec.Containers[count-1-i].Image = "docker:dind", ""
					}
					_, err := mutate.Apply(pod, mutate.Input{Profile: profile})
					require.NoError(b, err)
				}
			})
		}
	}
}
