package cli_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podtailor/podtailor/internal/usage/report"
)

func TestUsage(t *testing.T) {
	runs := runsHeader
	runs += hourly(10, "large", "job", 1024, 0.5)
	runs += hourly(2, "small", "job", 8<<10, 2)
	runs += "2026-03-02T00:00:00Z,3600,ci,unseen,,,job,job,1073741824,,,,,,false\n"
	assert.Equal(
		t,
		result{0, `PROFILE  RUNS  MEASURED  CORE-HOURS RESERVED  USED  GIB-HOURS RESERVED  USED  OOM KILLS  PODS
large    10    100%      10                   2.5   20                  5     0          10
unseen   1     0%        0                    -     1                   -     0          1
small    2     100%      2                    2     4                   8     2          2
`, ""},
		run(t, runs, "usage", "--runs", "-"),
	)
	assert.Contains(t, run(t, runs, "usage", "--runs", "-", "--by", "project").stdout, "ci         acme/app  12 ")
	assert.Contains(t, run(t, runs, "usage", "--runs", "-", "--by", "job", "-o", "json").stdout, `"job": "test"`)

	exported := strings.Split(run(t, runs, "usage", "--runs", "-", "-o", "csv").stdout, "\n")
	for i, line := range strings.Split(strings.TrimSpace(runs), "\n") {
		assert.True(
			t,
			strings.HasPrefix(exported[i], line+","),
			"the columns and rows keep their order: %s",
			exported[i],
		)
	}
}

func TestInitContainersDoNotLowerTheShareMeasured(t *testing.T) {
	runs := runsHeader + hourly(10, "a", "job", 1024, 1) + hourly(10, "a", "init", 0, 0)
	assert.Regexp(t, `a +20 +100% `, run(t, runs, "usage", "--runs", "-").stdout)
}

func TestNamesStayText(t *testing.T) {
	const header = "start,seconds,profile,job,mem_request,mem_limit,mem_peak\n"
	runs := header + `2026-03-01T00:00:00Z,60,<script>alert(1)</script>,"=HYPERLINK(""x"")",2,2,1` + "\n" +
		"2026-03-01T01:00:00Z,60,a,@b\x1b[2J,2,2,1\n" +
		"2026-03-01T02:00:00Z,60,a,a;=1+1;b,2,2,1\n"
	assert.NotContains(t, run(t, runs, "usage", "--runs", "-", "-o", "html").stdout, "<script")
	assert.NotContains(t, run(t, runs, "usage", "--runs", "-", "--by", "job").stdout, "\x1b")
	guarded := func(written string) {
		assert.Contains(t, written, `,"'=HYPERLINK(""x"")",`)
		assert.Contains(t, written, ",'@b")
		assert.Contains(t, written, `,"a;'=1+1;b",`)
	}
	guarded(run(t, runs, "usage", "--runs", "-", "--by", "job", "-o", "summary-csv").stdout)
	for _, command := range [][]string{{"usage", "--runs", "-", "-o", "csv"}, {"replay", "-", "-o", "csv"}} {
		written := run(t, runs, command...).stdout
		guarded(written)
		assert.Equal(t, written, run(t, written, command...).stdout, "the guard is not added twice")
	}
}

const costsFile = `currency: USD
prices:
  - {node_labels: {kind: spot}, core_hour: 0.01, gib_hour: 0.001}
  - {node_labels: {kind: gpu}, core_hour: 0.1, gib_hour: 0.01, extended: {nvidia.com/gpu: 2}}
teams:
  - {name: payments, projects: ["acme/pay-*"], namespaces: [ci]}
  - {name: acme, projects: ["acme/*"]}
`

const podsHeader = "start,seconds,held_seconds,pod,namespace,profile,project,job,container,role," +
	"mem_request,mem_limit,mem_peak,cpu_request,cpu_seconds,node_labels,extended\n"

// container is one row of a pod that worked for half an hour, and held its node for a whole one.
type container struct {
	pod, role, project, node, extended string
	start                              string
	requestGi, peakGi                  int
	cores, usedCoreHours               float64
}

func rowsOf(containers ...container) string {
	text := podsHeader
	for i, c := range containers {
		text += fmt.Sprintf(
			"%s,1800,3600,%s,ci,a,%s,test,c%d,%s,",
			cmp.Or(c.start, "2026-12-01"),
			c.pod,
			c.project,
			i,
			c.role,
		)
		text += fmt.Sprintf(
			"%d,,%d,%g,%g,%s,%s\n",
			c.requestGi<<30,
			c.peakGi<<30,
			c.cores,
			c.usedCoreHours*3600,
			c.node,
			c.extended,
		)
	}
	return text
}

func billOf(t *testing.T, runs string, args ...string) (groups []report.Group, stderr string) {
	costs := filepath.Join(folder(t, "costs.yaml", costsFile), "costs.yaml")
	got := run(t, runs, append([]string{"usage", "--runs", "-", "--costs", costs, "-o", "json"}, args...)...)
	require.Zero(t, got.code, got.stderr)
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &groups))
	return groups, got.stderr
}

