package e2e_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/cluster/records"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/testkit/heavy"
	"github.com/podtailor/podtailor/pkg/profiles"
)

func installed(t *testing.T, flags map[string]string) *env {
	t.Helper()
	e := onOwn(t, cluster.Options{APIServerOnly: true, APIServerFlags: flags})
	require.NoError(t, e.Install(t.Context(), e.Service.Port()))
	return e
}

// awaitCalled waits until the API server trusts the replicas, so that a write is reviewed.
func (e *env) awaitCalled() {
	e.eventually(func(c *assert.CollectT) {
		assert.Error(c, e.Objects.Create(e.t.Context(), configMap("invalid", "max_mem: lots"), client.DryRunAll))
	})
}

func TestAnObjectThatSlippedInFailsOnlyItsOwnProfiles(t *testing.T) {
	e := installed(t, nil)
	aliases := configMap("aliases", "")
	aliases.Data = heavy.Aliases()
	for _, object := range []*corev1.ConfigMap{aliases, configMap("ones", heavy.Ones(500_000)), configMap("sound", "name: sound\n"+heavy.LargeVariable())} {
		require.NoError(t, e.save(object))
	}
	e.serve(1)
	e.awaitCalled()
	e.admitted(e.pod("sound", ""))
	e.refused(e.pod("a3-7", ""), `profile "a3-7" is invalid`, "past the limit of 16 MiB")
	many := e.pod("sound", "")
	many.Spec.Containers = heavy.Containers(1000)
	e.refused(many, "past the limit of 4 MiB")
	e.isRefusal(e.save(configMap("more-ones", heavy.Ones(500_000))), "the limit of 150000")
}

func TestAGracefulStopLosesNoHistory(t *testing.T) {
	const count = 500
	e := installed(t, nil)
	e.serve(1, "--drain-delay=0s")
	e.awaitCalled()
	for _, most := range []string{"1Gi", "2Gi", "3Gi"} {
		require.NoError(t, e.save(configMap("many", heavy.List("p", count, most))))
	}
	// Its successor starts at once, as in a rolling update, and must not overtake it.
	old := e.replicas[0]
	require.NoError(t, old.Signal(syscall.SIGTERM))
	e.serve(1)
	<-old.Done()
	e.awaitHistory()

	var stored appsv1.ControllerRevisionList
	require.NoError(t, e.Objects.List(t.Context(), &stored, client.InNamespace(cluster.Namespace)))
	tally := map[string]int{}
	for i := range stored.Items {
		record, err := records.Decode(&stored.Items[i])
		require.NoError(t, err)
		if record.Cause.Name == "many" {
			tally[fmt.Sprint(record.Number, " ", record.State.MaxMem, " ", record.User, " ", record.Gap)]++
		}
	}
	assert.Equal(
		t,
		map[string]int{"1 1Gi admin false": count, "2 2Gi admin false": count, "3 3Gi admin false": count},
		tally,
	)
}

// blockRecords has the API server refuse one profile's new records, until the returned function is called.
func (e *env) blockRecords(profile string) (unblock func()) {
	e.apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-records}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [controllerrevisions]}]}
  validations: [{expression: "!object.metadata.name.startsWith('podtailor-` + profile + `-')"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-records}
spec: {policyName: no-records, validationActions: [Deny]}`)
	e.eventually(func(c *assert.CollectT) {
		probe, _ := (&records.Record{Profile: profile, Number: 999}).Object(nil)
		probe.Namespace = cluster.Namespace
		assert.ErrorContains(c, e.Objects.Create(e.t.Context(), probe, client.DryRunAll), "no-records")
	})
	return func() {
		require.NoError(
			e.t,
			e.Client.AdmissionregistrationV1().
				ValidatingAdmissionPolicyBindings().
				Delete(e.t.Context(), "no-records", metav1.DeleteOptions{}),
		)
	}
}

func TestAKilledReplicaLeavesAMarkedGap(t *testing.T) {
	testkit.InTurn(t)
	e := installed(t, nil)
	e.serve(1)
	e.putProfile("stuck", "max_mem: 1Gi")
	e.awaitRecords("stuck", 1)
	unblock := e.blockRecords("stuck")
	// The second edit undoes the first, so that nothing but the backlog's report shows them.
	e.putProfile("stuck", "max_mem: 2Gi")
	e.putProfile("stuck", "max_mem: 1Gi")
	e.putProfile("free", "")
	e.eventually(func(c *assert.CollectT) {
		assert.Len(c, e.records("free"), 1, "one profile's trouble holds up no other")
		assert.InDelta(c, 2, e.metric("podtailor_history_backlog"), 0)
		var state, stuck corev1.ConfigMap
		assert.NoError(c, e.get(cluster.Namespace, "stuck", &stuck))
		assert.NoError(c, e.get(cluster.Namespace, "podtailor-state", &state))
		assert.Contains(c, state.Data["history-backlog"], `"newest":{"stuck":"`+stuck.ResourceVersion+`"}`)
	})
	e.replicas[0].End(os.Kill)
	doctorSays := func(text string) {
		e.eventually(func(c *assert.CollectT) {
			stdout, _, _ := e.cli("doctor")
			assert.Contains(c, stdout, text)
		})
	}
	doctorSays("a replica stopped with 2 profile changes unrecorded")

	unblock()
	e.serve(1)
	assert.True(t, e.awaitRecords("stuck", 2)[1].Gap)
	assert.Len(t, e.records("free"), 1)
	assert.Regexp(t, `(?s)#1 .*\(gap: changes may be missing here\)\n#2 `, e.mustCLI("history", "stuck"))
	doctorSays("no change has waited long")
}

