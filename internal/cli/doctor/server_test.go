package doctor

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/podtailor/podtailor/internal/cluster/records"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/usage/ledger"
)

func deploymentWith(t *testing.T, argument string, ready int32) *appsv1.Deployment {
	text := "spec: {template: {spec: {containers: [{name: webhook, args: [" + argument + "]}]}}}"
	deployment := testkit.Object[appsv1.Deployment](t, text)
	deployment.Status.ReadyReplicas = ready
	return deployment
}

func TestFindingsOnReplicas(t *testing.T) {
	const look = "see `kubectl -n own describe pods` and `kubectl -n own logs deploy/podtailor`"
	for name, c := range map[string]struct {
		ready int32
		want  Finding
	}{
		"none is an error": {0, failed("no replica is ready", look)},
		"one is a risk": {
			1, warned("only one replica is ready, so losing it stops CI", "set replicas to 2 or more, or "+look),
		},
		"two are enough": {2, passed("2 replicas are ready")},
	} {
		t.Run(name, func(t *testing.T) {
			e := examOf(t)
			fine := e.judgeDeployment(deploymentWith(t, "--usage", c.ready))
			assert.Equal(t, []Finding{c.want}, outcome(e, fine))
			assert.True(t, e.settings.Usage, "later checks get the server's settings")
		})
	}
}

func TestABadFlagLeavesTheSettingsUnknown(t *testing.T) {
	e := &exam{}
	e.judgeDeployment(deploymentWith(t, "--usage=perhaps", 2))
	require.Len(t, e.findings, 1)
	assert.Equal(t, Error, e.findings[0].Status)
	assert.Contains(t, e.findings[0].Message, `"perhaps"`)
	assert.Nil(t, e.settings)
}

func TestOnlyAMissingObjectIsAFinding(t *testing.T) {
	e := examOf(t)
	found, err := e.reportIfMissing(errNoRight, "Service own/a")
	assert.False(t, found)
	assert.Equal(t, errNoRight, err)

	found, err = e.reportIfMissing(errNotFound, "Service own/b")
	assert.False(t, found)
	assert.NoError(t, err)
	assert.Equal(t, []Finding{failed("Service own/b does not exist", reinstall)}, e.findings)
}

func TestFindingsOnCertificates(t *testing.T) {
	const (
		day       = 24 * time.Hour
		untrusted = "the server's certificate or its CA has expired, or a webhook's caBundle does not trust it"
		unusable  = "a webhook has no usable caBundle, so the API server cannot call it"
	)
	// The bubble's clock starts at the year 2000, and these are valid for a year.
	var own, foreign []byte
	synctest.Test(t, func(t *testing.T) {
		var err error
		own, _, err = certutil.GenerateSelfSignedCertKey("podtailor", nil, nil)
		require.NoError(t, err)
		foreign, _, err = certutil.GenerateSelfSignedCertKey("other", nil, nil)
		require.NoError(t, err)
	})
	chain, err := certutil.ParseCertsPEM(own)
	require.NoError(t, err)
	stored := []namedCertificate{{chain[0], "the certificate"}}

	for name, c := range map[string]struct {
		secondBundle []byte
		left         time.Duration
		status       Status
		message      string
	}{
		"a week is enough":         {own, 7 * day, OK, "every webhook trusts the certificate, which is valid until 2000-12-30"},
		"less is a warning":        {own, 6 * day, Warning, "the certificate expires in 144h0m0s"},
		"it has expired":           {own, -day, Error, untrusted},
		"a webhook has another CA": {foreign, 30 * day, Error, untrusted},
		"a bundle is damaged":      {[]byte("junk"), 30 * day, Error, unusable},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				time.Sleep(time.Until(chain[0].NotAfter) - c.left)
				e := examOf(t)
				configs := []admissionv1.WebhookClientConfig{{CABundle: own}, {CABundle: c.secondBundle}}
				fine := e.judgeCertificates(configs, stored)
				findings := outcome(e, fine)
				require.Len(t, findings, 1)
				assert.Equal(t, c.status, findings[0].Status)
				assert.Equal(t, c.message, findings[0].Message)
			})
		})
	}
}

