package profiles

import (
	"regexp"
	"slices"
)

// The API server calls mutating webhooks in the order of their configurations' names, and most act on a pod
// only at their first sight of it. What a profile adds comes too late for those that are called before podtailor.

// OtherWebhook is a well-known webhook that acts on a pod's labels or annotations.
type OtherWebhook struct {
	// Product is its name for people. Word is a part of its configuration's name, by which it is found in a cluster.
	Product, Word string
	// IsLater is set if its usual configuration's name sorts after podtailor's, so that it is called later.
	IsLater bool

	keys *regexp.Regexp
}

var otherWebhooks = []OtherWebhook{
	{Product: "Azure Workload Identity", Word: "azure-wi", keys: keysLike(`azure\.workload\.identity/`)},
	{Product: "Cloud Storage FUSE", Word: "gcsfuse", keys: keysLike(`gke-gcsfuse/`)},
	{Product: "Consul", Word: "connect-injector", keys: keysLike(`consul\.hashicorp\.com/`)},
	{Product: "Dapr", Word: "dapr", keys: keysLike(`dapr\.io/`)},
	{Product: "Datadog", Word: "datadog", keys: keysLike(`admission\.datadoghq\.com/`)},
	{
		Product: "EKS",
		Word:    "pod-identity-webhook",
		keys:    keysLike(`eks\.amazonaws\.com/(skip-containers|token-expiration)$`),
	},
	{Product: "Istio", Word: "istio", keys: keysLike(`(sidecar|proxy|inject)\.istio\.io/|istio\.io/rev$`)},
	{Product: "Kueue", Word: "kueue", keys: keysLike(`kueue\.x-k8s\.io/`)},
	{Product: "Kuma", Word: "kuma", keys: keysLike(`kuma\.io/`)},
	{Product: "Linkerd", Word: "linkerd", keys: keysLike(`linkerd\.io/`)},
	{Product: "OpenTelemetry", Word: "opentelemetry", keys: keysLike(`(instrumentation|sidecar)\.opentelemetry\.io/`)},
	{Product: "Vault", Word: "agent-injector", IsLater: true, keys: keysLike(`vault\.hashicorp\.com/`)},
}

// keysLike returns a pattern for the keys that start with this one, or with a subdomain of it.
func keysLike(beginning string) *regexp.Regexp {
	return regexp.MustCompile(`^([\w.-]+\.)?(` + beginning + `)`)
}

// WebhookKey is one of a profile's labels or annotations that another webhook acts on.
type WebhookKey struct {
	// Field is, for example, labels[sidecar.istio.io/inject].
	Field string
	OtherWebhook
}

// WebhookKeys lists the profile's labels and annotations that well-known webhooks act on.
func (p *Profile) WebhookKeys() []WebhookKey {
	return slices.Concat(webhookKeysIn("labels", p.Labels), webhookKeysIn("annotations", p.Annotations))
}

func webhookKeysIn(field string, values map[string]string) (found []WebhookKey) {
	for _, key := range sortedKeys(values) {
		for _, webhook := range otherWebhooks {
			if webhook.keys.MatchString(key) {
				found = append(found, WebhookKey{keyed(field, key), webhook})
			}
		}
	}
	return found
}

// lateKeys returns the profile's keys for webhooks that are normally called before podtailor, and so never see them.
func (p *Profile) lateKeys() []WebhookKey {
	return slices.DeleteFunc(p.WebhookKeys(), func(key WebhookKey) bool { return key.IsLater })
}

func (k WebhookKey) whyLate() string {
	return "comes too late, since " + k.Product + "'s webhook sees the pod before podtailor does; " +
		"set the chart's webhook.runFirst, or have the runner set this key"
}

// LateKeys returns a warning for each label or annotation, its own or inherited, that works only if podtailor is called
// before another webhook.
func (e *Entry) LateKeys() (warnings Faults) {
	if e.Profile == nil || e.Source != nil && e.Source.setsRunFirst {
		return nil
	}
	for _, key := range e.Profile.lateKeys() {
		warning := Fault{Profile: e.Name, Field: key.Field, Message: key.whyLate(), Warning: true, isAboutOrder: true}
		warnings = append(warnings, warning)
	}
	return warnings
}

// WhenRunFirst leaves out the warnings that do not hold where podtailor is called before other webhooks.
func (fs Faults) WhenRunFirst() Faults {
	return slices.DeleteFunc(slices.Clone(fs), func(f Fault) bool { return f.isAboutOrder })
}
