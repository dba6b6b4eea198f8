package review_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/diff"
	kubejson "sigs.k8s.io/json"

	"github.com/podtailor/podtailor/internal/review"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/runners"
)

// readByRules keeps of a fully decoded pod what review.Pod is meant to hold.
func readByRules(full *corev1.Pod) *corev1.Pod {
	spec := full.Spec
	slots := func(r corev1.ResourceRequirements) corev1.ResourceRequirements {
		return corev1.ResourceRequirements{Requests: r.Requests, Limits: r.Limits}
	}
	containers := func(list []corev1.Container) (kept []corev1.Container) {
		for _, c := range list {
			for i := range c.Env {
				c.Env[i].ValueFrom = nil
			}
			kept = append(kept, corev1.Container{
				Name: c.Name, Image: c.Image, Command: c.Command, Args: c.Args, WorkingDir: c.WorkingDir, Env: c.Env, Resources: slots(c.Resources),
				RestartPolicy: c.RestartPolicy, VolumeMounts: c.VolumeMounts, VolumeDevices: c.VolumeDevices, SecurityContext: c.SecurityContext,
			})
		}
		return kept
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: full.Name, GenerateName: full.GenerateName, Labels: full.Labels, Annotations: full.Annotations},
		Spec: corev1.PodSpec{
			InitContainers: containers(spec.InitContainers), Containers: containers(spec.Containers), Overhead: spec.Overhead,
			NodeName: spec.NodeName, NodeSelector: spec.NodeSelector, Tolerations: spec.Tolerations,
			PriorityClassName: spec.PriorityClassName, Priority: spec.Priority, PreemptionPolicy: spec.PreemptionPolicy, RuntimeClassName: spec.RuntimeClassName,
			ImagePullSecrets: spec.ImagePullSecrets, ActiveDeadlineSeconds: spec.ActiveDeadlineSeconds, TerminationGracePeriodSeconds: spec.TerminationGracePeriodSeconds,
			SecurityContext: spec.SecurityContext, HostAliases: spec.HostAliases, OS: spec.OS,
		},
	}
	if spec.Resources != nil {
		pod.Spec.Resources = new(slots(*spec.Resources))
	}
	if spec.Affinity != nil {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: spec.Affinity.NodeAffinity}
	}
	for _, volume := range spec.Volumes {
		source := corev1.VolumeSource{PersistentVolumeClaim: volume.PersistentVolumeClaim, Ephemeral: volume.Ephemeral}
		if volume.EmptyDir != nil {
			source.EmptyDir = &corev1.EmptyDirVolumeSource{}
		}
		if source.Ephemeral != nil && source.Ephemeral.VolumeClaimTemplate != nil {
			claim := source.Ephemeral.VolumeClaimTemplate.Spec
			source.Ephemeral.VolumeClaimTemplate = &corev1.PersistentVolumeClaimTemplate{Spec: corev1.PersistentVolumeClaimSpec{
				StorageClassName: claim.StorageClassName, Resources: corev1.VolumeResourceRequirements{Requests: claim.Resources.Requests},
			}}
		}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: volume.Name, VolumeSource: source})
	}
	return pod
}

func reviewOf(pod string) []byte {
	return []byte(`{"request":{"uid":"u","kind":{"kind":"Pod"},"namespace":"ci","operation":"CREATE","dryRun":true,"userInfo":{"username":"a"},"object":` + pod + `,"oldObject":null}}`)
}

// Kubernetes' own decoder takes minutes over such an exponent, wherever it is.
var hugeExponent = regexp.MustCompile(`[0-9.+"-][eE][+-]?[0-9]{3}`)

