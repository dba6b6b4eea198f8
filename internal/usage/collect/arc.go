package collect

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/pkg/runners"
)

// An ARC runner's pod exists before it has a job, so only its EphemeralRunner ever says which job that was.

var ephemeralRunners = schema.GroupVersionResource{
	Group:    "actions.github.com",
	Version:  "v1alpha1",
	Resource: "ephemeralrunners",
}

// arcLink is how a pod names its EphemeralRunner. It is empty for a pod that is not ARC's.
type arcLink struct {
	runner string
	// isRunner is set for the runner's own pod, and not for the workflow and step pods that it creates.
	isRunner bool
}

func arcLinkOf(pod *corev1.Pod) arcLink {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "EphemeralRunner" {
		return arcLink{runner: owner.Name, isRunner: true}
	}
	if runners.Name(pod) != "arc" {
		return arcLink{}
	}
	job := pod.Labels["job-name"]
	return arcLink{runner: cmp.Or(pod.Labels["runner-pod"], job[:max(0, strings.LastIndex(job, "-step-"))])}
}

// stepNameKeeps is how much of its runner's name a step's Job keeps.
const stepNameKeeps = 49

// arcJob is the job that a runner was given. It is empty while the runner waits for one.
type arcJob struct {
	project, name, url string
	began              time.Time
}

// ephemeralRunner is the little that the collector keeps of one.
type ephemeralRunner struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	job arcJob
}

// DeepCopyObject lets an informer list runners. One never changes, so it is its own copy.
func (r *ephemeralRunner) DeepCopyObject() runtime.Object { return r }

func ephemeralRunnerOf(whole *unstructured.Unstructured) *ephemeralRunner {
	r := &ephemeralRunner{}
	r.Name, r.Namespace, r.ResourceVersion = whole.GetName(), whole.GetNamespace(), whole.GetResourceVersion()
	text := func(fields ...string) string {
		value, _, _ := unstructured.NestedString(whole.Object, fields...) // One that is absent is empty.
		return value
	}
	r.job.project = runners.Legible(text("status", "jobRepositoryName"))
	if r.job.project == "" {
		return r
	}
	// The reference is like acme/app/.github/workflows/ci.yml@refs/heads/main.
	workflow, _, _ := strings.Cut(text("status", "jobWorkflowRef"), "@")
	r.job.name = runners.Legible(strings.TrimPrefix(path.Base(workflow)+" / "+text("status", "jobDisplayName"), ". / "))
	run, _, _ := unstructured.NestedInt64(whole.Object, "status", "workflowRunId")
	if server, err := url.Parse(text("spec", "githubConfigUrl")); err == nil && server.Host != "" && run > 0 {
		r.job.url = fmt.Sprintf("https://%s/%s/actions/runs/%d", server.Host, r.job.project, run)
	}
	// The status has no time, but the API server notes when the listener wrote it.
	r.job.began = time.Now().Truncate(time.Second)
	for _, entry := range whole.GetManagedFields() {
		if entry.Time != nil && entry.FieldsV1 != nil &&
			bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:jobRepositoryName"`)) {
			r.job.began = earliest(r.job.began, entry.Time.Time)
		}
	}
	return r
}

// arcJobs knows the job of each EphemeralRunner, and goes on knowing it for a while after that is deleted.
type arcJobs struct {
	mu sync.Mutex
	// byName holds the runners by their names, and byStepName by as much as a step's Job keeps of them.
	byName     map[cache.ObjectName]*arcJob
	byStepName map[cache.ObjectName]map[string]bool
}

func newARCJobs() *arcJobs {
	return &arcJobs{byName: map[cache.ObjectName]*arcJob{}, byStepName: map[cache.ObjectName]map[string]bool{}}
}

func stepNameOf(runner cache.ObjectName) cache.ObjectName {
	return cache.NewObjectName(runner.Namespace, runner.Name[:min(len(runner.Name), stepNameKeeps)])
}

func (a *arcJobs) put(r *ephemeralRunner) {
	a.mu.Lock()
	defer a.mu.Unlock()
	name := cache.MetaObjectToName(r)
	if known := a.byName[name]; known != nil && !known.began.IsZero() {
		return // A runner has one job.
	}
	a.byName[name] = &r.job
	if short := stepNameOf(name); !r.job.began.IsZero() {
		if a.byStepName[short] == nil {
			a.byStepName[short] = map[string]bool{}
		}
		a.byStepName[short][name.Name] = true
	}
}

// deleted forgets a runner once its pods have had time to learn of its job.
func (a *arcJobs) deleted(name cache.ObjectName) {
	const remembered = time.Minute
	time.AfterFunc(remembered, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		short := stepNameOf(name)
		delete(a.byName, name)
		delete(a.byStepName[short], name.Name)
		if len(a.byStepName[short]) == 0 {
			delete(a.byStepName, short)
		}
	})
}

// jobOf returns nil if the runner is not known, or if a name that was cut short could be that of several.
func (a *arcJobs) jobOf(namespace string, link arcLink) *arcJob {
	if link.runner == "" {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	name := cache.NewObjectName(namespace, link.runner)
	if candidates := a.byStepName[name]; len(candidates) == 1 {
		for whole := range candidates {
			name.Name = whole
		}
	}
	return a.byName[name]
}

// watch follows the EphemeralRunners until ctx ends. It waits for their CRD, which may be installed at any time, and
// calls listed once it has them all, or has found that there are none to be had.
func (a *arcJobs) watch(ctx context.Context, client dynamic.Interface, found *problems, listed func()) {
	const lookEvery = 15 * time.Second
	resource := client.Resource(ephemeralRunners)
	for {
		_, err := resource.List(ctx, metav1.ListOptions{Limit: 1})
		if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			listed()
		}
		found.set("ARC's EphemeralRunners", kube.IgnoreNotFound(err))
		if err == nil {
			break
		}
		if !kube.Sleep(ctx, lookEvery) {
			return
		}
	}
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (_ runtime.Object, err error) {
			all := &metainternal.List{}
			keep := func(whole *unstructured.Unstructured) { all.Items = append(all.Items, ephemeralRunnerOf(whole)) }
			all.ResourceVersion, err = kube.Each(ctx, resource.List, metav1.ListOptions{Limit: 100}, keep)
			return all, err
		},
		WatchFuncWithContext: resource.Watch,
	}
	slim := func(whole *unstructured.Unstructured) metav1.Object { return ephemeralRunnerOf(whole) }
	informer := kube.NewInformer(kube.PagedOnly(kube.Steady(source)), &unstructured.Unstructured{}, slim)
	handler, _ := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{ // That fails only once it has stopped.
		AddFunc:    func(added any) { a.put(added.(*ephemeralRunner)) },
		UpdateFunc: func(_, now any) { a.put(now.(*ephemeralRunner)) },
		DeleteFunc: func(deleted any) {
			if name, err := cache.DeletionHandlingObjectToName(deleted); err == nil {
				a.deleted(name)
			}
		},
	})
	go informer.RunWithContext(ctx)
	if cache.WaitForCacheSync(ctx.Done(), handler.HasSynced) {
		listed()
	}
}
