package profiles

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Profile is one runner profile. It is shared between admissions, so nothing
// may change it once it is read.
//
// The json tag is the name that users type. The jsonschema tag is the field's line in the JSON Schema and in the
// reference page. A field tagged derived is worked out by inheritance, and users may not write it.
type Profile struct {
	Name              string      `json:"name" jsonschema:"The value of the gocdnext.io/profile label that selects this profile."`
	Description       string      `json:"description,omitempty" jsonschema:"For people."`
	Abstract          bool        `json:"abstract,omitempty" jsonschema:"Makes the profile only a parent for others. No pod may name it."`
	Deprecated        string      `json:"deprecated,omitempty" jsonschema:"What to use in its place, such as: use large. Pods are admitted with this text as a warning. It is not inherited."`
	Extends           Names       `json:"extends,omitempty" jsonschema:"The profiles to inherit from: one name or a list. A later one wins, and the profile's own fields win last."`
	Without           []string    `json:"without,omitempty" jsonschema:"Inherited fields to drop, such as tolerations, or keys of a map, such as env.HTTPS_PROXY."`
	Engine            string      `json:"engine,omitempty" jsonschema:"May be left out. The only value is kubernetes."`
	Config            Ignored     `json:"config,omitempty" jsonschema:"Accepted for gocdnext's sake, and has no effect."`
	AllowedNamespaces []string    `json:"allowed_namespaces,omitempty" jsonschema:"Names or globs of the namespaces that may use the profile. Left out, all may."`
	AllowedJobs       []JobRule   `json:"allowed_jobs,omitempty" jsonschema:"The jobs that may use the profile: one entry must match. Its Secrets and service_account are then reserved for them. Left out, any job may."`
	InheritedAccess   []Access    `json:"inherited_access,omitempty" derived:"true"` // further limits, from ancestors
	Tags              []string    `json:"tags,omitempty" jsonschema:"Tags that the runner must have. They are not checked if it declares none."`
	DefaultImage      string      `json:"default_image,omitempty" jsonschema:"The image of a job container whose image is empty, or is gocdnext.io/default-image with any tag."`
	Defaults                      // for job containers
	Containers        Containers  `json:"containers,omitzero" jsonschema:"The default_* resource keys and env, for the containers of one role."`
	Sizing            Sizing      `json:"sizing,omitempty" jsonschema:"auto sets a job's requests from its own past runs, in place of the defaults, and raises its default memory limit after an OOM kill. tight does the same with less to spare."`
	Enforcement       Enforcement `json:"enforcement,omitempty" jsonschema:"deny (the default) refuses a pod over a cap. warn admits it with a warning, and fills no limit from a cap."`

	MaxCPU            Quantity            `json:"max_cpu,omitzero" jsonschema:"Caps the CPU request and limit of every container, and a pod-level one that is above their sum."`
	MaxMem            Quantity            `json:"max_mem,omitzero" jsonschema:"Caps the memory request and limit of every container, and a pod-level one that is above their sum."`
	MaxEphemeral      Quantity            `json:"max_ephemeral,omitzero" jsonschema:"Caps the ephemeral-storage request and limit of every container."`
	MaxPodCPU         Quantity            `json:"max_pod_cpu,omitzero" jsonschema:"Caps the pod's total CPU request, summed as the scheduler sums it."`
	MaxPodMem         Quantity            `json:"max_pod_mem,omitzero" jsonschema:"Caps the pod's total memory request, summed as the scheduler sums it."`
	MaxVolumeSize     Quantity            `json:"max_volume_size,omitzero" jsonschema:"Caps each ephemeral volume claim in the pod, the job's own too."`
	ExtendedResources map[string]Quantity `json:"extended_resources,omitempty" jsonschema:"GPUs and the like, for the first job container. Also the most that the pod may ask for."`

	PodSecurity    PodSecurity `json:"pod_security,omitempty" jsonschema:"baseline or restricted: the Pod Security level that the final pod must meet."`
	DropPrivileged bool        `json:"drop_privileged,omitempty" jsonschema:"Clears privileged on every container."`
	Allow          Allow       `json:"allow,omitzero" jsonschema:"Lists of globs for what a pod may set itself. Anything that a list does not match is refused. A key that is left out allows anything."`
	Trial          Trial       `json:"trial,omitzero" jsonschema:"Settings that are warned of, and not enforced: pod_security, allow, and each max_* but max_duration."`

	NodeSelector          map[string]string `json:"node_selector,omitempty" jsonschema:"Merged into the pod's node selector. The profile wins, except on a service pod."`
	Tolerations           []Toleration      `json:"tolerations,omitempty" jsonschema:"Added after the pod's own and the fleet baseline's."`
	PreferredNodeAffinity []AffinityTerm    `json:"preferred_node_affinity,omitempty" jsonschema:"Soft node preferences, added to the pod's own. At most 10 terms, 20 expressions and 100 values."`
	RequiredNodeAffinity  []Expression      `json:"required_node_affinity,omitempty" jsonschema:"Conditions that the node must meet, on top of the pod's own. At most 20, with 100 values."`
	ServiceAccount        string            `json:"service_account,omitempty" jsonschema:"Replaces the pod's ServiceAccount."`
	PriorityClass         string            `json:"priority_class,omitempty" jsonschema:"Replaces the pod's PriorityClass."`
	RuntimeClass          string            `json:"runtime_class,omitempty" jsonschema:"Replaces the pod's RuntimeClass."`

	Env     map[string]string `json:"env,omitempty" jsonschema:"Variables for every container, ahead of its own. Its own of the same name wins."`
	Secrets map[string]Secret `json:"secrets,omitempty" jsonschema:"Variables for job containers, always given by reference to a Secret."`

	WorkspaceSize         Quantity `json:"workspace_size,omitzero" jsonschema:"Puts the job's workspace on an ephemeral volume claim of this size."`
	WorkspaceStorageClass string   `json:"workspace_storage_class,omitempty" jsonschema:"The workspace claim's class. Without a size it changes only a claim that is already ephemeral."`
	DindStorageSize       Quantity `json:"dind_storage_size,omitzero" jsonschema:"Puts a dind container's data folder on an ephemeral volume claim of this size."`
	DindStorageClass      string   `json:"dind_storage_class,omitempty" jsonschema:"The dind claim's class."`
	Mounts                []Mount  `json:"mounts,omitempty" jsonschema:"ConfigMaps, Secrets and claims of the job's namespace, and empty folders, to mount. A container's own mount at the path wins."`
	Caches                []Cache  `json:"caches,omitempty" jsonschema:"Folders, or a Docker daemon's data, that a job leaves for later jobs of its project."`

	Labels                  map[string]string `json:"labels,omitempty" jsonschema:"Pod labels, added where absent."`
	Annotations             map[string]string `json:"annotations,omitempty" jsonschema:"Pod annotations, added where absent."`
	ImagePullSecrets        []string          `json:"image_pull_secrets,omitempty" jsonschema:"Names of pull Secrets in the job's namespace, added to the pod's own."`
	MaxDuration             Duration          `json:"max_duration,omitzero" jsonschema:"The pod's activeDeadlineSeconds, such as 90m. Only ever lowers the pod's own. The grace period comes on top."`
	TerminationGraceSeconds *int64            `json:"termination_grace_seconds,omitempty" jsonschema:"The pod's grace period. Only ever raises the pod's own."`

	// whole is set by DefaultsOnly to the full profile, so that Revision can hash that when it is asked.
	whole *Profile
}

// Names is a list of profile names. One alone may be written without the list.
type Names []string

// Defaults fill the resource slots that a container leaves empty.
type Defaults struct {
	CPURequest       Quantity `json:"default_cpu_request,omitzero" jsonschema:"CPU request. For jobs it is a budget, shared among the job containers."`
	CPULimit         Quantity `json:"default_cpu_limit,omitzero" jsonschema:"CPU limit of each job container. Also the budget, if there is no default request."`
	MemRequest       Quantity `json:"default_mem_request,omitzero" jsonschema:"Memory request. For jobs it is a budget, shared among the job containers."`
	MemLimit         Quantity `json:"default_mem_limit,omitzero" jsonschema:"Memory limit of each job container. Also the budget, if there is no default request."`
	EphemeralRequest Quantity `json:"default_ephemeral_request,omitzero" jsonschema:"Ephemeral-storage request, as for memory."`
	EphemeralLimit   Quantity `json:"default_ephemeral_limit,omitzero" jsonschema:"Ephemeral-storage limit, as for memory."`
}

// Containers holds the settings for each container role.
type Containers struct {
	Job     RoleSettings `json:"job,omitzero" jsonschema:"Containers that run the job. These beat the top-level defaults."`
	Helper  RoleSettings `json:"helper,omitzero" jsonschema:"The runner's own containers, which clone, cache and report."`
	Service RoleSettings `json:"service,omitzero" jsonschema:"Databases and other sidecars."`
	Dind    RoleSettings `json:"dind,omitzero" jsonschema:"Docker daemons."`
	Init    RoleSettings `json:"init,omitzero" jsonschema:"Init containers that run to completion."`
}

// RoleSettings apply to the containers of one role.
type RoleSettings struct {
	Defaults
	Env map[string]string `json:"env,omitempty" jsonschema:"Variables for this role. These beat the top-level env."`
}

// Toleration is a pod toleration in the profile's spelling.
type Toleration struct {
	Key               string `json:"key,omitempty" jsonschema:"The taint's key. May be left out with Exists, to match every taint."`
	Operator          string `json:"operator,omitempty" jsonschema:"Equal (the default) or Exists."`
	Value             string `json:"value,omitempty" jsonschema:"The taint's value, with Equal."`
	Effect            string `json:"effect,omitempty" jsonschema:"NoSchedule, PreferNoSchedule or NoExecute. Left out, all three."`
	TolerationSeconds *int64 `json:"toleration_seconds,omitempty" jsonschema:"How long a NoExecute taint is tolerated."`
}

// Kubernetes returns the toleration as a pod holds it.
func (t Toleration) Kubernetes() corev1.Toleration {
	return corev1.Toleration{
		Key: t.Key, Operator: corev1.TolerationOperator(t.Operator), Value: t.Value,
		Effect: corev1.TaintEffect(t.Effect), TolerationSeconds: t.TolerationSeconds,
	}
}

// AffinityTerm is one soft node preference.
type AffinityTerm struct {
	Weight           int32        `json:"weight" jsonschema:"1 to 100."`
	MatchExpressions []Expression `json:"match_expressions" jsonschema:"All must hold for a node to earn the weight."`
}

// Expression is a condition on a node's labels.
type Expression struct {
	Key      string   `json:"key" jsonschema:"A node label."`
	Operator string   `json:"operator" jsonschema:"In, NotIn, Exists, DoesNotExist, Gt or Lt."`
	Values   []string `json:"values,omitempty" jsonschema:"One or more with In and NotIn; one integer with Gt and Lt."`
}

// Mount puts an object of the job's namespace, or an empty folder, at a path.
type Mount struct {
	Path      string    `json:"path" jsonschema:"Where it appears in the container."`
	ConfigMap string    `json:"config_map,omitempty" jsonschema:"A ConfigMap's name. Give one of config_map, secret, claim and empty_dir."`
	Secret    string    `json:"secret,omitempty" jsonschema:"A Secret's name."`
	Claim     string    `json:"claim,omitempty" jsonschema:"A PersistentVolumeClaim's name."`
	EmptyDir  *EmptyDir `json:"empty_dir,omitempty" jsonschema:"An empty folder that the containers share. Write {} for one with no settings."`
	SubPath   string    `json:"sub_path,omitempty" jsonschema:"Mounts only this key or folder."`
	ReadOnly  bool      `json:"read_only,omitempty" jsonschema:"Mounts it read-only."`
	Roles     []string  `json:"roles,omitempty" jsonschema:"The roles that get the mount. Left out, all."`
}

// EmptyDir is a folder that lives as long as the pod.
type EmptyDir struct {
	Size   Quantity `json:"size,omitzero" jsonschema:"The most that it may hold."`
	Memory bool     `json:"memory,omitempty" jsonschema:"Keeps it in memory, where it counts against the memory limit."`
}

// Enforcement says what happens to a pod over a cap.
type Enforcement string

// The enforcement modes. The empty value means Deny.
const (
	Deny Enforcement = "deny"
	Warn Enforcement = "warn"
)

// Sizing says where a job's requests come from. The empty value means the profile's defaults.
type Sizing string

const (
	// Auto takes a job's requests from its past runs.
	Auto Sizing = "auto"
	// Tight does so with less to spare, for fleets whose nodes each hold many jobs.
	Tight Sizing = "tight"
)

// Ignored records only that a field was given. Its content is not kept.
type Ignored bool

// Roles lists the container roles that a profile can name.
func Roles() []string { return []string{"job", "helper", "service", "dind", "init"} }

// For returns the settings of one of Roles, or nil for any other word.
func (c *Containers) For(role string) *RoleSettings {
	switch role {
	case "job":
		return &c.Job
	case "helper":
		return &c.Helper
	case "service":
		return &c.Service
	case "dind":
		return &c.Dind
	case "init":
		return &c.Init
	}
	return nil
}

// DefaultsOnly returns a profile with only the name and the resource defaults, which is all that reaches a pod that
// names no profile. Its Revision is that of the whole profile. Nothing is hashed here, because this runs on every
// review of such a pod.
func (p *Profile) DefaultsOnly() *Profile {
	only := &Profile{Name: p.Name, Defaults: p.Defaults, whole: p}
	for _, role := range Roles() {
		only.Containers.For(role).Defaults = p.Containers.For(role).Defaults
	}
	return only
}

// Revision is a short hash of the profile's content. Pods show it, so it
// leaves out the text of secrets, which could otherwise be guessed from it.
func (p *Profile) Revision() string {
	hash := p.hash()
	// A result of DefaultsOnly has the revision of the whole profile, unless a caller has changed it since.
	if p.whole != nil && hash == p.whole.DefaultsOnly().hash() {
		return p.whole.Revision()
	}
	return hash
}

func (p *Profile) hash() string {
	content, _ := json.Marshal(p) // A Profile holds nothing that can fail to encode.
	for _, key := range slices.Sorted(maps.Keys(p.Secrets)) {
		secret := p.Secrets[key]
		content = fmt.Append(content, secret.Name, "/", secret.Key, secret.Globals())
	}
	return shortHash(content)
}

func shortHash(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:5])
}
