package pools

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// User is the little that is kept of a pod. All but its name is left empty unless it names the claim of a cache.
type User struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	*Use
}

// Use is what a pod that names such claims shows of its use of them.
type Use struct {
	// Token is that of its loans. It is empty for a pod that admission did not lend them to.
	Token  string
	Claims []UsedClaim

	IsScheduled bool
	// IsMisplaced is set while only a volume's node or zone keeps it from being scheduled.
	IsMisplaced bool
	// MisplacedSince is when this replica first saw it so.
	MisplacedSince time.Time
	// HasFinished is set once its phase says so. MayRun is set for as long as its status shows a container that may
	// still run, or may yet start.
	HasFinished, MayRun bool
	HasRun              bool
	Ending              podlife.Ending
	// Grace is how long its containers may take to stop.
	Grace time.Duration

	// EndedAt is when this replica first saw it finished or gone. IsGone is set once it is, and WentUnseen if the watch
	// missed that.
	EndedAt            time.Time
	IsGone, WentUnseen bool
}

// UsedClaim is one claim that a pod names.
type UsedClaim struct {
	Name string
	// Pool is the claim's, by admission's note on the pod. It is kept only until the pod is scheduled.
	Pool *profiles.CachePool
	// StoppedCleanly is set if each container that mounts it has exited with 0, and never otherwise.
	StoppedCleanly bool
}

// DeepCopyObject lets an informer list pods. A User never changes, so it is its own copy.
func (u *User) DeepCopyObject() runtime.Object { return u }

// UserOf reduces a pod.
func UserOf(pod *corev1.Pod) *User {
	user := &User{ObjectMeta: metav1.ObjectMeta{
		Name:              pod.Name,
		Namespace:         pod.Namespace,
		UID:               pod.UID,
		ResourceVersion:   pod.ResourceVersion,
		CreationTimestamp: pod.CreationTimestamp,
	}}
	var claims []UsedClaim
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		if source := volume.PersistentVolumeClaim; source != nil &&
			strings.HasPrefix(source.ClaimName, profiles.CachePrefix) {
			claims = append(
				claims,
				UsedClaim{source.ClaimName, poolOf(pod, source.ClaimName), stoppedCleanly(pod, volume.Name)},
			)
		}
	}
	if claims == nil {
		return user
	}
	statuses := statusesOf(pod)
	isRunning := func(status corev1.ContainerStatus) bool { return status.State.Running != nil }
	hasRun := func(status corev1.ContainerStatus) bool { return isRunning(status) || status.State.Terminated != nil }
	user.Use = &Use{
		Token:       pod.Labels[profiles.CacheLoanLabel],
		Claims:      claims,
		IsScheduled: pod.Spec.NodeName != "",
		IsMisplaced: podlife.IsKeptByAVolume(pod),
		HasFinished: podlife.HasFinished(pod),
		Ending:      podlife.OutcomeOf(pod).Ending,
		Grace:       time.Duration(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0)) * time.Second,
	}
	user.HasRun = slices.ContainsFunc(statuses, hasRun) || user.Ending == podlife.EndedFinished
	// A pod that is being deleted is never given a node.
	isOver := user.HasFinished || !user.IsScheduled && pod.DeletionTimestamp != nil
	user.MayRun = !isOver || slices.ContainsFunc(statuses, isRunning)
	return user
}

func statusesOf(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// poolOf returns the pool of a claim that admission has lent to a pod which has no node yet, and otherwise nil.
func poolOf(pod *corev1.Pod, claim string) *profiles.CachePool {
	if pod.Spec.NodeName != "" ||
		runners.OwnersOf(pod).WroteAnnotation(profiles.CachesAnnotation) && len(pod.ManagedFields) > 0 {
		return nil
	}
	for _, loan := range mutate.LoansOf(pod) {
		if pool := loan.Pool; pool != nil && pool.Namespace == pod.Namespace &&
			pool.ClaimName(numberIn(claim)) == claim {
			return pool
		}
	}
	return nil
}

func stoppedCleanly(pod *corev1.Pod, volume string) bool {
	statuses := statusesOf(pod)
	for _, c := range runners.Containers(pod) {
		isClean := func(status corev1.ContainerStatus) bool {
			// Tekton stops a sidecar by changing its image, which counts as one restart.
			wasClean := status.RestartCount == 0 || status.RestartCount == 1 && exitedWith0(status.LastTerminationState)
			return status.Name == c.Name && wasClean && exitedWith0(status.State)
		}
		mountsIt := slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume })
		if mountsIt && !slices.ContainsFunc(statuses, isClean) {
			return false
		}
	}
	return true
}

func exitedWith0(state corev1.ContainerState) bool {
	return state.Terminated != nil && state.Terminated.ExitCode == 0
}

// Claim returns how the pod uses the claim of that name, which it must name.
func (u *Use) Claim(name string) UsedClaim {
	return u.Claims[slices.IndexFunc(u.Claims, func(claim UsedClaim) bool { return claim.Name == name })]
}

// afterForce is how long, beyond its grace period, a pod's containers are given to stop once its status can no longer
// show that. A kubelet that is in touch needs a few seconds.
const afterForce = time.Minute

// IsActive reports whether the pod's containers may be running at the time now, or may yet start.
func (u *Use) IsActive(now time.Time) bool {
	switch {
	case !u.MayRun || u.IsGone && !u.IsScheduled && !u.WentUnseen:
		return false
	case u.EndedAt.IsZero():
		return true
	}
	return now.Sub(u.EndedAt) < u.Grace+afterForce
}
