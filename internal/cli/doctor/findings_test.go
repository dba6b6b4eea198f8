package doctor

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/podtailor/podtailor/internal/testkit"
)

var (
	errNotFound = apierrors.NewNotFound(schema.GroupResource{}, "")
	errNoRight  = errors.New("no right")
)

func passed(message string) Finding { return Finding{Status: OK, Message: message} }

func warned(message, remedy string) Finding {
	return Finding{Status: Warning, Message: message, Remedy: remedy}
}

func failed(message, remedy string) Finding {
	return Finding{Status: Error, Message: message, Remedy: remedy}
}

// examWith returns an exam of a cluster with these profiles, and namespaces with this metadata.
func examWith(t *testing.T, profiles string, namespaces ...string) *exam {
	e := examOf(t, namespaces...)
	e.snapshot.Profiles = testkit.Catalogue(t, profiles)
	return e
}

// outcome returns what the user sees of a check that has ended with the message fine.
func outcome(e *exam, fine string) []Finding {
	if len(e.findings) == 0 {
		return []Finding{passed(fine)}
	}
	return Grouped(e.findings)
}

func TestEachCheckGivesAtLeastOneFinding(t *testing.T) {
	e := examOf(t)
	e.run(t.Context(), "faulty", func(context.Context) (string, error) {
		e.report(Error, "it is broken", "mend it")
		return "all is well", nil
	})
	e.run(t.Context(), "sound", func(context.Context) (string, error) { return "all is well", nil })
	e.run(t.Context(), "unreadable", func(context.Context) (string, error) { return "all is well", errNoRight })
	assert.Equal(t, []Finding{
		{Check: "faulty", Status: Error, Message: "it is broken", Remedy: "mend it"},
		{Check: "sound", Status: OK, Message: "all is well"},
		{
			Check:   "unreadable",
			Status:  Warning,
			Message: "could not be checked: no right",
			Remedy:  "run doctor as a user who may read this",
		},
	}, e.findings)
}

func TestAFindingThatProfilesShareIsGivenOnce(t *testing.T) {
	e := examWith(t, `
- {name: base, abstract: true, node_selector: {pool: ci}}
- {name: a, extends: base}
- {name: b, node_selector: {pool: other}}
- {name: c, extends: base}`)
	e.judgeNodes(nil, nil)
	assert.Len(t, e.findings, 3, "JSON has one for each profile")
	grouped := Grouped(e.findings)
	require.Len(t, grouped, 2)
	assert.Contains(t, grouped[0].Message, "each of 2 profiles (a, c): node_selector: no node has pool=ci")
	assert.Contains(t, grouped[1].Message, `profile "b": node_selector: no node has pool=other`)
}
