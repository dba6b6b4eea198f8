package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWhichNamesAnOwnerGives(t *testing.T) {
	for kind, names := range map[string]map[string]bool{
		"StatefulSet": {"runner-0": true, "runner-12": true, "runner-x7k2p": false, "runner-abc-project-1": false},
		"DaemonSet":   {"runner-x7k2p": true, "runner-0": false, "runner-abc-project-1": false, "other-x7k2p": false},
	} {
		for name, want := range names {
			assert.Equal(
				t,
				want,
				isNamedBy(&metav1.OwnerReference{Kind: kind, Name: "runner"}, name),
				"%s %s",
				kind,
				name,
			)
		}
	}
}