func TestADamagedRecordHarmsOnlyItself(t *testing.T) {
	e := onShared(t)
	name := unique("damaged")
	object := func(number int64) *appsv1.ControllerRevision {
		return &appsv1.ControllerRevision{
			ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: records.Name(name, number)},
		}
	}
	edit := func(cpus int) {
		e.putProfile(name, "max_cpu: "+strconv.Itoa(cpus))
		e.awaitHistory()
	}
	edit(1)
	require.NoError(t, e.patch(object(1), `{"metadata": {"labels": null}}`))
	assert.Len(t, e.records(name), 1, "the newest is found by its name")
	edit(2)
	foreign := object(3)
	foreign.Data.Raw = []byte(`{"not": "ours"}`)
	require.NoError(t, e.Objects.Create(t.Context(), foreign))
	edit(3)
	edit(4)
	e.remove(object(5))
	edit(5)
	assert.Equal(
		t,
		[]string{
			"update by admin: max_cpu: 1 -> 2",
			"update by admin: max_cpu: 2 -> 3",
			"update by admin: max_cpu: 3 -> 5",
		},
		story(e.records(name)),
	)
	assert.Regexp(t, `(?s)#4 .*\(gap: changes may be missing here\)\n#6 `, e.mustCLI("history", name))
}

func TestAStrayNameExpiresNoRecord(t *testing.T) {
	testkit.InTurn(t)
	e := installed(t, nil)
	e.serve(1)
	e.putProfile("kept", "max_cpu: 1")
	e.awaitRecords("kept", 1)
	e.killAll()
	stray := &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: records.Name("kept", 500)},
	}
	stray.Data.Raw = []byte(`{"not": "ours"}`)
	require.NoError(t, e.Objects.Create(t.Context(), stray))
	e.serve(1)
	e.putProfile("kept", "max_cpu: 2")
	newest := e.awaitRecords("kept", 2)[1]
	assert.Equal(t, "2 max_cpu: 1 -> 2 false", fmt.Sprint(newest.Number, " ", newest.Summary(), " ", newest.Gap))
}

func TestACopyOutlivesAMistakeInItsSource(t *testing.T) {
	testkit.InTurn(t)
	e := onOwn(t, cluster.Options{APIServerOnly: true})
	e.helm("install", "{secretNamespaces: [ci]}")
	const sound = "- {name: a, allowed_namespaces: [ci], secrets: {A: '{{secret:A}}'}}\n- {name: b, allowed_namespaces: [ci], secrets: {B: '{{secret:B}}'}}\n"
	globals := func(names ...string) {
		secret := &corev1.Secret{
			ObjectMeta: sourceMeta("globals", profiles.GlobalSecretsLabel),
			StringData: map[string]string{},
		}
		for _, name := range names {
			secret.StringData[name] = "value"
		}
		require.NoError(t, e.save(secret))
	}
	copies := func(want string) {
		t.Helper()
		e.eventually(func(c *assert.CollectT) {
			var list corev1.SecretList
			assert.NoError(c, e.Objects.List(t.Context(), &list, client.InNamespace("ci")))
			var have []string
			for _, secret := range list.Items {
				have = append(have, secret.Labels["gocdnext.io/copy-of"])
			}
			assert.Equal(c, want, strings.Join(have, " "))
		})
	}
	globals("A", "B")
	require.NoError(t, e.save(profileSecret("shared", sound)))
	require.NoError(t, e.save(profileSecret("other", "{name: c, allowed_namespaces: [ci], secrets: {C: literal}}")))
	e.serve(1, "--leader-elect=false")
	copies("a b c")

	e.killAll()
	require.NoError(t, e.save(profileSecret("shared", sound+"- {name: neighbour, max_mem: [")))
	e.remove(profileSecret("other", ""))
	e.serve(1, "--leader-elect=false")
	copies("a b")
	globals("A")
	copies("a")
	e.remove(profileSecret("shared", ""))
	copies("")
}
