package profiles_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

const (
	gitlabJobs = "jobs: [{requesters: [runner], runner: gitlab}]"
	goCache    = "name: go, path: /cache, size: 1Gi, " + gitlabJobs
)

func TestEachMistakeInACacheIsNamed(t *testing.T) {
	for fields, want := range map[string]string{
		"caches: [{path: /cache, size: 1Gi, " + gitlabJobs + "}]":                              "caches[0].name: is required",
		"caches: [{name: Go, path: /cache, size: 1Gi, " + gitlabJobs + "}]":                    "lower-case letters",
		"caches: [{name: go, size: 1Gi, " + gitlabJobs + "}]":                                  "exactly one of path and docker",
		"caches: [{" + goCache + ", docker: true}]":                                            "exactly one of path and docker",
		"caches: [{name: go, path: cache, size: 1Gi, " + gitlabJobs + "}]":                     "caches[0].path",
		"caches: [{name: go, path: /cache, " + gitlabJobs + "}]":                               "caches[0].size: is required",
		"caches: [{name: go, path: /cache, size: 1GB, " + gitlabJobs + "}]":                    "write 1Gi",
		"caches: [{name: go, path: /cache, size: 1Gi}]":                                        "caches[0].jobs: is required",
		"caches: [{name: go, path: /cache, size: 1Gi, jobs: [{runner: arc}]}]":                 "caches[0].jobs[0].requesters",
		"caches: [{" + goCache + ", volumes: 0}]":                                              "must be from 1 to 200",
		"caches: [{" + goCache + ", max_age: soon}]":                                           "caches[0].max_age",
		"caches: [{" + goCache + ", trusted_refs: []}]":                                        "caches[0].trusted_refs",
		"caches: [{" + goCache + ", trusted_ref: [main]}]":                                     "did you mean trusted_refs?",
		"caches: [{" + goCache + "}, {name: go, path: /other, size: 1Gi, " + gitlabJobs + "}]": "is already the name of caches[0]",
		"caches: [{" + goCache + "}, {name: b, path: /cache/, size: 1Gi, " + gitlabJobs + "}]": "is for the same folder as caches[0]",
		"caches: [{" + goCache + "}]\nmounts: [{path: /cache, claim: mine}]":                   "has the path of mounts[0]",
		"mounts: [{path: /cache, claim: podtailor-cache-0123-0}]":                              "is named like the claim of a cache",
	} {
		errs := faults("name: p\n" + fields).Errors()
		if assert.NotEmpty(t, errs, fields) {
			assert.Contains(t, errs[0].String(), want, fields)
		}
	}
}

func TestWarningsAboutCaches(t *testing.T) {
	const secret = "\nsecrets: {KEY: {secret: signing, key: key}}"
	for fields, want := range map[string]string{
		"caches: [{" + goCache + "}]":                                                                                "",
		"caches: [{" + goCache + "}]" + secret:                                                                       "has no trusted_refs",
		"caches: [{" + goCache + "}]\nservice_account: release":                                                      "has no trusted_refs",
		"caches: [{" + goCache + ", trusted_refs: [main]}]" + secret:                                                 "",
		"caches: [{" + goCache + "}]\nallowed_jobs: [{requesters: [runner], runner: gitlab, refs: [main]}]" + secret: "set trusted_refs",
		"caches: [{" + goCache + ", trusted_refs: ['**']}]" + secret:                                                 "trusts refs of any name",
		"caches: [{name: a, path: /a, size: 1Gi, jobs: [{requesters: [a], runner: arc}]}]" + secret:                  "on a runner of their own",
		"caches: [{" + goCache + ", max_age: 7m}]":                                                                   "is under an hour",
		"caches: [{name: a, path: /var/lib/docker, size: 1Gi, " + gitlabJobs + "}]":                                  "write docker: true",
		"caches: [{name: a, path: /a, size: 1Gi, jobs: [{requesters: [a], runner: arc}], trusted_refs: [main]}]":     "all their branches share one pool",
	} {
		found := faults("name: p\n" + fields)
		require.Empty(t, found.Errors(), fields)
		if want == "" {
			assert.Empty(t, found, fields)
		} else if assert.Len(t, found, 1, fields) {
			assert.Contains(t, found[0].String(), want)
		}
	}
}

func TestCachesAreInheritedByName(t *testing.T) {
	heir := testkit.Catalogue(t, `
- {name: base, abstract: true, caches: [{`+goCache+`, volumes: 9}, {name: npm, path: /npm, size: 1Gi, `+gitlabJobs+`}]}
- {name: heir, extends: base, caches: [{name: go, path: /go, size: 5Gi, `+gitlabJobs+`}]}`).Lookup("heir").Profile
	paths := map[string]string{}
	for _, cache := range heir.Caches {
		paths[cache.Name] = cache.Path
		assert.Equal(t, 4, cache.MostVolumes(), "a cache is replaced whole")
	}
	assert.Equal(t, map[string]string{"go": "/go", "npm": "/npm"}, paths)
}

func TestWhichJobsShareAPool(t *testing.T) {
	cache := testkit.Profile(t, `caches:
  - {name: go, path: /cache, size: 1Gi, trusted_refs: [main], jobs: [{requesters: ["runner*"], runner: gitlab}]}`).Caches[0]
	const ref, url, id = "job.runner.gitlab.com/ref", "job.runner.gitlab.com/url", "project.runner.gitlab.com/id"
	poolOf := func(change func(*profiles.Job)) (profiles.CachePool, string) {
		job := profiles.Job{Namespace: "ci", Requester: "runner", Pod: testkit.Fixture(t, "gitlab-19")}
		change(&job)
		return cache.PoolFor("p", job)
	}
	onMain, _ := poolOf(func(*profiles.Job) {})
	assert.Equal(t, "the trusted refs of project web/shop", onMain.String())
	assert.Equal(
		t,
		"podtailor-cache-506dbcf0d8290bbdd835870177439083-0",
		onMain.ClaimName(0),
		"the name is part of the stored format",
	)

	for name, c := range map[string]struct {
		change func(*profiles.Job)
		isSame bool
	}{
		"another job":       {func(j *profiles.Job) { j.Pod.Annotations["job.runner.gitlab.com/name"] = "lint" }, true},
		"a renamed project": {func(j *profiles.Job) { j.Pod.Annotations[url] = "https://gitlab.example.com/a/b/-/jobs/1" }, true},
		"another project":   {func(j *profiles.Job) { j.Pod.Annotations[id], j.Pod.Labels[id] = "7", "7" }, false},
		"another branch":    {func(j *profiles.Job) { j.Pod.Annotations[ref] = "main2" }, false},
		"no branch":         {func(j *profiles.Job) { delete(j.Pod.Annotations, ref) }, false},
		"another namespace": {func(j *profiles.Job) { j.Namespace = "ci2" }, false},
		"another requester": {func(j *profiles.Job) { j.Requester = "runner2" }, false},
	} {
		pool, whyNone := poolOf(c.change)
		require.Empty(t, whyNone, name)
		assert.Equal(t, c.isSame, pool.MayMount(onMain.ClaimName(0)), name)
	}

	_, whyNone := poolOf(func(j *profiles.Job) { j.Requester = "someone" })
	assert.Equal(t, "the job matches no entry of its jobs", whyNone)
	_, whyNone = poolOf(func(j *profiles.Job) { j.Pod.Annotations, j.Pod.Labels = nil, nil })
	assert.Equal(t, "the pod shows no project that gitlab vouches for", whyNone)
}
