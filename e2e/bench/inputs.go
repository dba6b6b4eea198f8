package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/internal/testkit/heavy"
	"github.com/podtailor/podtailor/pkg/profiles"
)

const mostMiB = 200

// input is one costly case. Each gets a new server, so that the peak memory is its own.
type input struct {
	name string
	// stored is there when the server starts, as if it had slipped past the profile hook.
	stored []*corev1.ConfigMap
	// send is called atOnce times in parallel. Its error must hold refusal, or be nil if that is empty.
	send    func(context.Context, *cluster.Cluster) error
	atOnce  int
	refusal string
}

func dryRun(object client.Object) func(context.Context, *cluster.Cluster) error {
	return func(ctx context.Context, c *cluster.Cluster) error {
		again := object.DeepCopyObject().(client.Object)
		again.SetName("sent")
		return c.Objects.Create(ctx, again, client.DryRunAll)
	}
}

func costlyInputs() []input {
	aliases := profileObject("aliases", "")
	aliases.Data = heavy.Aliases()
	ones := profileObject("ones", heavy.Ones(500_000))
	fewerOnes := profileObject("ones", heavy.Ones(149_000))
	inJSON := profileObject("json", heavy.JSONList(6500, ""))
	emptyKeys := profileObject("keys", strings.Repeat("?\n", 149_000))
	quotes := profileObject("quotes", heavy.Quotes())
	list := profileObject("list", heavy.List("list", 5000, "8Gi"))
	env := profileObject("env", "name: env\nenv:\n"+heavy.Lines(85_000, " V%d: a\n"))
	variable := []*corev1.ConfigMap{profileObject("variable", "name: variable\n"+heavy.LargeVariable())}
	pod := func(containers int) func(context.Context, *cluster.Cluster) error {
		return dryRun(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: podtailor,
				Labels:    map[string]string{profiles.ProfileLabel: "variable"},
			},
			Spec: corev1.PodSpec{Containers: heavy.Containers(containers)},
		})
	}
	var unrelated []*corev1.ConfigMap
	text := strings.Repeat("x", 1_000_000)
	for i := range 150 {
		unrelated = append(unrelated, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: "other-" + strconv.Itoa(i)},
			Data:       map[string]string{"a": text},
		})
	}
	return []input{
		{
			"20 keys of 230 profiles that alias 1,000 variables",
			[]*corev1.ConfigMap{aliases},
			dryRun(aliases),
			1,
			"past the limit of 16 MiB",
		},
		{"a 100 KB variable for 1,000 containers", variable, pod(1000), 1, "past the limit of 4 MiB"},
		{"the same for 12 containers, 16 pods at once", variable, pod(12), 16, ""},
		{"a 1 MB key, [1,1,...]", []*corev1.ConfigMap{ones}, dryRun(ones), 1, "the limit of 150000"},
		{
			"the same, short enough to reach the parser",
			[]*corev1.ConfigMap{fewerOnes},
			dryRun(fewerOnes),
			1,
			"the limit of 50000",
		},
		{"1 MB of quotes in brackets", []*corev1.ConfigMap{quotes}, dryRun(quotes), 1, "the limit of 50000"},
		{"as many empty keys as are parsed", []*corev1.ConfigMap{emptyKeys}, dryRun(emptyKeys), 1, "unknown field"},
		{"a valid 1 MB list in JSON", []*corev1.ConfigMap{inJSON}, dryRun(inJSON), 1, ""},
		{"four dry runs at once of 5,000 profiles", nil, dryRun(list), 4, ""},
		{"a valid 1 MB profile of 85,000 variables", []*corev1.ConfigMap{env}, dryRun(env), 1, ""},
		{"150 unrelated ConfigMaps of 1 MB", unrelated, pod(1), 1, "unknown profile"},
	}
}

