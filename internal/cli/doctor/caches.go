package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/podtailor/podtailor/internal/cluster/pools"
	"github.com/podtailor/podtailor/internal/usage/report"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// checkCaches checks that the server can make the claims of profiles' caches, and that none has been left behind.
func (e *exam) checkCaches(ctx context.Context) (string, error) {
	claims, err := pools.API{Client: e.Client}.List(ctx, metav1.NamespaceAll)
	if err != nil {
		return "", err
	}
	e.judgeClaims(claims, time.Now())
	lacksCaches := func(p *profiles.Profile) bool { return len(p.Caches) == 0 }
	withCaches := slices.DeleteFunc(e.validProfiles(), lacksCaches)
	if len(withCaches) == 0 {
		return "no profile has caches", nil
	}
	classes, err := e.Client.StorageV1().StorageClasses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	for _, profile := range withCaches {
		for i := range profile.Caches {
			e.judgeCacheClass(profile.Name, &profile.Caches[i], classes.Items)
		}
	}
	if e.settings == nil {
		return "the storage classes of caches exist, but the server's rights are not known", nil
	}
	for _, namespace := range e.judgeCacheScope(withCaches) {
		if err := e.checkCacheRights(ctx, namespace); err != nil {
			return "", err
		}
	}
	return "the server may make the claims of every cache, and has " + report.Count(len(claims), "claim"), nil
}

// judgeCacheScope reports the namespaces in which jobs go without their profile's caches, and returns the others.
func (e *exam) judgeCacheScope(withCaches []*profiles.Profile) []string {
	inScope := map[string]bool{}
	for _, profile := range withCaches {
		for _, namespace := range e.usersOf(profile) {
			if e.settings.CacheNamespaces.Has(namespace) {
				inScope[namespace] = true
				continue
			}
			message := fmt.Sprintf("profile %q has caches, but its jobs in namespace %q go without, "+
				"since the server has no rights there", profile.Name, namespace)
			e.reportOn(profile.Name, Error, message, "add the namespace to the chart's caches.namespaces")
		}
	}
	return slices.Sorted(maps.Keys(inScope))
}

// checkCacheRights asks the API server whether the server has the rights that the chart grants. They go with their
// namespace, if that is deleted and made again.
func (e *exam) checkCacheRights(ctx context.Context, namespace string) error {
	for _, action := range []authorizationv1.ResourceAttributes{
		{Namespace: namespace, Verb: "create", Resource: "persistentvolumeclaims"},
		{Namespace: namespace, Verb: "watch", Resource: "pods"},
	} {
		question := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:" + e.Namespace + ":" + e.serverAccount,
			ResourceAttributes: &action,
		}}
		answer, err := e.Client.AuthorizationV1().SubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		if !answer.Status.Allowed {
			message := fmt.Sprintf("jobs in namespace %q go without caches, since the server may not %s %s there",
				namespace, action.Verb, action.Resource)
			e.report(
				Error,
				message,
				"run `helm upgrade` again, which restores the Role and RoleBinding podtailor-caches",
			)
			return nil
		}
	}
	return nil
}

func (e *exam) judgeCacheClass(profile string, cache *profiles.Cache, classes []storagev1.StorageClass) {
	subject := fmt.Sprintf("profile %q: cache %q", profile, cache.Name)
	i := slices.IndexFunc(
		classes,
		func(class storagev1.StorageClass) bool { return pools.Serves(&class, cache.StorageClass) },
	)
	switch {
	case i < 0 && cache.StorageClass == "":
		message := subject + " has no storage_class, and the cluster has no default one, so its jobs go without"
		e.reportOn(profile, Error, message, "set the field, or mark a class as the default")
	case i < 0:
		message := fmt.Sprintf(
			"%s: StorageClass %q does not exist, so its jobs go without",
			subject,
			cache.StorageClass,
		)
		e.reportOn(profile, Error, message, "create it, or name one from `kubectl get storageclass`")
	case ptr.Deref(classes[i].ReclaimPolicy, "") == corev1.PersistentVolumeReclaimRetain:
		message := fmt.Sprintf(
			"%s: StorageClass %q retains its disks, so each volume that is discarded leaves one behind",
			subject,
			classes[i].Name,
		)
		e.reportOn(profile, Warning, message, "use a class with reclaimPolicy: Delete")
	case ptr.Deref(classes[i].VolumeBindingMode, "") == storagev1.VolumeBindingImmediate:
		message := fmt.Sprintf("%s: StorageClass %q makes a disk before its pod has a node, so maybe in a zone "+
			"where the job cannot run", subject, classes[i].Name)
		e.reportOn(profile, Warning, message, "use a class with volumeBindingMode: WaitForFirstConsumer")
	}
}

// judgeClaims reports the claims that the server will never lend or delete, by namespace.
func (e *exam) judgeClaims(claims []*pools.Claim, now time.Time) {
	// The leader needs seconds for a deletion, so a claim that is this long overdue is stuck.
	const overdue = 10 * time.Minute
	outside, stuck := map[string]int{}, map[string]int{}
	for _, claim := range claims {
		isDeleting := claim.DeletionTimestamp != nil
		cache, isGone := pools.CacheOf(claim.Pool, e.snapshot.Profiles)
		isUnwanted := isGone && !e.blind.Secrets || claim.WhyUnfit(cache, now.Add(-overdue)) != ""
		switch {
		case !claim.IsOurs:
			message := fmt.Sprintf("claim %s/%s has the label of a cache, but is not as podtailor makes them, "+
				"so it is never lent or deleted", claim.Namespace, claim.Name)
			e.report(Warning, message, fmt.Sprintf("kubectl -n %s delete pvc %s", claim.Namespace, claim.Name))
		case e.settings != nil && !e.settings.CacheNamespaces.Has(claim.Namespace):
			outside[claim.Namespace]++
		case isDeleting && now.Sub(claim.DeletionTimestamp.Time) > overdue,
			!isDeleting && !claim.IsLent && isUnwanted && now.Sub(claim.Since) > overdue:
			stuck[claim.Namespace]++
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(outside)) {
		message := fmt.Sprintf("namespace %q has %s left behind, since it is not in the chart's caches.namespaces",
			namespace, report.Count(outside[namespace], "cache claim"))
		e.report(Warning, message, fmt.Sprintf("kubectl -n %s delete pvc -l %s", namespace, pools.PoolLabel))
	}
	for _, namespace := range slices.Sorted(maps.Keys(stuck)) {
		message := fmt.Sprintf("namespace %q has %s left behind that the server should have deleted",
			namespace, report.Count(stuck[namespace], "cache claim"))
		e.report(
			Warning,
			message,
			"read the leading replica's log, and see `podtailor caches --pod-namespace "+namespace+"`",
		)
	}
}
