package e2e_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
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

// offer is what one release offered, beyond what those before it did.
type offer struct {
	commit string
	// commands are those of the CLI. withJSON and withCSV are command lines, which run in the release's folder.
	commands, withJSON, withCSV []string
	// serverCommands are those of the server's program, where "" is the server itself.
	serverCommands []string
}

const (
	samplePod   = "testdata/pods/gitlab-job-label.json"
	allExamples = "manifests/examples"
)

// offers returns each release with all that it offered. runs is a runs file that every release reads.
func offers(runs string) []offer {
	first := offer{
		commit:         tools.FirstRelease,
		serverCommands: []string{""},
		commands: []string{
			"lint",
			"explain",
			"diff",
			"list",
			"history",
			"prune",
			"doctor",
			"import gitlab",
			"schema",
			"version",
		},
		withJSON: []string{
			"lint " + allExamples,
			"lint --strict " + samplePod,
			"explain --profile image-builds --profiles " + allExamples + " -f " + samplePod,
			"diff pkg/profiles/testdata/helm-values.yaml " + allExamples + " -f " + samplePod,
			"import gitlab internal/cli/testdata/config.toml",
			"schema", "version", "history default", "doctor", "list",
			"prune --dry-run --after 1h ci",
		},
	}
	second := offer{
		commit:         tools.SecondRelease,
		serverCommands: []string{"", "collect"},
		commands:       slices.Concat(first.commands, []string{"show", "pods", "usage", "advise", "replay"}),
		withJSON: slices.Concat(first.withJSON, []string{
			"show default", "pods",
			"usage --runs " + runs,
			"usage --by job --runs " + runs,
			"advise --profiles " + allExamples + " --runs " + runs,
			"replay " + runs,
		}),
		withCSV: []string{"usage --runs " + runs, "replay " + runs},
	}
	return []offer{first, second}
}

// .ci/check-api covers the Go names, which hold the labels and annotations too. The real node covers what is stored.
func TestWhatEachReleaseOfferedStillWorks(t *testing.T) {
	testkit.InTurn(t)
	e := onOwn(t, cluster.Options{APIServerOnly: true})
	e.helm("install", string(testkit.Read(t, "pkg/profiles/testdata/helm-values.yaml")))
	e.serve(1)
	e.eventually(func(c *assert.CollectT) {
		history, _, _ := e.cli("history", "default")
		assert.Contains(c, history, "runner_profile.create")
	})
	e.create(e.fixture("gitlab-plain"))
	runs := "start,seconds,profile,project,job,mem_request,mem_limit,mem_peak,cpu_request,cpu_seconds\n"
	for hour := range 20 {
		runs += fmt.Sprintf(
			"2026-12-01T%02d:00:00Z,600,default,acme/demo,build,4294967296,8589934592,104857600,2,60\n",
			hour,
		)
	}
	for _, offered := range offers(e.file(runs)) {
		e.run(offered.commit, func(t *testing.T, e *env) {
			dir, err := tools.ReleasedAt(offered.commit)
			if err != nil {
				testkit.LeaveOut(t, err.Error())
			}
			r := release{e, dir}
			r.keepsFlags(offered)
			r.keepsOutput(offered)
			r.keepsChart()
			r.keepsMetrics()
		})
	}
}

// release compares the checkout with the release in dir.
type release struct {
	*env
	dir string
}

// both runs a program of each version in the release's folder. Its exit code is not compared, since a later version may
// find more.
func (r release) both(program, arguments string) (before, now string) {
	var printed [2]string
	for i, dir := range []string{filepath.Join(r.dir, "bin"), binaries} {
		command := exec.CommandContext(r.t.Context(), filepath.Join(dir, program), strings.Fields(arguments)...)
		command.Dir, command.Env = r.dir, r.Environment()
		run := command.Output
		if program == "webhook" {
			run = command.CombinedOutput // It prints its help on standard error.
		}
		output, _ := run()
		printed[i] = string(output)
	}
	return printed[0], printed[1]
}

