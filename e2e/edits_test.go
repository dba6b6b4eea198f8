package e2e_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

func TestAnEditApplies(t *testing.T) {
	e := onShared(t)
	profile := e.profile("default_mem_limit: 1Gi\nmax_mem: 8Gi")
	before := e.admitted(e.pod(profile, ""))
	e.admitted(e.asking(profile, "{limits: {memory: 6Gi}}"))

	e.putProfile(profile, "default_mem_limit: 2Gi\nmax_mem: 4Gi")
	after := e.admitted(e.pod(profile, ""))
	assert.Equal(t, "-/- 2Gi/2Gi", testkit.AllSlots(after)["job"])
	assert.NotEqual(t, before.Annotations[profiles.AppliedAnnotation], after.Annotations[profiles.AppliedAnnotation])
	assert.Equal(
		t,
		profile+"@"+testkit.Profile(t, "name: "+profile+"\nmax_mem: 4Gi\ndefault_mem_limit: 2Gi").Revision(),
		after.Annotations[profiles.AppliedAnnotation],
	)
	e.refused(e.asking(profile, "{limits: {memory: 6Gi}}"), "max_mem 4Gi")
}

func TestAProfileCreatedOrRaisedAMomentAgoIsFound(t *testing.T) {
	e := onShared(t)
	for range 15 {
		profile := e.profile("max_mem: 1Gi")
		e.admitted(e.pod(profile, ""))
		require.NoError(t, e.save(configMap(profile, "name: "+profile+"\nmax_mem: 2Gi")))
		e.admitted(e.asking(profile, "{limits: {memory: 2Gi}}"))
	}
}

