package e2e_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/cluster/records"
	"github.com/podtailor/podtailor/internal/controller/history"
	"github.com/podtailor/podtailor/internal/testkit"
)

func (e *env) records(profile string) []*records.Record {
	stored, err := records.Read(e.t.Context(), e.Client, cluster.Namespace, profile)
	assert.NoError(e.t, err)
	return stored
}

// awaitRecords returns the records, which must be this many once every replica has caught up.
func (e *env) awaitRecords(profile string, count int) []*records.Record {
	e.t.Helper()
	e.awaitHistory()
	stored := e.records(profile)
	require.Len(e.t, stored, count, story(stored))
	return stored
}

func story(stored []*records.Record) (lines []string) {
	for _, record := range stored {
		lines = append(
			lines,
			strings.TrimPrefix(record.Action, "runner_profile.")+" by "+record.User+": "+record.Summary(),
		)
	}
	return lines
}

func (e *env) editor(user string) typedv1.ConfigMapInterface {
	return e.as(user).CoreV1().ConfigMaps(cluster.Namespace)
}

func TestEachChangeIsRecordedOnceWithItsUser(t *testing.T) {
	e := onShared(t)
	ctx := t.Context()
	version := func(most string) *corev1.ConfigMap {
		return configMap("audited", "- {name: audited, max_mem: "+most+"}\n- {name: bystander}")
	}
	_, err := e.editor("author").Create(ctx, version("1Gi"), metav1.CreateOptions{})
	require.NoError(t, err)
	_, err = e.editor("dry-runner").
		Update(ctx, version("2Gi"), metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
	require.NoError(t, err)
	_, err = e.editor("refused").Update(ctx, version("lots"), metav1.UpdateOptions{})
	require.Error(t, err)
	e.awaitRecords("audited", 1)

	// Neither an annotation nor a field manager's name is evidence.
	forged := version("2Gi")
	forged.Annotations = map[string]string{"gocdnext.io/user-x": "someone-else"}
	_, err = e.editor("raiser").Update(ctx, forged, metav1.UpdateOptions{FieldManager: "someone-else"})
	require.NoError(t, err)
	_, err = e.editor("reformatter").Update(ctx, version("2048Mi"), metav1.UpdateOptions{})
	require.NoError(t, err)
	e.awaitRecords("audited", 2)
	require.NoError(t, e.editor("remover").Delete(ctx, "audited", metav1.DeleteOptions{}))

	stored := e.awaitRecords("audited", 3)
	assert.Equal(t, []string{
		"create by author: max_mem: (unset) -> 1Gi, name: (unset) -> audited",
		"update by raiser: max_mem: 1Gi -> 2Gi",
		"delete by remover: max_mem: 2Gi -> (unset), name: audited -> (unset)",
	}, story(stored))
	assert.Len(t, e.records("bystander"), 2)

	const event = "runner_profile.update audited by raiser: max_mem: 1Gi -> 2Gi"
	e.eventually(func(c *assert.CollectT) {
		assert.Equal(c, 1, strings.Count(strings.Join(e.events(cluster.Namespace, "ProfileUpdated"), "\n"), event))
	})
	assert.Equal(
		t,
		1,
		strings.Count(
			e.serverLogs(),
			`"action":"runner_profile.update","profile":"audited","number":2,"user":"raiser"`,
		),
	)

	assert.Regexp(
		t,
		`#2 .* runner_profile.update  by raiser  in ConfigMap/audited\n    max_mem: 1Gi -> 2Gi`,
		e.mustCLI("history", "audited"),
	)
	var printed []*records.Record
	require.NoError(t, json.Unmarshal([]byte(e.mustCLI("history", "audited", "-o", "json")), &printed))
	assert.Equal(t, story(stored), story(printed))
	at := func(record *records.Record, offset time.Duration) string {
		return record.Time.Add(offset).Format(time.RFC3339Nano)
	}
	assert.Equal(
		t,
		"name: audited\nmax_mem: 1Gi\n",
		e.mustCLI("history", "audited", "--at", at(stored[1], -2*time.Millisecond)),
	)
	assert.JSONEq(
		t,
		`{"name": "audited", "max_mem": "2Gi"}`,
		e.mustCLI("history", "audited", "--at", at(stored[1], 0), "-o", "json"),
	)
	for when, want := range map[string]string{at(stored[0], -time.Second): "no record as early", at(stored[2], 0): "did not exist"} {
		_, stderr, code := e.cli("history", "audited", "--at", when)
		assert.Equal(t, 1, code)
		assert.Contains(t, stderr, want)
	}
}

func TestAWriteThatFailedOrWasForgedNamesNobody(t *testing.T) {
	e := onShared(t)
	ctx := t.Context()
	var called atomic.Bool
	// Validating webhooks run side by side, so we allow these writes and never learn that they failed.
	e.otherWebhook("Validating", "z", `objectSelector: {matchLabels: {guarded: "true"}},
  rules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [configmaps]}]`,
		func(request *admissionv1.AdmissionRequest, response *admissionv1.AdmissionResponse) {
			called.Store(true)
			response.Allowed = request.UserInfo.Username != "blocked"
		})
	version := func(most string) *corev1.ConfigMap {
		object := configMap("contested", "name: contested\nmax_mem: "+most)
		object.Labels["guarded"] = "true"
		return object
	}
	e.eventually(func(c *assert.CollectT) {
		_, err := e.editor("author").
			Create(ctx, version("1Gi"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		assert.True(c, err == nil && called.Load())
	})
	_, err := e.editor("author").Create(ctx, version("1Gi"), metav1.CreateOptions{})
	require.NoError(t, err)
	_, err = e.editor("blocked").Update(ctx, version("2Gi"), metav1.UpdateOptions{FieldManager: "one"})
	require.Error(t, err)
	stored, err := e.editor("raiser").Update(ctx, version("2Gi"), metav1.UpdateOptions{FieldManager: "two"})
	require.NoError(t, err)
	e.awaitRecords("contested", 2)

	// Anything in the cluster can post a review. This one blames another user for the delete that follows.
	e.post(
		e.replicas[0],
		"/validate-profiles",
		toJSON(t, admissionv1.AdmissionReview{Request: &admissionv1.AdmissionRequest{
			UID: "forged", Kind: metav1.GroupVersionKind{Kind: "ConfigMap"}, Operation: admissionv1.Delete,
			UserInfo: authenticationv1.UserInfo{Username: "framed"}, OldObject: runtime.RawExtension{Object: stored},
		}}),
	)
	require.NoError(t, e.editor("remover").Delete(ctx, "contested", metav1.DeleteOptions{}))

	var users []string
	for _, record := range e.awaitRecords("contested", 3) {
		users = append(users, record.User)
	}
	assert.Equal(t, []string{"author", "raiser", records.UnknownUser}, users)
	assert.NotContains(t, e.serverLogs(), "framed")
}

// post sends a body straight to a replica, and returns its answer.
func (e *env) post(replica *cluster.Replica, path, body string) *admissionv1.AdmissionResponse {
	e.t.Helper()
	transport := &http.Transport{TLSClientConfig: e.trustingBundle(), DisableKeepAlives: true}
	response, err := (&http.Client{Transport: transport, Timeout: patience}).Post(
		"https://"+replica.WebhookAddress+path,
		"application/json",
		strings.NewReader(body),
	)
	require.NoError(e.t, err)
	defer response.Body.Close()
	var review admissionv1.AdmissionReview
	require.NoError(e.t, json.NewDecoder(response.Body).Decode(&review))
	return review.Response
}

// trustingBundle verifies as the API server does.
func (e *env) trustingBundle() *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(e.bundle())
	return &tls.Config{RootCAs: roots, ServerName: "podtailor.podtailor-system.svc"}
}

func TestHistoryIsBounded(t *testing.T) {
	e := onShared(t)
	const edits = history.KeepRecords + 5
	for i := 1; i <= edits; i++ {
		require.NoError(t, e.save(configMap("busy", fmt.Sprintf("name: busy\nmax_cpu: %dm", i))))
	}
	stored := e.awaitRecords("busy", history.KeepRecords)
	assert.Equal(t, "max_cpu: 104m -> 105m", stored[len(stored)-1].Summary())
	assert.EqualValues(t, edits, stored[len(stored)-1].Number)
}

func TestHistorySurvivesRestartsAndCatchesUp(t *testing.T) {
	testkit.InTurn(t)
	e := onOwn(t, cluster.Options{APIServerOnly: true})
	require.NoError(t, e.Install(t.Context(), e.Service.Port()))
	e.serve(2)
	literal := func(value string) *corev1.Secret {
		return profileSecret(
			"rotated",
			"- {name: rotated, allowed_namespaces: [ci], secrets: {A: "+value+", B: same}}\n- {name: kept, allowed_namespaces: [ci], secrets: {A: same}}",
		)
	}
	require.NoError(t, e.save(literal("one")))
	for _, name := range []string{"edited", "deleted", "untouched"} {
		require.NoError(
			t,
			e.save(configMap(name, "name: "+name+"\nmax_mem: 1Gi\nworkspace_size: 1.5Gi\nmax_duration: 90m")),
		)
	}
	e.awaitCached(literal(""))
	e.awaitRecords("untouched", 1)

	e.killAll()
	require.NoError(t, e.save(literal("two")))
	require.NoError(
		t,
		e.save(configMap("edited", "name: edited\nmax_mem: 2Gi\nworkspace_size: 1.5Gi\nmax_duration: 90m")),
	)
	require.NoError(t, e.save(configMap("created", "name: created")))
	e.remove(configMap("deleted", ""))
	// This stands for a record that the first release wrote, of a profile deleted long ago.
	ancient := testkit.Object[appsv1.ControllerRevision](
		t,
		string(testkit.Read(t, "internal/cluster/records/testdata/v1-delete.yaml")),
	)
	require.NoError(t, e.Objects.Create(t.Context(), ancient))
	e.serve(2)

	assert.Equal(t, "update by unknown: max_mem: 1Gi -> 2Gi", story(e.awaitRecords("edited", 2))[1])
	for profile, want := range map[string]string{
		"rotated": "update by unknown: secrets[A]: (hidden) -> (hidden)", "deleted": "delete by unknown", "created": "create by unknown",
		"untouched": "create by admin", "kept": "create by admin",
	} {
		lines := story(e.records(profile))
		assert.Contains(t, lines[len(lines)-1], want, profile)
		assert.Len(t, lines, map[bool]int{true: 1, false: 2}[strings.HasPrefix(want, "create")], profile)
	}
	e.awaitGone(ancient)
}
