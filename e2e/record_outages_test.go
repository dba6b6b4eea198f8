package e2e_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/e2e/postgres"
	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/store"
)

var apiServerOnly = cluster.Options{APIServerOnly: true}

func TestTheRecordOutlastsItsCollector(t *testing.T) {
	r := startRecording(t, apiServerOnly)
	file := filepath.Join(t.TempDir(), "record.db")
	r.collect(serverBinary(), "--database", file)

	t.Log("kill -9")
	pods := r.running(3)
	endsBefore, endsUnseen, endsAfter := pods[0], pods[1], pods[2]
	r.awaitReading()
	r.end(endsBefore)
	r.awaitNote("still waiting or working: 2")
	r.collector.End(os.Kill)
	r.end(endsUnseen)
	r.admitted(r.pod("p", ""))
	time.Sleep(2 * time.Second) // Gaps are kept in whole seconds.
	r.collect(serverBinary(), "--database", file)
	r.end(endsAfter)
	record := r.awaitAll()
	for _, pod := range pods {
		assert.EqualValues(t, 100<<20, record[pod.Name].Rows[0].MemPeak, pod.Name)
	}
	assert.Contains(t, record[endsUnseen.Name].Cause, "it went while no collector was watching")
	r.awaitNote(`no collector ran for \d+s from`)

	t.Log("a rollout")
	old := r.collector
	pods = r.running(3)
	r.collect(serverBinary(), "--database", file)
	r.end(pods[0])
	r.eventually(func(c *assert.CollectT) { assert.Contains(c, r.collector.Log(), "another collector has it open") })
	require.NoError(t, old.Signal(syscall.SIGTERM))
	r.end(pods[1])
	<-old.Done()
	r.end(pods[2])
	r.awaitAll()
	_, stderr, _ := r.usage()
	assert.NotRegexp(t, "no collector ran for .*, for", stderr, "the two overlapped, so there is no second gap")

	t.Log("a paused API server")
	pods = r.running(4)
	r.end(pods[:2]...)
	r.whileTheAPIServerIsPaused(func() {
		time.Sleep(10 * time.Second)
		_, stderr, code := r.usage()
		assert.Zero(t, code, stderr)
	})
	r.end(pods[2:]...)
	r.awaitAll()

	t.Log("a damaged file")
	r.collector.End(syscall.SIGTERM)
	damaged := strings.Repeat("not a database ", 1000)
	require.NoError(t, os.WriteFile(file, []byte(damaged), 0o600))
	r.collect(serverBinary(), "--database", file)
	r.awaitFinding(`the database was damaged, and is set aside as .*record\.db\.damaged-`)
	kept, err := os.ReadFile(store.SQLite(file).Damaged()[0])
	require.NoError(t, err)
	assert.Equal(t, damaged, string(kept))
	r.awaitNote(`\d+ of the pods are partial`)
}

func (r *recording) whileTheAPIServerIsPaused(during func()) {
	isOurs := []string{"-P", strconv.Itoa(os.Getpid()), "-f", "--", "--cert-dir=" + r.Dir + " "}
	output, err := exec.Command(testkit.Tool(r.t, "pgrep"), isOurs...).Output()
	require.NoError(r.t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(output)))
	require.NoError(r.t, err)
	require.NoError(r.t, syscall.Kill(pid, syscall.SIGSTOP))
	defer func() { assert.NoError(r.t, syscall.Kill(pid, syscall.SIGCONT)) }()
	during()
}

