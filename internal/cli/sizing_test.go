package cli_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podtailor/podtailor/internal/testkit"
)

const runsHeader = "start,seconds,namespace,profile,project,job,container,role,mem_request,mem_limit,mem_peak,cpu_request,cpu_limit,cpu_seconds,oom_killed\n"

// hourly is count runs of half an hour that request 4Gi of 8Gi and 2 cores. One that peaks at the limit was killed.
func hourly(count int, profile, role string, peakMi int, cores float64) (text string) {
	for i := range count {
		start := time.Date(2026, 3, 1, i, 0, 0, 0, time.UTC).Format(time.RFC3339)
		text += fmt.Sprintf(
			"%s,1800,ci,%s,acme/app,test,%s,%[3]s,%d,%d,%d,2,,%g,%t\n",
			start,
			profile,
			role,
			4<<30,
			8<<30,
			peakMi<<20,
			cores*1800,
			peakMi == 8<<10,
		)
	}
	return text
}

func TestReplay(t *testing.T) {
	replayed := run(t, runsHeader+hourly(10, "a", "job", 1000, 1), "replay", "-")
	summary, assumed, _ := strings.Cut(replayed.stdout, "\nAssumed\n")
	assert.Equal(t, `10 runs, 100% of them measured. 50% had enough earlier runs to be sized.

MEMORY        GIB-HOURS RESERVED  RESERVED OVER USED  OVER THEIR REQUEST  KILLED
as requested  20                  4.10                0%                  0
sizing: auto  12.7                2.60                0%                  0

It would have reserved 37% less.
`, summary)
	assert.Contains(t, assumed, "10 runs do not say whether a request was the job's own")

	t.Run("a run sees only those that had ended, and rows keep their order", func(t *testing.T) {
		const header, row = "start,seconds,profile,job,mem_request,mem_limit,mem_peak\n", "2026-03-01T%s:00Z,3600,a,test,%d,1073741824,104857600\n"
		with := func(last int) string {
			earlier := strings.Repeat(fmt.Sprintf(row, "09:00", 1<<30), 5)
			return header + fmt.Sprintf(row, "10:00", last) + fmt.Sprintf(row, "09:59", 1<<30) + earlier
		}
		assert.Equal(t, with(110<<20), run(t, with(1<<30), "replay", "-", "-o", "csv").stdout)
	})
}

func TestAdvise(t *testing.T) {
	dir := folder(t, "p.yaml", `profiles:
  - name: large
    default_mem_request: 4Gi
    default_mem_limit: 8Gi
    default_cpu_request: 2
    containers: {dind: {default_mem_request: 4Gi, default_cpu_request: 2}}
  - {name: tight, default_mem_request: 4Gi, default_mem_limit: 8Gi, max_mem: 10Gi}
  - {name: capped, default_mem_limit: 8Gi, max_mem: 8Gi}
  - {name: rare, default_mem_request: 4Gi}
  - {name: idle}
`)
	runs := runsHeader
	runs += hourly(20, "large", "job", 1000, 0.5)
	runs += hourly(20, "large", "dind", 200, 3)
	runs += hourly(10, "tight", "job", 8<<10, 0)
	runs += hourly(10, "capped", "job", 8<<10, 0)
	runs += hourly(9, "rare", "job", 100, 1)
	runs += hourly(1, "gone", "job", 100, 1)
	advice := run(t, runs, "advise", "--profiles", dir, "--runs", "-")
	assert.Empty(t, advice.stderr)
	testkit.Golden(t, "internal/cli/testdata/advise.txt", strings.ReplaceAll(advice.stdout, dir+"/", ""))
}

func TestAdviceRestsOnTheRunsThatTheDefaultReached(t *testing.T) {
	const plain, oneGi = "{name: a, default_mem_request: 4Gi, default_mem_limit: 8Gi}", "+ default_mem_request: 1Gi\n"
	usual := hourly(20, "a", "job", 930, 0)
	with := func(runs string, edits ...string) string { return strings.NewReplacer(edits...).Replace(runs) }
	later := func(runs string) string { return with(runs, "2026-03-01", "2026-03-02") }
	ownRequest := with(hourly(5, "a", "job", 7000, 0), "4294967296", "7516192768", ",test,", ",heavy,")
	for name, c := range map[string]struct{ profile, runs, want string }{
		"containers of one pod add up":        {plain, usual + with(usual, ",job,job,", ",other,job,"), "95% of 20 runs peaked at or below 1.8Gi"},
		"but not one that was only renamed":   {plain, usual + later(with(usual, ",job,job,", ",other,job,")), oneGi},
		"a job's own request is left out":     {plain, usual + ownRequest, oneGi},
		"also once the default has changed":   {with(plain, "4Gi", "1Gi"), usual + ownRequest, "Nothing to change"},
		"an earlier default's runs count":     {plain, with(hourly(20, "a", "job", 2000, 0), "4294967296", "6442450944") + later(usual), "95% of 40 runs peaked at or below 2Gi"},
		"the saving is on what was requested": {plain, with(usual, "4294967296", "2147483648"), "they may set their own request; saves 10 GiB-hours"},
		"under auto, only new jobs count":     {with(plain, "}", ", sizing: auto}"), with(usual, "4294967296", "1073741824"), "Nothing to change"},
		"kills at the cap are named":          {"{name: a, max_mem: 8Gi}", hourly(10, "a", "job", 8<<10, 0), "10 of 10 runs were OOM-killed at 8Gi, which is max_mem"},
		"and so are kills in too few runs":    {plain, hourly(3, "a", "job", 8<<10, 0), "it takes 10; 3 of them were OOM-killed"},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Contains(
				t,
				run(t, runsHeader+c.runs, "advise", "--profiles", folder(t, "p.yaml", c.profile), "--runs", "-").stdout,
				c.want,
			)
		})
	}
}

