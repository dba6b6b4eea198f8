package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/podtailor/podtailor/internal/cli/files"
	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/api"
	"github.com/podtailor/podtailor/internal/usage/ledger"
	"github.com/podtailor/podtailor/internal/usage/sizing"
	"github.com/podtailor/podtailor/internal/usage/store/runsfile"
)

// recordFlags say where a command reads the record of pods.
type recordFlags struct{ runs, collector string }

const collectorHelp = "read from the collector at this `URL` (default: by a port-forward)"

func (r *recordFlags) add(command *cobra.Command) {
	const runsHelp = "read the runs from this CSV `file`, as usage -o csv prints it (default: the cluster's)"
	command.Flags().StringVar(&r.runs, "runs", "", runsHelp)
	command.Flags().StringVar(&r.collector, "collector", "", collectorHelp)
	command.MarkFlagsMutuallyExclusive("runs", "collector")
}

// record is the pods of one period, from a runs file, the collector or the ledger.
type record struct {
	// pods can be read once. all is set for a runs file or the ledger, and has the pods outside the period too.
	pods, all usage.Source
	// collector is set if they come from there.
	collector *api.Client
	// unreached is set if they come from the ledger, to why the collector could not be read.
	unreached error
	// basis says what the collector's record rests on, and lacks what it leaves out.
	basis string
	lacks []string
}

// openRecord finds the pods that start in the period, and says on standard error how complete they are. A port-forward
// lasts until ctx ends.
func (a *app) openRecord(
	ctx context.Context,
	from recordFlags,
	flags *clusterFlags,
	period usage.Period,
) (*record, error) {
	if from.runs != "" {
		all := a.podsIn(from.runs)
		return &record{pods: period.Only(all), all: all}, nil
	}
	install, noCluster := flags.connect()
	if noCluster != nil && from.collector == "" {
		return nil, noCluster
	}
	collector, unreached := reachCollector(ctx, from.collector, install)
	var coverage *usage.Coverage
	if unreached == nil {
		coverage, unreached = collector.Coverage(ctx, period)
	}
	if unreached == nil {
		basis, lacks := coverage.Sentences(period)
		a.stderr.note(basis)
		a.warnOf(lacks)
		return &record{pods: podsFrom(ctx, collector, period), collector: &collector, basis: basis, lacks: lacks}, nil
	}
	unreached = fmt.Errorf("the collector cannot be read: %w", unreached)
	if noCluster != nil {
		return nil, unreached
	}
	all := a.podsInLedger(ctx, install, unreached)
	return &record{pods: period.Only(all), all: all, unreached: unreached}, nil
}

// reachCollector returns the collector at the URL or, with none, the cluster's. A port-forward lasts until ctx ends.
func reachCollector(ctx context.Context, url string, install cluster.Install) (api.Client, error) {
	if url != "" {
		return api.Client{URL: url}, nil
	}
	return api.Forward(ctx, install.Config, install.Client, install.Namespace)
}

// eachRecentPod visits all the pods of a runs file, or the cluster's for as long as sizing keeps them.
func (a *app) eachRecentPod(ctx context.Context, from recordFlags, flags *clusterFlags, visit func(*usage.Pod)) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	found, err := a.openRecord(ctx, from, flags, usage.Period{})
	if err != nil {
		return err
	}
	return found.eachRecent(ctx, visit)
}

// eachRecent is eachRecentPod for a record that is open.
func (r *record) eachRecent(ctx context.Context, visit func(*usage.Pod)) error {
	pods := r.all
	if r.collector != nil {
		pods = podsFrom(ctx, *r.collector, usage.Period{From: time.Now().Add(-sizing.KeepFor)})
	}
	for pod, err := range pods {
		if err != nil {
			return err
		}
		visit(pod)
	}
	return nil
}

func (a *app) warnOf(lacks []string) {
	for _, lack := range lacks {
		a.stderr.problem(isWarning, lack)
	}
}

// withRunsFile opens the runs file at path, or standard input for -, and gives it to read. It then warns of its doubts.
func (a *app) withRunsFile(path string, read func(*runsfile.File) error) error {
	name, content := "<stdin>", a.stdin
	if path != "-" {
		file, err := files.Open(path)
		if err != nil {
			return misuseError{err}
		}
		defer func() { _ = file.Close() }() // It was only read.
		name, content = path, file
	}
	runs, err := runsfile.Open(name, content, sizeOf(content))
	if err == nil {
		err = read(runs)
	}
	if err != nil {
		return err
	}
	for _, doubt := range runs.Doubts() {
		a.stderr.problem(isWarning, name+": "+doubt)
	}
	return nil
}

// sizeOf returns the size of a file, or 0 for a pipe or anything else.
func sizeOf(content io.Reader) int64 {
	if file, isFile := content.(*os.File); isFile {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return info.Size()
		}
	}
	return 0
}

// yieldAll passes on the pods of a file, and returns the error that ends them.
func yieldAll(file *runsfile.File, yield func(*usage.Pod, error) bool) error {
	for pod, err := range file.Pods() {
		if err != nil || !yield(pod, nil) {
			return err
		}
	}
	return nil
}

func (a *app) podsIn(path string) usage.Source {
	return func(yield func(*usage.Pod, error) bool) {
		if err := a.withRunsFile(path, func(file *runsfile.File) error { return yieldAll(file, yield) }); err != nil {
			yield(nil, err)
		}
	}
}

func podsFrom(ctx context.Context, collector api.Client, period usage.Period) usage.Source {
	read := func(yield func(*usage.Pod, error) bool) error {
		content, err := collector.Runs(ctx, period)
		if err != nil {
			return err
		}
		defer func() { _ = content.Close() }() // It was only read.
		file, err := runsfile.Open("the collector's answer", content, 0)
		if err != nil {
			return err
		}
		return yieldAll(file, yield)
	}
	return func(yield func(*usage.Pod, error) bool) {
		if err := read(yield); err != nil {
			yield(nil, err)
		}
	}
}

// podsInLedger yields the runs that the ConfigMaps keep, grouped into pods by a guess.
func (a *app) podsInLedger(ctx context.Context, install cluster.Install, unreached error) usage.Source {
	return func(yield func(*usage.Pod, error) bool) {
		pages, status, err := ledger.Fetch(ctx, install.Client, install.Namespace)
		stale := status.Check(time.Now())
		if err == nil && errors.Is(stale, ledger.ErrNoCollector) && len(pages) == 0 {
			err = fmt.Errorf("%w; set the chart's usage.enabled, or give --runs", stale)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		a.stderr.problem(
			isWarning,
			unreached.Error()+"; so this is from the ConfigMaps, which hold only each job's last 100 runs",
		)
		for _, problem := range append(pages.Unreadable(), stale) {
			if problem != nil {
				a.stderr.problem(isWarning, problem.Error())
			}
		}
		if status.Problem != "" {
			a.stderr.problem(isWarning, "the collector "+status.Problem)
		}
		isKept := func(row *usage.Row) bool { return time.Since(row.End()) <= sizing.KeepFor }
		for rows := range pages.Pods(isKept) {
			if !yield(&usage.Pod{Rows: rows, Stage: usage.Final}, nil) {
				return
			}
		}
	}
}
