package collect

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

const (
	// maxAnswer bounds the bytes that are read of one kubelet's answer, and maxWanted those that are parsed.
	maxAnswer, maxWanted = 256 << 20, 8 << 20
	// Parsing takes thirty times a text's size in memory, so it is done in batches of this size, which no line may
	// pass.
	batchSize = 64 << 10
)

// readingsIn returns a reading for each of the containers that a kubelet's answer has series for.
func readingsIn(answer io.Reader, containers runtimeIDs) (map[containerName]*reading, error) {
	pods := map[string]bool{}
	for name := range containers {
		pods[name.pod] = true
	}
	readings := map[containerName]*reading{}
	limited := &io.LimitedReader{R: answer, N: maxAnswer}
	lines := bufio.NewScanner(limited)
	lines.Buffer(make([]byte, 16<<10), batchSize)
	var batch bytes.Buffer
	for wanted := 0; lines.Scan(); {
		if !isAbout(lines.Bytes(), pods) {
			continue
		}
		batch.Write(lines.Bytes())
		batch.WriteByte('\n')
		wanted += len(lines.Bytes())
		if wanted > maxWanted {
			return nil, fmt.Errorf("its answer passes the limit of %d MiB about job pods", maxWanted>>20)
		}
		if batch.Len() < batchSize {
			continue
		}
		if err := parseInto(readings, &batch, containers); err != nil {
			return nil, err
		}
	}
	if limited.N == 0 {
		return nil, fmt.Errorf("its answer passes the limit of %d MiB", maxAnswer>>20)
	}
	if err := lines.Err(); err != nil {
		return nil, err
	}
	return readings, parseInto(readings, &batch, containers)
}

// isAbout reports whether a line may be one of our series for a container of these pods. Those are a few in a hundred,
// and parsing is most of the cost, so the rest are dropped unparsed.
func isAbout(line []byte, pods map[string]bool) bool {
	series, labels, _ := bytes.Cut(line, []byte("{"))
	isRead := slices.ContainsFunc(allSeries, func(name string) bool { return name == string(series) })
	if !isRead || bytes.Contains(labels, []byte(`container=""`)) {
		return false
	}
	_, pod, _ := bytes.Cut(labels, []byte(`,pod="`))
	pod, _, _ = bytes.Cut(pod, []byte(`"`))
	return pods[string(pod)]
}

// parseInto adds lines in Prometheus' text format to the containers' readings.
func parseInto(readings map[containerName]*reading, lines io.Reader, containers runtimeIDs) error {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(lines)
	if err != nil {
		return err
	}
	for series, family := range families {
		for _, sample := range family.GetMetric() {
			key, isWanted := keyOf(func(name string) string {
				for _, label := range sample.GetLabel() {
					if label.GetName() == name {
						return label.GetValue()
					}
				}
				return ""
			})
			if !isWanted || !containers.has(key) {
				continue
			}
			if readings[key.containerName] == nil {
				readings[key.containerName] = &reading{at: time.Now()}
			}
			r := readings[key.containerName]
			r.set(series, sample.GetUntyped().GetValue())
			// The time is that of cAdvisor's last look, not of our request.
			if sample.TimestampMs != nil {
				r.at = time.UnixMilli(sample.GetTimestampMs())
			}
		}
	}
	return nil
}