func (b *bench) inputs(ctx context.Context) error {
	c, err := b.startCluster(ctx)
	if err != nil {
		return err
	}
	err = errors.Join(c.Install(ctx, c.Service.Port()), c.AddNamespace(ctx, metav1.ObjectMeta{Name: podtailor}))
	if err != nil {
		return err
	}
	fmt.Println("\nCostly inputs: peak resident MiB")
	for _, in := range costlyInputs() {
		if err := in.measure(ctx, c); err != nil {
			return fmt.Errorf("%s: %w", in.name, err)
		}
	}
	return lintLockFile(ctx, c.Dir)
}

func (in input) measure(ctx context.Context, c *cluster.Cluster) (err error) {
	for _, object := range in.stored {
		err = errors.Join(err, c.Objects.Create(ctx, object.DeepCopy()))
	}
	if err != nil {
		return err
	}
	start := time.Now()
	ours, replica, err := startPodtailor(ctx, c)
	if err != nil {
		return err
	}
	ready := time.Since(start)
	// The API server may not have the CA yet.
	err = cluster.Await(ctx, time.Minute, func() error {
		start = time.Now()
		return repeat(in.atOnce, in.atOnce, func(int) error {
			err := in.send(ctx, c)
			switch {
			case in.refusal == "":
				return err
			case err == nil || !strings.Contains(err.Error(), in.refusal):
				return errors.Join(errors.New("it was not refused as it should be"), err)
			}
			return nil
		})
	})
	answered := time.Since(start)
	err = errors.Join(err, awaitHistory(ctx, replica))
	peak, peakErr := ours.peakMemory()
	what := fmt.Sprintf("%s (ready in %.1f s, answered in %.2f s, %d KiB of log)",
		in.name, ready.Seconds(), answered.Seconds(), len(ours.Log())>>10)
	atMost(what, peak, mostMiB)
	ours.End(os.Kill)
	for _, object := range in.stored {
		err = errors.Join(err, c.Objects.Delete(ctx, object))
	}
	revisions := c.Client.AppsV1().ControllerRevisions(cluster.Namespace)
	deleteErr := revisions.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
	return errors.Join(err, peakErr, deleteErr)
}

func awaitHistory(ctx context.Context, replica *cluster.Replica) error {
	return cluster.Await(ctx, 10*time.Minute, func() error {
		text, err := replica.Metrics()
		if err == nil && !strings.Contains(text, "\npodtailor_history_backlog 0\n") {
			time.Sleep(200 * time.Millisecond)
			err = errors.New("history has a backlog")
		}
		return err
	})
}

// lintLockFile measures the peak memory of `podtailor lint` on a folder with a large file that holds no profiles.
func lintLockFile(ctx context.Context, dir string) error {
	dir = filepath.Join(dir, "lint")
	err := errors.Join(
		os.Mkdir(dir, 0o700),
		os.WriteFile(filepath.Join(dir, "package-lock.json"), []byte(heavy.LockFile()), 0o600),
		os.WriteFile(filepath.Join(dir, "profile.yaml"), []byte(profileText), 0o600),
	)
	if err != nil {
		return err
	}
	// A child's peak counts its parent's memory before exec, so a small shell is the parent.
	const script = `"$0" lint --strict "$1" "$2" & exec 3>"$2"; grep VmHWM /proc/$!/status; exec 3>&-; wait $!`
	pipe := filepath.Join(dir, ".last")
	lint := exec.CommandContext(ctx, "sh", "-c", script, tools.Path("bin", "podtailor"), dir, pipe)
	// lint opens the pipe once it has read the folder, which lets the shell look at it before it ends.
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		return err
	}
	output, err := lint.CombinedOutput()
	var kibibytes float64
	_, scanErr := fmt.Sscanf(string(output), "VmHWM: %f", &kibibytes)
	if err != nil || scanErr != nil {
		return fmt.Errorf("lint: %w\n%s", errors.Join(err, scanErr), output)
	}
	atMost("lint on a folder with a 10 MiB package-lock.json", kibibytes/1024, mostMiB)
	return nil
}
