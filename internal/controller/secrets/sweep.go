package secrets

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/cluster/kube"
)

// scopeKey is the key of the server's state that lists where copies may have been made.
const scopeKey = "secret-namespaces"

// sweepFormerScope deletes the copies in namespaces that have left --secret-namespaces.
// No watch covers those, so the list is remembered from one run to the next.
func (c *Controller) sweepFormerScope(ctx context.Context) {
	const retry = 5 * time.Second
	for {
		err := c.state.Update(ctx, scopeKey, func(remembered string) (string, error) {
			keep := slices.Clone(c.scope)
			for _, former := range strings.FieldsFunc(remembered, func(r rune) bool { return r == ',' }) {
				if c.scope.Has(former) {
					continue
				}
				if err := c.sweep(ctx, former); apierrors.IsForbidden(err) {
					slog.Warn(
						"secret copies may remain where podtailor no longer has rights; `podtailor doctor` lists them",
						"namespace",
						former,
					)
					keep = append(keep, former)
				} else if err != nil {
					return "", err
				}
			}
			return strings.Join(keep, ","), nil
		})
		if err == nil || ctx.Err() != nil {
			return
		}
		slog.Error("could not sweep former secret namespaces; retrying", "error", err)
		kube.Sleep(ctx, retry)
	}
}

func (c *Controller) sweep(ctx context.Context, former string) error {
	strays, err := cluster.Strays(ctx, c.client, former, c.scope)
	for i := range strays {
		err = errors.Join(err, c.delete(ctx, &strays[i]))
	}
	return err
}
