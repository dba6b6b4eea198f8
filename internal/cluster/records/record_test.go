package records_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/podtailor/podtailor/internal/cluster/records"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

func stored(t *testing.T, name string) *appsv1.ControllerRevision {
	return testkit.Object[appsv1.ControllerRevision](t, string(testkit.Read(t, "internal/cluster/records/testdata/"+name)))
}

func TestVersion1RecordsOpenWhole(t *testing.T) {
	deleted, err := records.Decode(stored(t, "v1-delete.yaml"))
	require.NoError(t, err)
	assert.Equal(t, "runner_profile.delete admin max_mem: 8Gi -> (unset), name: retired -> (unset)", deleted.Action+" "+deleted.User+" "+deleted.Summary())

	updated, err := records.Decode(stored(t, "v1-update.yaml"))
	require.NoError(t, err)
	assert.Equal(t, records.UnknownUser, updated.User, "it has two witnesses")
	assert.Empty(t, profiles.DiffValues(updated.State.Values(), testkit.Profile(t, `
name: heavy
max_mem: 16Gi
max_duration: 90m
containers: {dind: {default_cpu_request: 500m}}
tolerations: [{key: a, operator: Exists}]
secrets: {TOKEN: {secret: s, key: k}}`).Values()))
}

func TestALaterVersionIsNotMisread(t *testing.T) {
	object := stored(t, "v1-delete.yaml")
	object.Data.Raw = []byte(`{"version": 2}`)
	_, err := records.Decode(object)
	assert.ErrorContains(t, err, "upgrade podtailor")
}
