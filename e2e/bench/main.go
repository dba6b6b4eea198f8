// Command bench measures podtailor beside its peers on one API server. Run it with `make bench`.
// It reads process statistics from /proc, so it needs Linux.
package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/pkg/profiles"
)

var (
	//go:embed profile.yaml
	profileText string
	//go:embed native-policy.yaml
	nativePolicy string

	only = flag.String(
		"only",
		"latency,throughput,cpu,memory,guards,inheritance,scale,inputs,history,replay,auto,collector,year,build,caches",
		"the measures to take",
	)
	effort   = flag.Float64("effort", 1, "scales the number of rounds")
	runsFile = flag.String("runs", "", "a CSV `file` of runs, for the replay")
	pprof    = flag.String("pprof", "0", "a loopback `address` for podtailor's profiler")
)

// profile returns the benchmark's plain profile, from profile.yaml.
func profile() *profiles.Profile {
	return profiles.ReadFile("", []byte(profileText), profiles.FileOptions{}).Sources[0].Entries[0].Profile
}

func main() {
	peer := flag.String("serve", "", "serve as this peer; the benchmark starts itself so")
	flag.Parse()
	// SIGPIPE is caught so that a closed pipe does not end the run before the clean-up. It does not cancel the run
	// either, since a closed socket raises it too.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	var err error
	if *peer != "" {
		err = serve(ctx, *peer, flag.Arg(0), flag.Arg(1))
	} else {
		err = run(ctx)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	cpus, _ := os.ReadFile("/proc/cpuinfo") // The model is only a label.
	model := regexp.MustCompile(`model name\s*: .*`).Find(cpus)
	model = model[bytes.IndexByte(model, ':')+1:]
	fmt.Printf(
		"%d cores,%s; %s; Kubernetes %s\n",
		runtime.NumCPU(),
		model,
		runtime.Version(),
		tools.KubernetesVersion(),
	)

	start := time.Now()
	b := &bench{}
	defer func() { err = errors.Join(err, b.stopAllBut(0)) }()
	if err := b.setUp(ctx); err != nil {
		return err
	}
	measures := []struct {
		name string
		take func(context.Context) error
	}{
		{"latency", b.latency},
		{"throughput", b.throughput},
		{"cpu", b.cpu},
		{"memory", b.memory},
		{"guards", b.guards},
		{"inheritance", b.inheritance},
		{"scale", b.scale},
		{"inputs", b.inputs},
		{"history", b.history},
		{"replay", replayRuns},
		{"auto", b.auto},
		{"collector", b.collector},
		{"year", b.year},
		{"build", warmBuild},
		{"caches", b.caches},
	}
	for _, measure := range measures {
		if !strings.Contains(*only, measure.name) {
			continue
		}
		// A cluster that a measure left running would take CPU from the next measure.
		if err := errors.Join(measure.take(ctx), b.stopAllBut(1)); err != nil {
			return fmt.Errorf("%s: %w", measure.name, err)
		}
	}
	fmt.Printf("\nThe measures took %.0f minutes\n", time.Since(start).Minutes())
	return nil
}
