package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const clients = 16

// repeat calls work count times, with at most that many workers at once. It starts no more calls after a failure.
func repeat(workers, count int, work func(i int) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(workers)
	for i := 0; i < count && failed.Err() == nil; i++ {
		group.Go(func() error { return work(i) })
	}
	return group.Wait()
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// series holds each arm's figure in each round.
type series map[string][]float64

// interleave runs the arms in a new order each round, after one round of warming up.
func interleave(names []string, rounds int, measure func(arm string) (float64, error)) (series, error) {
	results := series{}
	order := slices.Clone(names)
	random := rand.New(rand.NewPCG(1, 1))
	for round := range 1 + max(1, int(float64(rounds)**effort)) {
		random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		for _, arm := range order {
			figure, err := measure(arm)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", arm, err)
			}
			if round > 0 {
				results[arm] = append(results[arm], figure)
			}
		}
	}
	return results, nil
}

// ratio compares two arms by the median of their ratios in each round, so that drift in the machine's speed cancels.
func (s series) ratio(of, to string) float64 {
	ratios := make([]float64, len(s[of]))
	for round := range ratios {
		ratios[round] = s[of][round] / s[to][round]
	}
	return median(ratios)
}

func (s series) print(title string, names []string) {
	fmt.Printf("\n%s (%d rounds)\n", title, len(s[floor]))
	for _, arm := range names {
		fmt.Printf("  %-13s %9.1f  %6.2f x floor\n", arm, median(s[arm]), s.ratio(arm, floor))
	}
}

func atMost(what string, figure, target float64) {
	verdict(what, figure, "at most", target, figure <= target)
}

func atLeast(what string, figure, target float64) {
	verdict(what, figure, "at least", target, figure >= target)
}

func verdict(what string, figure float64, bound string, target float64, met bool) {
	outcome := "MISSED"
	if met {
		outcome = "met"
	}
	fmt.Printf("  => %s: %.2f (target: %s %g) %s\n", what, figure, bound, target, outcome)
}

// timeCreates returns the seconds that a run of creates takes.
func (b *bench) timeCreates(ctx context.Context, arm string, pod *sample, workers, count int) (float64, error) {
	start := time.Now()
	err := repeat(workers, count, func(int) error {
		_, err := b.create(ctx, arm, pod.json)
		return err
	})
	return time.Since(start).Seconds(), err
}

func (b *bench) latency(ctx context.Context) error {
	for _, pod := range b.samples {
		results, err := interleave(arms, 600/pod.cost, func(arm string) (float64, error) {
			seconds, err := b.timeCreates(ctx, arm, pod, 1, 1)
			return seconds * 1000, err
		})
		if err != nil {
			return err
		}
		results.print("Pod creation p50, ms, "+pod.name+" pod", arms)
		atMost("podtailor / floor", results.ratio(podtailor, floor), 1.08)
		atLeast("native / podtailor", results.ratio(native, podtailor), 1.15)
	}
	return nil
}

func (b *bench) throughput(ctx context.Context) error {
	for _, pod := range b.samples {
		count := 6 * clients / pod.cost
		results, err := interleave(arms, 11, func(arm string) (float64, error) {
			seconds, err := b.timeCreates(ctx, arm, pod, clients, count)
			return float64(count) / seconds, err
		})
		if err != nil {
			return err
		}
		results.print("Pods per second with 16 clients, "+pod.name+" pod", arms)
		atLeast("podtailor / floor", results.ratio(podtailor, floor), 0.93)
	}
	return nil
}

var webhooks = []string{floor, podtailor, textbook}

func (b *bench) cpu(ctx context.Context) error {
	for _, pod := range b.samples {
		// Each run must be long enough to include its share of garbage collection.
		counts := map[string]int{floor: 600, podtailor: 600, textbook: 45}
		results, err := interleave(webhooks, 11, func(arm string) (float64, error) {
			return b.servers[arm].cpuPerPod(ctx, pod, counts[arm]/pod.cost)
		})
		if err != nil {
			return err
		}
		results.print("CPU per pod, both hooks, called directly, µs, "+pod.name+" pod", webhooks)
		atLeast("textbook / podtailor", results.ratio(textbook, podtailor), 7)
	}
	return nil
}

func (b *bench) memory(ctx context.Context) error {
	fmt.Println("\nPeak resident memory, MiB, over the whole run and 16 direct clients on both pods")
	peaks := map[string]float64{}
	for _, arm := range webhooks {
		count := map[string]int{floor: 2000, podtailor: 2000, textbook: 200}[arm]
		err := repeat(clients, count, func(i int) error {
			return b.servers[arm].admit(ctx, b.samples[i*len(b.samples)/count])
		})
		if err == nil {
			peaks[arm], err = b.servers[arm].peakMemory()
		}
		if err != nil {
			return err
		}
		fmt.Printf("  %-13s %9.1f\n", arm, peaks[arm])
	}
	atMost("podtailor", peaks[podtailor], 72)
	return nil
}
