package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/store"
)

const (
	podsInAYear               = 2_000_000
	teams, projects, jobsEach = 40, 400, 20
	// chartsMiB is the chart's memory limit.
	chartsMiB = 256
	oneYear   = 365 * 24 * time.Hour
)

// year measures reports on the record of a large fleet, and on its export.
func (b *bench) year(ctx context.Context) error {
	c, err := b.startCluster(ctx)
	if err != nil {
		return err
	}
	began := time.Now().Add(-oneYear).Truncate(time.Second)
	path := func(name string) string { return filepath.Join(c.Dir, name) }
	uids, err := storeYear(ctx, path("record.db"), began)
	err = errors.Join(
		err,
		c.HelmRelease(ctx, "install", "usage: {enabled: true}"),
		os.WriteFile(path("costs.yaml"), []byte(costsOfTheYear()), 0o600),
		os.WriteFile(path("profiles.yaml"), []byte(profilesOfTheYear), 0o600),
	)
	if err != nil {
		return err
	}
	stored, err := os.Stat(path("record.db"))
	if err != nil {
		return err
	}
	fmt.Printf("\nA year of %d pods of two containers, from %d teams, in SQLite\n", podsInAYear, teams)
	atMost("bytes a pod on disk", float64(stored.Size())/podsInAYear, 1000)

	collector, err := c.StartCollector(ctx, tools.Path("bin", "webhook"), "--database", path("record.db"))
	if err != nil {
		return err
	}
	defer collector.End(os.Kill)
	err = awaitRecord(ctx, collector, 0)
	if err != nil {
		return err
	}
	t := &timer{ctx: ctx, cluster: c}
	fromCollector := " --collector " + clientOf(collector).URL
	byTeam := "usage --by team --costs " + path("costs.yaml")
	month := " --month " + began.AddDate(0, 6, 0).Format("2006-01")
	atMost("seconds for a month by team", t.time(byTeam+month+fromCollector, path("bill")), 3)
	atMost("seconds for the year by team", t.time(byTeam+fromCollector, path("bill")), 30)
	if bill, _ := os.ReadFile(path("bill")); t.err == nil && !strings.Contains(string(bill), "2000000 pods cost") {
		return fmt.Errorf("the year's bill does not count every pod:\n%s", bill)
	}

	fmt.Printf("  the usage page of a month takes %.1f s\n", t.time(byTeam+month+fromCollector+" -o html", path("out")))
	if err := measurePages(ctx, collector, uids); err != nil {
		return err
	}

	export := "usage -o csv" + fromCollector
	aTenth := " --until " + began.Add(oneYear/10).Format(time.RFC3339)
	t.compare("the export", t.time(export, path("year.csv")), t.time(export+aTenth, path("tenth.csv")))
	for what, command := range map[string]string{"usage": byTeam, "advise": "advise --profiles " + path("profiles.yaml")} {
		command += " --runs "
		t.compare(
			what+" on it",
			t.time(command+path("year.csv"), path("out")),
			t.time(command+path("tenth.csv"), path("out")),
		)
	}
	if export, err := os.Stat(path("year.csv")); err == nil {
		fmt.Printf("  the export has %d MiB\n", export.Size()>>20)
	}
	peak, peakErr := (&server{Process: collector.Process}).peakMemory()
	atMost("the collector's peak resident MiB", peak, chartsMiB)
	return errors.Join(t.err, peakErr)
}

// timer runs the CLI, and keeps the errors.
type timer struct {
	ctx     context.Context
	cluster *cluster.Cluster
	err     error
}

// time runs a command with its output in a file, prints its peak memory, and returns its seconds.
func (t *timer) time(arguments, outputPath string) float64 {
	output, err := os.Create(outputPath)
	if err != nil {
		t.err = errors.Join(t.err, err)
		return 0
	}
	defer output.Close()
	var stderr strings.Builder
	command := exec.CommandContext(t.ctx, tools.Path("bin", "podtailor"), strings.Fields(arguments)...)
	command.Env, command.Stdout, command.Stderr = t.cluster.Environment(), output, &stderr
	start, ended := time.Now(), make(chan error, 1)
	err = command.Start()
	if err != nil {
		t.err = errors.Join(t.err, err)
		return 0
	}
	go func() { ended <- command.Wait() }()
	// The kernel's own count for a child includes its parent's memory, so the peak is read while it runs.
	process, peak := &server{Process: &cluster.Process{Process: command.Process}}, 0.0
	for len(ended) == 0 {
		now, _ := process.peakMemory() // It may just have ended.
		peak = max(peak, now)
		time.Sleep(20 * time.Millisecond)
	}
	seconds := time.Since(start).Seconds()
	if err := <-ended; err != nil {
		t.err = errors.Join(t.err, fmt.Errorf("podtailor %s: %w\n%s", arguments, err, &stderr))
	}
	atMost("peak resident MiB of "+strings.ReplaceAll(arguments, t.cluster.Dir+"/", ""), peak, chartsMiB)
	return seconds
}

func (*timer) compare(what string, whole, tenth float64) {
	atMost(fmt.Sprintf("%s, in %.0f s, over a tenth of it", what, whole), whole/tenth, 12)
}

