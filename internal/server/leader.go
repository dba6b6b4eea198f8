package server

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/podtailor/podtailor/internal/cluster/kube"
)

// asLeader returns a task that runs the tasks whenever this replica holds the lease. It avoids the manager's own
// election, which exits the process on losing the lease, so that a slow API server would also take down a webhook.
func (s *server) asLeader(tasks []task) task {
	if !s.LeaderElect {
		return func(ctx context.Context) { runAll(ctx, tasks...) }
	}
	host, _ := os.Hostname() // It only makes the lease readable.
	var term sync.Mutex
	election := leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: s.Namespace, Name: kube.AppName},
			Client:     s.client.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())},
		},
		LeaseDuration:   15 * time.Second,
		RenewDeadline:   10 * time.Second,
		RetryPeriod:     2 * time.Second,
		ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(ctx context.Context) {
				term.Lock() // The last term's tasks may still be ending.
				defer term.Unlock()
				slog.Info("leading")
				runAll(ctx, tasks...)
				slog.Info("no longer leading")
			},
			OnStoppedLeading: func() {},
		},
	}
	return func(ctx context.Context) {
		for ctx.Err() == nil {
			leaderelection.RunOrDie(ctx, election)
		}
	}
}
