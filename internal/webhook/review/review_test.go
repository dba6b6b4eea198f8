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
	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/diff"
	kubejson "sigs.k8s.io/json"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/webhook/review"
)

func reviewOf(pod string) []byte {
	return []byte(
		`{"request":{"uid":"u","kind":{"kind":"Pod"},"namespace":"ci","operation":"CREATE","dryRun":true,"userInfo":{"username":"a"},"object":` + pod + `,"oldObject":null}}`,
	)
}

// Kubernetes' own decoder takes minutes over such an exponent, wherever it is.
var hugeExponent = regexp.MustCompile(`[0-9.+"-][eE][+-]?[0-9]{3}`)

// FuzzDecode holds our decoder to Kubernetes': whatever that reads, ours must read the same.
func FuzzDecode(f *testing.F) {
	for _, name := range testkit.Fixtures(f) {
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
		ours, err := review.Decode[corev1.Pod](body)
		if errors.Is(err, review.ErrHugeQuantity) || hugeExponent.Match(body) {
			return
		}
		var theirs admissionv1.AdmissionReview
		var pod corev1.Pod
		// The API server encodes a review from structs, so it never repeats a key.
		if !decodesOnce(body, &theirs) || theirs.Request == nil || !decodesOnce(theirs.Request.Object.Raw, &pod) ||
			theirs.Request.OldObject.Raw != nil {
			return
		}
		require.NoError(t, err)
		theirs.Request.Object = runtime.RawExtension{}
		if !equality.Semantic.DeepEqual(*theirs.Request, ours.AdmissionRequest) ||
			!equality.Semantic.DeepEqual(&pod, ours.Object) {
			t.Fatal(diff.Diff(*theirs.Request, ours.AdmissionRequest), diff.Diff(&pod, ours.Object))
		}
	})
}

func decodesOnce[T any](data []byte, into *T) bool {
	repeats, err := kubejson.UnmarshalStrict(data, into, kubejson.DisallowDuplicateFields)
	return err == nil && len(repeats) == 0
}

func TestErrorsGiveThePlaceButNotTheText(t *testing.T) {
	for pod, want := range map[string]string{
		`{"spec":{"priority":"hunter2"}}`:                                                                         "/request/object/spec/priority",
		`{"spec":{"nodeName":true}}`:                                                                              "is a boolean where text is needed",
		`{"spec":{"nodeName":12}}`:                                                                                "is a number where text is needed",
		`{"spec":{"containers":[{"resources":{"limits":{"cpu":"hunter2"}}}]}}`:                                    `/containers/0/resources/limits/cpu" is not a quantity`,
		`{"spec":{"containers":[{"resources":{"limits":{"cpu":"1e999999999"}}}]}}`:                                "exponent",
		`{"spec":{"volumes":[{"emptyDir":{"sizeLimit":"1e999999999"}}]}}`:                                         "exponent",
		`{"spec":{"ephemeralContainers":[{"env":[{"valueFrom":{"resourceFieldRef":{"divisor":1e999999999}}}]}]}}`: "exponent",
		`{"spec":hunter2}`: "malformed JSON",
		`{"spec":{"overhead":{"cpu":"` + strings.Repeat("9", 100) + `"}}}`: "longer than 64",
	} {
		_, err := review.Decode[corev1.Pod](reviewOf(pod))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAPatchGetsOnlyTheParentsThatTheJSONLacks(t *testing.T) {
	for container, want := range map[string]int{`{}`: 2, `{"resources":null}`: 2, `{"resources":{}}`: 1, `{"resources":{"claims":null,"invented":1}}`: 1} {
		t.Run(container, func(t *testing.T) {
			pod := []byte(`{"spec":{"containers":[` + container + `,{}]}}`)
			assert.Len(
				t,
				review.CompletePatch(
					pod,
					[]jsonpatch.Operation{jsonpatch.NewOperation("add", "/spec/containers/0/resources/limits", nil)},
				),
				want,
			)
		})
	}
}
