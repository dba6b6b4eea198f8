package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/cluster/records"
	"github.com/podtailor/podtailor/internal/controller/history"
	"github.com/podtailor/podtailor/internal/testkit/heavy"
)

// history compares what it costs the API server to record an edit of 500 profiles and an edit of 50. Each profile
// already has as many records as are kept.
func (b *bench) history(ctx context.Context) error {
	fmt.Println("\nHistory at full retention")
	var costs []float64
	for _, count := range []int{50, 500} {
		cost, err := b.costOfEdit(ctx, count)
		if err != nil {
			return err
		}
		fmt.Printf("  the API server's CPU for an edit of %d profiles: %.2f s\n", count, cost)
		costs = append(costs, cost)
	}
	atMost("500 profiles / 50, where 10 is linear", costs[1]/costs[0], 13)
	return nil
}

// costOfEdit returns the API server's CPU seconds for one edit of count profiles, on a cluster of its own.
func (b *bench) costOfEdit(ctx context.Context, count int) (float64, error) {
	const edits = 3
	c, err := b.startCluster(ctx)
	if err == nil {
		err = c.Install(ctx, c.Service.Port())
	}
	if err != nil {
		return 0, err
	}
	err = repeat(clients, count*history.KeepRecords, func(i int) error {
		record := records.Record{
			Version: records.Version,
			Profile: "p-" + strconv.Itoa(i%count),
			Number:  int64(1 + i/count),
			Action:  records.Delete,
			Time:    time.Now(),
		}
		object, err := record.Object(nil)
		object.Namespace = cluster.Namespace
		return errors.Join(err, c.Objects.Create(ctx, object))
	})
	err = errors.Join(err, c.Objects.Create(ctx, profileObject("list", heavy.List("p", count, "1Gi"))))
	if err != nil {
		return 0, err
	}
	ours, _, err := startPodtailor(ctx, c)
	if err != nil {
		return 0, err
	}
	err = awaitLog(ctx, ours, `"msg":"profile changed"`, count)
	before, beforeErr := apiServerCPU(ctx, c)
	for edit := 2; edit < 2+edits && err == nil; edit++ {
		err = errors.Join(
			c.Objects.Update(ctx, profileObject("list", heavy.List("p", count, strconv.Itoa(edit)+"Gi"))),
			awaitLog(ctx, ours, `"msg":"profile changed"`, edit*count),
		)
	}
	after, afterErr := apiServerCPU(ctx, c)
	stopErr := b.stopAllBut(1)
	return (after - before) / edits, errors.Join(err, beforeErr, afterErr, stopErr)
}

func apiServerCPU(ctx context.Context, c *cluster.Cluster) (float64, error) {
	text, err := c.Client.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	match := regexp.MustCompile(`(?m)^process_cpu_seconds_total (\S+)`).FindSubmatch(text)
	if match == nil {
		return 0, errors.Join(err, errors.New("the API server reports no CPU time"))
	}
	return strconv.ParseFloat(string(match[1]), 64)
}
