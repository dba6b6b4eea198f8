package decide

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Settings are the server's flags that affect a verdict. The CLI takes the same ones.
type Settings struct {
	Baseline         mutate.Baseline
	SecretNamespaces Namespaces
	CacheNamespaces  Namespaces
	Prune, Usage     bool
	// RunFirst says that podtailor is called before other webhooks. It only silences the warnings about that.
	RunFirst bool
	// HelpURL ends every refusal.
	HelpURL string
	// JobPageURL is where the collector's pages are reached from outside the cluster.
	JobPageURL string
}

// NoCollector is what a user is told of a profile with sizing: auto, when no usage is collected.
var NoCollector = profiles.Problem{
	Cause:  "sizing: auto has no effect, since no usage is collected",
	Remedy: "set the chart's usage.enabled",
}

// NoCaches is what a user is told of a profile with caches, when the server may make no claims.
var NoCaches = profiles.Problem{
	Cause:  "caches has no effect, since podtailor may make claims in no namespace",
	Remedy: "set the chart's caches.namespaces",
}

// OutOfCacheScope is why a job goes without its caches in a namespace where the server may make no claims.
const OutOfCacheScope = "its namespace is not in the chart's caches.namespaces"

// RunFirstHelp describes --run-first, which lint has too.
const RunFirstHelp = "the chart's webhook.runFirst is on, so do not warn that keys come too late for other webhooks"

// AddFlags registers the flags.
func (s *Settings) AddFlags(flags *pflag.FlagSet) {
	flags.Func(
		"job-node-selector",
		"the fleet's baseline node `selector`: key=value,... or a JSON object",
		s.setSelector,
	)
	flags.Func(
		"job-tolerations",
		"the fleet's baseline `tolerations`: key[=value][:effect],... or a JSON list",
		s.setTolerations,
	)
	flags.Func(
		"secret-namespaces",
		"the `namespaces` that secrets may be copied to, comma-separated, or * (default none)",
		s.SecretNamespaces.add,
	)
	const cachesHelp = "the `namespaces` in which jobs get caches, comma-separated, or * (default none)"
	flags.Func("cache-namespaces", cachesHelp, s.CacheNamespaces.add)
	flags.BoolVar(
		&s.Prune,
		"prune",
		false,
		"prune stale job pods in namespaces annotated "+profiles.PruneAfterAnnotation,
	)
	flags.BoolVar(
		&s.Usage,
		"usage",
		false,
		"note on pods what reports need, and read the collector's records for sizing",
	)
	flags.BoolVar(&s.RunFirst, "run-first", false, RunFirstHelp)
	flags.Func("help-url", "the `URL` that ends every refusal, where a job's author can ask for help", s.setHelpURL)
	const pageHelp = "the `URL` at which the collector serves jobs' pages; with --usage, jobs get PODTAILOR_JOB_URL"
	flags.Func("job-page-url", pageHelp, s.setJobPageURL)
}

func (s *Settings) setJobPageURL(text string) error {
	const longest = 200
	address, err := url.Parse(text)
	isWeb := err == nil && address.Host != "" && (address.Scheme == "http" || address.Scheme == "https")
	isPlain := isWeb && address.User == nil && !strings.ContainsAny(text, "?#")
	fitsOnALine := len(text) <= longest && !strings.ContainsFunc(text, unicode.IsSpace)
	if text != "" && (!isPlain || !fitsOnALine) {
		const form = "write an http or https URL of at most %d characters, with no spaces, password or query, " +
			"such as https://jobs.example.com"
		return fmt.Errorf(form, longest)
	}
	s.JobPageURL = strings.TrimRight(text, "/")
	return nil
}

