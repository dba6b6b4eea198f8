package e2e_test

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/testkit"
)

var (
	// starting is held for reading while a cluster starts, so that the clean-up can wait for those.
	starting sync.RWMutex
	// clusters has every *cluster.Cluster that was started as a key.
	clusters sync.Map
)

func startCluster(ctx context.Context, options cluster.Options) (*cluster.Cluster, error) {
	starting.RLock()
	defer starting.RUnlock()
	c, err := cluster.Start(ctx, options)
	if err == nil {
		clusters.Store(c, true)
	}
	return c, err
}

// A control plane's programs have process groups of their own, so Ctrl-C does not reach them.
func cleanUpOnInterrupt() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	<-signals
	starting.Lock()
	for c := range clusters.Range {
		if err := c.(*cluster.Cluster).Stop(); err != nil {
			log.Print(err)
		}
	}
	if err := os.RemoveAll(binaries); err != nil {
		log.Print(err)
	}
	log.Fatal("interrupted")
}

func TestCtrlCLeavesNoControlPlane(t *testing.T) {
	const hold = "HOLD_CLUSTER"
	if os.Getenv(hold) != "" {
		fmt.Println(onOwn(t, cluster.Options{}).Dir)
		select {}
	}
	testkit.InTurn(t)
	holder := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	holder.Env = append(os.Environ(), hold+"=1")
	output, err := holder.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, holder.Start())
	line, err := bufio.NewReader(output).ReadString('\n')
	dir := strings.TrimSpace(line)
	assert.NoError(t, err)
	assert.ErrorContains(t, testkit.Leftovers(dir), "folder")

	require.NoError(t, holder.Process.Signal(os.Interrupt))
	assert.EqualError(t, holder.Wait(), "exit status 1")
	assert.NoError(t, testkit.Leftovers(dir))
}
