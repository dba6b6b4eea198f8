// Package testkit holds what the tests of several packages share.
package testkit

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// Read returns a file under the repository's root.
func Read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(tools.Path(path))
	require.NoError(t, err)
	return data
}

// Golden compares text with a file under the repository's root. UPDATE=1 rewrites the file.
func Golden(t testing.TB, path, text string) {
	t.Helper()
	if os.Getenv("UPDATE") != "" {
		require.NoError(t, os.MkdirAll(filepath.Dir(tools.Path(path)), 0o755))
		require.NoError(t, os.WriteFile(tools.Path(path), []byte(text), 0o644))
	}
	require.Equal(t, string(Read(t, path)), text, "%s is out of date; rerun with UPDATE=1 and review the change", path)
}

// Tool returns a program's path. Without it the test is skipped, or in CI fails.
func Tool(t testing.TB, program string) string {
	t.Helper()
	path, err := tools.Find(program)
	if err != nil && !tools.InCI() {
		LeaveOut(t, "it needs "+program)
	}
	require.NoError(t, err)
	return path
}

// LeaveOut skips a test, and says so even without -v.
func LeaveOut(t testing.TB, why string) {
	t.Helper()
	NoteLeftOut(t.Name(), why)
	t.SkipNow()
}

// NoteLeftOut adds a line to what the Makefile prints after the tests.
func NoteLeftOut(what, why string) {
	line := "left out: " + what + ": " + why + "\n"
	fmt.Print(line)
	if notes, err := os.OpenFile(os.Getenv("LEFT_OUT_FILE"), os.O_WRONLY|os.O_APPEND, 0); err == nil {
		defer notes.Close()
		_, _ = notes.WriteString(line) // It has been printed too.
	}
}

// Object parses YAML or JSON, strictly.
func Object[T any](t testing.TB, text string) *T {
	t.Helper()
	object := new(T)
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), object))
	return object
}

// Fixtures lists the pods of testdata/pods.
func Fixtures(t testing.TB) []string {
	t.Helper()
	paths, err := filepath.Glob(tools.Path("testdata", "pods", "*.json"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for i, path := range paths {
		paths[i] = strings.TrimSuffix(filepath.Base(path), ".json")
	}
	return paths
}

// Fixture returns the pod of testdata/pods with that name.
func Fixture(t testing.TB, name string) *corev1.Pod {
	t.Helper()
	return Object[corev1.Pod](t, string(Read(t, "testdata/pods/"+name+".json")))
}

// Pod returns a pod with this metadata and one container, named job, with these resources.
func Pod(t testing.TB, metadata, resources string) *corev1.Pod {
	t.Helper()
	text := "{metadata: " + metadata + ", spec: {containers: [{name: job, resources: " + resources + "}]}}"
	return Object[corev1.Pod](t, text)
}

// Namespace returns a namespace with this metadata.
func Namespace(t testing.TB, metadata string) *corev1.Namespace {
	t.Helper()
	return Object[corev1.Namespace](t, "metadata: "+metadata)
}

// Catalogue reads profiles that must be valid.
func Catalogue(t testing.TB, text string) *profiles.Catalogue {
	t.Helper()
	file := profiles.ReadFile("profiles.yaml", []byte(text), profiles.FileOptions{})
	require.Empty(t, file.Faults)
	catalogue := &profiles.Catalogue{}
	for _, source := range file.Sources {
		catalogue.Put(source)
	}
	for _, source := range file.Sources {
		require.Empty(t, catalogue.Resolved(source).AllFaults().Errors().String())
	}
	return catalogue
}

// Profile reads one valid profile, named p unless the text has a name.
func Profile(t testing.TB, text string) *profiles.Profile {
	t.Helper()
	if !strings.Contains("\n"+text, "\nname:") && !strings.Contains(text, "apiVersion:") {
		text = "name: p\n" + text
	}
	entries := Catalogue(t, text).Entries()
	require.Len(t, entries, 1)
	return entries[0].Profile
}

// AllFields returns the examples that between them set every field.
func AllFields(t testing.TB) (examples []*profiles.Profile) {
	t.Helper()
	for _, entry := range Catalogue(t, string(Read(t, "manifests/examples/all-fields.yaml"))).Entries() {
		if !entry.Profile.Abstract {
			examples = append(examples, entry.Profile)
		}
	}
	require.NotEmpty(t, examples)
	return examples
}

// Slots writes a container's CPU and memory as "cpuRequest/cpuLimit memoryRequest/memoryLimit", with - for a value that
// is not set.
func Slots(c *corev1.Container) string {
	show := func(list corev1.ResourceList, name corev1.ResourceName) string {
		if value, set := list[name]; set {
			return value.String()
		}
		return "-"
	}
	pair := func(name corev1.ResourceName) string {
		return show(c.Resources.Requests, name) + "/" + show(c.Resources.Limits, name)
	}
	return pair("cpu") + " " + pair("memory")
}

// AllSlots returns Slots for each of the pod's containers, by name.
func AllSlots(pod *corev1.Pod) map[string]string {
	slots := map[string]string{}
	for _, c := range runners.Containers(pod) {
		slots[c.Name] = Slots(c.Container)
	}
	return slots
}

// IsPrivileged reports whether any of the pod's containers is privileged.
func IsPrivileged(pod *corev1.Pod) bool {
	return slices.ContainsFunc(runners.Containers(pod), func(c runners.Container) bool {
		return c.SecurityContext != nil && ptr.Deref(c.SecurityContext.Privileged, false)
	})
}

// Claims lists each ephemeral volume as name=size/class@path, and then any fsGroup. The path is that of the last
// container that mounts the volume.
func Claims(pod *corev1.Pod) string {
	var list []string
	for _, volume := range pod.Spec.Volumes {
		if volume.Ephemeral == nil {
			continue
		}
		isItsMount := func(m corev1.VolumeMount) bool { return m.Name == volume.Name }
		path := ""
		for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			if i := slices.IndexFunc(c.VolumeMounts, isItsMount); i >= 0 {
				path = c.VolumeMounts[i].MountPath
			}
		}
		spec := volume.Ephemeral.VolumeClaimTemplate.Spec
		class := ptr.Deref(spec.StorageClassName, "-")
		list = append(list, fmt.Sprintf("%s=%s/%s@%s", volume.Name, spec.Resources.Requests.Storage(), class, path))
	}
	if context := pod.Spec.SecurityContext; context != nil && context.FSGroup != nil {
		list = append(list, fmt.Sprint("fsGroup=", *context.FSGroup))
	}
	return strings.Join(list, " ")
}
