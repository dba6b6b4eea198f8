package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/testkit/heavy"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// inheritance times pod creation under a profile that inherits all its fields, and then an edit of a parent with many
// descendants.
func (b *bench) inheritance(ctx context.Context) error {
	const heir = "heir"
	text := "[{name: middle, extends: " + profile().Name + "}, {name: heir, extends: middle}]"
	if err := b.Objects.Create(ctx, profileObject(heir, text)); err != nil {
		return err
	}
	if err := b.compareProfiles(ctx, heir, 1.03, `"heir@`); err != nil {
		return err
	}
	c, err := b.startCluster(ctx)
	if err == nil {
		err = errors.Join(c.Install(ctx, c.Service.Port()), c.AddNamespace(ctx, metav1.ObjectMeta{Name: podtailor}))
	}
	if err != nil {
		return err
	}
	const teams = 50
	err = errors.Join(c.Objects.Create(ctx, parentAt(0)), repeat(clients, teams, func(team int) error {
		name := "team-" + strconv.Itoa(team)
		// Each descendant adds a variable and a toleration, so that it cannot share those of its parent in memory.
		line := "- {name: " + name + "-%d, extends: parent, env: {TEAM: a}, tolerations: [{key: team}]}\n"
		return c.Objects.Create(ctx, profileObject(name, heavy.Lines(manyProfiles/teams, line)))
	}))
	if err != nil {
		return err
	}
	fmt.Printf("\nA parent with %d descendants\n", manyProfiles)
	return editParent(ctx, c, "team-49-99")
}

// parentAt returns the parent profile after that many edits. Each edit changes its default image.
func parentAt(edit int) *corev1.ConfigMap {
	text := strings.Replace(profileText, "gradle-heavy", "parent", 1)
	return profileObject("parent", text+"default_image: edit-"+strconv.Itoa(edit)+"\n")
}

// editParent measures how soon an edit of the parent reaches a pod of the descendant.
func editParent(ctx context.Context, c *cluster.Cluster, descendant string) error {
	ours, replica, err := startPodtailor(ctx, c)
	if err != nil {
		return err
	}
	defer ours.End(os.Kill)
	awaitEdit := func(edit int) error {
		return cluster.Await(ctx, time.Minute, func() error {
			pod := &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{
					Name:      "job",
					Namespace: podtailor,
					Labels:    map[string]string{profiles.ProfileLabel: descendant},
				},
				Spec: corev1.PodSpec{
					Containers: []corev1.Container{{Name: "job", Image: profiles.PlaceholderImage}},
				},
			}
			if err := c.Objects.Create(ctx, pod, client.DryRunAll); err != nil {
				return err
			}
			if pod.Spec.Containers[0].Image != "edit-"+strconv.Itoa(edit) {
				return errors.New("the edit is not live")
			}
			return nil
		})
	}
	if err := errors.Join(awaitEdit(0), awaitHistory(ctx, replica)); err != nil {
		return err
	}
	// The later edits come while history is still busy with the first.
	var slowest time.Duration
	for edit := 1; edit <= 3; edit++ {
		start := time.Now()
		if err := errors.Join(c.Objects.Update(ctx, parentAt(edit)), awaitEdit(edit)); err != nil {
			return err
		}
		slowest = max(slowest, time.Since(start))
	}
	atMost("seconds from sending an edit until a pod has it, the slowest of three in a row", slowest.Seconds(), 2)
	return errors.Join(awaitHistory(ctx, replica), withinChartsLimit(ctx, c, ours))
}
