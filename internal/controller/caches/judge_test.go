package caches

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/podtailor/podtailor/internal/cluster/pools"
	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

const profile = "{name: p, caches: [{name: go, path: /cache, size: 1Gi, jobs: [{requesters: [runner]}]}]}"

var now = time.Date(2026, 12, 1, 12, 0, 0, 0, time.UTC)

func ago(d time.Duration) time.Time { return now.Add(-d) }

// scene is a claim of an hour ago, lent ten minutes ago to a pod that is running.
type scene struct {
	pools.Slot
	pod      *pools.User
	profiles string
}

func newScene(t *testing.T) *scene {
	job := profiles.Job{Namespace: "ci", Requester: "runner", Pod: &corev1.Pod{}}
	pool, _ := testkit.Catalogue(t, profile).Lookup("p").Profile.Caches[0].PoolFor("p", job)
	name := pool.ClaimName(0)
	pod := &pools.User{
		ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(ago(10 * time.Minute))},
		Use: &pools.Use{
			Token: "token", Claims: []pools.UsedClaim{{Name: name, Pool: &pool}},
			IsScheduled: true, MayRun: true, HasRun: true, Grace: 30 * time.Second,
		},
	}
	claim := &pools.Claim{
		ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(ago(time.Hour))},
		IsOurs:     true, Pool: pool, Phase: corev1.ClaimBound,
		State: pools.State{Token: "token", IsLent: true, Since: ago(10 * time.Minute)},
	}
	slot := pools.Slot{
		ObjectName:   cache.NewObjectName("ci", name),
		Claim:        claim,
		Users:        []*pools.User{pod},
		WatchedSince: ago(time.Hour),
	}
	return &scene{slot, pod, profile}
}

func (s *scene) ends(how podlife.Ending) {
	s.pod.HasFinished, s.pod.MayRun, s.pod.Ending, s.pod.EndedAt = true, false, how, now
}

func (s *scene) isForced(at time.Time) { s.pod.IsGone, s.pod.EndedAt = true, at }

func (s *scene) waits() { s.pod.IsScheduled, s.pod.HasRun = false, false }

func (s *scene) isMisplaced(since time.Time) {
	s.waits()
	s.pod.IsMisplaced, s.pod.MisplacedSince = true, since
}

func (s *scene) isIdle() { s.Users, s.Claim.IsLent = nil, false }

func (s *scene) isBeingDeleted() {
	s.Claim.DeletionTimestamp, s.Claim.Finalizers = &metav1.Time{Time: now}, []string{"kubernetes.io/pvc-protection"}
}

