package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/podtailor/podtailor/internal/cli/files"
	"github.com/podtailor/podtailor/internal/cli/order"
	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// change is what diff compares, and where it may learn more.
type change struct {
	before, after *files.Set
	paths         [2]string
	// beside holds the manifests that were given with the pods.
	beside []profiles.Manifest
	// install is nil without --cluster-pods.
	install *cluster.Install
}

// effects finds what the change will break or free, whether or not a pod is running.
func (c change) effects(ctx context.Context) (effects profiles.Faults) {
	warn := func(message string) { effects = append(effects, profiles.Fault{Message: message, Warning: true}) }
	before, after := c.before.Profiles, c.after.Profiles

	namespaces, err := c.namespaces(ctx)
	if err != nil {
		warn("the namespaces' default profiles were not all checked: " + err.Error())
	}
	for _, lost := range decide.LostDefaults(namespaces, before, after) {
		effects = append(effects, profiles.Fault{Message: lost.Error(), Warning: lost.Warning})
	}
	effects = append(effects, order.Check(before, after, c.paths)...)

	recent, err := c.recentlyUsed(ctx)
	if err != nil {
		warn("the last use of the removed profiles was not checked: " + err.Error())
	}
	for _, notice := range slices.Concat(recent, decide.ReservationNotices(before, after), emptiedCaches(before, after)) {
		warn(notice)
	}
	return effects
}

// namespaces returns those of NEW, and the others that the pods' paths or the cluster have.
func (c change) namespaces(ctx context.Context) (changes []decide.NamespaceChange, err error) {
	stored := map[string]*corev1.Namespace{}
	if c.install != nil {
		var live *corev1.NamespaceList
		live, err = c.install.Client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
		for i := 0; err == nil && i < len(live.Items); i++ {
			stored[live.Items[i].Name] = &live.Items[i]
		}
	}
	beside, besideErr := namespacesIn(c.beside)
	previous, _ := namespacesIn(c.before.Manifests) // The change may be what mends OLD.
	written, writtenErr := namespacesIn(c.after.Manifests)
	maps.Copy(stored, beside)
	for name, manifest := range written {
		after := applied(manifest, previous[name], stored[name])
		before := cmp.Or(stored[name], previous[name], after)
		changes = append(changes, decide.NamespaceChange{Before: before, After: after})
	}
	for name, namespace := range stored {
		if written[name] == nil {
			changes = append(changes, decide.NamespaceChange{Before: namespace, After: namespace})
		}
	}
	return changes, errors.Join(err, besideErr, writtenErr)
}

// namespacesIn returns the namespaces among the manifests by name, with an error if some could not be read.
func namespacesIn(manifests []profiles.Manifest) (map[string]*corev1.Namespace, error) {
	byName := map[string]*corev1.Namespace{}
	found, faults := files.OfKind[corev1.Namespace](manifests, "Namespace")
	for _, one := range found {
		byName[one.Object.Name] = one.Object
	}
	if len(faults) > 0 {
		return byName, errors.New(faults.String())
	}
	return byName, nil
}

// applied returns a namespace once its manifest has been applied. That drops the keys of the previous manifest, and
// leaves alone those that somebody else has set. previous and stored may be nil.
func applied(manifest, previous, stored *corev1.Namespace) *corev1.Namespace {
	previous, stored = cmp.Or(previous, &corev1.Namespace{}), cmp.Or(stored, &corev1.Namespace{})
	apply := func(stored, previous, given map[string]string) map[string]string {
		kept := maps.Clone(stored)
		for key := range previous {
			delete(kept, key)
		}
		return labels.Merge(kept, given)
	}
	result := &corev1.Namespace{}
	result.Name = manifest.Name
	result.Labels = apply(stored.Labels, previous.Labels, manifest.Labels)
	result.Annotations = apply(stored.Annotations, previous.Annotations, manifest.Annotations)
	return result
}

// recentlyUsed words a warning for each profile that pods can no longer name, though one did in the last week.
func (c change) recentlyUsed(ctx context.Context) (warnings []string, err error) {
	const week = 7 * 24 * time.Hour
	var retired []string
	for _, was := range c.before.Profiles.Entries() {
		if isUsable(was) && !isUsable(c.after.Profiles.Lookup(was.Name)) {
			retired = append(retired, was.Name)
		}
	}
	if c.install == nil || len(retired) == 0 {
		return nil, nil
	}
	uses, err := cluster.ReadLastUse(ctx, c.install.State())
	for _, name := range retired {
		if age := time.Since(uses.Profiles[name]); age < week {
			warnings = append(warnings, fmt.Sprintf(
				"profile %q was used %s ago, and pods that name it will be refused; keep it with deprecated until it is unused",
				name,
				duration.HumanDuration(max(0, age)),
			))
		}
	}
	return warnings, err
}

// isUsable reports whether there is a profile that a pod may name.
func isUsable(entry *profiles.Entry) bool {
	return entry != nil && entry.Profile != nil && !entry.Profile.Abstract
}
