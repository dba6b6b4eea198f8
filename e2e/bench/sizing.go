package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/ledger"
	"github.com/podtailor/podtailor/internal/usage/report"
	"github.com/podtailor/podtailor/internal/usage/sizing"
	"github.com/podtailor/podtailor/pkg/runners"
)

// replayRuns reports how well each rule would have sized the recorded runs that -runs names.
func replayRuns(ctx context.Context) error {
	if *runsFile == "" {
		fmt.Println("\nThe replay is left out; give a file of runs with BENCH_FLAGS='-runs FILE'")
		return nil
	}
	for _, target := range []struct {
		sizing                              string
		overUsed, fewerHours, overfillShare float64
	}{{"auto", 1.72, 28, 0.1}, {"tight", 1.56, 35, 0.2}} {
		arguments := []string{"replay", "-o", "json", "--sizing", target.sizing, "--node", "memory=1Ti", *runsFile}
		command := exec.CommandContext(ctx, tools.Path("bin", "podtailor"), arguments...)
		command.Stderr = os.Stderr
		output, err := command.Output()
		var r report.Replayed
		err = errors.Join(err, json.Unmarshal(output, &r))
		if err != nil {
			return err
		}
		const title = "\nReplay under sizing: %s of %d runs, which reserved %.2f times the memory that they used\n"
		fmt.Printf(title, target.sizing, r.Auto.Runs, r.AsRequested.ReservedOverUsed)
		atMost("reserved / used", math.Round(100*r.Auto.ReservedOverUsed)/100, target.overUsed)
		if target.sizing == "auto" {
			atMost("percent of runs over their request", 100*float64(r.Auto.OverRequest)/float64(r.Auto.Measured), 3.3)
		}
		atLeast(
			"percent fewer node-hours on 1Ti nodes",
			100*(1-r.Auto.NodeHours/r.AsRequested.NodeHours),
			target.fewerHours,
		)
		overfilling := 100 * float64(r.Auto.Overfilling) / float64(r.Auto.Starts)
		atMost("percent of starts that overfill their node", overfilling, target.overfillShare)
		atMost("runs killed", float64(r.Auto.OOMKills), 0)
	}
	return nil
}

// auto compares sizing: auto and tight with the plain profile, on a cluster of its own whose ledger knows many jobs.
func (b *bench) auto(ctx context.Context) error {
	const auto, tight, knownJobs = "auto", "tight", 10_000
	c, err := b.startCluster(ctx)
	if err != nil {
		return err
	}
	const values = "{usage: {enabled: true}, webhook: {namespaceSelector: {matchLabels: {none: none}}}}"
	textOf := func(rule string) string {
		return strings.ReplaceAll(profileText, "gradle-heavy", rule) + "sizing: " + rule + "\n"
	}
	err = errors.Join(
		c.HelmRelease(ctx, "install", values),
		c.AddNamespace(ctx, metav1.ObjectMeta{Name: podtailor}),
		c.Objects.Create(ctx, profileObject("plain", profileText)),
		c.Objects.Create(ctx, profileObject(auto, textOf(auto))),
		c.Objects.Create(ctx, profileObject(tight, textOf(tight))),
	)
	if err != nil {
		return err
	}
	jobs, err := b.jobsOfSamples(auto)
	tightJobs, tightErr := b.jobsOfSamples(tight)
	jobs, err = append(jobs, tightJobs...), errors.Join(err, tightErr)
	for i := 0; len(jobs) < knownJobs; i++ {
		jobs = append(jobs, usage.Job{
			Namespace: podtailor,
			Profile:   auto,
			Project:   "acme/app-" + strconv.Itoa(i%500),
			Name:      "test-" + strconv.Itoa(i),
			Container: "build",
		})
	}
	err = errors.Join(err, storeRuns(ctx, c, jobs))
	if err != nil {
		return err
	}
	ours, replica, err := startPodtailor(ctx, c, "--leader-elect=false")
	if err != nil {
		return err
	}
	defer ours.End(os.Kill)
	own := &bench{Cluster: c, samples: b.samples}
	if err := own.register(ctx, podtailor, ours.address, nil); err != nil {
		return err
	}
	const learnt = `"memory":"110Mi"`
	checkLearnt := func() error {
		_, err := own.podUnder(ctx, b.samples[0], auto, learnt, true)
		return err
	}
	if err := errors.Join(awaitHistory(ctx, replica), cluster.Await(ctx, time.Minute, checkLearnt)); err != nil {
		return err
	}
	fmt.Printf("\n%d known jobs, each with %d runs\n", knownJobs, sizing.KeepRuns)
	before, err := requestsOf(replica, "")
	start := time.Now()
	err = errors.Join(err, own.compareProfiles(ctx, auto, 1.03, learnt))
	err = errors.Join(err, own.compareProfiles(ctx, tight, 1.03, `"memory":"105Mi"`))
	busy, busyErr := requestsOf(replica, "")
	// The server renews its watches and checks its certificate even when idle, so count its calls in an idle time too.
	time.Sleep(time.Since(start))
	idle, idleErr := requestsOf(replica, "")
	fmt.Printf(
		"  the server's calls to the API server: %.0f during those creations, and %.0f in as long a time with none\n",
		busy-before,
		idle-busy,
	)
	return errors.Join(err, busyErr, idleErr, withinChartsLimit(ctx, c, ours))
}

func (b *bench) jobsOfSamples(profile string) (jobs []usage.Job, err error) {
	for _, s := range b.samples {
		var pod corev1.Pod
		encoded, err := asSharedFleetSends(s.json, profile)
		err = errors.Join(err, json.Unmarshal(encoded, &pod))
		if err != nil {
			return nil, err
		}
		layout, err := runners.Detect(&pod, runners.OwnersOf(&pod))
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, usage.JobsOf(podtailor, profile, layout)...)
	}
	return jobs, nil
}

// storeRuns fills the ledger. Each job gets as many runs as are kept, about half of which peak at 100Mi and the rest
// below that. It also writes the status that says that a collector is at work.
func storeRuns(ctx context.Context, c *cluster.Cluster, jobs []usage.Job) error {
	var pages [ledger.Pages]ledger.Page
	random := rand.New(rand.NewPCG(1, 2))
	for _, job := range jobs {
		entry := &ledger.Entry{Job: job, Role: "job"}
		for i := range sizing.KeepRuns {
			entry.Add(usage.Run{
				Serial:     random.Uint32(),
				Start:      time.Now().Add(-time.Duration(i+1) * time.Hour),
				Seconds:    float64(60 + random.IntN(600)),
				MemRequest: 4 << 30,
				MemLimit:   8 << 30,
				MemPeak:    min(100<<20, random.Int64N(200<<20)),
				CPURequest: 2,
				CPUSeconds: 60 * random.Float64(),
			})
		}
		page := ledger.PageOf(job.ID())
		pages[page] = append(pages[page], entry)
	}
	return repeat(clients, ledger.Pages+1, func(i int) error {
		object := &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: ledger.NamespaceFor(cluster.Namespace), Name: ledger.StatusName},
		}
		if i < ledger.Pages {
			object.Name = ledger.PageName(i)
			pages[i].Encode(object)
		} else {
			ledger.Status{ValidUntil: time.Now().Add(time.Hour)}.Encode(object)
		}
		return c.Objects.Create(ctx, object)
	})
}

// requestsOf counts a process's calls to the API server. methods is a pattern such as "PUT|POST", or empty for all.
func requestsOf(process *cluster.Replica, methods string) (float64, error) {
	return sumOf(process, "rest_client_requests_total", `\{.*method="(?:`+methods+`).*\}`)
}
