package pools_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/cluster/pools"
	"github.com/podtailor/podtailor/internal/testkit"
)

func TestWhichDaemonsStoppedCleanly(t *testing.T) {
	const spec = `
spec:
  containers: [{name: dind, volumeMounts: [{name: layers, mountPath: /var/lib/docker}]}]
  volumes: [{name: layers, persistentVolumeClaim: {claimName: podtailor-cache-0123-0}}]
`
	const clean, killed = "{terminated: {exitCode: 0}}", "{terminated: {exitCode: 137}}"
	for status, want := range map[string]bool{
		"state: " + clean:      true,
		"state: " + killed:     false,
		"state: {running: {}}": false,
		"state: " + clean + ", restartCount: 1, lastState: " + clean:  true,
		"state: " + clean + ", restartCount: 1, lastState: " + killed: false,
		"state: " + clean + ", restartCount: 2, lastState: " + clean:  false,
	} {
		pod := testkit.Object[corev1.Pod](t, spec+"status: {containerStatuses: [{name: dind, "+status+"}]}")
		assert.Equal(t, want, pools.UserOf(pod).Claims[0].StoppedCleanly, status)
	}
}
