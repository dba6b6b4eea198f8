package records_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/podtailor/podtailor/internal/cluster/records"
	"github.com/podtailor/podtailor/internal/testkit"
)

func stored(t *testing.T, name string) *appsv1.ControllerRevision {
	return testkit.Object[appsv1.ControllerRevision](
		t,
		string(testkit.Read(t, "internal/cluster/records/testdata/"+name)),
	)
}

func TestVersion1RecordsOpenWhole(t *testing.T) {
	deleted, err := records.Decode(stored(t, "v1-delete.yaml"))
	require.NoError(t, err)
	assert.Equal(
		t,
		"runner_profile.delete admin max_mem: 8Gi -> (unset), name: retired -> (unset)",
		deleted.Action+" "+deleted.User+" "+deleted.Summary(),
	)

	updated, err := records.Decode(stored(t, "v1-update.yaml"))
	require.NoError(t, err)
	assert.Equal(t, records.UnknownUser, updated.User, "it has two witnesses")
	want := testkit.Profile(t, `
name: heavy
max_mem: 16Gi
max_duration: 90m
containers: {dind: {default_cpu_request: 500m}}
tolerations: [{key: a, operator: Exists}]`).Values()
	want["secrets[TOKEN]"] = "(hidden)"
	assert.Equal(t, want, updated.Shown().Values())
	assert.Empty(t, updated.Revision, "it rests on what the secret refers to")
}

func TestALaterVersionIsNotMisread(t *testing.T) {
	object := stored(t, "v1-delete.yaml")
	object.Data.Raw = []byte(`{"version": 2}`)
	_, err := records.Decode(object)
	assert.ErrorContains(t, err, "upgrade podtailor")
}
