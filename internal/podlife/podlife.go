// Package podlife says how a pod waited and how it ended, for pruning, explain and the collector.
package podlife

import corev1 "k8s.io/api/core/v1"

// WasOOMKilled reports whether a container ran out of memory. It ignores the exit code, since the container's first
// process may outlive the one that was killed, and exit with 0.
func WasOOMKilled(state corev1.ContainerState) bool {
	return state.Terminated != nil && state.Terminated.Reason == "OOMKilled"
}
