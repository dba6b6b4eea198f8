package profiles

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/podtailor/podtailor/pkg/runners"
)

// Cache is a folder whose files a job leaves for later jobs of its project.
type Cache struct {
	Name         string    `json:"name" jsonschema:"Tells it from the profile's other caches. It replaces an inherited cache of that name."`
	Path         string    `json:"path,omitempty" jsonschema:"Where it appears in job containers. Give either this or docker."`
	Docker       bool      `json:"docker,omitempty" jsonschema:"Makes it the data folder of the job's Docker daemon."`
	Size         Quantity  `json:"size" jsonschema:"The size of each volume."`
	StorageClass string    `json:"storage_class,omitempty" jsonschema:"The volumes' class. Left out, the cluster's default."`
	Jobs         []JobRule `json:"jobs" jsonschema:"The jobs that get a volume, written as allowed_jobs is. With runner, each project has volumes of its own. It reserves nothing."`
	TrustedRefs  Globs     `json:"trusted_refs,omitzero" jsonschema:"The branches and tags that have volumes of their own, which no other ref ever mounts."`
	Volumes      *int32    `json:"volumes,omitempty" jsonschema:"The most volumes of one pool, and so how many of its jobs can have one at a time. Left out, 4."`
	MaxAge       Duration  `json:"max_age,omitzero" jsonschema:"A volume starts afresh at this age, so that it cannot grow for ever. Left out, 7d."`
}

// CachePrefix begins the name of each cache's volume in a pod, and of each claim behind one.
const CachePrefix = "podtailor-cache-"

// VolumeName is that of the cache's volume in a pod.
func (c *Cache) VolumeName() string { return CachePrefix + c.Name }

// MostVolumes is Volumes, or its default.
func (c *Cache) MostVolumes() int { return int(ptr.Deref(c.Volumes, 4)) }

// Lifetime is MaxAge, or its default.
func (c *Cache) Lifetime() Duration { return cmp.Or(c.MaxAge, Duration(7*day)) }

// CachePool describes the volumes that some jobs share. It is stored on each of their claims.
type CachePool struct {
	// These say whose volumes they are. Runner and the project are empty if all the requester's jobs share them.
	Namespace string `json:"namespace"`
	Profile   string `json:"profile"`
	Cache     string `json:"cache"`
	Requester string `json:"requester"`
	Runner    string `json:"runner,omitempty"`
	ProjectID string `json:"projectID,omitempty"`
	Project   string `json:"project,omitempty"`
	IsTrusted bool   `json:"trusted,omitempty"`

	// These keep apart the jobs whose files would not suit each other. Group is the fsGroup of a Docker cache's pods,
	// since the kubelet would give every file of its layers to a new one.
	Arch  string `json:"arch,omitempty"`
	Group string `json:"group,omitempty"`

	// These are the cache's settings that its volumes were made under. TrustedRefs is set only if IsTrusted is.
	// JobRefs are the refs that its jobs list: narrowing them must not leave other branches' files behind.
	Docker       bool     `json:"docker,omitempty"`
	Size         string   `json:"size"`
	StorageClass string   `json:"storageClass,omitempty"`
	TrustedRefs  string   `json:"trustedRefs,omitempty"`
	JobRefs      string   `json:"jobRefs,omitempty"`
	MaxAge       Duration `json:"maxAge"`
}

// PoolFor returns the pool from which a job of the profile may borrow, or else why there is none. It leaves Arch and
// Group for the caller to set.
func (c *Cache) PoolFor(profile string, job Job) (pool CachePool, whyNone string) {
	matched := slices.IndexFunc(c.Jobs, job.matches)
	if matched < 0 {
		return pool, "the job matches no entry of its jobs"
	}
	runner := c.Jobs[matched].Runner
	pool = CachePool{
		Namespace: job.Namespace,
		Profile:   profile,
		Cache:     c.Name,
		Requester: job.Requester,
		Runner:    runner,
	}
	if runner != "" {
		pool.ProjectID = runners.Trusted(runner, runners.ProjectID, job.Pod)
		pool.Project = runners.Trusted(runner, runners.Project, job.Pod)
		ref := runners.Trusted(runner, runners.Ref, job.Pod)
		isIt := func(glob string) bool { return matchGlob(runners.Spell(runner, glob), ref) }
		pool.IsTrusted = ref != "" && slices.ContainsFunc(c.TrustedRefs, isIt)
	}
	switch {
	case runner != "" && pool.ProjectID+pool.Project == "" && !job.MarksComeLater:
		return CachePool{}, "the pod shows no project that " + runner + " vouches for"
	case len(pool.ProjectID)+len(pool.Project)+len(pool.Requester) > 3*longestName:
		return CachePool{}, "the names of its project and its requester are too long"
	}
	return pool.Under(c), ""
}

// Under returns the pool with the cache's settings as they now stand.
func (p CachePool) Under(c *Cache) CachePool {
	p.Docker, p.Size, p.StorageClass, p.MaxAge = c.Docker, c.Size.String(), c.StorageClass, c.Lifetime()
	p.TrustedRefs = ""
	if p.IsTrusted {
		p.TrustedRefs = inOneLine(c.TrustedRefs)
	}
	var refs Globs
	for _, rule := range c.Jobs {
		refs = append(refs, rule.Refs...)
	}
	p.JobRefs = inOneLine(refs)
	return p
}

// IsOutdated reports whether the cache's settings have changed in a way that the pool's volumes do not outlast.
func (p CachePool) IsOutdated(c *Cache) bool {
	wanted := p.Under(c)
	wanted.MaxAge = p.MaxAge
	return wanted != p
}

// inOneLine gives the same text for the same globs, in whatever order they were written.
func inOneLine(globs Globs) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(globs))), " ")
}

// ID is the pool's hash. It is part of the stored format, since claims are named by it.
func (p CachePool) ID() string { return p.ownersHash() + hashOf(p.Arch, p.Group)[:6] }

// ownersHash leaves out a project's path where there is an id, so that a project keeps its volumes when it is renamed.
func (p CachePool) ownersHash() string {
	project := "path " + p.Project
	if p.ProjectID != "" {
		project = "id " + p.ProjectID
	}
	return hashOf(p.Namespace, p.Profile, p.Cache, p.Requester, p.Runner, project, strconv.FormatBool(p.IsTrusted))[:26]
}

func hashOf(parts ...string) string { return fmt.Sprintf("%x", sha256.Sum256(encoded(parts))) }

// ClaimName is that of one of the pool's claims, which are numbered from 0.
func (p CachePool) ClaimName(number int) string {
	return CachePrefix + p.ID() + "-" + strconv.Itoa(number)
}

// MayMount reports whether a claim's name shows that it belongs to the same jobs as the pool, whatever its Arch and
// Group.
func (p CachePool) MayMount(claim string) bool {
	return strings.HasPrefix(claim, CachePrefix+p.ownersHash())
}

// String says, for people, which jobs share the pool.
func (p CachePool) String() string {
	text := "all jobs that " + cmp.Or(p.Requester, "its requester") + " creates"
	if p.Runner != "" {
		text = "project " + cmp.Or(p.Project, p.ProjectID, "of the job")
	}
	if p.IsTrusted {
		text = "the trusted refs of " + text
	}
	if p.Arch != "" {
		text += ", on " + p.Arch
	}
	return text
}
