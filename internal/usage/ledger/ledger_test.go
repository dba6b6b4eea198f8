package ledger

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/sizing"
)

func stored(t *testing.T, text string) *corev1.ConfigMap {
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	_, err := zipped.Write([]byte(text))
	require.NoError(t, err)
	require.NoError(t, zipped.Close())
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "u", Name: "runs-001"},
		BinaryData: map[string][]byte{"runs.jsonl.gz": data.Bytes()},
	}
}

// Users have stored this, so the text must never change.
const version1 = `{"version":1}
{"namespace":"ci","profile":"small","project":"acme/app","job":"test","container":"build","role":"job","vouched":true,"killedAt":2048,"runs":[[7,1772355600,90,1024,2048,3,500,2000,45250,1]]}
`

func TestVersion1OpensWhole(t *testing.T) {
	job := usage.Job{Namespace: "ci", Profile: "small", Project: "acme/app", Name: "test", Container: "build"}
	want := Page{{job, "job", true, sizing.Recent{KilledAt: 2048, Runs: []usage.Run{
		{
			Serial:     7,
			Start:      time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC),
			Seconds:    90,
			MemRequest: 1024,
			MemLimit:   2048,
			MemPeak:    3072,
			CPURequest: 0.5,
			CPULimit:   2,
			CPUSeconds: 45.25,
			OOMKilled:  true,
		},
	}}}}
	page, err := Decode(stored(t, version1))
	require.NoError(t, err)
	assert.Equal(t, want, page)
	assert.Equal(t, stored(t, version1).BinaryData[pageKey], page.encode())
	assert.Equal(t, "runs-062", PageName(PageOf(job.ID())))
}

func TestAPageThatCannotBeReadSaysWhy(t *testing.T) {
	cut := stored(t, version1)
	cut.BinaryData[pageKey] = cut.BinaryData[pageKey][:len(cut.BinaryData[pageKey])-4]
	header, job, _ := strings.Cut(version1, "\n")
	for name, object := range map[string]*corev1.ConfigMap{
		"no data": {}, "cut short": cut, "no header": stored(t, job), "not JSON": stored(t, version1+"{"),
		"a negative peak":  stored(t, strings.Replace(version1, ",3,", ",-3,", 1)),
		"a peak past 1 Pi": stored(t, strings.Replace(version1, ",3,", ",9000000000000000000,", 1)),
		"too many jobs":    stored(t, header+"\n"+strings.Repeat(job, JobsPerPage+1)),
		"an endless line":  stored(t, header+"\n"+strings.Repeat(" ", 50<<20)),
	} {
		_, err := Decode(object)
		assert.ErrorIs(t, err, ErrDamaged, name)
	}
	_, err := Decode(stored(t, `{"version":2}`))
	assert.EqualError(t, err, "the record of runs in ConfigMap u/runs-001 was written by a newer podtailor")
}

func entry(namespace, project, name string, isVouched bool, runs int) *Entry {
	e := &Entry{Job: usage.Job{Namespace: namespace, Project: project, Name: name}, IsVouched: isVouched}
	for i := range runs {
		e.Add(usage.Run{Start: time.Now().Add(-time.Duration(i) * time.Minute), Seconds: 60, MemPeak: 100 << 20})
	}
	return e
}

func TestInventedNamesPushOutOnlyTheirOwn(t *testing.T) {
	for name, invent := range map[string]func(i string) *Entry{
		"jobs of one project":                func(i string) *Entry { return entry("ci", "greedy", i, true, 3) },
		"projects that nothing vouches for":  func(i string) *Entry { return entry("ci", i, "job", false, 3) },
		"projects, in a namespace of theirs": func(i string) *Entry { return entry("theirs", i, "job", true, 3) },
	} {
		t.Run(name, func(t *testing.T) {
			var others Page
			for i := range 150 {
				others = append(others, entry("ci", fmt.Sprint("team-", i%10), fmt.Sprint(i), true, 1))
			}
			page := append(Page{}, others...)
			for i := range 2000 {
				page = append(page, invent(fmt.Sprint(i)))
			}
			page = page.Trim(time.Now())
			assert.Len(t, page, JobsPerPage)
			for _, other := range others {
				assert.Contains(t, page, other)
			}
		})
	}
	assert.Empty(t, Page{entry("ci", "a", "b", true, 3)}.Trim(time.Now().Add(sizing.KeepFor+time.Hour)), "old runs go")
}

func TestTheFullestPageFitsAndOpens(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	name := func() (text string) {
		for len(text) < 200 {
			text += string(rune('!' + random.IntN(90)))
		}
		return text
	}
	var page Page
	for range JobsPerPage {
		e := &Entry{Job: usage.Job{Namespace: "ci", Project: name(), Name: name(), Container: name()}}
		for range sizing.KeepRuns {
			e.Add(usage.Run{
				Serial:     random.Uint32(),
				Start:      time.Unix(random.Int64N(1<<31), 0),
				MemPeak:    random.Int64(),
				CPUSeconds: random.Float64() * 1e5,
				CPULimit:   1e30,
			})
		}
		page = append(page, e)
	}
	var object corev1.ConfigMap
	assert.LessOrEqual(t, page.Encode(&object), maxPageBytes)
	opened, err := Decode(&object)
	require.NoError(t, err)
	require.Len(t, opened, JobsPerPage)
	assert.GreaterOrEqual(t, len(opened[0].Runs), sizing.MinRuns)
}

func TestOnlySoundRecordsOfALiveCollectorSizeAJob(t *testing.T) {
	known := entry("ci", "acme/app", "test", true, sizing.MinRuns)
	whole := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: PageName(PageOf(known.ID()))}}
	Page{known}.Encode(whole)
	statusFor := func(validity time.Duration) *corev1.ConfigMap {
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: StatusName}}
		Status{ValidUntil: time.Now().Add(validity)}.Encode(object)
		return object
	}
	for name, c := range map[string]struct {
		status, page *corev1.ConfigMap
		request      int64
		err          error
	}{
		"sound":             {statusFor(time.Hour), whole, 110 << 20, nil},
		"no page yet":       {statusFor(time.Hour), &corev1.ConfigMap{}, 0, nil},
		"a damaged page":    {statusFor(time.Hour), &corev1.ConfigMap{ObjectMeta: whole.ObjectMeta}, 0, ErrDamaged},
		"a dead collector":  {statusFor(-time.Second), whole, 0, ErrStale},
		"no status to read": {&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: StatusName}}, whole, 0, ErrNoCollector},
	} {
		t.Run(name, func(t *testing.T) {
			digests := map[string]*digest{StatusName: digestOf(c.status), whole.Name: digestOf(c.page)}
			size, err := sizesFrom(func(name string) *digest { return digests[name] })(known.Job)
			assert.ErrorIs(t, err, c.err)
			assert.Equal(t, c.request, size.MemRequest)
		})
	}
}
