package doctor

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

var errUnreachable = apierrors.NewInternalError(errNoRight)

func TestWhichProfileIsTried(t *testing.T) {
	for name, c := range map[string]struct{ profiles, want string }{
		"the default one":          {"[{name: a}, {name: default}]", "default"},
		"or else the first":        {"[{name: a}, {name: b}]", "a"},
		"not one for elsewhere":    {"[{name: default, allowed_namespaces: [other]}, {name: z}]", "z"},
		"not an abstract one":      {"[{name: a, abstract: true}, {name: b}]", "b"},
		"not one for certain jobs": {"[{name: a, allowed_namespaces: [ci], allowed_jobs: [{requesters: [x]}]}, {name: b}]", "b"},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, examWith(t, c.profiles).profileToTry("ci").Name)
		})
	}
}

func TestNoPodIsTriedWithoutAnOpenProfile(t *testing.T) {
	e := examWith(t, "{name: p, allowed_namespaces: [other]}")
	_, err := e.checkDryRun(t.Context())
	require.NoError(t, err)
	want := warned(
		`no profile is open to any job in namespace "default", so no pod was tried`,
		"add a profile with no allowed_jobs, or give --pod-namespace",
	)
	assert.Equal(t, []Finding{want}, e.findings)
}

func TestTheProbeUsesAnAccountThatItsProfilePermits(t *testing.T) {
	for name, c := range map[string]struct{ accounts, want string }{
		"the default one if it may":   {"[builder, default]", ""},
		"else the first that is real": {"['ci-*', builder]", "builder"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := probePod(testkit.Profile(t, "allow: {service_accounts: "+c.accounts+"}"))
			assert.Equal(t, c.want, pod.Spec.ServiceAccountName)
			assert.Equal(t, "p", pod.Labels[profiles.ProfileLabel])
		})
	}
}

func TestFindingsOnTheDryRun(t *testing.T) {
	shaped := testkit.Pod(t, "{annotations: {"+profiles.AppliedAnnotation+": p@1}}", "{}")
	for name, c := range map[string]struct {
		pod     *corev1.Pod
		err     error
		status  Status
		message string
	}{
		"it is shaped":                {shaped, nil, OK, "a pod was shaped by p@1"},
		"the webhook is not called":   {&corev1.Pod{}, nil, Error, "a pod was admitted unshaped"},
		"it is refused":               {nil, errNoRight, Error, "a pod was refused: no right"},
		"the webhook is out of reach": {nil, errUnreachable, Error, "a pod failed: " + errUnreachable.Error()},
	} {
		t.Run(name, func(t *testing.T) {
			e := examOf(t)
			fine := e.judgeDryRun("a pod", c.pod, c.err)
			findings := outcome(e, fine)
			require.Len(t, findings, 1)
			assert.Equal(t, c.status, findings[0].Status)
			assert.Equal(t, c.message, findings[0].Message)
		})
	}
}

func TestWhenTheDryRunIsRepeated(t *testing.T) {
	for name, c := range map[string]struct {
		ready    int32
		err      error
		failsFor time.Duration
		wantWait time.Duration
		wantErr  error
	}{
		"until the Service leads to a replica": {1, errUnreachable, 2 * time.Second, 2 * time.Second, nil},
		"not for ever":                         {1, errUnreachable, time.Hour, serviceLag + time.Second/2, errUnreachable},
		"not if no replica is ready":           {0, errUnreachable, time.Hour, 0, errUnreachable},
		"not after a refusal":                  {1, errNoRight, time.Hour, 0, errNoRight},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				e := &exam{readyReplicas: c.ready}
				start := time.Now()
				_, err := e.tryPod(t.Context(), func() (*corev1.Pod, error) {
					if time.Since(start) < c.failsFor {
						return nil, c.err
					}
					return &corev1.Pod{}, nil
				})
				assert.Equal(t, c.wantErr, err)
				assert.Equal(t, c.wantWait, time.Since(start))
			})
		})
	}
}