func TestTheCAThatExpiresFirstIsJudgedWhicheverWebhookHasIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Each is valid for a year.
		older, _, err := certutil.GenerateSelfSignedCertKey("podtailor", nil, nil)
		require.NoError(t, err)
		time.Sleep(360 * 24 * time.Hour)
		newer, _, err := certutil.GenerateSelfSignedCertKey("podtailor", nil, nil)
		require.NoError(t, err)

		for _, configs := range [][]admissionv1.WebhookClientConfig{
			{{CABundle: older}, {CABundle: newer}},
			{{CABundle: newer}, {CABundle: older}},
		} {
			e := examOf(t)
			e.judgeCertificates(configs, nil)
			require.Len(t, e.findings, 1)
			assert.Equal(t, "a CA expires in 119h0m0s", e.findings[0].Message)
		}
	})
}

func TestFindingsOnHistory(t *testing.T) {
	now := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC) // The bubble's clock starts here.
	old := now.Add(-time.Hour)
	for name, c := range map[string]struct {
		backlog records.Backlog
		want    string
	}{
		"a change may wait a little": {records.Backlog{Changes: 2, Oldest: now.Add(-records.TooLong), Seen: now}, ""},
		"it may not wait long": {
			records.Backlog{Changes: 2, Oldest: old, Seen: now},
			"2 profile changes are waiting to be recorded, the oldest since 1999-12-31T23:00:00Z",
		},
		"a replica stopped with changes": {
			records.Backlog{Changes: 2, Oldest: old, Seen: old},
			"a replica stopped with 2 profile changes unrecorded, the oldest from 1999-12-31T23:00:00Z",
		},
		"a replica stopped with none": {records.Backlog{Found: 3, Seen: old}, ""},
		"a replica is slow to catch up": {
			records.Backlog{Found: 3, Seen: now},
			"since a replica started, 3 profiles are waiting for their history to be brought up to date",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				e := examOf(t)
				e.judgeBacklog(c.backlog)
				require.Len(t, e.findings, min(1, len(c.want)))
				for _, finding := range e.findings {
					assert.Equal(t, Warning, finding.Status)
					assert.Equal(t, c.want, finding.Message)
				}
			})
		})
	}
}

func TestFindingsOnTheCollector(t *testing.T) {
	const readLog = "kubectl -n own logs deployment/podtailor-usage"
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	later := now.Add(time.Minute)
	for name, c := range map[string]struct {
		status     ledger.Status
		unreadable []error
		want       []Finding
	}{
		"it is at work": {ledger.Status{ValidUntil: later}, nil, nil},
		"it has a problem": {
			ledger.Status{ValidUntil: later, Problem: "cannot reach a node"}, nil,
			[]Finding{warned("the collector cannot reach a node", readLog)},
		},
		"a stopped collector's last problem is left out": {
			ledger.Status{ValidUntil: now.Add(-time.Minute), Problem: "cannot reach a node"}, nil,
			[]Finding{warned(ledger.ErrStale.Error()+", so sizing: auto gives the profiles' defaults", readLog)},
		},
		"it has noticed something": {
			ledger.Status{ValidUntil: later, Notices: []ledger.Notice{{Message: "this", Remedy: "do that"}}}, nil,
			[]Finding{warned("this", "do that")},
		},
		"a page is damaged": {
			ledger.Status{ValidUntil: later}, []error{errors.New("it is torn")},
			[]Finding{
				warned("it is torn, so its jobs get the profiles' defaults", "delete it, and they are learnt afresh"),
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := examOf(t)
			e.judgeLedger(c.status, c.unreadable, now)
			assert.Equal(t, c.want, e.findings)
		})
	}
}

func TestSizingWithoutACollector(t *testing.T) {
	const sized = `
- {name: a}
- {name: b, sizing: auto, max_cpu: 1, max_mem: 1Gi}
- {name: c, extends: b}`
	t.Run("is reported once", func(t *testing.T) {
		e := examWith(t, sized)
		e.judgeWithoutCollector()
		const message = `profile "b": sizing: auto has no effect, since no usage is collected`
		assert.Equal(t, []Finding{warned(message, "set the chart's usage.enabled")}, e.findings)
	})
	t.Run("is not assumed when the settings are unknown", func(t *testing.T) {
		e := examWith(t, sized)
		e.settings = nil
		_, err := e.checkUsage(t.Context())
		assert.Error(t, err)
		assert.Empty(t, e.findings)
	})
}

func TestARecordThatARestartWouldEmpty(t *testing.T) {
	for container, warnings := range map[string]int{
		"args: [collect]":                        1,
		"args: [collect, --database=/record.db]": 0,
		"env: [{name: PODTAILOR_POSTGRES_URL}]":  0,
	} {
		e := examOf(t)
		e.judgeDatabase(testkit.Object[corev1.PodSpec](t, "containers: [{"+container+"}]"))
		assert.Len(t, e.findings, warnings, container)
	}
}