// FuzzDecode holds our decoder to Kubernetes': whatever that reads, ours must read the same.
func FuzzDecode(f *testing.F) {
	for _, name := range []string{"gocdnext-service", "arc-kubernetes-runner", "jenkins-jnlp-only"} {
		var compact bytes.Buffer
		require.NoError(f, json.Compact(&compact, testkit.Read(f, "testdata/pods/"+name+".json")))
		f.Add(reviewOf(compact.String()))
	}
	for _, pod := range []string{
		`{"metadata":{"managedFields":[{"manager":"]\\","fieldsV1":{"f:spec":{"f:containers":{"k:{\"name\":\"a\"}":{"f:env":{"k:{\"name\":\"A\"}":{".":{},"f:name":{},"f:value":{}},"k:{\"name\":\"}\"}":{".":{}}},"f:resources":{"f:limits":{"f:cpu":{}}}}}}}}],` +
			`"labels":{"a":null,"env":"\"env\":["}},"spec":{"containers":[{"name":"a","env":[{"name":"[\"]","value":"\\"},{"x":[[]]}],"image":"i"},{"name":"b"}]}}`,
		`{"spec":{"Containers":[{"name":"wrong case"}],"containers":[null,{"n\u0061me":"\ud83d\u00e9` + "\xff" + `","env":[{"name":"A","value":null}]}]}}`,
		`{"spec":{"containers":[{"env":[{"name":"A","value":"b"},{"name":"C"},{"name":"D","valueFrom":{"fieldRef":{}}},{"name":"E","value":"\n"}]},{"env":[ {} ,null]},{"env":[]}]}}`,
		`{"spec":{"resources":{"limits":{"cpu":1.5,"memory":" 1e3 ","x":null}},"overhead":{"cpu":"1Ei"},"priority":-0,"os":{"name":"linux"}}}`,
		`{"spec":{"affinity":{"nodeAffinity":{"preferredDuringSchedulingIgnoredDuringExecution":[{"weight":1}]}},"tolerations":[{"tolerationSeconds":3}],"securityContext":{"fsGroup":1}}}`,
	} {
		f.Add(reviewOf(pod))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		ours, err := review.Decode[review.Pod](bytes.Clone(body))
		sized, sizedErr := review.Decode[review.SizedPod](bytes.Clone(body))
		if errors.Is(err, review.ErrHugeQuantity) || hugeExponent.Match(body) {
			return
		}
		var theirs admissionv1.AdmissionReview
		var pod corev1.Pod
		// The API server encodes a review from structs, so it never repeats a key.
		if !decodesOnce(body, &theirs) || theirs.Request == nil || !decodesOnce(theirs.Request.Object.Raw, &pod) || theirs.Request.OldObject.Raw != nil {
			return
		}
		require.NoError(t, errors.Join(err, sizedErr))
		request := theirs.Request
		assert.Equal(t, []string{string(request.UID), request.Kind.Kind, request.SubResource, request.Namespace, string(request.Operation), request.UserInfo.Username},
			[]string{string(ours.UID), ours.Kind.Kind, ours.SubResource, ours.Namespace, string(ours.Operation), ours.UserInfo.Username})
		assert.Equal(t, request.DryRun != nil && *request.DryRun, ours.DryRun)

		got, gotSized := ours.Object.Typed(), sized.Object.Typed()
		assert.Equal(t, ownership(&pod), ownership(gotSized))
		assert.Equal(t, ownership(&pod), ownership(got))
		got.ManagedFields, gotSized.ManagedFields = nil, nil
		for _, pair := range [][2]*corev1.Pod{{readByRules(&pod), got}, {readByValidator(readByRules(&pod)), gotSized}} {
			if !equality.Semantic.DeepEqual(pair[0], pair[1]) {
				t.Fatal(diff.Diff(pair[0], pair[1]))
			}
		}
	})
}

// readByValidator keeps what review.SizedPod is meant to hold.
func readByValidator(pod *corev1.Pod) *corev1.Pod {
	for _, c := range runners.Containers(pod) {
		*c.Container = corev1.Container{Name: c.Name, Image: c.Image, Resources: c.Resources, RestartPolicy: c.RestartPolicy}
	}
	spec := pod.Spec
	pod.Spec = corev1.PodSpec{InitContainers: spec.InitContainers, Containers: spec.Containers, Volumes: spec.Volumes, Resources: spec.Resources, Overhead: spec.Overhead}
	return pod
}

// ownership is all that the rules learn from managedFields.
func ownership(pod *corev1.Pod) (answers []bool) {
	owners := runners.OwnersOf(pod)
	for _, c := range runners.Containers(pod) {
		answers = append(answers, owners.Injected(c), owners.Wrote(c, runners.Slot{Resource: "cpu"}), owners.Wrote(c, runners.Slot{Resource: "cpu", IsLimit: true}))
	}
	return answers
}

func decodesOnce[T any](data []byte, into *T) bool {
	repeats, err := kubejson.UnmarshalStrict(data, into, kubejson.DisallowDuplicateFields)
	return err == nil && len(repeats) == 0
}

func TestErrorsGiveThePlaceButNotTheText(t *testing.T) {
	for pod, want := range map[string]string{
		`{"spec":{"priority":"hunter2"}}`: "/request/object/spec/priority",
		`{"spec":hunter2}`:                "malformed JSON",
		`{"spec":{"overhead":{"cpu":"` + strings.Repeat("9", 100) + `"}}}`: "longer than 64",
	} {
		_, err := review.Decode[review.Pod](reviewOf(pod))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
