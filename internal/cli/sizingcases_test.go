package cli_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/usage/report"
)

func TestAdviceOnTheCases(t *testing.T) {
	const unchanged = `(?s)^\nNo advice\n.*`
	for profiles, want := range map[string]string{
		"advice-starves-rare-job/profiles.yaml":  unchanged + `not lowered to 288Mi, since that would starve .*: shop/api release \(3.6Gi\)`,
		"idle-daemon/profiles.yaml":              unchanged + "dind: default_mem_request is not lowered .* Docker daemon",
		"matrix-outvotes-pool/profiles":          unchanged + "job: default_mem_request is not lowered .* cannot be told apart",
		"unnamed-containers/profiles.yaml":       unchanged + "Nothing to change",
		"learnt-cpu-outgrows-node/profiles.yaml": `\+ default_cpu_request: 15100m\n.*no headroom is added, since the nodes are not known`,
	} {
		path := tools.Path("testdata/cases/sizing", profiles)
		assert.Regexp(
			t,
			want,
			run(t, "", "advise", "--profiles", path, "--runs", filepath.Join(path, "../runs.csv")).stdout,
		)
	}
}

func replayOf(t *testing.T, runs string, args ...string) (replayed report.Replayed) {
	got := run(t, runs, append([]string{"replay", "-", "-o", "json"}, args...)...)
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &replayed), got.stderr)
	return replayed
}

// withColumn adds a column to a runs file. cell returns its value in a row.
func withColumn(runs, name string, cell func(row string) string) (text string) {
	for i, row := range strings.Split(strings.TrimSpace(runs), "\n") {
		value := name
		if i > 0 {
			value = cell(row)
		}
		text += row + "," + value + "\n"
	}
	return text
}

func TestReplayOfTheCases(t *testing.T) {
	runsOf := func(name string) string { return string(testkit.Read(t, "testdata/cases/sizing/"+name+"/runs.csv")) }
	t.Run("only the first cold build is above its request, and that is said", func(t *testing.T) {
		assert.Equal(t, 1, replayOf(t, runsOf("cached-runs-outvote-cold")).Auto.OverRequest)
		assert.Contains(
			t,
			run(t, runsOf("cached-runs-outvote-cold"), "replay", "-").stdout,
			"The furthest used 11.7 times its request",
		)
	})
	t.Run("a container with no request gets none", func(t *testing.T) {
		assert.InDelta(t, 0.05, replayOf(t, runsOf("replay-own-runs")).Auto.ReservedGiBHours, 0.005)
	})
	t.Run("a job's own request promises no saving", func(t *testing.T) {
		runs := withColumn(runsOf("own-requests"), "own_request", func(row string) string {
			if strings.Contains(row, "acme/p8") {
				return ""
			}
			return "memory"
		})
		replayed := replayOf(t, runs)
		assert.Equal(t, 35, replayed.Sized)
		assert.Len(t, replayed.Assumptions, 1)
		assert.NotContains(t, run(t, runs, "usage", "--runs", "-", "-o", "html").stdout, "<code>sizing")
	})
	t.Run("a daemon keeps its request in any role", func(t *testing.T) {
		for _, role := range []string{"job", "service", "dind"} {
			replayed := replayOf(
				t,
				withColumn(runsHeader+hourly(10, "a", role, 100, 0), "daemon", func(string) string { return "true" }),
			)
			assert.InDelta(t, 20, replayed.Auto.ReservedGiBHours, 1e-9, role)
		}
	})
	t.Run("ARC's jobs share the size of the largest", func(t *testing.T) {
		runs := runsHeader + hourly(
			12,
			"a",
			"job",
			100,
			0,
		) + strings.ReplaceAll(
			hourly(1, "a", "job", 2000, 0),
			",test,",
			",build,",
		)
		asGitLabs := replayOf(t, runs).Auto.ReservedGiBHours
		asARCs := replayOf(t, withColumn(runs, "runner", func(string) string { return "arc" })).Auto.ReservedGiBHours
		assert.InDelta(t, (6*4096+7*110)/2048.0, asGitLabs, 1e-9)
		assert.InDelta(t, (5*4096+8*2200)/2048.0, asARCs, 1e-9)
	})
}

