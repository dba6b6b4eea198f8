package cli_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/podtailor/podtailor/e2e/tools"
)

const cachedProfile = `name: default
caches: [{name: go, path: /cache, size: 1Gi, trusted_refs: [main], jobs: [{requesters: [runner], runner: gitlab}]}]`

func TestExplainAndDiffShowAJobsPool(t *testing.T) {
	dir := folder(t, "old.yaml", cachedProfile, "new.yaml", strings.Replace(cachedProfile, "[main]", "[release]", 1))
	before, after := filepath.Join(dir, "old.yaml"), filepath.Join(dir, "new.yaml")
	pod := tools.Path("testdata/pods/gitlab-plain.json")

	explain := func(requester string) string {
		return run(t, "", "explain", "--profiles", before, "-f", pod, "--requester", requester).stdout
	}
	assert.Regexp(
		t,
		`Caches\n +caches\[0\] +go +a volume of 1Gi from the pool for the trusted refs of project acme/demo; `+
			`its claims are podtailor-cache-\w{32}-\*\n`,
		explain("runner"),
	)
	assert.Contains(t, explain("someone"), "no volume, since the job matches no entry of its jobs")

	assert.Regexp(t, `cache go.* pool for the trusted refs of project acme/demo -> .* pool for project acme/demo`,
		run(t, "", "diff", before, after, "-f", pod, "--requester", "runner").stdout)
}

func TestDiffSaysWhichVolumesAChangeDeletes(t *testing.T) {
	for edit, want := range map[[2]string]string{
		{"name: go", "name: golang"}: "is gone under that name, so its volumes will be deleted",
		{"1Gi", "2Gi"}:               "has changed, so its volumes will be deleted",
		{"[main]", "[release]"}:      "has other trusted_refs, so the volumes of those refs will be deleted",
		{"1Gi", "1Gi, max_age: 3d"}:  "",
	} {
		dir := folder(t, "old.yaml", cachedProfile, "new.yaml", strings.Replace(cachedProfile, edit[0], edit[1], 1))
		answer := run(t, "", "diff", filepath.Join(dir, "old.yaml"), filepath.Join(dir, "new.yaml"))
		if want == "" {
			assert.NotContains(t, answer.stderr, "deleted")
		} else {
			assert.Contains(t, answer.stderr, `cache "go" of profile "default" `+want)
		}
	}
}

func TestClearingCachesNeedsToBeToldWhich(t *testing.T) {
	for _, flags := range [][]string{nil, {"--all", "--project", "a"}} {
		answer := run(t, "", append([]string{"caches", "clear"}, flags...)...)
		assert.Equal(t, 2, answer.code)
		assert.Contains(t, answer.stderr, "give either --all, or some of")
	}
}
