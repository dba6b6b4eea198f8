package webhook_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	applier "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/metrics"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/webhook"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// caches stands for both caches, and for what the API server would say in their place.
type caches struct {
	cached, live *profiles.Catalogue
	snapshot     *cluster.Snapshot
	loading      bool
	liveErr      error
	liveReads    int
	used         []string
}

func cachesOf(t *testing.T, text string) *caches {
	return &caches{cached: testkit.Catalogue(t, text), live: testkit.Catalogue(t, text)}
}

func (c *caches) Synced() bool                     { return !c.loading }
func (c *caches) Earlier(string) []*profiles.Entry { return nil }

func (c *caches) Snapshot() *cluster.Snapshot {
	if c.snapshot == nil || c.snapshot.Profiles != c.cached {
		c.snapshot = &cluster.Snapshot{Profiles: c.cached}
	}
	return c.snapshot
}

func (c *caches) Fresh(context.Context, *profiles.Source) (*cluster.Snapshot, error) {
	return &cluster.Snapshot{Profiles: c.live}, nil
}

func (c *caches) Cached(name string) (*corev1.Namespace, []*corev1.LimitRange) {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, nil
}

func (c *caches) Live(_ context.Context, name string) (*corev1.Namespace, []*corev1.LimitRange, error) {
	c.liveReads++
	namespace, _ := c.Cached(name)
	return namespace, nil, c.liveErr
}

func (c *caches) pods() *webhook.Pods {
	return webhook.NewPods(
		webhook.PodOptions{Profiles: c, Namespaces: c, OnUse: func(name string) { c.used = append(c.used, name) }},
	)
}

func post(t *testing.T, hook http.Handler, request string) *admissionv1.AdmissionResponse {
	t.Helper()
	recorder := httptest.NewRecorder()
	hook.ServeHTTP(
		recorder,
		httptest.NewRequest(
			http.MethodPost,
			"/",
			strings.NewReader(`{"request": {"uid": "u", "namespace": "ci", `+request+`}}`),
		),
	)
	response := testkit.Object[admissionv1.AdmissionReview](t, recorder.Body.String()).Response
	require.EqualValues(t, "u", response.UID)
	return response
}

func creating(pod string) string { return `"operation": "CREATE", "object": ` + pod }

func asking(memory string) string {
	return `{"metadata": {"labels": {"gocdnext.io/profile": "p"}}, "spec": {"containers": [{"name": "job", "resources": {"limits": {"memory": "` + memory + `"}}}]}}`
}

func patched(t *testing.T, pod string, response *admissionv1.AdmissionResponse) *corev1.Pod {
	t.Helper()
	require.True(t, response.Allowed, response.Result)
	patch, err := applier.DecodePatch(response.Patch)
	require.NoError(t, err)
	result, err := patch.Apply([]byte(pod))
	require.NoError(t, err)
	return testkit.Object[corev1.Pod](t, string(result))
}

