package e2e_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/internal/testkit"
)

// keysOf lists the path of each key in some JSON, at any depth. It leaves out what a schema requires, which may well
// become less.
func keysOf(prefix string, text json.RawMessage) (keys []string) {
	var object map[string]json.RawMessage
	var list []json.RawMessage
	if json.Unmarshal(text, &object) == nil {
		delete(object, "required")
		for key, value := range object {
			keys = append(append(keys, prefix+"."+key), keysOf(prefix+"."+key, value)...)
		}
	} else if json.Unmarshal(text, &list) == nil {
		for _, item := range list {
			keys = append(keys, keysOf(prefix+"[]", item)...)
		}
	}
	return keys
}

// .ci/check-api covers the Go names, which hold the labels and annotations too. The real node covers what is stored.
func TestWhatTheFirstReleaseOfferedStillWorks(t *testing.T) {
	t.Parallel()
	first, err := tools.Released(tools.FirstRelease)
	if err != nil {
		testkit.LeaveOut(t, err.Error())
	}
	e := onOwn(t, cluster.Options{APIServerOnly: true})
	e.helm("install", string(testkit.Read(t, "pkg/profiles/testdata/helm-values.yaml")))
	e.serve(1)
	// both runs a program of each version in the first's folder. Its exit code is not compared, since a later version
	// may find more.
	both := func(program string, args ...string) (before, now string) {
		var printed [2]string
		for i, dir := range []string{filepath.Join(first, "bin"), binaries} {
			command := exec.CommandContext(t.Context(), filepath.Join(dir, program), args...)
			command.Dir, command.Env = first, e.Environment()
			run := command.Output
			if program == "webhook" {
				run = command.CombinedOutput // It prints its help on standard error.
			}
			output, _ := run()
			printed[i] = string(output)
		}
		return printed[0], printed[1]
	}
	keeps := func(what, pattern, before, now string) {
		offered := regexp.MustCompile(pattern).FindAllString(before, -1)
		require.NotEmpty(t, offered, what)
		assert.Subset(t, regexp.MustCompile(pattern).FindAllString(now, -1), offered, what)
	}

	// Examples and prose name flags too, so only the start of a line counts.
	const flag = `(?m)^ +(-\w, )?--[\w-]+`
	before, now := both("webhook", "--help")
	keeps("the server's flags", flag, before, now)
	for _, command := range []string{"lint", "explain", "diff", "list", "history", "prune", "doctor", "import gitlab", "schema", "version"} {
		before, now = both("podtailor", append(strings.Fields(command), "--help")...)
		keeps("the flags of "+command, flag, before, now)
	}

	const pod, examples = "testdata/pods/gitlab-job-label.json", "manifests/examples"
	e.eventually(func(c *assert.CollectT) {
		history, _, _ := e.cli("history", "default")
		assert.Contains(c, history, "runner_profile.create")
	})
	for _, command := range []string{
		"lint " + examples, "lint --strict " + pod, "explain --profile image-builds --profiles " + examples + " -f " + pod, "diff pkg/profiles/testdata/helm-values.yaml " + examples + " -f " + pod,
		"import gitlab internal/cli/testdata/config.toml", "schema", "version", "history default", "doctor", "list", "prune --dry-run --after 1h " + e.ns,
	} {
		before, now = both("podtailor", append(strings.Fields(command), "-o", "json")...)
		offered := keysOf("", json.RawMessage(before))
		require.True(t, json.Valid([]byte(before)) && json.Valid([]byte(now)), "%s: %s", command, now)
		assert.Subset(t, keysOf("", json.RawMessage(now)), offered, "the JSON of %s", command)
	}
	_, now = both("podtailor", "lint", "-o", "json", examples)
	assert.Contains(t, now, `"errors": 0`, "every field of the first release's examples is taken")

	read := func(root, path string) string {
		text, err := os.ReadFile(filepath.Join(root, path))
		require.NoError(t, err)
		return string(text)
	}
	const schema = "manifests/chart/values.schema.json"
	assert.Subset(
		t,
		keysOf("", json.RawMessage(read(tools.Path(), schema))),
		keysOf("", json.RawMessage(read(first, schema))),
		"the chart's values",
	)
	_, err = e.Helm(
		t.Context(),
		"template",
		tools.Path("manifests", "chart"),
		"--kube-version",
		"1.34.0",
		"--values",
		filepath.Join(first, "manifests/chart/values.yaml"),
	)
	assert.NoError(t, err, "the first release's values")
	keeps(
		"the routes",
		`path: /\S+`,
		read(first, "manifests/install.yaml"),
		read(tools.Path(), "manifests/install.yaml"),
	)
	e.admitted(e.fixture("gitlab-plain"))
	// Each row of that table has one or two metrics, and then their labels. The one left out has no series until a pod
	// is pruned.
	rows := regexp.MustCompile(`(?m)^\| (.podtailor_[^|]*)\|([^|]*)\|`).
		FindAllStringSubmatch(read(first, "docs/runbook.md"), -1)
	require.NotEmpty(t, rows)
	for _, row := range rows {
		for _, name := range regexp.MustCompile(`\w+`).FindAllString(strings.Replace(row[1], "podtailor_pruned_pods_total", "", 1), -1) {
			series := regexp.MustCompile(`(?m)^` + name + `(_count)?[{ ].*`).FindString(e.scrapes())
			assert.NotEmpty(t, series, name)
			for _, label := range regexp.MustCompile(`\w+`).FindAllString(row[2], -1) {
				assert.Contains(t, series, label+`="`, name)
			}
		}
	}
}