func TestPackingPodsOntoNodes(t *testing.T) {
	// Five earlier runs teach a request of 1100Mi. Then four start together, and each peaks at 3Gi.
	runs := runsHeader + hourly(
		5,
		"a",
		"job",
		1000,
		1,
	) + strings.Repeat(
		strings.Replace(hourly(1, "a", "job", 3<<10, 1), "03-01", "03-02", 1),
		4,
	)
	replayed := replayOf(t, runs, "--node", "memory=8Gi")
	assert.Equal(t, report.Packing{NodeHours: 3.5, Starts: 9}, *replayed.AsRequested.Packing)
	assert.Equal(t, report.Packing{NodeHours: 3, Starts: 9, Overfilling: 2}, *replayed.Auto.Packing)
	assert.InDelta(t, 4.5, replayOf(t, runs, "--node", "memory=8Gi,cpu=2").Auto.NodeHours, 1e-9)
	assert.Equal(t, 9, replayOf(t, runs, "--node", "memory=2Gi").AsRequested.TooLarge)
	assert.Less(t, replayOf(t, runs, "--sizing", "tight").Auto.ReservedGiBHours, replayed.Auto.ReservedGiBHours)
	for _, mistake := range []string{"--node=1Ti", "--node=cpu=4", "--node=memory=64", "--sizing=off"} {
		assert.Equal(t, 2, run(t, runs, "replay", "-", mistake).code, mistake)
	}
}

func TestAdviceHarmsNoPodOnRecord(t *testing.T) {
	const limitRange = "\n---\n{apiVersion: v1, kind: LimitRange, metadata: {name: l}, spec: {limits: [%s]}}"
	withService := hourly(
		10,
		"a",
		"job",
		7000,
		0,
	) + strings.ReplaceAll(
		hourly(10, "a", "service", 900, 0),
		"4294967296",
		"1073741824",
	)
	const sizes = "name: a\ndefault_mem_request: 4Gi\ndefault_mem_limit: 8Gi\ncontainers: {service: {default_mem_request: 1Gi, default_mem_limit: 2Gi}}\n"
	onNodes := func(runs string) string {
		return withColumn(
			withColumn(runs, "cpu_room", func(string) string { return "8" }),
			"mem_room",
			func(string) string { return fmt.Sprint(7 << 30) },
		)
	}
	inTurn := "start,seconds,profile,job,pod,container,role,mem_request,mem_limit,mem_peak\n"
	for i := range 20 {
		const row = "2026-03-01,60,a,test,%d,%s,%[2]s,1073741824,,%d\n"
		inTurn += fmt.Sprintf(row, i, "job", (1+i%2*5)<<30) + fmt.Sprintf(row, i, "service", (6-i%2*5)<<30)
	}
	killed := runsHeader + hourly(10, "a", "job", 8<<10, 0) + hourly(1, "a", "service", 100, 0)
	for name, c := range map[string]struct{ profile, runs, want string }{
		"the pod's cap has room for the service": {sizes + "max_pod_mem: 6Gi", runsHeader + withService, `\+ default_mem_request: 5Gi\n.*at 6Gi, pods like those of acme/app test would be refused`},
		"so has the node":                        {sizes, onNodes(runsHeader + withService), `\+ default_mem_request: 61\d\dMi\n.*would not fit the nodes on which they have run`},
		"a raised limit lowers no other": {
			"name: a\ndefault_mem_limit: 8Gi\ndefault_mem_request: 4Gi\ncontainers: {service: {default_mem_limit: 20Gi, default_mem_request: 1Gi}}" +
				fmt.Sprintf(limitRange, "{type: Pod, max: {memory: 28Gi}}"),
			killed, `default_mem_limit is not changed to 12Gi, since .* would get a lower limit`,
		},
		"a raised limit is not reserved": {
			"{name: a, default_mem_limit: 8Gi}",
			withColumn(runsHeader+hourly(10, "a", "job", 8<<10, 0), "own_request", func(string) string { return "memory" }),
			`(?s)\+ default_mem_limit: 12Gi.*\+ default_mem_request: 8Gi|\+ default_mem_request: 8Gi.*\+ default_mem_limit: 12Gi`,
		},
		"roles that peak in turn are not both raised": {"name: a\ndefault_mem_request: 1Gi\ncontainers: {service: {default_mem_request: 1Gi}}", inTurn, "larger than any that has run"},
	} {
		assert.Regexp(
			t,
			c.want,
			run(t, c.runs, "advise", "--profiles", folder(t, "p.yaml", c.profile), "--runs", "-").stdout,
			name,
		)
	}
}

