package collect

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// maxAnswer bounds the bytes that are read of one kubelet's answer, and maxWanted those that are parsed.
const maxAnswer, maxWanted = 256 << 20, 8 << 20

// wantedLines returns the lines of a kubelet's answer that may be about these pods' containers. They are a few in a
// hundred, and parsing is most of the cost, so the rest are dropped unparsed.
func wantedLines(answer io.Reader, pods map[string]bool) (*bytes.Buffer, error) {
	var wanted bytes.Buffer
	limited := &io.LimitedReader{R: answer, N: maxAnswer}
	lines := bufio.NewScanner(limited)
	lines.Buffer(make([]byte, 16<<10), 1<<20)
	for lines.Scan() && wanted.Len() <= maxWanted {
		line := lines.Bytes()
		series, labels, _ := bytes.Cut(line, []byte("{"))
		isRead := slices.ContainsFunc(allSeries, func(name string) bool { return name == string(series) })
		if !isRead || bytes.Contains(labels, []byte(`container=""`)) {
			continue
		}
		_, pod, _ := bytes.Cut(labels, []byte(`,pod="`))
		pod, _, _ = bytes.Cut(pod, []byte(`"`))
		if pods[string(pod)] {
			wanted.Write(line)
			wanted.WriteByte('\n')
		}
	}
	if limited.N == 0 || wanted.Len() > maxWanted {
		return nil, fmt.Errorf(
			"its answer passes the limit of %d MiB, or of %d MiB about job pods",
			maxAnswer>>20,
			maxWanted>>20,
		)
	}
	return &wanted, lines.Err()
}

// parseReadings turns lines in Prometheus' text format into one reading for each container.
func parseReadings(lines io.Reader) (map[seriesKey]*reading, error) {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(lines)
	if err != nil {
		return nil, err
	}
	readings := map[seriesKey]*reading{}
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
			if !isWanted {
				continue
			}
			if readings[key] == nil {
				readings[key] = &reading{at: time.Now()}
			}
			readings[key].set(series, sample.GetUntyped().GetValue())
			// The time is that of cAdvisor's last look, not of our request.
			if sample.TimestampMs != nil {
				readings[key].at = time.UnixMilli(sample.GetTimestampMs())
			}
		}
	}
	return readings, nil
}

// keyOf returns the container that a series is about, given a way to look up its labels. A series is not wanted if it
// is for a single CPU, or counts anything but the container's own page faults.
func keyOf(label func(name string) string) (key seriesKey, isWanted bool) {
	key = seriesKey{label("namespace"), label("pod"), label("container"), label("id"), label("name")}
	unsetOr := func(name, wanted string) bool { return cmp.Or(label(name), wanted) == wanted }
	return key, unsetOr("cpu", "total") && unsetOr("failure_type", "pgfault") && unsetOr("scope", "container")
}
