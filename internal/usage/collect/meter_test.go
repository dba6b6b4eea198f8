package collect

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheMeter(t *testing.T) {
	at := func(second int, maxUsage, usage, cache float64) reading {
		return reading{at: after(second), maxUsage: maxUsage, usage: usage, cache: cache, hasCache: true}
	}
	const mi = 1 << 20
	// faulted has kept 30 MiB of a peak of 540, and 20 of cache.
	faulted := func(pages float64) []reading {
		r := at(25, 540*mi, 50*mi, 20*mi)
		r.rss, r.faults = 30*mi, pages
		return []reading{at(1, 0, 0, 0), r}
	}
	inShm := at(20, 300, 300, 280)
	inShm.set(activeFileSeries, 10)
	inShm.set(inactiveFileSeries, 20)
	for name, c := range map[string]struct {
		readings []reading
		seconds  int
		want     int64
	}{
		"a spike between two readings counts":         {[]reading{at(10, 20, 20, 5), at(25, 205, 20, 5)}, 40, 200},
		"page cache does not":                         {[]reading{at(10, 530, 530, 500), at(25, 530, 530, 500)}, 40, 30},
		"nor does cache that has since been freed":    {[]reading{at(10, 530, 530, 500), at(25, 530, 30, 0)}, 40, 30},
		"nor cache that came and went, by the faults": {faulted(60 << 8), 40, 60 * mi},
		"a spike has a fault for each page":           {faulted(600 << 8), 40, 520 * mi},
		"with huge pages, faults say nothing":         {faulted(300), 40, 520 * mi},
		"files in memory count":                       {[]reading{inShm}, 40, 270},
		"a kernel with no peak gives the readings":    {[]reading{at(10, 0, 90, 10), at(25, 0, 50, 10)}, 40, 80},
		"a short run is unmeasured":                   {[]reading{at(9, 50, 50, 0)}, 12, 0},
		"so is one seen only as it started":           {[]reading{at(1, 3, 3, 0)}, 20, 0},
		"and one whose kubelet fell silent":           {[]reading{at(20, 50, 50, 0)}, 600, 0},
		"and one that was never read":                 {nil, 600, 0},
		"with no cache series, only RSS is trusted":   {[]reading{{at: after(30), maxUsage: 500, usage: 500, rss: 30}}, 40, 30},
	} {
		t.Run(name, func(t *testing.T) {
			var m meter
			for _, r := range c.readings {
				r.hasMemory = true
				m.add(r, window{start: start})
			}
			peak, _ := m.result(window{start, after(c.seconds)})
			assert.Equal(t, c.want, peak)
		})
	}
}

func TestCPUTime(t *testing.T) {
	type sample struct {
		second int
		value  float64
	}
	for name, c := range map[string]struct {
		samples []sample
		want    float64
	}{
		"it goes on at its rate after the last reading": {[]sample{{30, 15}}, 20},
		"a reset of the counter loses nothing":          {[]sample{{20, 27}, {40, 1}}, 28},
		"a second series that lags is no reset":         {[]sample{{20, 20}, {21, 18}, {40, 40}}, 40},
		"what was used before the work does not count":  {[]sample{{-5, 100}, {40, 130}}, 30},
	} {
		var m meter
		for _, s := range c.samples {
			m.add(reading{at: after(s.second), cpu: s.value, hasCPU: true}, window{start: start})
		}
		_, seconds := m.result(window{start, after(40)})
		assert.InDelta(t, c.want, seconds, 1e-9, name)
	}
}

func TestASecondCPUSeriesLeavesThePeakAlone(t *testing.T) {
	var m meter
	w := window{start: start}
	m.add(reading{at: after(10), maxUsage: 3500, usage: 3500, cache: 3000, hasCache: true, hasMemory: true}, w)
	m.add(reading{at: after(15), cpu: 1, hasCPU: true}, w)
	m.add(reading{at: after(30), maxUsage: 3500, usage: 500, hasCache: true, hasMemory: true}, w)
	peak, _ := m.result(window{start, after(40)})
	assert.EqualValues(t, 500, peak)
}
