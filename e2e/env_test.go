package e2e_test

import (
	"bytes"
	"errors"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// patience bounds every wait. It is no measure of speed.
const patience = 90 * time.Second

// env is one test's view of a site, from one namespace.
type env struct {
	t *testing.T
	*site
	ns string
}

var serial atomic.Int64

func unique(prefix string) string { return prefix + "-" + strconv.FormatInt(serial.Add(1), 10) }

func (e *env) inNew(nsLabels, annotations labels.Set) *env {
	e.t.Helper()
	return e.inNamed(unique("ci"), nsLabels, annotations)
}

func (e *env) inNamed(name string, nsLabels, annotations labels.Set) *env {
	e.t.Helper()
	require.NoError(
		e.t,
		e.AddNamespace(e.t.Context(), metav1.ObjectMeta{Name: name, Labels: nsLabels, Annotations: annotations}),
	)
	return &env{e.t, e.site, name}
}

// run is t.Run with the env passed on.
func (e *env) run(name string, test func(t *testing.T, e *env)) {
	e.t.Run(name, func(t *testing.T) { test(t, &env{t, e.site, e.ns}) })
}

func (e *env) await(check func() error) {
	e.t.Helper()
	require.NoError(e.t, cluster.Await(e.t.Context(), patience, check))
}

// eventually retries assertions.
func (e *env) eventually(check func(*assert.CollectT)) {
	e.t.Helper()
	require.EventuallyWithT(e.t, check, patience, 100*time.Millisecond)
}

// wordNS matches the whole word only, since a random password can hold those letters too.
var wordNS = regexp.MustCompile(`\bNS\b`)

// apply applies manifests, in which NS stands for the namespace.
func (e *env) apply(manifests string) {
	e.t.Helper()
	require.NoError(e.t, e.Apply(e.t.Context(), wordNS.ReplaceAllLiteralString(manifests, e.ns)))
}

func (e *env) get(namespace, name string, into client.Object) error {
	return e.Objects.Get(e.t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, into)
}

func (e *env) patch(object client.Object, mergePatch string) error {
	return e.Objects.Patch(e.t.Context(), object, client.RawPatch(types.MergePatchType, []byte(mergePatch)))
}

func (e *env) awaitGone(object client.Object) {
	e.t.Helper()
	e.await(func() error {
		if err := e.get(object.GetNamespace(), object.GetName(), object); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New(object.GetName()+" is still there"), err)
		}
		return nil
	})
}

func sourceMeta(name, label string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: cluster.Namespace, Name: name, Labels: labels.Set{label: "true"}}
}

func configMap(name, text string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: sourceMeta(name, profiles.SourceLabel),
		Data:       map[string]string{"profiles.yaml": text},
	}
}

// save creates or replaces an object.
func (e *env) save(object client.Object) error {
	err := e.Objects.Update(e.t.Context(), object)
	if apierrors.IsNotFound(err) {
		err = e.Objects.Create(e.t.Context(), object)
	}
	return err
}

// putProfile saves a profile in a ConfigMap of its name, and waits until every replica has it.
func (e *env) putProfile(name, fields string) string {
	e.t.Helper()
	require.NoError(e.t, e.save(configMap(name, "name: "+name+"\n"+fields)))
	e.awaitCached(configMap(name, ""))
	return name
}

// profile saves a profile under a new name, and returns that.
func (e *env) profile(fields string) string {
	e.t.Helper()
	name := unique("p")
	require.NoError(e.t, e.save(configMap(name, "name: "+name+"\n"+fields)))
	return name
}

// remove deletes at once: there is no kubelet to end a scheduled pod.
func (e *env) remove(object client.Object) {
	e.t.Helper()
	require.NoError(e.t, e.Objects.Delete(e.t.Context(), object, client.GracePeriodSeconds(0)))
}

func (e *env) events(namespace, reason string) (messages []string) {
	list, err := e.Client.CoreV1().
		Events(namespace).
		List(e.t.Context(), metav1.ListOptions{FieldSelector: "reason=" + reason})
	assert.NoError(e.t, err)
	for _, event := range list.Items {
		messages = append(messages, event.Message)
	}
	return messages
}

// as returns a client for another user.
func (e *env) as(user string) kubernetes.Interface {
	config := rest.CopyConfig(e.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: []string{"system:masters"}}
	return kubernetes.NewForConfigOrDie(config)
}

// cli runs podtailor against the cluster.
func (e *env) cli(args ...string) (stdout, stderr string, code int) {
	var out, errs bytes.Buffer
	command := exec.Command(filepath.Join(binaries, "podtailor"), append(args, "--kubeconfig", e.Kubeconfig)...)
	command.Stdout, command.Stderr, command.Env = &out, &errs, []string{"GORACE=atexit_sleep_ms=0"}
	if err := command.Run(); !errors.As(err, new(*exec.ExitError)) {
		assert.NoError(e.t, err)
	}
	return out.String(), errs.String(), command.ProcessState.ExitCode()
}

func (e *env) mustCLI(args ...string) string {
	e.t.Helper()
	stdout, stderr, code := e.cli(args...)
	require.Zero(e.t, code, stdout+stderr)
	return stdout
}

func (e *env) scrapes() (all string) {
	for _, replica := range e.replicas {
		text, _ := replica.Metrics() // A replica that was stopped has none.
		all += text
	}
	return all
}

// metric sums, over the replicas, the series that match a pattern.
func (e *env) metric(pattern string) (sum float64) {
	for _, match := range regexp.MustCompile(`(?m)^`+pattern+`\S* (\S+)$`).FindAllStringSubmatch(e.scrapes(), -1) {
		value, err := strconv.ParseFloat(match[len(match)-1], 64)
		assert.NoError(e.t, err)
		sum += value
	}
	return sum
}

func (e *env) serverLogs() (all string) {
	for _, replica := range e.replicas {
		all += replica.Log()
	}
	return all
}

// limitRange gives the namespace one.
func (e *env) limitRange(limits string) {
	e.t.Helper()
	e.apply("apiVersion: v1\nkind: LimitRange\nmetadata: {name: limits, namespace: NS}\nspec: {limits: " + limits + "}")
	e.awaitCached(&corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Namespace: e.ns, Name: "limits"}})
	// The API server has a cache of its own. Once that is current, a pod that asks for nothing is filled in or refused.
	e.eventually(func(c *assert.CollectT) {
		pod, err := e.try(e.unlabelled(""))
		assert.True(c, apierrors.IsForbidden(err) || pod.Annotations[mutate.LimitRangerAnnotation] != "", err)
	})
}