func TestWhatBecomesOfAClaim(t *testing.T) {
	type outcome struct {
		action action
		reason string
	}
	left, freed := outcome{leave, ""}, outcome{free, ""}
	discarded := func(reason string) outcome { return outcome{discard, reason} }
	for name, c := range map[string]struct {
		arrange func(*scene)
		want    outcome
	}{
		"its pod runs":                        {func(*scene) {}, left},
		"its pod finished":                    {func(s *scene) { s.ends(podlife.EndedFinished) }, freed},
		"its pod failed":                      {func(s *scene) { s.ends(podlife.EndedFailed) }, freed},
		"its pod was OOM-killed":              {func(s *scene) { s.ends(podlife.EndedOOMKilled) }, discarded("oom-killed")},
		"its pod was evicted":                 {func(s *scene) { s.ends(podlife.EndedEvicted) }, discarded("evicted")},
		"its node was lost":                   {func(s *scene) { s.ends(podlife.EndedNodeLost) }, discarded("node-lost")},
		"its pod was preempted before it ran": {func(s *scene) { s.ends(podlife.EndedPreempted); s.pod.HasRun = false }, freed},
		"a pod that we never saw mounts it too": {func(s *scene) {
			s.ends(podlife.EndedOOMKilled)
			s.Users = append(s.Users, &pools.User{Use: &pools.Use{IsScheduled: true, MayRun: true, Claims: s.pod.Claims}})
		}, left},

		"its pod has just been deleted by force": {func(s *scene) { s.isForced(ago(89 * time.Second)) }, left},
		"that was long enough ago":               {func(s *scene) { s.isForced(ago(91 * time.Second)) }, freed},
		"its pod went while the watch was down":  {func(s *scene) { s.isForced(ago(time.Hour)); s.pod.WentUnseen = true }, discarded("unseen")},
		"its pod was deleted while it waited":    {func(s *scene) { s.waits(); s.isForced(now) }, freed},

		"its daemon stopped cleanly": {func(s *scene) {
			s.ends(podlife.EndedFinished)
			s.Claim.Pool.Docker, s.pod.Claims[0].StoppedCleanly = true, true
		}, freed},
		"its daemon did not": {func(s *scene) { s.ends(podlife.EndedFinished); s.Claim.Pool.Docker = true }, discarded("daemon-killed")},

		"its pod has yet to appear":                             {func(s *scene) { s.Users, s.Claim.Since = nil, ago(119*time.Second) }, left},
		"its pod never appeared":                                {func(s *scene) { s.Users, s.Claim.Since = nil, ago(121*time.Second) }, freed},
		"its pod may have come and gone before the watch began": {func(s *scene) { s.Users, s.WatchedSince = nil, ago(121*time.Second) }, discarded("unseen")},
		"that pod may still be stopping":                        {func(s *scene) { s.Users, s.WatchedSince = nil, ago(time.Minute) }, left},

		"its pod waits for room":                                 {(*scene).waits, left},
		"it keeps its pod waiting":                               {func(s *scene) { s.isMisplaced(ago(time.Minute)) }, discarded("misplaced")},
		"that has only just begun":                               {func(s *scene) { s.isMisplaced(ago(59 * time.Second)) }, left},
		"it has just been replaced":                              {func(s *scene) { s.isMisplaced(ago(time.Minute)); s.Claim.CreationTimestamp.Time = now }, left},
		"it is gone, and its pod waits":                          {func(s *scene) { s.waits(); s.Claim = nil }, outcome{recreate, ""}},
		"it is gone, and we never lent it to the pod that waits": {func(s *scene) { s.waits(); s.Claim, s.pod.Claims[0].Pool = nil, nil }, left},

		"a finished pod holds up its deletion": {func(s *scene) { s.ends(podlife.EndedFinished); s.isBeingDeleted() }, outcome{unprotect, ""}},
		"a running pod does":                   {(*scene).isBeingDeleted, left},

		"it is idle":                {(*scene).isIdle, left},
		"it is idle, and too old":   {func(s *scene) { s.isIdle(); s.Claim.CreationTimestamp.Time = ago(7 * 24 * time.Hour) }, discarded("max_age")},
		"it is too old, but in use": {func(s *scene) { s.Claim.CreationTimestamp.Time = ago(1000 * time.Hour) }, left},
		"it was cleared":            {func(s *scene) { s.isIdle(); s.Claim.IsCleared = true }, discarded("cleared")},
		"its size has changed":      {func(s *scene) { s.isIdle(); s.Claim.Pool.Size = "2Gi" }, discarded("changed")},
		"its jobs were narrowed to main": {func(s *scene) {
			s.isIdle()
			s.profiles = strings.Replace(profile, "[runner]", "[runner], runner: gitlab, refs: [main]", 1)
		}, discarded("changed")},
		"its pool has shrunk":            {func(s *scene) { s.isIdle(); s.Claim.Number = 4 }, discarded("changed")},
		"its cache was removed":          {func(s *scene) { s.isIdle(); s.profiles = "name: p" }, discarded("removed")},
		"its profile was removed":        {func(s *scene) { s.isIdle(); s.profiles = "name: other" }, discarded("removed")},
		"it only looks like one of ours": {func(s *scene) { s.isIdle(); s.profiles, s.Claim.IsOurs = "name: other", false }, left},
	} {
		s := newScene(t)
		c.arrange(s)
		v := judge(s.Slot, testkit.Catalogue(t, s.profiles), now)
		assert.Equal(t, c.want, outcome{v.action, v.reason}, name)
	}
}

func TestAMistakeInAProfileDeletesNoCache(t *testing.T) {
	for _, text := range []string{"{name: p, max_mem: lots}", "name: p\n\tbroken: [", "- name: other\n  typo:\n  - name: p"} {
		s := newScene(t)
		s.isIdle()
		catalogue := &profiles.Catalogue{}
		object := "{apiVersion: v1, kind: ConfigMap, metadata: {name: p, labels: {" + profiles.SourceLabel + `: "true"}}, ` +
			"data: {p.yaml: " + strconv.Quote(
			text,
		) + "}}"
		catalogue.Put(profiles.ReadFile("p.yaml", []byte(object), profiles.FileOptions{}).Sources[0])
		assert.Equal(t, leave, judge(s.Slot, catalogue, now).action, text)
	}
}
