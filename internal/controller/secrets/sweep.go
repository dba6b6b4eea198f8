package secrets

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podtailor/podtailor/internal/cluster/kube"
)

// scopeKey is the key of the server's state that lists where copies may have been made.
const scopeKey = "secret-namespaces"

// sweepFormerScope deletes the copies in namespaces that have left --secret-namespaces.
// No watch covers those, so the list is remembered from one run to the next.
func (c *Controller) sweepFormerScope(ctx context.Context) {
	const retry = 5 * time.Second
	sweepAll := func(remembered string) (string, error) { return c.sweepRemembered(ctx, remembered) }
	for {
		err := c.api.updateState(ctx, scopeKey, sweepAll)
		if err == nil || ctx.Err() != nil {
			return
		}
		slog.Error("could not sweep former secret namespaces; retrying", "error", err)
		kube.Sleep(ctx, retry)
	}
}

// sweepRemembered sweeps each namespace of a comma-separated list that is no longer in the scope. It returns the list
// to remember next: the scope, and the namespaces that podtailor lacks the rights to sweep.
func (c *Controller) sweepRemembered(ctx context.Context, remembered string) (string, error) {
	keep := slices.Clone(c.scope)
	for _, former := range strings.FieldsFunc(remembered, func(r rune) bool { return r == ',' }) {
		if c.scope.Has(former) {
			continue
		}
		err := c.sweep(ctx, former)
		if apierrors.IsForbidden(err) {
			slog.Warn("secret copies may remain where podtailor no longer has rights; `podtailor doctor` lists them",
				"namespace", former)
			keep = append(keep, former)
		} else if err != nil {
			return "", err
		}
	}
	return strings.Join(keep, ","), nil
}

// sweep deletes the copies in a former namespace or, with "*", all that are outside the scope.
func (c *Controller) sweep(ctx context.Context, former string) error {
	strays, err := c.api.strays(ctx, former, c.scope)
	for i := range strays {
		failure := c.delete(ctx, &strays[i])
		err = errors.Join(err, failure)
	}
	return err
}
