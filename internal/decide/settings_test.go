package decide_test

import (
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/decide"
)

func parse(args ...string) (decide.Settings, error) {
	var settings decide.Settings
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	settings.AddFlags(flags)
	return settings, flags.Parse(args)
}

func TestTheBaselinesFlags(t *testing.T) {
	t.Run("take both forms", func(t *testing.T) {
		settings, err := parse(
			"--job-node-selector=a=b",
			`--job-node-selector={"spot": true}`,
			"--job-node-selector=",
			"--job-tolerations=",
			"--job-tolerations=[]",
			"--job-tolerations=ci=yes:NoSchedule,any",
			`--job-tolerations=[{"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 5}]`,
		)
		require.NoError(t, err)
		assert.Equal(t, map[string]string{"a": "b", "spot": "true"}, settings.Baseline.NodeSelector)
		assert.Equal(t, []corev1.Toleration{
			{Key: "ci", Operator: "Equal", Value: "yes", Effect: "NoSchedule"}, {Key: "any", Operator: "Exists"},
			{Operator: "Exists", Effect: "NoExecute", TolerationSeconds: new(int64(5))},
		}, settings.Baseline.Tolerations)
	})
	for arg, want := range map[string]string{
		"--job-node-selector=a":             "write key=value",
		`--job-node-selector={"a b": "c"}`:  "is not a label key",
		`--job-node-selector={"a": `:        "not valid YAML",
		"--job-tolerations=a:Sometimes":     "tolerations[0].effect: the value must be NoSchedule",
		`--job-tolerations=[{"keys": "a"}]`: "did you mean key?",
		"--secret-namespaces=ci-*":          "RBAC has no globs",
	} {
		t.Run("refuse "+arg, func(t *testing.T) {
			_, err := parse(arg)
			assert.ErrorContains(t, err, want)
		})
	}
}
