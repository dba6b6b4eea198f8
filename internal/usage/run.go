// Package usage is the record of what jobs reserved and used. It has only the record's types, and plain functions of
// them. The packages beneath it collect runs, keep them, size jobs from them and report on them.
package usage

import (
	"cmp"
	"crypto/sha256"
	"hash/crc32"
	"time"

	"github.com/podtailor/podtailor/pkg/runners"
)

// Job identifies one container of a job that recurs. Runs with the same Job are sized together.
type Job struct {
	Namespace string `json:"namespace,omitempty"`
	Profile   string `json:"profile,omitempty"`
	Project   string `json:"project,omitempty"`
	// Name is empty if the runner names no job. Container is then a role, unless the containers run in turn.
	Name      string `json:"job,omitempty"`
	Container string `json:"container,omitempty"`
}

// JobsOf returns the Job of each of the layout's containers.
func JobsOf(namespace, profile string, layout *runners.Layout) []Job {
	recurring := layout.Recurring()
	jobs := make([]Job, len(layout.Containers))
	for i, c := range layout.Containers {
		jobs[i] = Job{namespace, profile, recurring.Project, recurring.Job, string(c.Role)}
		// Steps that run in turn stay apart, since it is the largest that counts.
		if recurring.Job != "" || layout.RunsInTurn() {
			jobs[i].Container = layout.StepName(c)
		}
	}
	return jobs
}

// SerialOf returns the Serial of a pod's container.
func SerialOf(podUID, container string) uint32 { return crc32.ChecksumIEEE([]byte(podUID + container)) }

// ID is a hash of a Job, which stands for it in less memory.
type ID [16]byte

// ID hashes the job. The hash is part of the stored format, since it decides which ConfigMap holds the job.
func (j Job) ID() ID {
	key := j.Namespace + "\x00" + j.Profile + "\x00" + j.Project + "\x00" + j.Name + "\x00" + j.Container
	sum := sha256.Sum256([]byte(key))
	return ID(sum[:])
}

// Run is the work of one container, from its start until it ends or its pod is told to stop. Memory is in bytes, and
// CPU in cores. A request or limit that was not
// set is 0.
type Run struct {
	// Serial tells apart the runs of a job that start in the same second.
	Serial  uint32
	Start   time.Time
	Seconds float64

	MemRequest, MemLimit int64
	CPURequest, CPULimit float64
	// MemPeak and CPUSeconds are 0 if they were not measured.
	MemPeak    int64
	CPUSeconds float64
	OOMKilled  bool

	// Room is that of its node, or zero if that is not known.
	Room Room
	// Member tells apart the jobs of a pool, whose names are learnt only after admission. It is 0 for any other run.
	Member uint32
}

// Room is the memory in bytes, and the cores, that a node has for a pod beside its DaemonSets.
type Room struct {
	Memory int64
	CPU    float64
}

// Least returns the room that both nodes have. One that is not known is passed over.
func (r Room) Least(other Room) Room {
	if r == (Room{}) || other == (Room{}) {
		return cmp.Or(r, other)
	}
	return Room{min(r.Memory, other.Memory), min(r.CPU, other.CPU)}
}

// MemberOf returns the Member of a job with these names.
func MemberOf(project, job string) uint32 {
	return max(1, crc32.ChecksumIEEE([]byte(project+"\x00"+job)))
}

// IsMeasured reports whether the run's memory is known.
func (r Run) IsMeasured() bool { return r.MemPeak > 0 }

// End is when the run ended.
func (r Run) End() time.Time { return r.Start.Add(time.Duration(r.Seconds * float64(time.Second))) }

// MemNeed is the least memory that the run is known to have needed, or 0. A run that was OOM-killed had reached its
// limit.
func (r Run) MemNeed() int64 {
	if r.OOMKilled {
		return max(r.MemPeak, r.MemLimit)
	}
	return r.MemPeak
}

// Cores is the CPU that the run used on average, or 0.
func (r Run) Cores() float64 {
	if r.Seconds <= 0 {
		return 0
	}
	return r.CPUSeconds / r.Seconds
}

// Row is one container of a pod's record: its run, together with its job.
type Row struct {
	Job
	Role string
	Run
	// The ledger keeps none of the following.

	// PodContainer is the container's name in its pod, which need not recur as Job.Container does.
	PodContainer string
	// Extended holds its requests for GPUs and the like.
	Extended Pairs
	// Throttled is the share of the time in which it had work that its CPU limit held it back.
	Throttled float64
	// OwnsMemory and OwnsCPU are set if the job or its runner gave that request, and not admission.
	OwnsMemory, OwnsCPU bool
	// RunsDaemon is set if it runs a Docker daemon with privileges.
	RunsDaemon bool
	// NeverRan is set for a container that did no work, and so is no run. Its pod held its requests all the same.
	NeverRan bool
	// IsRunning is set if it had not ended when it was last seen.
	IsRunning bool
	// Index is its place among the rows of a file that was read whole.
	Index int
}

// MayHideWork reports whether the container is, or may be, a privileged Docker daemon. What that starts can leave the
// pod's cgroup, and is then not measured.
func (r *Row) MayHideWork() bool { return r.RunsDaemon || r.Role == string(runners.Dind) }

// IsInit reports whether the container runs to its end before the others start.
func (r *Row) IsInit() bool { return r.Role == string(runners.Init) }