func TestMovingToAPostgreSQLThatGoesAway(t *testing.T) {
	r := startRecording(t, apiServerOnly)
	server, err := postgres.Start(t.TempDir())
	if errors.Is(err, tools.ErrNoConda) {
		testkit.LeaveOut(t, err.Error())
	}
	require.NoError(t, err)
	defer func() { _ = server.Stop() }() // A test that fails may leave it stopped.
	address, err := server.NewDatabase()
	require.NoError(t, err)

	t.Log("the move")
	r.collect(serverBinary())
	r.end(r.running(3)...)
	before := r.awaitAll()
	backup, _, _ := r.usage("-o", "csv")
	r.collector.End(syscall.SIGTERM)
	r.apply(
		fmt.Sprintf(
			"{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: %s}, stringData: {url: %q}}",
			cluster.Namespace,
			address,
		),
	)
	r.helm(
		"upgrade",
		"{runnerProfiles: [{name: p}], usage: {enabled: true, kubeletInsecureTLS: true, postgres: {secret: db}}}",
	)
	r.collect(serverBinary())
	r.awaitNote("3 of the pods are partial")
	r.eventually(func(c *assert.CollectT) {
		restore := exec.Command(serverBinary(), "restore")
		restore.Env, restore.Stdin = []string{"PODTAILOR_POSTGRES_URL=" + address}, strings.NewReader(backup)
		output, _ := restore.CombinedOutput() // The output says how it went.
		assert.Equal(c, "Restored 3 pods.\n", string(output))
	})
	assert.Equal(t, before, r.awaitAll())

	t.Log("away for a minute")
	require.NoError(t, server.Stop())
	back := time.After(time.Minute)
	r.end(r.running(5)...)
	r.awaitLedger(8)
	r.awaitFinding("the collector cannot use the database")
	_, stderr, code := r.usage()
	assert.Equal(t, 1, code, "a report fails, and is not merely short")
	<-back
	require.NoError(t, server.Resume())
	r.awaitAll()
	assert.NotContains(t, strings.Join(r.Logs(), "")+stderr, server.Password)
}

// oldRecord returns a database with pods from ten days ago.
func oldRecord(t *testing.T, count int) string {
	file, began := filepath.Join(t.TempDir(), "record.db"), time.Now().AddDate(0, 0, -10).Truncate(time.Second)
	db, err := store.SQLite(file).Open(t.Context(), began)
	require.NoError(t, err)
	random := rand.New(rand.NewPCG(1, 1))
	var pods []*usage.Pod
	for i := range count {
		pods = append(pods, testkit.RecordedPod(random, began.Add(time.Duration(i)*time.Minute)))
	}
	require.NoError(t, errors.Join(db.Save(t.Context(), pods), db.Close()))
	return file
}

func TestTheRecordOnAFullDisk(t *testing.T) {
	if exec.Command("unshare", "--map-root-user", "--mount", "true").Run() != nil {
		testkit.LeaveOut(t, "it needs a mount namespace, for a small disk")
	}
	r := startRecording(t, apiServerOnly)
	// The disk has less room than the collector keeps free, so the file cannot grow.
	const old = 2000
	disk := t.TempDir()
	onDisk := r.script(
		fmt.Sprintf(
			`mount -t tmpfs -o size=12m disk %s; cp %s %[1]s; exec %[3]s "$@"`,
			disk,
			oldRecord(t, old),
			serverBinary(),
		),
	)
	r.collect(r.script(`exec unshare --map-root-user --mount `+onDisk+` "$@"`), "--database", disk+"/record.db")

	t.Log("no room at all")
	r.awaitNote("the record is complete since")
	filler := fmt.Sprintf("/proc/%d/root%s/filler", r.collector.Pid, disk)
	require.ErrorIs(t, os.WriteFile(filler, make([]byte, 12<<20), 0o600), syscall.ENOSPC)
	r.end(r.running(80)...)
	r.awaitLedger(80)
	r.awaitFinding("the collector cannot use the database.*enlarge the claim")
	r.awaitNote("the collector cannot write to its database")

	t.Log("the oldest go first")
	require.NoError(t, os.Remove(filler))
	r.awaitAll("--since", "1d")
	r.eventually(func(c *assert.CollectT) {
		left := r.exported(c, "--until", "1d")
		require.Less(c, len(left), old)
		require.Greater(c, len(left), old/2)
		assert.Equal(c, time.Duration(len(left)-1)*time.Minute, left[len(left)-1].Started.Sub(left[0].Started))
	})
}