func TestStepsInTurnHoldAllTheirRequests(t *testing.T) {
	runs := runsHeader
	for i := range 40 {
		start := time.Date(2026, 3, 1+i/4, 0, 15*(i%4), 0, 0, time.UTC).Format(time.RFC3339)
		runs += fmt.Sprintf(
			"%s,900,ci,a,,build,step-%d,job,%d,%d,%d,,,,false\n",
			start,
			i%4,
			1<<30,
			4<<30,
			(1+i%4)*200<<20,
		)
	}
	assert.Contains(t, run(t, runs, "usage", "--runs", "-", "-o", "json").stdout, `"reservedGiBHours": 40,`)
	assert.Contains(
		t,
		run(t, runs, "replay", "-", "-o", "csv").stdout,
		fmt.Sprintf("2026-03-10T00:00:00Z,900,ci,a,,build,step-0,job,%d,", 220<<20),
		"a quarter of what the largest needs",
	)
}

// In each file, «old|new» is what --write must change.
func TestAdviseWritesOnlyTheValues(t *testing.T) {
	versions := func(text string) (before, after string) {
		for i, part := range strings.FieldsFunc(" "+text, func(r rune) bool { return r == '«' || r == '»' }) {
			old, changed, isEdit := strings.Cut(part, "|")
			isEdit = isEdit && i%2 == 1
			if !isEdit {
				old, changed = part, part
			}
			before, after = before+old, after+changed
		}
		return before[1:], after[1:]
	}
	const parent = "name: base\nabstract: true\ndefault_mem_request: %s\n"
	runs := runsHeader
	runs += hourly(10, "a", "job", 930, 0)
	runs += hourly(10, "b", "job", 930, 0)
	runs += hourly(10, "full", "job", 3700, 0)
	runs += hourly(10, "d", "service", 930, 0.5)
	for name, files := range map[string][]string{
		"comments and spacing":  {"p.yaml", "# Ours.\nname:   a  # é\n\ndefault_mem_request:    «4Gi|1Gi»   # A guess.\n"},
		"quotes, BOM and CRLF":  {"p.yaml", "\ufeffname: a\r\ndefault_mem_request: '«4Gi|1Gi»'\r\n"},
		"flow style":            {"p.yaml", "[{name: a, description: é, default_mem_request: «4Gi|1Gi»}, {name: full, default_mem_request: 4Gi}]"},
		"JSON":                  {"p.json", `{"name": "a", "default_mem_request": «4294967296|"1Gi"»}`},
		"a role, and CPU":       {"p.yaml", "name: d\ncontainers:\n  service:\n    default_cpu_request: «2|550m»\n    default_mem_request: «4Gi|1Gi»\n"},
		"a limit with no field": {"p.yaml", "name: a\ndefault_mem_limit: 8Gi # Enough.«|\ndefault_mem_request: 1Gi»\nenv: {A: b}\n"},
		"a ConfigMap": {"p.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: p, namespace: podtailor-system, labels: {gocdnext.io/runner-profiles: 'true'}}\n" +
			"data:\n  p.yaml: |\n    - name: a\n      default_mem_request: «4Gi|1Gi»\n    - name: b\n      default_mem_limit: 4Gi«|\n      default_mem_request: 1Gi»\n"},
		"a parent that suits all its heirs": {"base.yaml", fmt.Sprintf(parent, "«4Gi|1Gi»"), "a.yaml", "name: a\nextends: base\n", "b.yaml", "name: b\nextends: base\n"},
		"a parent that another heir needs":  {"base.yaml", fmt.Sprintf(parent, "4Gi"), "a.yaml", "name: a\nextends: base«|\ndefault_mem_request: 1Gi»\n", "full.yaml", "name: full\nextends: base\n"},
		"an heir with no runs":              {"a.yaml", "name: a\ndefault_mem_request: «4Gi|1Gi»\n", "new.yaml", "name: new\nextends: a«|\ndefault_mem_request: 4Gi»\n"},
		"an alias":                          {"p.yaml", "- {name: full, default_mem_request: &size 4Gi}\n- {name: a, default_mem_request: «*size|1Gi»}\n"},
		"a tag":                             {"p.yaml", "name: d\ncontainers: {service: {default_cpu_request: «!!float 2|550m», default_mem_request: &a «!!str 4Gi|1Gi»}}\n"},
		"two new fields of one role": {"base.yaml", "name: base\ncontainers: {service: {default_cpu_request: 2, default_mem_request: 4Gi}}\n",
			"d.yaml", "name: d\nextends: base«|\ncontainers: {service: {default_cpu_request: 550m, default_mem_request: 1Gi}}»\n"},
		"an alias of what is no profile": {"values.yaml", "resources: {limits: {memory: &mem 4Gi}}\nrunnerProfiles:\n  - {name: a, default_mem_request: «*mem|1Gi»}\n"},
		"a parent that an alias shares": {"values.yaml", "runnerProfiles:\n  - {name: base, abstract: true, default_mem_request: &mem 4Gi}\n" +
			"  - {name: a, extends: base«|, default_mem_request: 1Gi»}\nresources: {limits: {memory: *mem}}\n"},
		"a merge key": {"p.yaml", "- &all\n  name: full\n  default_mem_request: 4Gi\n- <<: *all\n  name: a«|\n  default_mem_request: 1Gi»\n"},
	} {
		t.Run(name, func(t *testing.T) {
			wanted := map[string]string{}
			for i := 0; i < len(files); i += 2 {
				files[i+1], wanted[files[i]] = versions(files[i+1])
			}
			dir := folder(t, files...)
			written := run(t, runs, "advise", "--profiles", dir, "--runs", "-", "--write")
			require.Zero(t, written.code, written)
			for file, want := range wanted {
				text, err := os.ReadFile(filepath.Join(dir, file))
				require.NoError(t, err)
				assert.Equal(t, want, string(text), written.stdout)
			}
			assert.Zero(t, run(t, "", "lint", "--strict", dir).code)
			assert.Contains(t, run(t, runs, "advise", "--profiles", dir, "--runs", "-").stdout, "Nothing to change.")
		})
	}
	t.Run("a profile in base64 is left, and that is said", func(t *testing.T) {
		const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: p, namespace: podtailor-system, labels: {gocdnext.io/runner-profiles: 'true'}}\ndata: {p.yaml: e25hbWU6IGEsIGRlZmF1bHRfbWVtX3JlcXVlc3Q6IDRHaX0=}\n"
		written := run(t, runs, "advise", "--profiles", folder(t, "p.yaml", secret), "--runs", "-", "--write")
		assert.Equal(t, 1, written.code)
		assert.Contains(t, written.stdout, "--write cannot do this")
	})
}