func TestPodHooks(t *testing.T) {
	const capped = "{name: p, max_mem: 2Gi, env: {A: cached}}"
	t.Run("an admitted pod costs no live read, and counts as a use", func(t *testing.T) {
		c := cachesOf(t, capped)
		response := post(t, c.pods().Mutator(), creating(asking("1Gi")))
		assert.Equal(t, "p@"+c.cached.Lookup("p").Profile.Revision(), response.AuditAnnotations["profile"])
		assert.True(t, post(t, c.pods().Validator(), `"dryRun": true, `+creating(asking("1Gi"))).Allowed)
		assert.True(t, post(t, c.pods().Validator(), creating(asking("1Gi"))).Allowed)
		assert.Zero(t, c.liveReads)
		assert.Equal(t, []string{"p"}, c.used)
	})
	t.Run("a pod gets the revision of its own profile, whole, from the snapshot that shaped it", func(t *testing.T) {
		c := cachesOf(t, "[{name: p, max_mem: 2Gi}, {name: default, default_mem_request: 1Gi, max_mem: 4Gi}]")
		hook, unnamed := c.pods().Mutator(), strings.Replace(asking("1Gi"), `"p"`, `""`, 1)
		stamp := func(pod string) string { return post(t, hook, creating(pod)).AuditAnnotations["profile"] }
		assert.Equal(t, "p@"+c.cached.Lookup("p").Profile.Revision(), stamp(asking("1Gi")))
		assert.Equal(t, "default@"+c.cached.Lookup("default").Profile.Revision(), stamp(unnamed))
		c.cached = testkit.Catalogue(t, capped)
		assert.Equal(t, "p@"+c.cached.Lookup("p").Profile.Revision(), stamp(asking("1Gi")))
	})
	t.Run("a refusal is checked against the API server, and has code 400", func(t *testing.T) {
		c := cachesOf(t, capped)
		assert.EqualValues(t, http.StatusBadRequest, post(t, c.pods().Validator(), creating(asking("4Gi"))).Result.Code)
		assert.Equal(t, 1, c.liveReads)
		assert.Empty(t, c.used)
	})
	t.Run("a second verdict starts from the pod as it was sent", func(t *testing.T) {
		c := cachesOf(t, capped)
		c.live = testkit.Catalogue(t, "{name: p, max_mem: 4Gi, env: {A: live}}")
		pod := patched(t, asking("4Gi"), post(t, c.pods().Mutator(), creating(asking("4Gi"))))
		assert.Equal(t, []corev1.EnvVar{{Name: "A", Value: "live"}}, pod.Spec.Containers[0].Env)
	})
	for name, c := range map[string]*caches{
		"while loading":            {loading: true},
		"with the API server away": {cached: &profiles.Catalogue{}, liveErr: errors.New("away")},
		"after a panic":            {},
	} {
		t.Run("the answer is to retry "+name, func(t *testing.T) {
			status := post(t, c.pods().Mutator(), creating(asking("1Gi"))).Result
			assert.EqualValues(t, http.StatusServiceUnavailable, status.Code)
			assert.Positive(t, status.Details.RetryAfterSeconds)
		})
	}
	t.Run("an update is never patched, and may shrink while loading", func(t *testing.T) {
		update := `"operation": "UPDATE", "oldObject": ` + asking("8Gi") + `, "object": ` + asking("4Gi")
		assert.Empty(t, post(t, cachesOf(t, capped).pods().Mutator(), update).Patch)
		assert.True(t, post(t, (&caches{loading: true}).pods().Validator(), update).Allowed)
	})
	t.Run("a review with no pod is refused", func(t *testing.T) {
		assert.Contains(
			t,
			post(t, cachesOf(t, capped).pods().Mutator(), `"operation": "CREATE"`).Result.Message,
			"holds no pod",
		)
	})
}

func TestBothHooksNameTheSameRunner(t *testing.T) {
	// Only a variable tells that these are Gitea's, and the second gets it from its profile.
	pods := map[string]*corev1.Pod{
		"gitea-by-its-profile": testkit.Object[corev1.Pod](t, "spec: {containers: [{name: runner, image: own}]}"),
		"gitea-by-its-env": testkit.Object[corev1.Pod](
			t,
			"spec: {containers: [{name: runner, image: own, env: [{name: GITEA_INSTANCE_URL}]}]}",
		),
	}
	for _, name := range testkit.Fixtures(t) {
		pods[name] = testkit.Fixture(t, name)
	}
	for name, pod := range pods {
		t.Run(name, func(t *testing.T) {
			metav1.SetMetaDataLabel(&pod.ObjectMeta, profiles.ProfileLabel, "p")
			encoded, err := json.Marshal(pod)
			require.NoError(t, err)
			runner, _, _ := strings.Cut(name, "-")
			hooks := cachesOf(t, "{name: p, env: {GITEA_INSTANCE_URL: u}}").pods()
			metrics.Admissions.Reset()
			shaped, err := json.Marshal(
				patched(t, string(encoded), post(t, hooks.Mutator(), creating(string(encoded)))),
			)
			require.NoError(t, err)
			post(t, hooks.Validator(), creating(string(shaped)))
			for _, hook := range []string{"mutate", "validate"} {
				assert.True(t, metrics.Admissions.DeleteLabelValues(hook, "p", runner, metrics.Allowed), hook)
			}
		})
	}
}

func configMap(text string) string {
	return fmt.Sprintf(
		`{"metadata": {"name": "c", "labels": {"gocdnext.io/runner-profiles": "true"}}, "data": {"p.yaml": %q}}`,
		text,
	)
}

