package cli_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/shlex"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/report"
	"github.com/podtailor/podtailor/internal/usage/store/runsfile"
)

func pageOf(t *testing.T, stdin string, args ...string) testkit.Element {
	t.Helper()
	got := run(t, stdin, append([]string{"usage", "-o", "html"}, args...)...)
	require.Zero(t, got.code, got.stderr)
	return testkit.Page(t, got.stdout)
}

func pageCase(name string) string { return tools.Path("testdata/cases/page", name+".csv") }

func sectionOf(t *testing.T, page testkit.Element, profile string) testkit.Element {
	for _, section := range page.All(".profile") {
		if section.TextOf("h3") == profile {
			return section
		}
	}
	require.Fail(t, "the page lacks the profile", profile)
	return page
}

func TestThePageOnRunsThatOnceMisledIt(t *testing.T) {
	for name, want := range map[string]map[string]string{
		"unmeasured":     {"#reserved": "66.7 GiB-hours", "#near": "Nothing was measured; podtailor doctor"},
		"unmeasured_oom": {"#kills": "small 12 of 50 runs were OOM-killed"},
		"fewruns":        {"#near": "edge 9 of 9 runs came within 2% of the memory limit"},
		"wrongmost3":     {"#unused": "big 2,166 of the"},
		"own":            {"#profiles": "of shop/web own-request requests 32Gi, and has peaked at"},
		"multi2":         {"#profiles": "They needed more than they requested"},
	} {
		page := pageOf(t, "", "--runs", pageCase(name))
		for part, text := range want {
			assert.Contains(t, page.TextOf(part), text, name)
		}
	}
}

func TestThePageAgreesWithTheTableAndDrawsEveryKill(t *testing.T) {
	cases, err := filepath.Glob(pageCase("*"))
	require.NoError(t, err)
	require.NotEmpty(t, cases)
	for _, path := range cases {
		page := pageOf(t, "", "--runs", path, "--by", "job")
		testkit.AssertPageAgrees(t, page, run(t, "", "usage", "--runs", path, "--by", "job").stdout)
		assert.NotRegexp(t, `default_|sizing`, page.TextOf("body"), "with no profiles, it claims no default")

		var groups []report.Group
		require.NoError(
			t,
			json.Unmarshal([]byte(run(t, "", "usage", "--runs", path, "--by", "job", "-o", "json").stdout), &groups),
		)
		want, drawn := map[string]int{}, map[string]int{}
		for _, group := range groups {
			want[group.Profile+" "+group.Container] += group.OOMKills
			drawn[group.Profile+" "+group.Container] += 0
		}
		for _, section := range page.All(".profile") {
			for _, figure := range section.All("figure") {
				container := strings.TrimSuffix(strings.Fields(figure.TextOf("figcaption"))[1], ":")
				for _, bar := range figure.All(".plot")[0].All(".killed") {
					drawn[section.TextOf("h3")+" "+container] += numberIn(t, strings.Fields(bar.Text())[0])
				}
			}
		}
		assert.Equal(t, want, drawn, path)
	}
}

func numberIn(t *testing.T, text string) int {
	number, err := strconv.Atoi(text)
	require.NoError(t, err)
	return number
}

// randomFleet returns a runs file of 40 days, in which a container has one of a few sizes.
func randomFleet(t *testing.T, seed uint64) string {
	random := rand.New(rand.NewPCG(seed, 0))
	var pods []*usage.Pod
	for i := range 400 {
		pod := testkit.RecordedPod(random, time.Date(2026, 11, 20, i*24/10, 0, 0, 0, time.UTC))
		pod.NodeLabels = []usage.Pairs{"kind=spot", "kind=gpu", "kind=unpriced"}[random.IntN(3)]
		project := []string{"acme/pay-in", "acme/web", "other"}[random.IntN(3)]
		for r := range pod.Rows {
			row := &pod.Rows[r]
			row.Project, row.Name = project, fmt.Sprint("job-", i%4)
			row.MemRequest = []int64{1 << 30, 1 << 30, 1300 << 20, 3 << 30}[random.IntN(4)]
			row.MemLimit = 2 * row.MemRequest
			row.MemPeak = row.MemRequest + []int64{0, 1, -1, random.Int64N(row.MemRequest) - row.MemRequest/2}[random.IntN(4)]
		}
		pods = append(pods, pod)
	}
	var file bytes.Buffer
	require.NoError(t, runsfile.Write(&file, testkit.SourceOf(pods...)))
	return file.String()
}

