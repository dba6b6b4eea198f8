package history

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/cluster/records"
)

// memoryArchive is an archive in memory, which the replicas of a test share.
type memoryArchive struct {
	mu       sync.Mutex
	objects  map[string]*appsv1.ControllerRevision
	backlogs records.Backlogs
	events   []string
	// refused is a profile whose records cannot be created.
	refused string
}

var revisions = appsv1.Resource("controllerrevisions")

func (a *memoryArchive) get(_ context.Context, name string) (*appsv1.ControllerRevision, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.objects[name] == nil {
		return nil, apierrors.NewNotFound(revisions, name)
	}
	return a.objects[name].DeepCopy(), nil
}

func (a *memoryArchive) create(_ context.Context, object *appsv1.ControllerRevision) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.objects[object.Name] != nil {
		return apierrors.NewAlreadyExists(revisions, object.Name)
	}
	if object.Name == records.Name(a.refused, object.Revision) {
		return errors.New("refused")
	}
	a.objects[object.Name] = object.DeepCopy()
	a.objects[object.Name].CreationTimestamp = metav1.Now()
	return nil
}

func (a *memoryArchive) annotate(_ context.Context, name string, annotations map[string]string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.objects[name] == nil {
		return apierrors.NewNotFound(revisions, name)
	}
	a.objects[name].Annotations = labels.Merge(a.objects[name].Annotations, annotations)
	return nil
}

func (a *memoryArchive) delete(_ context.Context, name string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.objects, name)
	return nil
}

func (a *memoryArchive) eachName(_ context.Context, selector string, visit func(string, int64, time.Time)) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	wanted, err := labels.Parse(selector)
	if err != nil {
		return err
	}
	for name, object := range a.objects {
		if wanted.Matches(labels.Set(object.Labels)) {
			slug := name[len(kube.AppName+"-"):strings.LastIndex(name, "-")]
			visit(slug, object.Revision, object.CreationTimestamp.Time)
		}
	}
	return nil
}

func (a *memoryArchive) readBacklogs(context.Context) (records.Backlogs, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return maps.Clone(a.backlogs), nil
}

func (a *memoryArchive) updateBacklogs(_ context.Context, change func(records.Backlogs)) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	change(a.backlogs)
	return nil
}

func (a *memoryArchive) sealKey(context.Context) ([]byte, error) { return []byte("key"), nil }

func (a *memoryArchive) announce(_ context.Context, about corev1.ObjectReference, reason, message string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.events = append(a.events, reason+" on "+about.Kind+": "+message)
}

// refuse makes it fail to create a profile's records, or with "" no profile's.
func (a *memoryArchive) refuse(profile string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.refused = profile
}

// damage puts an unreadable object under a record's name.
func (a *memoryArchive) damage(profile string, number int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	name := records.Name(profile, number)
	a.objects[name] = &appsv1.ControllerRevision{ObjectMeta: metav1.ObjectMeta{Name: name}, Revision: number}
}