// file returns a file as the release had it, and as it is now.
func (r release) file(path string) (before, now string) {
	text, err := os.ReadFile(filepath.Join(r.dir, path))
	require.NoError(r.t, err)
	return string(text), string(testkit.Read(r.t, path))
}

// keeps checks that all which matched the pattern before is still there.
func (r release) keeps(what, pattern, before, now string) {
	offered := regexp.MustCompile(pattern).FindAllString(before, -1)
	require.NotEmpty(r.t, offered, what)
	assert.Subset(r.t, regexp.MustCompile(pattern).FindAllString(now, -1), offered, what)
}

func (r release) keepsFlags(offered offer) {
	// Examples and prose name flags too, so only the start of a line counts.
	const flag = `(?m)^ +(-\w, )?--[\w-]+`
	for program, commands := range map[string][]string{"webhook": offered.serverCommands, "podtailor": offered.commands} {
		for _, command := range commands {
			before, now := r.both(program, command+" --help")
			r.keeps("the flags of "+program+" "+command, flag, before, now)
		}
	}
}

func (r release) keepsOutput(offered offer) {
	for _, command := range offered.withJSON {
		before, now := r.both("podtailor", command+" -o json")
		require.True(r.t, json.Valid([]byte(before)) && json.Valid([]byte(now)), "%s: %s", command, now)
		assert.Subset(
			r.t,
			keysOf("", json.RawMessage(now)),
			keysOf("", json.RawMessage(before)),
			"the JSON of %s",
			command,
		)
	}
	for _, command := range offered.withCSV {
		before, now := r.both("podtailor", command+" -o csv")
		header, _, _ := strings.Cut(before, "\n")
		require.Contains(r.t, header, "mem_peak", command)
		assert.True(r.t, strings.HasPrefix(now, header), "the columns of %s keep their places: %.400s", command, now)
	}
	_, now := r.both("podtailor", "lint -o json "+allExamples)
	assert.Contains(r.t, now, `"errors": 0`, "every field of the release's examples is taken")
}

func (r release) keepsChart() {
	before, now := r.file("manifests/chart/values.schema.json")
	assert.Subset(r.t, keysOf("", json.RawMessage(now)), keysOf("", json.RawMessage(before)), "the chart's values")
	itsValues := "--values=" + filepath.Join(r.dir, "manifests/chart/values.yaml")
	_, err := r.Helm(r.t.Context(), "template", tools.Path("manifests", "chart"), "--kube-version=1.34.0", itsValues)
	assert.NoError(r.t, err, "the release's values")
	before, now = r.file("manifests/install.yaml")
	r.keeps("the routes", `path: /\S+`, before, now)
}

func (r release) keepsMetrics() {
	// Each row of the runbook's tables has one or two metrics, and then their labels.
	row := regexp.MustCompile(`(?m)^\| (.podtailor_[^|]*)\|([^|]*)\|`)
	before, now := r.file("docs/runbook.md")
	r.keeps("the manual's metrics", row.String(), before, now)
	program, err := os.ReadFile(filepath.Join(binaries, "webhook"))
	require.NoError(r.t, err)
	// These have no series here, and the tests of pruning, trials and the collector read them.
	hasNoSeries, word := regexp.MustCompile(`_(pruned|trial|usage)_`), regexp.MustCompile(`\w+`)
	for _, cells := range row.FindAllStringSubmatch(before, -1) {
		for _, name := range word.FindAllString(cells[1], -1) {
			if hasNoSeries.MatchString(name) {
				assert.True(r.t, bytes.Contains(program, []byte(name)), name)
				continue
			}
			series := regexp.MustCompile(`(?m)^` + name + `(_count)?[{ ].*`).FindString(r.scrapes())
			assert.NotEmpty(r.t, series, name)
			for _, label := range word.FindAllString(cells[2], -1) {
				assert.Contains(r.t, series, label+`="`, name)
			}
		}
	}
}
