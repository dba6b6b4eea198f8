package pages_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/report/pages"
	"github.com/podtailor/podtailor/internal/usage/why"
)

const uid = "0b7c9a52-1d1e-4f0a-9c3b-5e6f7a8b9c0d"

// record has one pod, and one earlier run of its job.
type record struct {
	pod, earlier *usage.Pod
	err          error
	lookups      int
}

func newRecord() *record {
	random := rand.New(rand.NewPCG(1, 2))
	r := &record{pod: testkit.RecordedPod(random, time.Now()), earlier: testkit.RecordedPod(random, time.Now())}
	r.pod.UID, r.earlier.URL = uid, "https://example.com/another-job"
	return r
}

func (r *record) Find(_ context.Context, reference why.Reference) ([]*usage.Pod, error) {
	r.lookups++
	if reference != (why.Reference{UID: uid}) || r.err != nil {
		return nil, r.err
	}
	return []*usage.Pod{r.pod}, nil
}

func (r *record) RunsBefore(context.Context, *usage.Pod, int) ([]*usage.Pod, error) {
	return []*usage.Pod{r.earlier}, nil
}

func ask(handler http.Handler, request string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(request, " ")
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequestWithContext(context.Background(), method, path, nil))
	return response
}

func TestThePortServesOnlyJobsPages(t *testing.T) {
	handler := pages.Handler(newRecord(), nil)
	for request, want := range map[string]int{
		"GET /jobs/" + uid:                               http.StatusOK,
		"GET /behind/a/prefix/jobs/" + uid:               http.StatusOK,
		"POST /jobs/" + uid:                              http.StatusMethodNotAllowed,
		"GET /jobs/" + strings.Replace(uid, "0", "1", 1): http.StatusNotFound,
		"GET /jobs/" + uid[:8]:                           http.StatusNotFound,
		"GET /jobs/partial-0a1b2c-1-2":                   http.StatusNotFound,
		"GET /jobs/pod-1":                                http.StatusNotFound,
		"GET /jobs/":                                     http.StatusNotFound,
		"GET /":                                          http.StatusNotFound,
		"GET /metrics":                                   http.StatusNotFound,
		"POST /v1/runs":                                  http.StatusNotFound,
	} {
		response := ask(handler, request)
		assert.Equal(t, want, response.Code, request)
		assert.Regexp(
			t,
			`^default-src 'none'; style-src 'sha256-[^ ]+'; .*frame-ancestors 'none'$`,
			response.Header().Get("Content-Security-Policy"),
		)
		assert.Equal(t, "no-referrer", response.Header().Get("Referrer-Policy"))
	}
}

func TestAPageRevealsNoMoreThanItShould(t *testing.T) {
	r := newRecord()
	r.pod.URL, r.pod.Note = "javascript:alert(1)", "help=javascript:alert(2)"
	r.pod.Outcome = podlife.Outcome{
		Ending: podlife.EndedNeverStarted,
		Cause:  `container c0 waited with CreateContainerConfigError: secret "hunter2" not found`,
	}
	body := ask(pages.Handler(r, nil), "GET /jobs/"+uid).Body.String()
	assert.Contains(t, body, "cannot be created")
	assert.NotRegexp(t, `hunter2|another-job|`+r.earlier.UID, body)
	assert.Empty(t, testkit.Page(t, body).All("a"))

	r.err = errors.New("dial tcp db.internal")
	response := ask(pages.Handler(r, nil), "GET /jobs/"+uid)
	assert.Equal(t, http.StatusServiceUnavailable, response.Code)
	assert.NotContains(t, response.Body.String(), "db.internal")
}

func TestAFloodDoesNotReachTheDatabase(t *testing.T) {
	r := newRecord()
	handler := pages.Handler(r, nil)
	codes := map[int]int{}
	for range 2000 {
		codes[ask(handler, "GET /jobs/"+strings.Replace(uid, "0", "1", 1)).Code]++
	}
	assert.Positive(t, codes[http.StatusTooManyRequests])
	assert.Equal(t, codes[http.StatusNotFound], r.lookups)
}
