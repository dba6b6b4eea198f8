package browser

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/podtailor/podtailor/internal/cli"
	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/store/runsfile"
)

// All of this fleet is made up.

const (
	madeUpProfiles = `
- {name: small, default_cpu_request: 1, default_mem_request: 1Gi, default_mem_limit: 2Gi, max_mem: 4Gi}
- {name: large, default_cpu_request: 4, default_mem_request: 16Gi, default_mem_limit: 24Gi, max_mem: 32Gi}
- {name: browser-tests, default_cpu_request: 2, default_mem_request: 4Gi, default_mem_limit: 6Gi, max_mem: 8Gi}`
	madeUpCosts = `
currency: USD
prices: [{core_hour: 0.032, gib_hour: 0.0042}]
teams:
  - {name: shop, projects: [shop/*]}
  - {name: payments, projects: [pay/*]}
  - {name: mobile, projects: [apps/*]}
  - {name: data, projects: [data/*]}`
	gibibyte = 1 << 30
)

// madeUpJob has its memory in GiB.
type madeUpJob struct {
	profile, project, name      string
	perDay                      int
	minutes, cores              float64
	request, limit, usualNeeded float64
}

var madeUpJobs = []madeUpJob{
	{"small", "shop/web", "lint", 60, 2, 1, 1, 2, 0.5},
	{"small", "shop/web", "unit-tests", 60, 6, 1, 1, 2, 1.6},
	{"small", "pay/ledger", "unit-tests", 40, 4, 1, 1, 2, 0.7},
	{"browser-tests", "shop/web", "checkout-flow", 45, 18, 2, 4, 6, 3.1},
	{"browser-tests", "pay/portal", "smoke-tests", 20, 9, 2, 4, 6, 2.6},
	{"large", "apps/android", "assemble", 35, 22, 4, 16, 24, 6.5},
	{"large", "pay/ledger", "integration", 25, 14, 4, 16, 24, 5},
	{"large", "data/models", "nightly", 2, 150, 4, 16, 24, 6},
}

// MadeUpMonth returns a month of a small fleet's pods, oldest first for each job.
func MadeUpMonth() (pods []*usage.Pod) {
	random := rand.New(rand.NewPCG(1, 2))
	first := time.Date(2026, 11, 1, 0, 0, 0, 0, time.UTC)
	for day := first; day.Month() == first.Month(); day = day.AddDate(0, 0, 1) {
		busy := 0.7 + 0.6*random.Float64()
		if day.Weekday() == time.Saturday || day.Weekday() == time.Sunday {
			busy /= 5
		}
		for _, job := range madeUpJobs {
			for i := range int(busy * float64(job.perDay)) {
				pods = append(pods, job.pod(random, len(pods), day.Add(time.Duration(i)*10*time.Minute)))
			}
		}
	}
	return pods
}

func (j madeUpJob) pod(random *rand.Rand, number int, start time.Time) *usage.Pod {
	seconds := float64(int(60 * j.minutes * (0.7 + 0.6*random.Float64())))
	wait := float64(2 + int(12*random.ExpFloat64()))
	if needsANewNode := random.IntN(12) == 0; needsANewNode {
		wait += 50
	}
	row := usage.Row{
		Job: usage.Job{
			Namespace: "ci",
			Profile:   j.profile,
			Project:   j.project,
			Name:      j.name,
			Container: "build",
		},
		Role:         "job",
		PodContainer: "build",
		Run: usage.Run{
			Start:      start,
			Seconds:    seconds,
			MemRequest: int64(j.request * gibibyte),
			MemLimit:   int64(j.limit * gibibyte),
			MemPeak:    int64(min(j.limit, j.usualNeeded*(1+0.11*random.NormFloat64())) * gibibyte),
			CPURequest: j.cores,
			CPUSeconds: 0.8 * j.cores * seconds,
		},
	}
	ending := podlife.EndedFinished
	if row.MemPeak == row.MemLimit {
		row.OOMKilled, ending = true, podlife.EndedOOMKilled
	} else if random.IntN(150) == 0 {
		ending = podlife.EndedNodeLost
	}
	return &usage.Pod{
		UID:         fmt.Sprintf("00000000-0000-4000-8000-%012x", number),
		Name:        fmt.Sprint("runner-", number),
		Runner:      "gitlab",
		URL:         fmt.Sprintf("https://gitlab.example.com/%s/-/jobs/%d", j.project, number),
		NodeLabels:  "node.kubernetes.io/instance-type=m7i.2xlarge karpenter.sh/capacity-type=spot",
		Created:     start.Add(-time.Duration(wait) * time.Second),
		Scheduled:   start.Add(-2 * time.Second),
		Started:     start,
		WaitSeconds: wait,
		HeldSeconds: seconds + 2,
		KnowsHeld:   true,
		Outcome:     podlife.Outcome{Ending: ending},
		Note: "build/limits.memory=default_mem_limit max_mem=4Gi " +
			"help=https://wiki.example.com/ci page=https://jobs.example.com",
		Rows:  []usage.Row{row},
		Stage: usage.Final,
	}
}

// UsagePage returns what podtailor usage -o html prints for the pods, with the made-up fleet's profiles and costs.
func UsagePage(ctx context.Context, pods []*usage.Pod) ([]byte, error) {
	folder, err := os.MkdirTemp("", "podtailor-page-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	profiles, costs := filepath.Join(folder, "profiles.yaml"), filepath.Join(folder, "costs.yaml")
	source := func(yield func(*usage.Pod, error) bool) {
		for _, pod := range pods {
			if !yield(pod, nil) {
				return
			}
		}
	}
	var runs, page, complaints bytes.Buffer
	err = errors.Join(
		os.WriteFile(profiles, []byte(madeUpProfiles), 0o600),
		os.WriteFile(costs, []byte(madeUpCosts), 0o600),
		runsfile.Write(&runs, source),
	)
	command := []string{"podtailor", "usage", "--runs", "-", "--profiles", profiles, "--costs", costs, "-o", "html"}
	if err == nil && cli.Run(ctx, command, &runs, &page, &complaints) != 0 {
		err = errors.New(complaints.String())
	}
	return page.Bytes(), err
}
