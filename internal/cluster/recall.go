package cluster

import (
	"context"
	"fmt"

	"k8s.io/client-go/kubernetes"

	"github.com/podtailor/podtailor/internal/cluster/records"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// recall gives a catalogue that was just loaded the last valid revisions of its invalid profiles, from history, so that
// they go on reserving what they did. It calls the API server only if some profile or source is invalid.
func recall(ctx context.Context, client kubernetes.Interface, namespace string, catalogue *profiles.Catalogue) error {
	var invalid []string
	for _, entry := range catalogue.Entries() {
		if entry.Profile == nil {
			invalid = append(invalid, entry.Name)
		}
	}
	selector := records.Selector(invalid...)
	const mostNamed = 100
	switch {
	case catalogue.MayHideProfiles() || len(invalid) > mostNamed:
		selector = records.All
	case len(invalid) == 0:
		return nil
	}
	lastValid, err := records.LastValid(ctx, client, namespace, selector)
	if err != nil {
		return fmt.Errorf("reading from history what the invalid profiles reserve: %w", err)
	}
	catalogue.Recall(lastValid)
	return nil
}
