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
}

type exam struct {
	cluster.Install
	podNamespace string

	// settings is nil if the server's Deployment could not be read.
	settings      *decide.Settings
	readyReplicas int32
	snapshot      *cluster.Snapshot
	sawSecrets    bool
	namespaces    []corev1.Namespace
	// inUse holds the profiles that each namespace's pods name.
	inUse map[string]map[string]bool

	check    string
	findings []Finding
}

// Examine runs every check. It changes nothing in the cluster.
func Examine(ctx context.Context, install cluster.Install, podNamespace string) []Finding {
	e := &exam{Install: install, podNamespace: podNamespace, check: "cluster"}
	if err := e.survey(ctx); err != nil {
		e.report(
			Error,
			err.Error(),
			"check --kubeconfig and --context, and that you may list namespaces, pods and the profiles' ConfigMaps",
		)
		return e.findings
	}
	for _, check := range []struct {
		name string
		run  func(context.Context) (fine string, err error)
	}{
		{"install", e.checkInstall}, {"certificates", e.checkCertificates}, {"order", e.checkOrder},
		{"profiles", e.checkProfiles}, {"namespaces", e.checkNamespaces},
		{"access", e.checkAccess}, {"secrets", e.checkSecrets}, {"references", e.checkReferences}, {"classes", e.checkClasses}, {"nodes", e.checkNodes},
		{"history", e.checkHistory}, {"usage", e.checkUsage}, {"dry run", e.checkDryRun},
	} {
		e.check = check.name
		before := len(e.findings)
		if fine, err := check.run(ctx); err != nil {
			e.report(Warning, "could not be checked: "+err.Error(), "run doctor as a user who may read this")
		} else if len(e.findings) == before {
			e.report(OK, fine, "")
		}
	}
	return e.findings
}

func (e *exam) report(status Status, message, remedy string) {
	e.findings = append(e.findings, Finding{e.check, status, message, remedy})
}

func (e *exam) reportProblem(status Status, problem profiles.Problem) {
	e.report(status, problem.Cause, problem.Remedy)
}

func (e *exam) survey(ctx context.Context) (err error) {
	e.snapshot, e.sawSecrets, err = e.Snapshot(ctx)
	if err != nil {
		return err
	}
	namespaces, err := e.Client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("listing namespaces: %w", err)
	}
	e.namespaces, e.inUse = namespaces.Items, map[string]map[string]bool{}
	_, err = cluster.EachJobPod(ctx, e.Client, metav1.NamespaceAll, func(pod *corev1.Pod) {
		if e.inUse[pod.Namespace] == nil {
			e.inUse[pod.Namespace] = map[string]bool{}
		}
		e.inUse[pod.Namespace][pod.Labels[profiles.ProfileLabel]] = true
	})
	return err
}

// validProfiles returns those that a pod can have.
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

// usersOf returns the namespaces where the profile is expected to work: those
// that it lists, and of the others, CI namespaces and those whose pods name it.
func (e *exam) usersOf(profile *profiles.Profile) []string {
	var names []string
	for i := range e.namespaces {
		namespace := &e.namespaces[i]
		listed := len(profile.AllowedNamespaces) > 0 && !slices.Contains(profile.AllowedNamespaces, "*")
		if !e.runsNoJobs(namespace) && profile.Allows(namespace.Name) &&
			(listed || decide.IsCI(namespace) || e.inUse[namespace.Name][profile.Name]) {
			names = append(names, namespace.Name)
		}
	}
	return names
}
