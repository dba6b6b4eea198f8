// Package doctor checks an installation, and what its profiles depend on.
package doctor

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Status is how a check went.
type Status string

// The statuses.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Error   Status = "error"
)

// Finding is one result of a check.
type Finding struct {
	Check   string `json:"check"`
	Status  Status `json:"status"`
	Message string `json:"message"`
	Remedy  string `json:"remedy,omitempty"`
	// Profile is set if the finding is about one profile, which Message names.
	Profile string `json:"profile,omitempty"`

	// unplaced is Message without its file and line, if it has them.
	unplaced string
}

// exam is one run of doctor: what it has learnt of the cluster, and its findings so far. Each check method reads what
// it needs, and leaves the decisions to functions that call no API, most of them named judge. Both return the message
// to show if the check finds nothing.
type exam struct {
	cluster.Install
	podNamespace string

	// settings is nil if the server's Deployment could not be read.
	settings      *decide.Settings
	serverAccount string
	readyReplicas int32
	snapshot      *cluster.Snapshot
	blind         cluster.Blindspots
	namespaces    []corev1.Namespace
	// inUse holds the profiles that each namespace's pods name.
	inUse map[string]map[string]bool

	// check names the check that is running, for its findings.
	check    string
	findings []Finding
}

// Examine runs every check. It changes nothing in the cluster.
func Examine(ctx context.Context, install cluster.Install, podNamespace string) []Finding {
	e := &exam{Install: install, podNamespace: podNamespace, check: "cluster"}
	if err := e.survey(ctx); err != nil {
		const remedy = "check --kubeconfig and --context, and that you may list namespaces, pods and the profiles' ConfigMaps"
		e.report(Error, err.Error(), remedy)
		return e.findings
	}
	// The install check comes first, since it reads the settings that others use.
	e.run(ctx, "install", e.checkInstall)
	e.run(ctx, "certificates", e.checkCertificates)
	e.run(ctx, "order", e.checkOrder)
	e.run(ctx, "profiles", e.checkProfiles)
	e.run(ctx, "namespaces", e.checkNamespaces)
	e.run(ctx, "access", e.checkAccess)
	e.run(ctx, "secrets", e.checkSecrets)
	e.run(ctx, "references", e.checkReferences)
	e.run(ctx, "classes", e.checkClasses)
	e.run(ctx, "caches", e.checkCaches)
	e.run(ctx, "nodes", e.checkNodes)
	e.run(ctx, "history", e.checkHistory)
	e.run(ctx, "usage", e.checkUsage)
	e.run(ctx, "dry run", e.checkDryRun)
	return e.findings
}

// run runs one check. It adds a warning if the check could not finish, and an OK finding if it found nothing.
func (e *exam) run(ctx context.Context, name string, check func(context.Context) (fine string, err error)) {
	e.check = name
	before := len(e.findings)
	fine, err := check(ctx)
	if err != nil {
		e.report(Warning, "could not be checked: "+err.Error(), "run doctor as a user who may read this")
	} else if len(e.findings) == before {
		e.report(OK, fine, "")
	}
}

func (e *exam) report(status Status, message, remedy string) {
	e.reportOn("", status, message, remedy)
}

// reportOn reports a finding about one profile, which others may share.
func (e *exam) reportOn(profile string, status Status, message, remedy string) {
	found := Finding{Check: e.check, Status: status, Message: message, Remedy: remedy, Profile: profile}
	e.findings = append(e.findings, found)
}

func (e *exam) reportProblem(status Status, problem profiles.Problem) {
	e.report(status, problem.Cause, problem.Remedy)
}

// survey reads what many checks share: the profiles, the namespaces, and which profiles their pods name.
func (e *exam) survey(ctx context.Context) (err error) {
	e.snapshot, e.blind, err = e.Snapshot(ctx)
	if err != nil {
		return err
	}
	namespaces, err := e.Client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("listing namespaces: %w", err)
	}
	e.namespaces = namespaces.Items
	e.inUse = map[string]map[string]bool{}
	_, err = cluster.EachJobPod(ctx, e.Client, metav1.NamespaceAll, func(pod *corev1.Pod) {
		if e.inUse[pod.Namespace] == nil {
			e.inUse[pod.Namespace] = map[string]bool{}
		}
		e.inUse[pod.Namespace][pod.Labels[profiles.ProfileLabel]] = true
	})
	return err
}

// validProfiles returns the profiles that a pod can have, which are those that are valid and not abstract.
func (e *exam) validProfiles() []*profiles.Profile {
	var valid []*profiles.Profile
	for _, entry := range e.snapshot.Profiles.Entries() {
		if entry.Profile != nil && !entry.Profile.Abstract {
			valid = append(valid, entry.Profile)
		}
	}
	return valid
}

// runsNoJobs reports whether no pod of the namespace will come to podtailor.
func (e *exam) runsNoJobs(namespace *corev1.Namespace) bool {
	return decide.IsExempt(namespace.Name, e.Namespace) || namespace.DeletionTimestamp != nil
}

// namespacesAllowing returns the namespaces that can run jobs and in which the profile is allowed.
func (e *exam) namespacesAllowing(profile *profiles.Profile) []*corev1.Namespace {
	var allowing []*corev1.Namespace
	for i := range e.namespaces {
		if namespace := &e.namespaces[i]; !e.runsNoJobs(namespace) && profile.Allows(namespace.Name) {
			allowing = append(allowing, namespace)
		}
	}
	return allowing
}

// usersOf returns the namespaces where the profile is expected to work. They are those that it lists or, if it is
// allowed everywhere, the CI namespaces and those whose pods name it.
func (e *exam) usersOf(profile *profiles.Profile) []string {
	listsThem := len(profile.AllowedNamespaces) > 0 && !slices.Contains(profile.AllowedNamespaces, "*")
	var names []string
	for _, namespace := range e.namespacesAllowing(profile) {
		if listsThem || decide.IsCI(namespace) || e.inUse[namespace.Name][profile.Name] {
			names = append(names, namespace.Name)
		}
	}
	return names
}