func TestAdviseLeavesFilesAsTheyWere(t *testing.T) {
	const profile = "name: %s\ndefault_mem_request: %s\n"
	runs := runsHeader + hourly(
		10,
		"a",
		"job",
		930,
		0,
	) + hourly(
		10,
		"b",
		"job",
		930,
		0,
	) + hourly(
		10,
		"c",
		"job",
		930,
		0,
	)
	const anchored = "runnerProfiles: [{name: c, default_mem_request: &mem 4Gi}]\nresources: {limits: {memory: *mem}}\n"
	dir := folder(
		t,
		"a.yaml",
		fmt.Sprintf(profile, "a", "4Gi"),
		"b.yaml",
		fmt.Sprintf(profile, "b", "4Gi"),
		"values.yaml",
		anchored,
	)
	linked := filepath.Join(dir, "a.yaml")
	readOnly := filepath.Join(dir, "b.yaml")
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, errors.Join(os.Link(linked, link), os.Chmod(linked, 0o664), os.Chmod(readOnly, 0o444)))
	before, err := os.Stat(linked)
	require.NoError(t, err)

	written := run(t, runs, "advise", "--profiles", dir, "--runs", "-", "--write")
	assert.Equal(t, 1, written.code)
	assert.Regexp(
		t,
		`(?s)profile b.*the file is read-only.*profile c.*an alias elsewhere shares that value`,
		written.stdout,
	)
	for path, want := range map[string]string{
		link: fmt.Sprintf(profile, "a", "1Gi"), readOnly: fmt.Sprintf(profile, "b", "4Gi"), filepath.Join(dir, "values.yaml"): anchored,
	} {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, want, string(text))
	}
	after, err := os.Stat(linked)
	require.NoError(t, err)
	assert.True(t, os.SameFile(before, after), "so it has the same owner")
	assert.Equal(t, before.Mode(), after.Mode())
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, entries, 3)
}
