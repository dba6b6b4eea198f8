package records

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Read returns a profile's records, oldest first. If one is unreadable, it returns the rest along with an error.
func Read(ctx context.Context, client kubernetes.Interface, namespace, profile string) ([]*Record, error) {
	var records []*Record
	var unreadable error
	var highest int64
	keep := func(object *appsv1.ControllerRevision) {
		record, err := Decode(object)
		if err != nil {
			unreadable = err
			return
		}
		records = append(records, record)
		highest = max(highest, record.Number)
	}
	revisions := client.AppsV1().ControllerRevisions(namespace)
	_, err := kube.Each(ctx, revisions.List, metav1.ListOptions{LabelSelector: Selector(profile)}, keep)
	// Look past the listing by name. If the newest record has lost its label, no later one would show the gap.
	for number := highest + 1; err == nil; number++ {
		object, missing := revisions.Get(ctx, Name(profile, number), metav1.GetOptions{})
		if apierrors.IsNotFound(missing) || apierrors.IsForbidden(missing) {
			break
		}
		err = missing
		if err == nil && object.Labels[profileLabel] != profile {
			keep(object)
		}
	}
	slices.SortFunc(records, func(a, b *Record) int { return cmp.Compare(a.Number, b.Number) })
	return records, cmp.Or(err, unreadable)
}

// All selects every record.
const All = profileLabel

// Selector selects the records of the named profiles.
func Selector(names ...string) string { return profileLabel + " in (" + strings.Join(names, ",") + ")" }

// LastValid returns the last valid revision of each selected profile, unless the profile was deleted after that.
func LastValid(
	ctx context.Context,
	client kubernetes.Interface,
	namespace, selector string,
) ([]*profiles.Profile, error) {
	type revision struct {
		number  int64
		profile *profiles.Profile
	}
	newest := map[string]revision{}
	keep := func(object *appsv1.ControllerRevision) {
		// A record that cannot be read is passed over here. doctor and history report it.
		record, err := Decode(object)
		if err == nil && !record.Invalid && record.Number > newest[record.Profile].number {
			newest[record.Profile] = revision{record.Number, record.Shown()}
		}
	}
	options := metav1.ListOptions{LabelSelector: selector, Limit: 100}
	if _, err := kube.Each(ctx, client.AppsV1().ControllerRevisions(namespace).List, options, keep); err != nil {
		return nil, err
	}
	var found []*profiles.Profile
	for _, last := range newest {
		if last.profile != nil {
			found = append(found, last.profile)
		}
	}
	return found, nil
}

// recordName matches what NameBySlug returns, and captures the slug and the number.
var recordName = regexp.MustCompile(`^` + kube.AppName + `-(.+-[0-9a-f]{10})-([1-9]\d{0,11})$`)

// EachName visits the records by their names alone. With no selector, that includes any that has lost its label.
func EachName(
	ctx context.Context,
	client metadata.Interface,
	namespace, selector string,
	visit func(slug string, number int64, created time.Time),
) error {
	const pageSize = 500
	list := client.Resource(appsv1.SchemeGroupVersion.WithResource("controllerrevisions")).Namespace(namespace).List
	visitRecord := func(object *metav1.PartialObjectMetadata) {
		if parts := recordName.FindStringSubmatch(object.Name); parts != nil {
			number, _ := strconv.ParseInt(parts[2], 10, 64) // It has at most twelve digits.
			visit(parts[1], number, object.CreationTimestamp.Time)
		}
	}
	_, err := kube.Each(ctx, list, metav1.ListOptions{LabelSelector: selector, Limit: pageSize}, visitRecord)
	return err
}
