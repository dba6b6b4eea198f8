package pools_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/cluster/pools"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

func storedClaim(t *testing.T) *corev1.PersistentVolumeClaim {
	text := testkit.Read(t, "internal/cluster/pools/testdata/v1-claim.yaml")
	return testkit.Object[corev1.PersistentVolumeClaim](t, string(text))
}

func TestAClaimOfFormatVersion1IsRead(t *testing.T) {
	claim := pools.Read(storedClaim(t))
	assert.True(t, claim.IsOurs)
	assert.Equal(t, "the trusted refs of project web/shop", claim.Pool.String())
	assert.Equal(t, profiles.Duration(168*time.Hour), claim.Pool.MaxAge)
	assert.False(t, claim.IsLent)
	assert.Equal(t, 2, claim.Hits())
}

func TestAClaimThatOnlyLooksLikeOursIsNotOurs(t *testing.T) {
	for name, change := range map[string]func(*corev1.PersistentVolumeClaim){
		"another name":      func(c *corev1.PersistentVolumeClaim) { c.Name = "podtailor-cache-0123-0" },
		"a padded number":   func(c *corev1.PersistentVolumeClaim) { c.Name += "0" },
		"another namespace": func(c *corev1.PersistentVolumeClaim) { c.Namespace = "other" },
		"no state":          func(c *corev1.PersistentVolumeClaim) { delete(c.Annotations, "gocdnext.io/cache-state") },
		"an owner":          func(c *corev1.PersistentVolumeClaim) { c.OwnerReferences = []metav1.OwnerReference{{Kind: "Pod"}} },
		"a source":          func(c *corev1.PersistentVolumeClaim) { c.Spec.DataSource = &corev1.TypedLocalObjectReference{} },
	} {
		stored := storedClaim(t)
		change(stored)
		assert.False(t, pools.Read(stored).IsOurs, name)
	}
}