func TestEverySumOnThePageIsTheTables(t *testing.T) {
	costs := filepath.Join(folder(t, "costs.yaml", costsFile), "costs.yaml")
	for seed := range uint64(5) {
		runs := randomFleet(t, seed)
		asking := []string{"--runs", "-", "--costs", costs, "--month", "2026-12"}
		table := func(more ...string) string {
			return run(t, runs, slices.Concat([]string{"usage"}, asking, more)...).stdout
		}
		for _, by := range []string{"profile", "project", "job", "team"} {
			testkit.AssertPageAgrees(t, pageOf(t, runs, append(asking, "--by", by)...), table("--by", by))
		}
		page := pageOf(t, runs, asking...)
		assert.Contains(t, table(), " cost "+page.All("#reserved")[0].TextOf(".large")+".")
		assert.Contains(t, page.TextOf("#lacks"), "unpriced pods")
		for _, team := range page.Rows("teams") {
			assert.Regexp(t, `\n`+regexp.QuoteMeta(team[0])+` .* `+team[1]+` +`+team[2]+` `, table("--by", "team"))
		}
		for _, bar := range page.All("#days")[0].All("rect")[:3] {
			text, cost, _ := strings.Cut(bar.Text(), ": ")
			day, err := time.Parse(time.DateOnly, text)
			require.NoError(t, err)
			next := day.AddDate(0, 0, 1).Format(time.DateOnly)
			oneDay := run(t, runs, "usage", "--runs", "-", "--costs", costs, "--since", text, "--until", next)
			assert.Contains(t, oneDay.stdout, " cost "+cost+" USD.")
		}
		var containers []report.Group
		require.NoError(t, json.Unmarshal([]byte(table("--by", "job", "-o", "json")), &containers))
		byJob := map[string]float64{}
		for _, c := range containers {
			byJob[fmt.Sprintf("%s %s (%s)", c.Project, c.Name, c.Profile)] += c.CostOrZero()
		}
		dearest := page.Rows("jobs")[0]
		assert.Equal(t, report.Money(slices.Max(slices.Collect(maps.Values(byJob)))), dearest[2])
		assert.Equal(t, report.Money(byJob[dearest[0]]), dearest[2])
	}
}

func TestLinesAndColoursMeanTheSame(t *testing.T) {
	across := func(e testkit.Element, name string) float64 {
		percent, err := strconv.ParseFloat(strings.TrimSuffix(e.Attribute(name), "%"), 64)
		require.NoError(t, err)
		return percent
	}
	const rounding = 0.02
	lined := 0
	for _, figure := range pageOf(t, randomFleet(t, 1), "--runs", "-").All("#profiles")[0].All(".plot") {
		for _, line := range figure.All(".request") {
			lined++
			for _, bar := range figure.All(".within") {
				assert.LessOrEqual(t, across(bar, "x")+across(bar, "width"), across(line, "x1")+rounding)
			}
			for _, bar := range figure.All(".above") {
				assert.GreaterOrEqual(t, across(bar, "x"), across(line, "x1")-rounding)
			}
		}
	}
	assert.Equal(t, 27, lined, "three containers of three profiles have three sizes each")
}

func TestThePageAdvisesAsAdviseDoes(t *testing.T) {
	const current = `
- {name: fixed-waste, default_mem_request: 3712Mi, default_mem_limit: 24Gi}
- {name: fixed-oom, default_mem_request: 3456Mi, default_mem_limit: 4608Mi}
- {name: base, abstract: true, default_mem_request: 32Gi, default_mem_limit: 48Gi}
- {name: gl-large, default_mem_request: 8Gi, default_mem_limit: 16Gi}
- {name: tiny, extends: base}
- {name: nightly, default_mem_request: 64Gi}`
	changes := 0
	for _, name := range []string{"changed", "own-default", "wrongmost3", "fewruns"} {
		path := filepath.Join(folder(t, "it's here/p.yaml", current), "it's here")
		page := pageOf(t, "", "--runs", pageCase(name), "--profiles", path)
		var advised struct {
			Changes []struct{ Field, Old, New string }
		}
		output := run(t, "", "advise", "--runs", pageCase(name), "--profiles", path, "-o", "json").stdout
		require.NoError(t, json.Unmarshal([]byte(output), &advised))
		require.Len(t, page.All(".change"), len(advised.Changes), name)
		for _, change := range advised.Changes {
			assert.Contains(t, page.TextOf(".change"), change.Field+" "+change.Old+" → "+change.New)
			changes++
		}
		assert.NotContains(t, page.TextOf(".change"), "16Gi →", "that is what some jobs set, and no default")
		if name == "changed" {
			assert.Contains(t, sectionOf(t, page, "fixed-waste").Text(), "Nothing to change.")
		}
		if len(advised.Changes) == 0 {
			continue
		}
		typed, err := shlex.Split(page.TextOf("#command"))
		require.NoError(t, err)
		require.Zero(t, run(t, "", typed[1:]...).code)
		written, err := os.ReadFile(filepath.Join(path, "p.yaml"))
		require.NoError(t, err)
		assert.Contains(t, string(written), advised.Changes[0].New)
	}
	assert.Positive(t, changes)
}