func (s *Settings) setHelpURL(text string) error {
	const longest = 500
	address, err := url.Parse(text)
	isWhole := err == nil && address.IsAbs() && address.User == nil
	fitsOnALine := len(text) <= longest && !strings.ContainsFunc(text, unicode.IsSpace)
	if text != "" && (!isWhole || !fitsOnALine) {
		return fmt.Errorf(
			"write a whole URL of at most %d characters, with no spaces or password, such as https://wiki.example.com/ci",
			longest,
		)
	}
	s.HelpURL = text
	return nil
}

func (s *Settings) setSelector(text string) error {
	profile, faults := &profiles.Profile{}, profiles.Faults(nil)
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		profile, faults = profiles.ParseField("node_selector", []byte(text))
	} else if pairs, err := labels.ConvertSelectorToLabelsMap(text); err == nil {
		profile.NodeSelector = pairs
	} else {
		return fmt.Errorf("%w; write key=value,key=value", err)
	}
	if err := checkBaseline(profile, faults); err != nil {
		return err
	}
	s.Baseline.NodeSelector = labels.Merge(s.Baseline.NodeSelector, profile.NodeSelector)
	return nil
}

// kubernetesSpelling lets the list be pasted from a pod, or from gocdnext's agent.jobTolerations.
var kubernetesSpelling = regexp.MustCompile(`tolerationSeconds("?\s*:)`)

func (s *Settings) setTolerations(text string) error {
	profile, faults := &profiles.Profile{}, profiles.Faults(nil)
	if strings.HasPrefix(strings.TrimSpace(text), "[") {
		respelt := kubernetesSpelling.ReplaceAll([]byte(text), []byte("toleration_seconds$1"))
		profile, faults = profiles.ParseField("tolerations", respelt)
	} else {
		profile.Tolerations = parseTaints(text)
	}
	if err := checkBaseline(profile, faults); err != nil {
		return err
	}
	for _, toleration := range profile.Tolerations {
		s.Baseline.Tolerations = append(s.Baseline.Tolerations, toleration.Kubernetes())
	}
	return nil
}

// parseTaints reads the form that `kubectl taint` takes.
func parseTaints(text string) []profiles.Toleration {
	var list []profiles.Toleration
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item == "" {
			continue
		}
		pair, effect, _ := strings.Cut(item, ":")
		key, value, hasValue := strings.Cut(pair, "=")
		operator := corev1.TolerationOpExists
		if hasValue {
			operator = corev1.TolerationOpEqual
		}
		list = append(list, profiles.Toleration{Key: key, Operator: string(operator), Value: value, Effect: effect})
	}
	return list
}

// checkBaseline checks a flag's value, which the profile holds, by the rules for the profile field
// of the same meaning. faults are those that were found while parsing the value.
func checkBaseline(profile *profiles.Profile, faults profiles.Faults) error {
	if profile != nil {
		profile.Name = "baseline"
		faults = append(faults, profile.Check(profiles.CheckOptions{}).Errors()...)
	}
	if len(faults) == 0 {
		return nil
	}
	for i := range faults {
		faults[i].Profile = ""
	}
	return fmt.Errorf("%s\nsee --help for the form", faults)
}

// Namespaces is a list of names, in which * stands for all.
type Namespaces []string

// All reports whether the list covers every namespace.
func (n Namespaces) All() bool { return slices.Contains(n, "*") }

// Listable returns the namespaces in which to list objects. For all of them, that is the one that stands for all.
func (n Namespaces) Listable() []string {
	if n.All() {
		return []string{corev1.NamespaceAll}
	}
	return n
}

// Has reports whether the list covers the namespace.
func (n Namespaces) Has(namespace string) bool { return n.All() || slices.Contains(n, namespace) }

func (n *Namespaces) add(list string) error {
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		switch {
		case name == "" || slices.Contains(*n, name):
		case name != "*" && len(validation.IsDNS1123Label(name)) > 0:
			return fmt.Errorf("%q is not a namespace name; RBAC has no globs, so list the names or write *", name)
		default:
			*n = append(*n, name)
		}
	}
	return nil
}
