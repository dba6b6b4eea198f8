package runsfile_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/store/runsfile"
)

const clean = `start,seconds,profile,job,mem_request,mem_limit,mem_peak,cpu_request,cpu_seconds,oom_killed
2026-03-01T09:00:00Z,1800,a,test,4294967296,8589934592,1073741824,0.5,12.25,false
2026-03-01T10:00:00Z,600,a,test,4294967296,8589934592,1073741824,0.5,30,true
`

// edited returns the clean file, with each old text replaced by the new one that follows it.
func edited(oldAndNew ...string) string { return strings.NewReplacer(oldAndNew...).Replace(clean) }

func read(content io.Reader, size int64) (pods []*usage.Pod, doubts []string, err error) {
	file, err := runsfile.Open("runs.csv", content, size)
	if err != nil {
		return nil, nil, err
	}
	for pod, err := range file.Pods() {
		if err != nil {
			return nil, nil, err
		}
		pods = append(pods, pod)
	}
	return pods, file.Doubts(), nil
}

func TestAnExportReadsBackAsItWas(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	var pods []*usage.Pod
	for i := range 500 {
		pods = append(pods, testkit.RecordedPod(random, time.Date(2026, 3, 1, 0, i, 0, 0, time.UTC)))
	}
	var text bytes.Buffer
	require.NoError(t, runsfile.Write(&text, testkit.SourceOf(pods...)))
	assert.NotRegexp(t, `(?m)(^|[,;\t])"?[=+@]`, text.String(), "no cell is a formula, under any separator")
	got, doubts, err := read(&text, 0)
	require.NoError(t, err)
	assert.Empty(t, doubts)
	assert.Equal(t, pods, got)
}

func TestAFileAsPeopleSaveIt(t *testing.T) {
	want, _, err := read(strings.NewReader(clean), 0)
	require.NoError(t, err)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(edited(",", "\t"))
	require.NoError(t, err)
	for name, text := range map[string]string{
		"a byte order mark and CRLF": "\ufeff" + edited("\n", "\r\n"),
		"CR":                         edited("\n", "\r"),
		"UTF-16 with tabs":           wide,
		"semicolons":                 edited(",", ";"),
		"decimal commas":             edited(",", ";", ".", ","),
		"a separator line":           "sep=;\n" + edited(",", ";"),
		"a title":                    "Runs; March, 2026\n\n" + clean,
		"spaces":                     edited(",", ", ", "1T", "1 "),
		"empty rows":                 clean + ",,,,,,,,,\n\n",
		"a column of notes":          edited("\n", ",note\n"),
		"headers for people":         edited("mem_peak", "Mem Peak", "cpu_seconds", "CPU seconds (s)", "mem_limit", "mem-limit [bytes]"),
		"yes and no":                 edited("false", "No", "true", "YES"),
		"two decimals":               edited("4294967296", "4294967296.00"),
		"an exact power of ten":      edited("4294967296", "4.294967296E+09"),
		"bytes in thousands":         edited("4294967296", `"4,294,967,296"`),
		"an offset with no colon":    edited("Z", "+0000"),
		"the zone's name":            edited("Z", " UTC", "1T", "1 "),
		"no zone and no seconds":     edited(":00Z", ""),
		"slashes":                    edited("2026-03-01T", "2026/03/01 ", "Z", ""),
		"the month's name":           edited("2026-03-01T", "01 Mar 2026 ", "Z", ""),
	} {
		got, doubts, err := read(strings.NewReader(text), 0)
		assert.NoError(t, err, name)
		assert.Empty(t, doubts, name)
		assert.Equal(t, want, got, name)
	}
}

func TestWhatIsProbablyAMistakeIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		edited("oom_killed", "oom"):                 "did you mean oom_killed?",
		edited("cpu_seconds", "cpu_secnods"):        "did you mean cpu_seconds?",
		edited("cpu_seconds", "held_hours"):         "did you mean held_seconds?",
		edited("1073741824", "1024"):                "memory must be in bytes",
		edited("1800", "1.800", ",600,", ",1.200,"): `"1.800" may mean 1800`,
	} {
		_, doubts, err := read(strings.NewReader(text), 0)
		require.NoError(t, err, want)
		assert.Contains(t, strings.Join(doubts, "\n"), want)
	}
}

func TestAMistakeHasItsLineAndCause(t *testing.T) {
	apart := edited("oom_killed", "pod") + "2026-03-01T11:00:00Z,1,a,test,1,1,1,1,1,false\n"
	for text, want := range map[string]string{
		"":                                           " is empty",
		"Dear reader,\nhere are the runs.":           ":1: found no header",
		"A title\n" + edited("mem_peak", "top"):      ":2: the header lacks mem_peak",
		edited("mem_peak", "mem_peak (MiB)"):         `:1: the column "mem_peak (MiB)" must be in bytes`,
		edited("cpu_seconds", "Seconds"):             ":1: the column seconds is there twice",
		edited("4294967296", "4.29E+09"):             `:2: mem_request: "4.29E+09" has lost its last digits`,
		edited("4294967296", "4Gi"):                  `:2: mem_request: "4Gi" is not a whole number of bytes`,
		edited("2026-03-01T10", "3/1/2026 10"):       `:3: start: "3/1/2026 10:00:00Z" is not a time`,
		edited("test", "caf\xe9"):                    ":2: job is not UTF-8 text",
		edited("test", "a,b"):                        ":2: has 11 cells",
		edited("1800", "NaN"):                        `:2: seconds: "NaN" is not a number`,
		edited("1800", "1.800"):                      `:2: seconds: "1.800" may mean 1800`,
		edited("1800", `"1,800"`, ",600,", ",35.5,"): `:2: seconds: "1,800" may mean 1800`,
		edited("oom_killed", "pod", "T10", "T09", ",600,", ",1800,", "30,true", "12.25,false"): `:3: pod "false" has this container twice`,
		apart: `:4: pod "false" also has rows further up`,
	} {
		_, _, err := read(strings.NewReader(text), 0)
		assert.ErrorContains(t, err, "runs.csv"+want)
	}
}

func TestRowsThatDifferOnTheirPodAreNotJoined(t *testing.T) {
	const twoContainers = "start,seconds,profile,job,mem_request,mem_limit,mem_peak,container,held_seconds\n" +
		"2026-03-01,60,a,test,,,,first,70\n2026-03-01,60,a,test,,,,second,"
	for held, want := range map[string]int{"70": 1, "900": 2} {
		pods, _, err := read(strings.NewReader(twoContainers+held), 0)
		require.NoError(t, err)
		assert.Len(t, pods, want)
	}
}

// endless repeats a text, and counts what was read of it.
type endless struct {
	text string
	read int
}

func (e *endless) Read(into []byte) (int, error) {
	for i := range into {
		into[i] = e.text[e.read%len(e.text)]
		e.read++
	}
	return len(into), nil
}

func TestAFilePastALimitIsRefusedUnread(t *testing.T) {
	const row = "2026-03-01T11:00:00Z,1,a,test,1,1,1,1,1,false\n"
	for want, c := range map[string]struct {
		beginning string
		size      int64
	}{
		"passes the limit of 8 GiB":   {edited("oom_killed", "pod"), 8<<30 + 1},
		"passes the limit of 256 MiB": {clean, 256<<20 + 1},
		"a quote is probably left":    {clean + `"`, 0},
	} {
		rest := &endless{text: row}
		_, _, err := read(io.MultiReader(strings.NewReader(c.beginning), rest), c.size)
		assert.ErrorContains(t, err, want)
		assert.Less(t, rest.read, 1<<20)
	}
}
