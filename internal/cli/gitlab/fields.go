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

// carry moves a key whose value has the type of its field. podField is what it sets in the pod.
func carry[T any](c *converter, section table, key, podField string, field func(*profiles.Profile) *T) {
	if value, found := take[T](c, section, key); found && !c.isPatched(key, podField) {
		c.move(key, func(p *profiles.Profile) { *field(p) = value })
	}
}

// carryMap moves a table entry by entry, so that one that must stay does not hold back the rest.
// whyStay gives the table's own reasons for that.
func (c *converter) carryMap(
	section table,
	key, podField string,
	field func(*profiles.Profile) *map[string]string,
	whyStay func(name, value string) string,
) {
	entries, _ := take[map[string]string](c, section, key)
	pattern := peek[string](c, section, key+"_overwrite_allowed")
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		entry, value := key+"."+name, entries[name]
		switch why := whyStay(name, value); {
		case strings.Contains(name+value, "$"):
			c.leave(entry, runnerReads)
		case why != "":
			c.leave(entry, why)
		case mayOverwrite(pattern, name+"="):
			c.leave(entry, overwritable)
		case !c.isPatched(entry, podField):
			c.move(entry, func(p *profiles.Profile) { *field(p) = labels.Merge(*field(p), labels.Set{name: value}) })
		}
	}
}

// otherWebhooks matches the keys that well-known webhooks act on. Those may see the pod before podtailor does.
var otherWebhooks = regexp.MustCompile(
	`^([\w.-]+\.)?(istio\.io|linkerd\.io|kuma\.io|hashicorp\.com|kueue\.x-k8s\.io|opentelemetry\.io|admission\.datadoghq\.com|` +
		`azure\.workload\.identity|eks\.amazonaws\.com|gke-gcsfuse|dapr\.io)/`,
)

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

func (c *converter) podFields(section table) {
	if image, _ := take[string](c, section, "image"); image != "" {
		if why := c.try(func(p *profiles.Profile) { p.DefaultImage = image }); why != "" {
			c.leave("image", why)
		} else {
			c.Notes = append(
				c.Notes,
				"the runner needs an image, so keep that key; for default_image to apply, set it to "+placeholderFor(
					image,
				),
			)
		}
	}
	if peek[bool](c, section, "use_service_account_image_pull_secrets") {
		c.leaveIfGiven(
			section,
			"the runner ignores it beside use_service_account_image_pull_secrets",
			"image_pull_secrets",
		)
	}
	carry(
		c,
		section,
		"image_pull_secrets",
		"imagePullSecrets",
		func(p *profiles.Profile) *[]string { return &p.ImagePullSecrets },
	)
	if len(c.Profile.ImagePullSecrets) > 0 {
		c.Notes = append(
			c.Notes,
			"if the jobs' service account has pull secrets, keep image_pull_secrets too, since a pod that is sent with none gets those",
		)
	}
	carry(
		c,
		section,
		"priority_class_name",
		"priorityClassName",
		func(p *profiles.Profile) *string { return &p.PriorityClass },
	)
	carry(
		c,
		section,
		"runtime_class_name",
		"runtimeClassName",
		func(p *profiles.Profile) *string { return &p.RuntimeClass },
	)

	const grace = "pod_termination_grace_period_seconds"
	if peek[int64](c, section, grace) < corev1.DefaultTerminationGracePeriodSeconds {
		c.leaveIfGiven(section, "a profile cannot lower a pod's grace period", grace)
	}
	carry(
		c,
		section,
		grace,
		"terminationGracePeriodSeconds",
		func(p *profiles.Profile) **int64 { return &p.TerminationGraceSeconds },
	)
	// A pod_spec reaches only the pod's spec.
	c.carryMap(
		section,
		"pod_labels",
		"",
		func(p *profiles.Profile) *map[string]string { return &p.Labels },
		c.whyMetadataStays,
	)
	c.carryMap(
		section,
		"pod_annotations",
		"",
		func(p *profiles.Profile) *map[string]string { return &p.Annotations },
		c.whyMetadataStays,
	)
}

// placeholderFor returns the placeholder to which the API server gives the same pull policy as to the image.
func placeholderFor(image string) string {
	if name := image[strings.LastIndex(image, "/")+1:]; !strings.Contains(name, ":") ||
		strings.HasSuffix(name, ":latest") {
		return profiles.PlaceholderImage + ":latest"
	}
	return profiles.PlaceholderImage + ":1"
}