func TestJobsThatSuitAnotherProfile(t *testing.T) {
	dir := folder(t, "p.yaml", `
- {name: small, default_mem_request: 1Gi}
- {name: medium, default_mem_request: 4Gi}
- {name: large, default_mem_request: 16Gi}
- {name: arm, default_mem_request: 512Mi, node_selector: {kubernetes.io/arch: arm64}}
- {name: release, default_mem_request: 512Mi, allowed_jobs: [{requesters: [a]}]}`)
	runs := runsHeader + hourly(200, "medium", "job", 3500, 0)
	runs += strings.ReplaceAll(hourly(5, "medium", "job", 200, 0), ",test,", ",lint,")
	runs += strings.ReplaceAll(hourly(5, "medium", "job", 7000, 0), ",test,", ",link,")
	advice := run(
		t,
		withColumn(runs, "runner", func(string) string { return "arc" }),
		"advise",
		"--profiles",
		dir,
		"--runs",
		"-",
	).stdout
	assert.Contains(t, advice, `Jobs that suit another profile
  acme/app link needs 7.5Gi, and so needs a larger profile than medium: use large, by naming its scale set in runs-on
  acme/app lint needs 220Mi, and so would fit a smaller profile than medium: use small, by naming its scale set in runs-on

`)
}

func TestDiffWarnsOfTheJobsThatANewLimitWouldKill(t *testing.T) {
	runs := runsHeader + hourly(3, "a", "job", 3000, 0) + hourly(5, "a", "job", 100, 0)
	const killed = `profile "a": a memory limit of 2Gi would have killed 3 of the 8 recorded runs of acme/app test, container job, which peaked at 2.9Gi`
	diff := func(runs, after string, flags ...string) result {
		old, changed := folder(t, "p.yaml", "{name: a, default_mem_limit: 8Gi}"), folder(t, "p.yaml", after)
		return run(t, runs, append([]string{"diff", old, changed, "--runs", "-"}, flags...)...)
	}
	for after, isKilled := range map[string]bool{
		"{name: a, default_mem_limit: 2Gi}": true, "{name: a, max_mem: 2Gi}": true, "{name: a, default_mem_limit: 4Gi}": false, "{name: a}": false,
	} {
		warned, strict := diff(runs, after), diff(runs, after, "--strict")
		assert.Zero(t, warned.code, after)
		assert.Equal(t, isKilled, strings.Contains(warned.stderr, "warning: "+killed), after)
		assert.Equal(t, isKilled, strict.code == 1, after)
	}
	own := withColumn(
		strings.NewReplacer("4294967296", "1073741824", "8589934592", "6442450944").Replace(runs),
		"own_request",
		func(string) string { return "memory" },
	)
	unsure := diff(own, "{name: a, default_mem_limit: 2Gi}", "--strict")
	assert.Zero(t, unsure.code, "a job's own limit stays")
	assert.Contains(t, unsure.stderr, "3 runs peaked above a new default limit, but they gave their own request")
}