func TestWhatAPodCosts(t *testing.T) {
	const spot = "kind=spot zone=a"
	job := container{pod: "p", role: "job", node: spot, requestGi: 10, cores: 2}
	with := func(edit func(*container)) container {
		changed := job
		edit(&changed)
		return changed
	}
	for name, c := range map[string]struct {
		containers []container
		want       float64
	}{
		"what it requested, for as long as it held it": {[]container{job}, 2*0.01 + 10*0.001},
		"its peak, if that was larger":                 {[]container{with(func(c *container) { c.peakGi = 20 })}, 2*0.01 + 20*0.001},
		"the CPU that it used, if that was more":       {[]container{with(func(c *container) { c.usedCoreHours = 3 })}, 3*0.01 + 10*0.001},
		"one container may use what another holds":     {[]container{job, with(func(c *container) { c.peakGi = 15 })}, 4*0.01 + 20*0.001},
		"an init container within the rest is free":    {[]container{job, with(func(c *container) { c.role = "init" })}, 2*0.01 + 10*0.001},
		"a larger one sets the request":                {[]container{job, with(func(c *container) { c.role, c.cores = "init", 5 })}, 5*0.01 + 10*0.001},
		"a GPU that an init container has first": {
			[]container{
				with(func(c *container) { c.node, c.extended = "kind=gpu", "nvidia.com/gpu=1" }),
				with(func(c *container) { c.node, c.extended, c.role = "kind=gpu", "nvidia.com/gpu=1", "init" }),
			},
			2*0.1 + 10*0.01 + 2,
		},
		"a node that only a later row names": {[]container{with(func(c *container) { c.node = "" }), job}, 4*0.01 + 20*0.001},
		"each GPU": {
			[]container{with(func(c *container) { c.node, c.extended = "kind=gpu", "nvidia.com/gpu=2" })},
			2*0.1 + 10*0.01 + 2*2,
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, by := range []string{"team", "profile", "project", "job"} {
				groups, stderr := billOf(t, rowsOf(c.containers...), "--by", by)
				sum := 0.0
				for _, group := range groups {
					sum += *group.Cost
					assert.Equal(t, 1, group.Pods)
				}
				assert.InDelta(t, c.want, sum, 1e-9, by)
				assert.Contains(t, stderr, "idle nodes and disks are left out")
			}
		})
	}
}

func TestNothingIsFreeInSilence(t *testing.T) {
	groups, stderr := billOf(t, rowsOf(
		container{
			pod:      "a",
			role:     "job",
			project:  "acme/app",
			node:     "kind=spot",
			cores:    1,
			extended: "nvidia.com/gpu=1",
		},
		container{pod: "b", role: "job", project: "other/app", node: "kind=large", cores: 1},
	), "--by", "team")
	require.Len(t, groups, 2)
	assert.Equal(t, report.OtherTeam, groups[1].Team)
	assert.Nil(t, groups[1].Cost)
	assert.Equal(t, 1, groups[1].Unpriced)
	assert.Contains(t, stderr, "the cost leaves out the unpriced pods, whose node no price matches: 1")
	assert.Contains(t, stderr, "the cost leaves out nvidia.com/gpu")
}

func TestAMonthByTeam(t *testing.T) {
	var containers []container
	for i, start := range []string{"2026-11-30T23:59:59Z", "2026-12-01T00:00:00Z", "2027-01-01T00:59:00+01:00", "2027-01-01T00:00:00Z"} {
		for _, project := range []string{"acme/pay-api", "acme/web"} {
			pod := fmt.Sprint(project, i)
			containers = append(
				containers,
				container{pod: pod, role: "job", project: project, node: "kind=spot", start: start, cores: 1},
			)
		}
	}
	for flags, pods := range map[string]int{"--month 2026-12": 2, "--since 2026-12-01": 3, "--until 2026-12-01": 1, "": 4} {
		groups, _ := billOf(t, rowsOf(containers...), strings.Fields("--by team "+flags)...)
		require.Len(t, groups, 2, flags)
		assert.Equal(t, []string{"payments", "acme"}, []string{groups[0].Team, groups[1].Team})
		assert.Equal(t, []int{pods, pods}, []int{groups[0].Pods, groups[1].Pods}, flags)
	}
	assert.Contains(
		t,
		run(t, podsHeader, "usage", "--runs", "-", "--by", "team").stderr,
		"--by team needs the teams of a costs file",
	)
	assert.Equal(t, 2, run(t, podsHeader, "usage", "--runs", "-", "--month", "12/2026").code)
}

func TestAMistakeInTheCostsFileHasItsLineAndCause(t *testing.T) {
	for edit, want := range map[[2]string]string{
		{"core_hour: 0.01", "core_hours: 0.01"}:   `:3: "core_hours" is not a key of a price`,
		{"core_hour: 0.01", `core_hour: "0,01"`}:  `:3: core_hour: "0,01" is not a price`,
		{"core_hour: 0.01", "core_hour: -1"}:      `:3: core_hour: "-1" is not a price`,
		{"core_hour: 0.01", "core_hour: .nan"}:    `:3: core_hour: ".nan" is not a price`,
		{", gib_hour: 0.001", ""}:                 ":3: a price needs gib_hour",
		{"node_labels: {kind: spot}, ", ""}:       ":4: this price is never used",
		{"kind: spot", "kind: 'm5.*'"}:            `:3: "kind": "m5.*" is not a label and its value`,
		{"namespaces: [ci]", "namespaces: []"}:    ":6: namespaces is empty",
		{"namespaces: [ci]", "namespaces: ci"}:    ":6: namespaces must be a list",
		{"name: acme, ", ""}:                      ":7: a team needs a name",
		{"teams:", "currency: EUR\nteams:"}:       `:5: "currency" is given twice`,
		{"teams:", "---\nteams:"}:                 ":6: a second document is not read",
		{"teams:", "\tteams:"}:                    ":5: is not valid YAML",
		{costsFile, "# Nothing yet."}:             " has no prices and no teams",
		{"USD", strings.Repeat("long ", 200_000)}: " is larger than the limit of 512 KiB",
	} {
		costs := filepath.Join(folder(t, "costs.yaml", strings.Replace(costsFile, edit[0], edit[1], 1)), "costs.yaml")
		got := run(t, podsHeader, "usage", "--runs", "-", "--costs", costs)
		assert.Equal(t, 1, got.code, want)
		assert.Contains(t, got.stderr, "costs.yaml"+want)
	}
}