const profilesOfTheYear = `
- {name: size-0, default_mem_request: 2Gi, default_mem_limit: 8Gi, default_cpu_request: 1}
- {name: size-1, extends: size-0}
- {name: size-2, extends: size-0}
- {name: size-3, extends: size-0}`

func costsOfTheYear() string {
	text := `currency: USD
prices:
  - {node_labels: {karpenter.sh/capacity-type: spot}, core_hour: 0.012, gib_hour: 0.0016}
  - {core_hour: 0.032, gib_hour: 0.0042}
teams:
`
	for team := range teams {
		text += fmt.Sprintf("  - {name: team-%d, projects: [acme/team-%[1]d/*]}\n", team)
	}
	return text
}

// storeYear writes the record as a collector would have. It returns the UIDs of some pods, from all through the year.
func storeYear(ctx context.Context, path string, began time.Time) (uids []string, _ error) {
	db, err := store.SQLite(path).Open(ctx, began)
	if err != nil {
		return nil, err
	}
	const batchSize = 20_000
	random := rand.New(rand.NewPCG(1, 2))
	for first := 0; first < podsInAYear && err == nil; first += batchSize {
		pods := make([]*usage.Pod, batchSize)
		for i := range pods {
			start := began.Add(oneYear / podsInAYear * time.Duration(first+i)).Truncate(time.Second)
			pods[i] = podOfTheYear(random, first+i, start)
		}
		uids = append(uids, pods[0].UID, pods[batchSize/2].UID)
		err = db.Save(ctx, pods)
	}
	return uids, errors.Join(err, db.Close())
}

const noteOfTheYear = "build/limits.memory=default_mem_limit build/requests.cpu=default_cpu_request " +
	"build/requests.memory=default_mem_request help=https://wiki.example.com/ci " +
	"helper/limits.memory=containers.helper.default_mem_limit helper/requests.cpu=containers.helper.default_cpu_request " +
	"helper/requests.memory=containers.helper.default_mem_request max_mem=16Gi node_selector/pool=ci " +
	"page=https://jobs.example.com"

// podOfTheYear returns the record of a GitLab job on EKS, with names and figures of the usual lengths.
func podOfTheYear(random *rand.Rand, number int, start time.Time) *usage.Pod {
	project, work := random.IntN(projects), time.Duration(20+random.IntN(900))*time.Second
	job := usage.Job{
		Namespace: "gitlab-runners",
		Profile:   fmt.Sprint("size-", project%4),
		Project:   fmt.Sprintf("acme/team-%d/service-%d", project%teams, project),
		Name:      fmt.Sprint("integration-test-", random.IntN(jobsEach)),
	}
	pod := &usage.Pod{
		UID: string(uuid.NewUUID()),
		Name: fmt.Sprintf(
			"runner-t3zx9k2pq-project-%d-concurrent-%d-%08x",
			project,
			random.IntN(20),
			random.Uint32(),
		),
		Revision: "0a1b2c3d4e5f",
		Runner:   "gitlab",
		URL:      fmt.Sprintf("https://gitlab.example.com/%s/-/jobs/%d", job.Project, 90_000_000+number),
		Node:     fmt.Sprintf("ip-10-0-%d-%d.eu-west-1.compute.internal", random.IntN(256), random.IntN(256)),
		NodeLabels: usage.PairsOf(map[string]string{
			"karpenter.sh/capacity-type":       []string{"spot", "on-demand"}[random.IntN(2)],
			"karpenter.sh/nodepool":            "ci",
			"kubernetes.io/arch":               "amd64",
			"node.kubernetes.io/instance-type": fmt.Sprintf("m7i.%dxlarge", 2<<random.IntN(4)),
			"topology.kubernetes.io/zone":      "eu-west-1" + string(rune('a'+random.IntN(3))),
		}),
		Created:     start.Add(-20 * time.Second),
		Scheduled:   start.Add(-10 * time.Second),
		Started:     start,
		Stopped:     start.Add(work),
		Gone:        start.Add(work + 30*time.Second),
		WaitSeconds: 20,
		HeldSeconds: work.Seconds() + 40,
		KnowsHeld:   true,
		Outcome:     podlife.Outcome{Ending: podlife.EndedFinished},
		Note:        noteOfTheYear,
		MemRequest:  2<<30 + 128<<20,
		CPURequest:  1.1,
		Stage:       usage.Final,
	}
	add := func(name, role string, memory int64, cores float64) {
		job.Container = name
		run := usage.Run{
			Start:      start,
			Seconds:    work.Seconds(),
			MemRequest: memory,
			MemLimit:   4 * memory,
			CPURequest: cores,
		}
		run.MemPeak, run.CPUSeconds = 1<<20+random.Int64N(memory), random.Float64()*cores*run.Seconds
		pod.Rows = append(
			pod.Rows,
			usage.Row{Job: job, Role: role, Run: run, PodContainer: name, Throttled: random.Float64()},
		)
	}
	add("build", "job", 2<<30, 1)
	add("helper", "helper", 128<<20, 0.1)
	return pod
}
