package report

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podtailor/podtailor/pkg/profiles"
)

const (
	largestCostsFile = 512 << 10
	// mostCostsValues bounds what aliases can make of a small file.
	mostCostsValues = 100_000
)

// ReadCosts reads a costs file. Its error lists the mistakes, each with the file's name and its line.
func ReadCosts(name string, content io.Reader) (*Costs, error) {
	data, err := io.ReadAll(io.LimitReader(content, largestCostsFile+1))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	if len(data) > largestCostsFile {
		return nil, fmt.Errorf("%s is larger than the limit of %d KiB", name, largestCostsFile>>10)
	}
	r := &costsReader{name: name}
	costs := &Costs{}
	documents := yaml.NewDecoder(bytes.NewReader(data))
	for isFirst := true; ; {
		var document yaml.Node
		err := documents.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		} else if syntax, isSyntax := errors.AsType[*yaml.LoadError](err); isSyntax {
			return nil, fmt.Errorf("%s:%d: is not valid YAML: %s", name, max(1, syntax.Mark.Line), syntax.Message)
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		switch root := document.Content[0]; {
		case isNull(root):
		case isFirst:
			isFirst = false
			r.readCosts(root, costs)
		default:
			r.fail(root, "a second document is not read; join it to the first")
		}
	}
	if len(r.mistakes) == 0 && len(costs.Prices)+len(costs.Teams) == 0 {
		return nil, fmt.Errorf("%s has no prices and no teams", name)
	}
	return costs, errors.Join(r.mistakes...)
}

// costsReader walks a costs file. The YAML library's own decoding cannot say where a value that it accepts is wrong.
type costsReader struct {
	name     string
	mistakes []error
	values   int
}

func (r *costsReader) fail(at *yaml.Node, format string, arguments ...any) {
	if mostMistakes := 20; len(r.mistakes) < mostMistakes {
		r.mistakes = append(r.mistakes, fmt.Errorf("%s:%d: %s", r.name, at.Line, fmt.Sprintf(format, arguments...)))
	}
}

func (r *costsReader) readCosts(root *yaml.Node, costs *Costs) {
	r.fields(root, "the file", map[string]func(*yaml.Node){
		"currency": func(n *yaml.Node) { costs.Currency = r.text(n, "currency") },
		"prices": func(n *yaml.Node) {
			for _, item := range r.items(n, "prices") {
				price := r.price(item)
				if costs.priceOf(labels.Set(price.NodeLabels)) != nil {
					r.fail(
						item,
						"this price is never used, since one above it matches the same nodes; put the narrower first",
					)
				}
				costs.Prices = append(costs.Prices, price)
			}
		},
		"teams": func(n *yaml.Node) {
			for _, item := range r.items(n, "teams") {
				if slices.ContainsFunc(
					costs.Teams,
					func(t Team) bool { return t.Projects == nil && t.Namespaces == nil },
				) {
					r.fail(
						item,
						"this team gets no pod, since one above it has no projects or namespaces, and so takes all",
					)
				}
				costs.Teams = append(costs.Teams, r.team(item))
			}
		},
	})
}

func (r *costsReader) price(node *yaml.Node) (price Price) {
	given := r.fields(node, "a price", map[string]func(*yaml.Node){
		"core_hour": func(n *yaml.Node) { price.CoreHour = r.amount(n, "core_hour") },
		"gib_hour":  func(n *yaml.Node) { price.GiBHour = r.amount(n, "gib_hour") },
		"node_labels": func(n *yaml.Node) {
			price.NodeLabels = map[string]string{}
			r.entries(n, "node_labels", func(key, value *yaml.Node) {
				price.NodeLabels[key.Value] = r.text(value, key.Value)
				if len(validation.IsQualifiedName(key.Value))+len(validation.IsValidLabelValue(value.Value)) > 0 {
					r.fail(
						key,
						"%.80q: %.80q is not a label and its value; globs do not work here",
						key.Value,
						value.Value,
					)
				}
			})
		},
		"extended": func(n *yaml.Node) {
			price.Extended = map[string]float64{}
			r.entries(
				n,
				"extended",
				func(key, value *yaml.Node) { price.Extended[key.Value] = r.amount(value, key.Value) },
			)
		},
	})
	for _, key := range []string{"core_hour", "gib_hour"} {
		if given != nil && !given[key] {
			r.fail(node, "a price needs %s; write 0 if that is free", key)
		}
	}
	return price
}