func TestTheProfileHook(t *testing.T) {
	invalid := configMap("name: a\nmax_cpu: x")
	for name, c := range map[string]struct {
		request, refusal, warning string
		witnessed                 bool
	}{
		"a valid write":                {creating(configMap("name: a")), "", "", true},
		"a dry run":                    {`"dryRun": true, ` + creating(configMap("name: a")), "", "", false},
		"an invalid write":             {creating(invalid), "ConfigMap/c/p.yaml:2:10", "", false},
		"an invalid object, unchanged": {`"operation": "UPDATE", "oldObject": ` + invalid + `, "object": ` + invalid, "", "max_cpu", true},
		"a deletion":                   {`"operation": "DELETE", "oldObject": ` + invalid, "", "", true},
		"a name that is taken":         {creating(configMap("name: taken")), "", "is also defined in", true},
		"a missing global secret":      {creating(configMap("{name: a, allowed_namespaces: [ci], secrets: {A: '{{secret:B}}'}}")), "", "global secret B", true},
	} {
		t.Run(name, func(t *testing.T) {
			witnessed := false
			hook := webhook.NewProfiles(webhook.ProfileOptions{
				Profiles:   cachesOf(t, "name: taken"),
				Namespaces: noNamespaces,
				OnWrite:    func(_ cluster.WriteID, user string) { witnessed = user == "editor" },
			})
			response := post(
				t,
				hook.Validator(),
				`"kind": {"kind": "ConfigMap"}, "userInfo": {"username": "editor"}, `+c.request,
			)
			if assert.Equal(t, c.refusal == "", response.Allowed) && c.refusal != "" {
				assert.Contains(t, response.Result.Message, c.refusal)
			}
			assert.Equal(t, c.warning == "", len(response.Warnings) == 0)
			assert.Contains(t, strings.Join(response.Warnings, "\n"), c.warning)
			assert.Equal(t, c.witnessed, witnessed)
		})
	}
}

func noNamespaces() []*corev1.Namespace { return nil }

func TestALargeReviewWaitsForItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, leave := cachesOf(t, "name: p"), make(chan struct{})
		hook := webhook.NewPods(webhook.PodOptions{Profiles: c, Namespaces: c, OnUse: func(string) { <-leave }}).
			Validator()
		dryRun := `"dryRun": true, ` + creating(asking("1Gi"))
		padding := strings.Repeat(" ", 1<<20)

		first := make(chan *admissionv1.AdmissionResponse)
		go func() { first <- post(t, hook, creating(asking("1Gi"))+padding) }()
		synctest.Wait()
		assert.True(t, post(t, hook, dryRun).Allowed, "a small review does not wait")
		waited := ptr.Deref(post(t, hook, dryRun+padding).Result, metav1.Status{})
		assert.EqualValues(t, http.StatusServiceUnavailable, waited.Code)
		assert.Contains(t, waited.Message, "busy with other very large reviews")
		assert.Contains(
			t,
			post(t, hook, dryRun+strings.Repeat(padding, 16)).Result.Message,
			"larger than the limit of 16 MiB",
		)

		body := strings.NewReader(padding)
		go hook.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", body))
		synctest.Wait()
		assert.Equal(t, len(padding), body.Len(), "a review that waits is not read")

		close(leave)
		assert.True(t, (<-first).Allowed)
		assert.True(t, post(t, hook, dryRun+padding).Allowed, "the turns were given back")
		synctest.Wait()
		assert.Zero(t, body.Len())
	})
}

func TestAPodDoesNotWaitForAParse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, padding := cachesOf(t, "name: p"), strings.Repeat(" ", 1<<20)
		parsed, err := cluster.TurnToParse(t.Context())
		require.NoError(t, err)
		profileHook := webhook.NewProfiles(webhook.ProfileOptions{Profiles: c, Namespaces: noNamespaces, OnWrite: func(cluster.WriteID, string) {}}).
			Validator()
		write := make(chan *admissionv1.AdmissionResponse, 1)
		go func() {
			write <- post(t, profileHook, `"kind": {"kind": "ConfigMap"}, `+creating(configMap("name: a"))+padding)
		}()
		synctest.Wait()

		for _, hook := range []http.Handler{c.pods().Mutator(), c.pods().Validator()} {
			assert.True(t, post(t, hook, creating(asking("1Gi"))+padding).Allowed)
		}
		assert.Empty(t, write, "the profile's review still waits")
		parsed()
		assert.True(t, (<-write).Allowed)
	})
}
