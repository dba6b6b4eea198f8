package store

import (
	"context"
	"hash/crc32"
	"slices"

	"github.com/podtailor/podtailor/internal/usage"
)

// These find single pods, each by an index. Names are indexed by a short hash, since the names themselves would add a
// quarter to the file. Two names can have one hash, so each query compares the name too.

// mostFound bounds the pods that one name or URL leads to. A workflow's URL is shared by all its jobs.
const mostFound = 500

// PodsWithUID returns one pod, or none.
func (d *DB) PodsWithUID(ctx context.Context, uid string) ([]*usage.Pod, error) {
	return d.query(ctx, "WHERE uid = $1", storable(uid))
}

// PodsNamed returns the pods of that name, newest first. An empty namespace stands for all.
func (d *DB) PodsNamed(ctx context.Context, namespace, name string) ([]*usage.Pod, error) {
	const named = "WHERE name_key = $1 AND name = $2 AND (namespace = $3 OR $3 = '') ORDER BY created DESC LIMIT $4"
	return d.query(ctx, named, shortKey(name), storable(name), storable(namespace), mostFound)
}

// PodsAt returns the pods of the job that has this URL, newest first.
func (d *DB) PodsAt(ctx context.Context, url string) ([]*usage.Pod, error) {
	const at = "WHERE url_key = $1 AND url = $2 ORDER BY created DESC LIMIT $3"
	return d.query(ctx, at, shortKey(url), storable(url), mostFound)
}

// RunsBefore returns the last few pods of the same job that started no later than this one, oldest first. It leaves out
// those that never started, and those that are still at work, unless they have had a kill.
func (d *DB) RunsBefore(ctx context.Context, pod *usage.Pod, count int) ([]*usage.Pod, error) {
	const before = `WHERE job_key = $1 AND start <= $2 AND namespace = $3 AND project = $4 AND job = $5 AND uid <> $6
		AND ending <> 'never-started' AND (stage > 0 OR ending = 'oom-killed') ORDER BY start DESC LIMIT $7`
	job := pod.Rows[0].Job
	if job.Name == "" {
		return nil, nil // Pods that name no job may be anyone's.
	}
	namespace, project, name := storable(job.Namespace), storable(job.Project), storable(job.Name)
	pods, err := d.query(ctx, before, jobKey(job), pod.Start().Unix(), namespace, project, name, pod.UID, count)
	slices.Reverse(pods)
	return pods, err
}

// jobKey leaves out the profile, so that a job keeps its past when it moves to another.
func jobKey(job usage.Job) int64 { return shortKey(job.Namespace + "/" + job.Project + "/" + job.Name) }

// shortKey is a hash that takes four bytes. It is part of the stored format.
func shortKey(text string) int64 { return int64(int32(crc32.ChecksumIEEE([]byte(text)))) }
