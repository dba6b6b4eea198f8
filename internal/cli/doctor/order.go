package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/podtailor/podtailor/internal/cluster/kube"
)

// podWebhook is a mutating webhook that is called when a pod is created.
type podWebhook struct {
	configuration, name string
	isCalledAgain       bool
}

func (w podWebhook) isOurs() bool {
	return w.configuration == kube.AppName || w.configuration == kube.FirstName
}

func (w podWebhook) isNamed(word string) bool {
	return strings.Contains(w.configuration, word) || strings.Contains(w.name, word)
}

// podWebhooks lists the webhooks that see new pods, in the order in which the API server calls them.
func podWebhooks(configurations []admissionv1.MutatingWebhookConfiguration) []podWebhook {
	var webhooks []podWebhook
	for i := range configurations {
		for j := range configurations[i].Webhooks {
			webhook := &configurations[i].Webhooks[j]
			if slices.ContainsFunc(webhook.Rules, coversNewPods) {
				isCalledAgain := ptr.Deref(webhook.ReinvocationPolicy, "") == admissionv1.IfNeededReinvocationPolicy
				webhooks = append(webhooks, podWebhook{configurations[i].Name, webhook.Name, isCalledAgain})
			}
		}
	}
	byConfiguration := func(a, b podWebhook) int { return strings.Compare(a.configuration, b.configuration) }
	slices.SortStableFunc(webhooks, byConfiguration)
	return webhooks
}

func coversNewPods(rule admissionv1.RuleWithOperations) bool {
	isCreate := func(o admissionv1.OperationType) bool {
		return o == admissionv1.Create || o == admissionv1.OperationAll
	}
	isPods := func(resource string) bool { return resource == "pods" || resource == "*" || resource == "*/*" }
	isCore := func(group string) bool { return group == "" || group == "*" }
	return slices.ContainsFunc(rule.Operations, isCreate) &&
		slices.ContainsFunc(rule.Resources, isPods) && slices.ContainsFunc(rule.APIGroups, isCore)
}

// checkOrder finds the settings that reach a pod only after the webhook that acts on them has seen it.
func (e *exam) checkOrder(ctx context.Context) (string, error) {
	list, err := e.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	return e.judgeOrder(podWebhooks(list.Items)), nil
}

// judgeOrder reports the settings that come too late, given the webhooks in the order in which they are called.
func (e *exam) judgeOrder(webhooks []podWebhook) (fine string) {
	ours := slices.IndexFunc(webhooks, podWebhook.isOurs)
	if ours < 0 {
		message := fmt.Sprintf(
			"neither MutatingWebhookConfiguration %s nor %s has rules for pods, so no pod is shaped",
			kube.AppName, kube.FirstName)
		e.report(Error, message, reinstall)
		return ""
	}
	earlier := webhooks[:ours]
	remedy := "set the chart's webhook.runFirst, or have the runner set it"
	if webhooks[ours].configuration == kube.FirstName {
		remedy = "rename that configuration so that it sorts after " + kube.FirstName + ", or have the runner set it"
	}
	e.judgeLateSettings(earlier, remedy)
	if len(earlier) == 0 {
		return "podtailor is the first webhook to see a pod"
	}
	var names []string
	for _, webhook := range earlier {
		names = append(names, webhook.configuration)
	}
	return "podtailor is called after " + strings.Join(slices.Compact(names), ", ") +
		", and no profile has a setting that is known to need otherwise"
}

// judgeLateSettings reports each setting of a profile that one of the earlier webhooks would have had to see.
func (e *exam) judgeLateSettings(earlier []podWebhook, remedy string) {
	// A cloud's webhook that is called again gives the pod the identity of its new account.
	cloud := slices.IndexFunc(earlier, func(w podWebhook) bool {
		return (w.isNamed("pod-identity-webhook") || w.isNamed("azure-wi")) && !w.isCalledAgain
	})
	for _, profile := range e.validProfiles() {
		for _, key := range profile.WebhookKeys() {
			if i := slices.IndexFunc(earlier, func(w podWebhook) bool { return w.isNamed(key.Word) }); i >= 0 {
				message := fmt.Sprintf("%s of profile %q comes too late, since %s is called before podtailor",
					key.Field, profile.Name, earlier[i].configuration)
				e.reportOn(profile.Name, Warning, message, remedy)
			}
		}
		if profile.ServiceAccount != "" && cloud >= 0 {
			message := fmt.Sprintf(
				"service_account of profile %q gives no cloud identity, since %s is called before podtailor and not again",
				profile.Name,
				earlier[cloud].configuration,
			)
			e.reportOn(profile.Name, Warning, message, remedy)
		}
	}
}