func (r *costsReader) team(node *yaml.Node) (team Team) {
	given := r.fields(node, "a team", map[string]func(*yaml.Node){
		"name":       func(n *yaml.Node) { team.Name = r.text(n, "name") },
		"projects":   func(n *yaml.Node) { team.Projects = r.globs(n, "projects") },
		"namespaces": func(n *yaml.Node) { team.Namespaces = r.globs(n, "namespaces") },
	})
	if given != nil && team.Name == "" {
		r.fail(node, "a team needs a name")
	}
	return team
}

func (r *costsReader) globs(node *yaml.Node, key string) profiles.Globs {
	globs := profiles.Globs{}
	if isNull(node) || node.Kind == yaml.SequenceNode && len(node.Content) == 0 {
		r.fail(node, "%s is empty, which could mean all or none; name one, or leave the key out", key)
	}
	for _, item := range r.items(node, key) {
		glob := r.text(item, key)
		if strings.ContainsAny(glob, "?[]{}^$, ") {
			r.fail(
				item,
				"%s: %.80q is not a name or a glob; only * and ** are special, and each name is an item of its own",
				key,
				glob,
			)
		}
		globs = append(globs, glob)
	}
	return globs
}

func (r *costsReader) amount(node *yaml.Node, key string) float64 {
	value, err := strconv.ParseFloat(r.text(node, key), 64)
	if err != nil || !(value >= 0 && value <= 1e9) { // That refuses NaN too.
		r.fail(
			node,
			"%s: %.40q is not a price; write one like 0.012, with a decimal point and no currency",
			key,
			node.Value,
		)
	}
	return value
}

// fields reads a mapping whose keys are fixed, and returns those that it has, or nil if it is no mapping.
func (r *costsReader) fields(node *yaml.Node, what string, readers map[string]func(*yaml.Node)) map[string]bool {
	return r.entries(node, what, func(key, value *yaml.Node) {
		if read := readers[key.Value]; read != nil {
			read(value)
			return
		}
		known := strings.Join(slices.Sorted(maps.Keys(readers)), ", ")
		r.fail(key, "%.40q is not a key of %s, which takes %s", key.Value, what, known)
	})
}

// entries visits a mapping's keys and values, and returns its keys, or nil if it is no mapping.
func (r *costsReader) entries(node *yaml.Node, what string, visit func(key, value *yaml.Node)) map[string]bool {
	if node.Kind != yaml.MappingNode {
		r.fail(node, "%s must be a mapping, written key: value", what)
		return nil
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(r.children(node), 2) {
		if seen[pair[0].Value] {
			r.fail(pair[0], "%.40q is given twice; keep one", pair[0].Value)
		}
		seen[pair[0].Value] = true
		visit(pair[0], pair[1])
	}
	return seen
}

func (r *costsReader) items(node *yaml.Node, key string) []*yaml.Node {
	if node.Kind != yaml.SequenceNode && !isNull(node) {
		r.fail(node, "%s must be a list, with - before each item", key)
		return nil
	}
	return r.children(node)
}

// children returns a node's content, with each alias replaced by what it stands for.
func (r *costsReader) children(node *yaml.Node) []*yaml.Node {
	r.values += len(node.Content)
	if r.values > mostCostsValues {
		r.fail(node, "with its aliases, the file passes the limit of %d values", mostCostsValues)
		return nil
	}
	children := slices.Clone(node.Content)
	for i, child := range children {
		if child.Kind == yaml.AliasNode {
			children[i] = child.Alias
		}
	}
	return children
}

func (r *costsReader) text(node *yaml.Node, key string) string {
	if node.Kind != yaml.ScalarNode {
		r.fail(node, "%.40s must be a single value", key)
	}
	return node.Value
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }
