package gitlab

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// carry moves a setting that needs no conversion into a field of the profile. podField is the field of the pod that it
// fills.
func carry[T any](c *converter, section table, key, podField string, field func(*profiles.Profile) *T) {
	value, found := take[T](c, section, key)
	if found {
		c.move(key, podField, func(p *profiles.Profile) { *field(p) = value })
	}
}

// carryMap moves a table entry by entry, so that one that must stay does not hold back the rest.
// whyStay returns a reason, particular to this table, why an entry must stay, or "".
func (c *converter) carryMap(
	section table,
	key, podField string,
	field func(*profiles.Profile) *map[string]string,
	whyStay func(name, value string) string,
) {
	entries, _ := take[map[string]string](c, section, key)
	pattern := peek[string](c, section, key+"_overwrite_allowed")
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		entry := key + "." + name
		value := entries[name]
		switch why := whyStay(name, value); {
		case strings.Contains(name+value, "$"):
			c.leave(entry, runnerReads)
		case why != "":
			c.leave(entry, why)
		case mayOverwrite(pattern, name+"="):
			c.leave(entry, overwritable)
		default:
			add := func(p *profiles.Profile) { *field(p) = labels.Merge(*field(p), labels.Set{name: value}) }
			c.move(entry, podField, add)
		}
	}
}

// otherWebhooks matches the keys that well-known webhooks act on. Those may see the pod before podtailor does.
var otherWebhooks = regexp.MustCompile(
	`^([\w.-]+\.)?(istio\.io|linkerd\.io|kuma\.io|hashicorp\.com|` +
		`kueue\.x-k8s\.io|opentelemetry\.io|admission\.datadoghq\.com|` +
		`azure\.workload\.identity|eks\.amazonaws\.com|gke-gcsfuse|dapr\.io)/`,
)

// whyMetadataStays says why a label or annotation must stay in config.toml, or returns "".
func (c *converter) whyMetadataStays(name, value string) string {
	switch {
	case name == profiles.ProfileLabel:
		return "it is how a pod names its profile"
	case name == "pod" || strings.Contains(name, "runner.gitlab.com/"):
		return "the runner writes this key too, and a profile does not replace it"
	case otherWebhooks.MatchString(name):
		return "another webhook reads it, perhaps before podtailor would add it"
	case c.isCredential(name, value):
		return "it may be a credential"
	}
	return ""
}

// podFields carries over the settings that each stand for one field of the pod.
func (c *converter) podFields(section table) {
	c.image(section)
	c.pullSecrets(section)
	c.serviceAccount(section)

	priorityClass := func(p *profiles.Profile) *string { return &p.PriorityClass }
	carry(c, section, "priority_class_name", "priorityClassName", priorityClass)
	runtimeClass := func(p *profiles.Profile) *string { return &p.RuntimeClass }
	carry(c, section, "runtime_class_name", "runtimeClassName", runtimeClass)

	const grace = "pod_termination_grace_period_seconds"
	if peek[int64](c, section, grace) < corev1.DefaultTerminationGracePeriodSeconds {
		c.leaveIfGiven(section, "a profile cannot lower a pod's grace period", grace)
	}
	graceSeconds := func(p *profiles.Profile) **int64 { return &p.TerminationGraceSeconds }
	carry(c, section, grace, "terminationGracePeriodSeconds", graceSeconds)

	// A pod_spec reaches only the pod's spec, so it cannot build on these.
	podLabels := func(p *profiles.Profile) *map[string]string { return &p.Labels }
	c.carryMap(section, "pod_labels", "", podLabels, c.whyMetadataStays)
	podAnnotations := func(p *profiles.Profile) *map[string]string { return &p.Annotations }
	c.carryMap(section, "pod_annotations", "", podAnnotations, c.whyMetadataStays)
}

// image copies the runner's image into default_image. It does not count as moved, since the runner needs the key.
func (c *converter) image(section table) {
	image, _ := take[string](c, section, "image")
	if image == "" {
		return
	}
	whyNot := c.try(func(p *profiles.Profile) { p.DefaultImage = image })
	if whyNot != "" {
		c.leave("image", whyNot)
		return
	}
	placeholder := placeholderFor(image)
	c.note("the runner needs an image, so keep that key; for default_image to apply, set it to " + placeholder)
}

func (c *converter) pullSecrets(section table) {
	const key = "image_pull_secrets"
	if peek[bool](c, section, "use_service_account_image_pull_secrets") {
		c.leaveIfGiven(section, "the runner ignores it beside use_service_account_image_pull_secrets", key)
	}
	carry(c, section, key, "imagePullSecrets", func(p *profiles.Profile) *[]string { return &p.ImagePullSecrets })
	if len(c.Profile.ImagePullSecrets) > 0 {
		c.note(
			"if the jobs' service account has pull secrets, keep image_pull_secrets too, since a pod that is sent with none gets those",
		)
	}
}

// cloudIdentity matches the labels and annotations that ask a cloud's webhook for the identity of the pod's account.
var cloudIdentity = regexp.MustCompile(`azure\.workload\.identity/|eks\.amazonaws\.com/`)

func (c *converter) serviceAccount(section table) {
	const key = "service_account"
	metadata := slices.Concat(
		slices.Collect(maps.Keys(peek[table](c, section, "pod_labels"))),
		slices.Collect(maps.Keys(peek[table](c, section, "pod_annotations"))),
	)
	switch {
	case peek[string](c, section, key) == "":
	case peek[string](c, section, "service_account_overwrite_allowed") != "":
		c.leaveIfGiven(section, overwritable, key)
	case peek[bool](c, section, "use_service_account_image_pull_secrets"):
		c.leaveIfGiven(section, "the API server adds an account's pull secrets before podtailor sees the pod", key)
	case slices.ContainsFunc(metadata, cloudIdentity.MatchString):
		c.leaveIfGiven(
			section,
			"a cloud's identity webhook reads the account, perhaps before podtailor would set it",
			key,
		)
	default:
		carry(c, section, key, "serviceAccount", func(p *profiles.Profile) *string { return &p.ServiceAccount })
	}
	if c.Profile.ServiceAccount != "" {
		c.note(
			"if that service account has a cloud identity, pull secrets or automountServiceAccountToken, keep service_account too, since those are read before podtailor sets it",
		)
	}
}

// placeholderFor returns the placeholder to which the API server gives the same pull policy as to the image.
func placeholderFor(image string) string {
	name := image[strings.LastIndex(image, "/")+1:]
	if !strings.Contains(name, ":") || strings.HasSuffix(name, ":latest") {
		return profiles.PlaceholderImage + ":latest"
	}
	return profiles.PlaceholderImage + ":1"
}
