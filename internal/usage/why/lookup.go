package why

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/report"
)

// Reference names a pod in one of three ways: by its UID, by its job's URL, or by its name and perhaps its namespace.
type Reference struct {
	UID       string `json:"uid,omitempty"`
	URL       string `json:"url,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
}

const uidPattern = `[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`

var (
	wholeUID = regexp.MustCompile(`^` + uidPattern + `$`)
	pagePath = regexp.MustCompile(`/jobs/(` + uidPattern + `)$`)
)

// UIDInLink returns the UID that ends the link to a job's page, or "" for any other text.
func UIDInLink(link string) string {
	if found := pagePath.FindStringSubmatch(link); found != nil {
		return found[1]
	}
	return ""
}

// ParseReference reads POD, NAMESPACE/POD, a UID, a job's URL or the link to its page.
func ParseReference(text string) Reference {
	text = strings.TrimSpace(text)
	if strings.Contains(text, "://") {
		if uid := UIDInLink(text); uid != "" {
			return Reference{UID: uid}
		}
		return Reference{URL: text}
	}
	if wholeUID.MatchString(text) {
		return Reference{UID: text}
	}
	if namespace, name, hasNamespace := strings.Cut(text, "/"); hasNamespace {
		return Reference{Namespace: namespace, Name: name}
	}
	return Reference{Name: text}
}

// Record is where pods are looked up.
type Record interface {
	// Find returns the pods that the reference names, newest first.
	Find(ctx context.Context, reference Reference) ([]*usage.Pod, error)
	// RunsBefore returns up to count of the same job's earlier pods, oldest first.
	RunsBefore(ctx context.Context, pod *usage.Pod, count int) ([]*usage.Pod, error)
}

// RecentRuns is how many of a job's earlier runs an answer looks back on.
const RecentRuns = 20

// ErrNotFound is the error of a reference that names no pod.
var ErrNotFound = errors.New("no such pod is on record")

// Lookup answers for the pod that the reference names. Of several that share a URL, it takes the newest that has had
// trouble, and of several that share a name, the newest. costs may be nil.
func Lookup(ctx context.Context, record Record, costs *report.Costs, reference Reference) (*Answer, error) {
	pods, err := record.Find(ctx, reference)
	if err != nil {
		return nil, err
	}
	if len(pods) == 0 {
		return nil, ErrNotFound
	}
	chosen := pods[0]
	hasTrouble := func(pod *usage.Pod) bool { return inquireInto(Facts{Pod: pod}).diagnose().trouble != "" }
	if i := slices.IndexFunc(pods, hasTrouble); i >= 0 && reference.URL != "" {
		chosen = pods[i]
	}
	earlier, err := record.RunsBefore(ctx, chosen, RecentRuns)
	answer := Explain(Facts{Pod: chosen, Earlier: earlier, Costs: costs})
	if err != nil {
		answer.Details = append(answer.Details, "Its earlier runs cannot be read just now.")
	}
	for _, pod := range pods {
		if pod != chosen {
			answer.OtherPods = append(answer.OtherPods, pod.UID)
		}
	}
	return answer, nil
}
