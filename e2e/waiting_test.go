package e2e_test

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// awaitLogs waits until the log of each running replica passes the check.
func (e *env) awaitLogs(check func(log string) error) {
	e.t.Helper()
	for _, replica := range e.replicas {
		e.await(func() error {
			if isClosed(replica.Done()) {
				return nil
			}
			return check(replica.Log())
		})
	}
}

// awaitCached waits until every replica has the object as it now stands, or knows that it is gone.
// It takes ConfigMaps, Secrets, Namespaces and LimitRanges, of which it needs only the name.
func (e *env) awaitCached(object client.Object) {
	e.t.Helper()
	kind, err := e.Objects.GroupVersionKindFor(object)
	require.NoError(e.t, err)
	prefix := fmt.Sprintf(
		`"msg":"cache updated","kind":%q,"namespace":%q,"name":%q,"resourceVersion":`,
		kind.Kind,
		object.GetNamespace(),
		object.GetName(),
	)
	e.awaitLogs(func(log string) error {
		live, version := object.DeepCopyObject().(client.Object), "deleted"
		if err := e.get(object.GetNamespace(), object.GetName(), live); err == nil {
			version = live.GetResourceVersion()
		} else if !apierrors.IsNotFound(err) {
			return err
		}
		if last := strings.LastIndex(
			log,
			prefix,
		); last < 0 ||
			!strings.HasPrefix(log[last+len(prefix):], `"`+version+`"`) {
			return fmt.Errorf("a replica does not have version %s of %s %s", version, kind.Kind, object.GetName())
		}
		return nil
	})
}

// awaitHistory waits until no replica has anything left to record of the ConfigMaps written so far.
// Each records them in order, so it is enough to see it get past one more.
func (e *env) awaitHistory() {
	e.t.Helper()
	done := regexp.MustCompile(
		`(?s)"history has the change","profile":"` + e.profile("") + `".*"history is up to date"`,
	)
	e.awaitLogs(func(log string) error {
		if !done.MatchString(log) {
			return fmt.Errorf("a replica has not logged %s", done)
		}
		return nil
	})
}
