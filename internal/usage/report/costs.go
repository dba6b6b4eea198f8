package report

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Costs is a costs file: what a node's resources cost, and which team a pod belongs to.
type Costs struct {
	Currency string  `json:"currency,omitempty"`
	Prices   []Price `json:"prices,omitempty"`
	Teams    []Team  `json:"teams,omitempty"`
}

// Price holds for the nodes that have all its labels.
type Price struct {
	NodeLabels map[string]string `json:"node_labels,omitempty"`
	CoreHour   float64           `json:"core_hour"`
	GiBHour    float64           `json:"gib_hour"`
	// Extended holds the price for an hour of one GPU, or of one unit of another resource, by its name.
	Extended map[string]float64 `json:"extended,omitempty"`
}

// Team has the pods that match every list that it gives.
type Team struct {
	Name       string         `json:"name"`
	Projects   profiles.Globs `json:"projects,omitempty"`
	Namespaces profiles.Globs `json:"namespaces,omitempty"`
}

// OtherTeam has the pods that no team matches.
const OtherTeam = "(other)"

// HasPrices reports whether there are any. c may be nil.
func (c *Costs) HasPrices() bool { return c != nil && len(c.Prices) > 0 }

// HasTeams reports whether there are any. c may be nil.
func (c *Costs) HasTeams() bool { return c != nil && len(c.Teams) > 0 }

// NodeLabels returns, sorted, the keys of the labels that the prices go by. c may be nil.
func (c *Costs) NodeLabels() (keys []string) {
	if c == nil {
		return nil
	}
	for _, price := range c.Prices {
		keys = slices.AppendSeq(keys, maps.Keys(price.NodeLabels))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// priceOf returns the first price that holds for a node with these labels, or nil.
func (c *Costs) priceOf(node labels.Set) *Price {
	for i := range c.Prices {
		if labels.SelectorFromValidatedSet(c.Prices[i].NodeLabels).Matches(node) {
			return &c.Prices[i]
		}
	}
	return nil
}

// teamOf returns the name of the first team that has the job.
func (c *Costs) teamOf(job usage.Job) string {
	matches := func(globs profiles.Globs, name string) bool { return globs == nil || globs.Match(name) }
	for _, team := range c.Teams {
		if matches(team.Projects, job.Project) && matches(team.Namespaces, job.Namespace) {
			return team.Name
		}
	}
	return OtherTeam
}
