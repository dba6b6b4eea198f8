package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/cluster/kube"
)

// measurePages times the page of each pod, once, and so with none of its rows in SQLite's cache.
func measurePages(ctx context.Context, collector *cluster.Replica, uids []string) error {
	var milliseconds []float64
	for _, uid := range uids {
		start := time.Now()
		page, err := collector.Page("/jobs/" + uid)
		milliseconds = append(milliseconds, time.Since(start).Seconds()*1000)
		if err != nil || !strings.Contains(page, "Recent runs") {
			return fmt.Errorf("the page of pod %s has no plot: %w", uid, cmp.Or(err, errors.New(page)))
		}
		// That keeps within the rate that the collector allows.
		if !kube.Sleep(ctx, 25*time.Millisecond) {
			return ctx.Err()
		}
	}
	slices.Sort(milliseconds)
	fmt.Printf("  a job's page takes %.1f ms at the median of %d\n", milliseconds[len(uids)/2], len(uids))
	atMost("milliseconds for the slowest of those pages", slices.Max(milliseconds), 100)
	return nil
}
