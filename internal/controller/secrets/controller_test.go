package secrets

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/internal/testkit"
)

// site is a Controller with its caches and its API server in memory. The scope is the namespace ci.
type site struct {
	*testing.T
	controller *Controller

	current    *cluster.Snapshot
	namespaces map[string]*corev1.Namespace
	// cached is what the cache shows, and stored what a read of the API server finds.
	cached   []*corev1.Secret
	stored   *corev1.Secret
	unlisted bool
	// remembered is the state's list of namespaces.
	remembered string

	// calls holds lines such as "create ci/one", which name a copy by its profile. failures is keyed by them.
	calls    []string
	failures map[string]error
	written  *corev1.Secret
}

func onSites(t *testing.T, tests map[string]func(*site)) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &site{T: t, failures: map[string]error{}}
				s.namespaces = map[string]*corev1.Namespace{
					"ci":    testkit.Namespace(t, "{name: ci}"),
					"other": testkit.Namespace(t, "{name: other}"),
				}
				s.controller = &Controller{api: s, caches: s, ownNamespace: "own", scope: decide.Namespaces{"ci"}}
				s.setToken("first")
				test(s)
			})
		})
	}
}

// setToken sets the global secret that the profiles one and two both use.
func (s *site) setToken(value string) {
	s.current = &cluster.Snapshot{Globals: decide.Globals{"TOKEN": []byte(value)}, Profiles: testkit.Catalogue(s, `
- {name: one, allowed_namespaces: [ci], secrets: {A: "{{secret:TOKEN}}"}}
- {name: two, allowed_namespaces: [ci], secrets: {A: "{{secret:TOKEN}}"}}`)}
}

// addCopies puts up-to-date copies of both profiles in a namespace.
func (s *site) addCopies(namespace string) {
	for _, o := range originalsOf(s.current).valid {
		s.cached = append(s.cached, o.copyIn(namespace))
	}
}

func (s *site) reconcile() error { return s.controller.reconcile(s.Context(), "ci") }

func (s *site) snapshot() *cluster.Snapshot { return s.current }

func (s *site) allNamespaces() []*corev1.Namespace {
	return []*corev1.Namespace{s.namespaces["ci"], s.namespaces["other"]}
}

func (s *site) namespace(name string) *corev1.Namespace { return s.namespaces[name] }

func (s *site) copiesIn(namespace string) (copies []*corev1.Secret, listed bool) {
	for _, secret := range s.cached {
		if secret.Namespace == namespace {
			copies = append(copies, secret)
		}
	}
	return copies, !s.unlisted
}

func (s *site) call(line string) error {
	s.calls = append(s.calls, line)
	return s.failures[line]
}

func (s *site) write(verb string, secret *corev1.Secret) error {
	s.written = secret
	return s.call(verb + " " + secret.Namespace + "/" + secret.Labels[copyOfLabel])
}

func (s *site) get(context.Context, string, string) (*corev1.Secret, error) {
	return s.stored.DeepCopy(), nil
}

func (s *site) create(_ context.Context, secret *corev1.Secret) error {
	return s.write("create", secret)
}

func (s *site) update(_ context.Context, secret *corev1.Secret) error {
	return s.write("update", secret)
}

func (s *site) delete(_ context.Context, secret *corev1.Secret) error {
	return s.write("delete", secret)
}

func (s *site) strays(_ context.Context, where string, _ decide.Namespaces) (strays []corev1.Secret, err error) {
	copies, _ := s.copiesIn(where)
	for _, secret := range copies {
		strays = append(strays, *secret)
	}
	return strays, s.call("list " + where)
}

func (s *site) updateState(_ context.Context, _ string, change func(string) (string, error)) error {
	text, err := change(s.remembered)
	if err == nil {
		s.remembered = text
	}
	return err
}