func TestRapidEditsRefuseNoInnocentPod(t *testing.T) {
	e := onShared(t)
	profile := e.profile("max_mem: 8Gi")
	// The injector makes the API server call the mutator twice, so a pod meets three revisions.
	e.otherMutator("z", `[{"op": "add", "path": "/spec/containers/-", "value": {"name": "proxy", "image": "envoy"}}]`)
	var creating sync.WaitGroup
	var mu sync.Mutex
	caps := map[string]bool{}
	for range 4 {
		creating.Go(func() {
			for range 40 {
				if pod, err := e.try(e.pod(profile, "")); assert.NoError(t, err) {
					mu.Lock()
					caps[testkit.AllSlots(pod)["job"]] = true
					mu.Unlock()
				}
			}
		})
	}
	done := make(chan struct{})
	go func() { creating.Wait(); close(done) }()
	for edit := 0; !isClosed(done); edit++ {
		require.NoError(t, e.save(configMap(profile, fmt.Sprintf("name: %s\nmax_mem: %dGi", profile, 8-edit%7))))
	}
	assert.Greater(t, len(caps), 3, "the pods must have met several revisions")
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func TestABadEditIsRefusedWithEveryFault(t *testing.T) {
	e := onShared(t)
	profile := e.profile("max_mem: 8Gi")
	e.isRefusal(
		e.save(
			configMap(profile, "name: "+profile+"\nmax_mem: 8GB\nnodeSelector: {a: b}\ntolerations:\n- {operator: Gt}"),
		),
		`profiles.yaml:2:10: profile "`+profile+`": max_mem: "8GB" is not a quantity; write 8Gi`,
		"did you mean node_selector?",
		"tolerations[0].operator",
	)
	assert.Equal(t, "-/- 0/8Gi", testkit.AllSlots(e.admitted(e.pod(profile, "")))["job"])

	e.isRefusal(e.save(configMap(unique("p"), "name: a\n---\nname: a")), "already defined")

	// The hook sees only labelled objects of its own namespace.
	elsewhere := configMap("theirs", "not: [a profile")
	elsewhere.Namespace = e.ns
	require.NoError(t, e.save(elsewhere))
}

func TestAnUnknownNameListsTheKnownOnes(t *testing.T) {
	e := onShared(t)
	hidden := e.putProfile("aaa-not-yours", "allowed_namespaces: [team-*]")
	_, err := e.try(e.pod("gradle-haevy", ""))
	e.isRefusal(err, `unknown profile "gradle-haevy"`, "default, docker-builds", "gradle-heavy")
	assert.NotContains(t, err.Error(), hidden)
	assert.NotContains(t, e.scrapes(), "haevy", "a job's author must not be able to invent a label's value")
	assert.Positive(t, e.metric(`podtailor_admissions_total\{hook="mutate",outcome="denied",profile="\(unknown\)"`))

	e.refused(e.pod(hidden, ""), "may not use profile", "allowed_namespaces")
	team := e.inNamed("team-a", nil, nil)
	team.admitted(team.pod(hidden, ""))
	e.refused(e.pod("../x y", ""), "unknown profile")
}

func TestGocdnextsConfigMapLoadsAndABadProfileFailsOnlyItsOwnPods(t *testing.T) {
	e := onShared(t)
	rendered := testkit.Object[corev1.ConfigMap](
		t,
		string(testkit.Read(t, "pkg/profiles/testdata/gocdnext-configmap.yaml")),
	)
	rendered.Namespace = cluster.Namespace
	rendered.Data["runner-profiles.yaml"] = strings.Replace(
		rendered.Data["runner-profiles.yaml"],
		"name: default",
		"name: from-gocdnext",
		1,
	) + "- {name: slipped-in, max_cpu: plenty}\n"
	require.NoError(t, e.save(rendered))
	assert.Equal(t, "100m/1 256Mi/1Gi", testkit.AllSlots(e.admitted(e.pod("from-gocdnext", "")))["job"])
	e.refused(e.pod("slipped-in", ""), `profile "slipped-in" is invalid`, `max_cpu: "plenty" is not a quantity`)
	e.eventually(func(c *assert.CollectT) {
		assert.EqualValues(c, len(e.replicas), e.metric("podtailor_invalid_profiles"))
	})
	e.remove(rendered)
}

func TestMovingAProfileLeavesNoGap(t *testing.T) {
	e := onShared(t)
	old := configMap("zz-old-home", "name: moving\nenv: {HOME_IS: old}")
	require.NoError(t, e.save(old))
	// Creation times count whole seconds.
	e.eventually(func(c *assert.CollectT) { assert.Greater(c, time.Now().Unix(), old.CreationTimestamp.Unix()) })

	var heard warnings
	require.NoError(t, e.Client.CoreV1().RESTClient().Post().Namespace(cluster.Namespace).Resource("configmaps").
		Body(configMap("aa-new-home", "name: moving\nenv: {HOME_IS: new}")).
		WarningHandler(&heard).Do(t.Context()).Error())
	assert.Equal(
		t,
		warnings{
			`profile "moving" is also defined in ConfigMap/zz-old-home; the oldest object, ConfigMap/zz-old-home, wins until one is removed`,
		},
		heard,
	)
	e.awaitCached(configMap("aa-new-home", ""))
	home := func() string { return e.admitted(e.pod("moving", "")).Spec.Containers[0].Env[0].Value }
	assert.Equal(t, "old", home())
	e.remove(old)
	e.eventually(func(c *assert.CollectT) { assert.Equal(c, "new", home()) })
}

func TestFilesAsPeopleSaveThemWorkInAConfigMap(t *testing.T) {
	e := onShared(t)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).
		NewEncoder().
		Bytes([]byte("name: saved-utf16\r\nmax_mem: 3Gi\r\n"))
	require.NoError(t, err)
	require.NoError(t, e.save(&corev1.ConfigMap{
		ObjectMeta: sourceMeta("as-saved", profiles.SourceLabel),
		BinaryData: map[string][]byte{"a.yaml": utf16},
		Data: map[string]string{
			"b.yml":  "\ufeff---\r\n---\r\nname: saved-crlf\r\nenv:\r\nmax_mem: 3Gi\r\n---\r\n",
			"c.json": "{\n\t\"profiles\": [{\"name\": \"saved-json\", \"max_mem\": \"3Gi\"}]\n}",
			"d.yaml": "image: {tag: v1}\nbase: &base {max_mem: 3Gi}\nrunnerProfiles:\n  - <<: *base\n    name: saved-values\n",
		},
	}))
	for _, name := range []string{"saved-utf16", "saved-crlf", "saved-json", "saved-values"} {
		assert.Equal(t, "-/- 0/3Gi", testkit.AllSlots(e.admitted(e.pod(name, "")))["job"], name)
	}
}