func TestReconcilingANamespace(t *testing.T) {
	onSites(t, map[string]func(*site){
		"creates the missing copies": func(s *site) {
			require.NoError(s, s.reconcile())
			assert.Equal(s, []string{"create ci/one", "create ci/two"}, s.calls)
			assert.Equal(s, "first", string(s.written.Data["A"]))
		},
		"creates none until the namespace's Secrets are listed": func(s *site) {
			s.unlisted = true
			assert.ErrorContains(s, s.reconcile(), "not listed yet")
			assert.Empty(s, s.calls)
		},
		"goes on after a write that fails, and names that copy": func(s *site) {
			s.failures["create ci/one"] = errors.New("over quota")
			name := s.current.Profiles.Lookup("one").Profile.CopyName()
			assert.EqualError(s, s.reconcile(), "copy ci/"+name+": over quota")
			assert.Equal(s, []string{"create ci/one", "create ci/two"}, s.calls)
		},
		"writes nothing until a global secret changes": func(s *site) {
			s.addCopies("ci")
			s.stored = s.cached[0]
			require.NoError(s, s.reconcile())
			assert.Empty(s, s.calls)

			s.setToken("second")
			require.NoError(s, s.reconcile())
			assert.Equal(s, []string{"update ci/one", "update ci/two"}, s.calls)
			assert.Equal(s, "second", string(s.written.Data["A"]))
		},
		"repairs a copy, and keeps others' labels and annotations": func(s *site) {
			s.addCopies("ci")
			want := s.cached[0].DeepCopy()
			want.Labels["theirs"] = "label"
			want.Annotations["theirs"] = "annotation"
			s.cached[0].Data = nil
			s.stored = want.DeepCopy()
			s.stored.Data = map[string][]byte{"B": []byte("added")}
			require.NoError(s, s.reconcile())
			assert.Equal(s, want, s.written)
		},
		"leaves alone someone's Secret that has just taken a copy's name": func(s *site) {
			s.addCopies("ci")
			s.cached[0].Data = nil
			s.stored = s.cached[0].DeepCopy()
			s.stored.Type = corev1.SecretTypeOpaque
			require.EqualError(s, s.reconcile(), "copy ci/"+s.stored.Name+": someone else's Secret has taken its name")
			assert.Empty(s, s.calls)
		},
		"empties a namespace that is being deleted, and minds no copy that is gone or going": func(s *site) {
			s.addCopies("ci")
			s.namespaces["ci"].DeletionTimestamp = new(metav1.Now())
			s.cached[0].DeletionTimestamp = new(metav1.Now())
			s.failures["delete ci/two"] = apierrors.NewNotFound(corev1.Resource("secrets"), "two")
			require.NoError(s, s.reconcile())
			assert.Equal(s, []string{"delete ci/two"}, s.calls)
		},
		"is done only in the scope": func(s *site) {
			assert.Equal(s, []string{"ci"}, s.controller.namespacesInScope())
		},
	})
}

func TestSweepingTheFormerScope(t *testing.T) {
	onSites(t, map[string]func(*site){
		"deletes the copies only where the scope no longer reaches": func(s *site) {
			s.remembered = "ci,other"
			s.addCopies("ci")
			s.addCopies("other")
			s.controller.sweepFormerScope(s.Context())
			assert.Equal(s, []string{"list other", "delete other/one", "delete other/two"}, s.calls)
			assert.Equal(s, "ci", s.remembered)
		},
		"remembers a namespace where it has lost its rights": func(s *site) {
			s.remembered = "other"
			s.failures["list other"] = apierrors.NewForbidden(corev1.Resource("secrets"), "", errors.New("no Role"))
			s.controller.sweepFormerScope(s.Context())
			assert.Equal(s, "ci,other", s.remembered)
		},
		"retries any other failure every five seconds, and forgets nothing": func(s *site) {
			s.remembered = "other"
			s.failures["list other"] = errors.New("away")
			ctx, cancel := context.WithTimeout(s.Context(), 12*time.Second)
			defer cancel()
			s.controller.sweepFormerScope(ctx)
			assert.Len(s, s.calls, 4, "at 0, 5 and 10 s, and as the context ends")
			assert.Equal(s, "other", s.remembered)
		},
	})
}
