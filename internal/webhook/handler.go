// Package webhook answers the API server's reviews.
package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"runtime/debug"
	"strconv"
	"sync"
	"time"

	"github.com/podtailor/podtailor/internal/metrics"
	"github.com/podtailor/podtailor/internal/webhook/review"
)

// MaxReviewSize is above the largest review of a legal object: JSON escaping
// can make an update of a 1 MiB ConfigMap 12 MiB.
const MaxReviewSize = 16 << 20

const (
	// largestKept is the largest buffer that is reused.
	largestKept    = 4 * large
	mostWarnings   = 50
	mostObjects    = 200_000
	bodyDeadline   = 10 * time.Second
	longestMessage = 32 << 10

	retryAfterSeconds = 2
)

// outcome is the answer to a review, with its labels for the metrics and the turns that it holds.
type outcome struct {
	review.Answer
	profile, runner string
	overCap         bool
	// held has a function to release each turn that the review took in a lane.
	held []func()
	// turnsEnd is when the review stops waiting for turns.
	turnsEnd time.Time
}

// refuse answers 400, because ARC gives up a runner's slot for good on 403 or 422.
func (o *outcome) refuse(reason error) {
	o.Code = http.StatusBadRequest
	o.Message = reason.Error()
}

// giveUp answers 503 with a time to wait. Most runners do not retry, but their client-go then does, ten times.
func (o *outcome) giveUp(reason error) {
	o.Code = http.StatusServiceUnavailable
	o.Message = "podtailor " + reason.Error() + "; try again"
	o.RetryAfterSeconds = retryAfterSeconds
}

func (o *outcome) label() string {
	switch {
	case o.Code == http.StatusServiceUnavailable:
		return metrics.Undecided
	case o.Code != 0:
		return metrics.Denied
	case o.overCap:
		return metrics.Warned
	}
	return metrics.Allowed
}

// handler serves one route. It is a plain http.Handler, since controller-runtime's
// admission wrapper alone costs more than the whole of a review here.
type handler[T any] struct {
	hook    string
	reviews lane
	decide  func(context.Context, *review.Request[T], *outcome)
}

var (
	errTooLarge = fmt.Errorf("it is larger than the limit of %d MiB", MaxReviewSize>>20)
	errTooDense = fmt.Errorf("the pod has more than the limit of %d JSON objects", mostObjects)

	buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}
)

func (h handler[T]) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		http.Error(w, "send an AdmissionReview with POST", http.StatusMethodNotAllowed)
		return
	}
	start := time.Now()
	// Only a test's recorder lacks deadlines.
	_ = http.NewResponseController(w).SetReadDeadline(start.Add(bodyDeadline))
	result := outcome{turnsEnd: start.Add(turnDeadline)}
	defer func() {
		for _, release := range result.held {
			release()
		}
	}()
	// The turn comes before the buffer, so that reviews do not take memory while they queue for it.
	noTurn := h.awaitTurn(r, &result)
	// One buffer holds the review and then the answer. Decoding copies what it keeps.
	buffer := buffers.Get().(*bytes.Buffer)
	defer func() {
		buffer.Reset()
		if buffer.Cap() <= largestKept {
			buffers.Put(buffer)
		}
	}()
	h.answer(w, r, buffer, noTurn, &result)
	if len(result.Warnings) > mostWarnings {
		result.Warnings = append(result.Warnings[:mostWarnings:mostWarnings], "more warnings were left out")
	}
	result.Message = cutShort(result.Message)
	body, err := result.Encode(buffer)
	if err != nil {
		slog.Error("could not encode an answer", "hook", h.hook, "error", err)
		http.Error(w, "could not encode the answer", http.StatusInternalServerError)
		return
	}
	metrics.Admissions.WithLabelValues(h.hook, result.profile, result.runner, result.label()).Inc()
	metrics.Latency.WithLabelValues(h.hook).Observe(time.Since(start).Seconds())
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	// A caller that does not read must not keep a turn.
	if len(result.held) > 0 {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(bodyDeadline))
	}
	_, _ = w.Write(body) // A caller that has gone needs no answer.
}

func cutShort(text string) string {
	if len(text) > longestMessage {
		return text[:longestMessage] + "… (cut short)"
	}
	return text
}

// answer reads the review and decides it, into result. noTurn is the error of awaitTurn. A panic becomes a 503.
func (h handler[T]) answer(
	w http.ResponseWriter,
	r *http.Request,
	buffer *bytes.Buffer,
	noTurn error,
	result *outcome,
) {
	defer func() {
		if cause := recover(); cause != nil {
			slog.Error("panic in a review", "hook", h.hook, "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
			result.giveUp(errors.New("could not decide: an internal error, which is in its log"))
		}
	}()

	err := h.read(w, r, buffer, noTurn, result)
	if errors.Is(err, errBusy) {
		result.UID = review.UIDOf(buffer.Bytes())
		result.giveUp(err)
		return
	}
	var request *review.Request[T]
	if err == nil {
		request, err = review.Decode[T](buffer.Bytes())
	}
	if err != nil {
		result.UID = review.UIDOf(buffer.Bytes())
		result.refuse(fmt.Errorf("podtailor cannot read the review: %w", err))
		slog.Warn("unreadable review", "hook", h.hook, "error", err)
		return
	}
	result.UID = request.UID
	h.decide(r.Context(), request, result)
}

// awaitTurn waits for room in the lane, if the review states a large length. The API server always states one; for a
// review that does not, read does the waiting.
func (h handler[T]) awaitTurn(r *http.Request, result *outcome) error {
	if r.ContentLength > MaxReviewSize {
		return errTooLarge
	}
	return h.reviews.enter(r.Context(), r.ContentLength, result)
}

// read fills the buffer. Of a large review that got no turn it reads the first part only, which has the UID.
func (h handler[T]) read(
	w http.ResponseWriter,
	r *http.Request,
	buffer *bytes.Buffer,
	noTurn error,
	result *outcome,
) error {
	body := http.MaxBytesReader(w, r.Body, MaxReviewSize)
	buffer.Grow(int(min(max(r.ContentLength, 0), large)) + bytes.MinRead)
	size, err := buffer.ReadFrom(io.LimitReader(body, large+1))
	if err != nil || size <= large {
		return err
	}
	if r.ContentLength < 0 {
		noTurn = h.reviews.enter(r.Context(), MaxReviewSize, result)
	}
	if noTurn != nil {
		// A client that is still sending would see a reset in place of the answer.
		_, _ = io.CopyN(io.Discard, r.Body, 4*MaxReviewSize)
		return noTurn
	}
	buffer.Grow(int(max(r.ContentLength-size, 0)) + bytes.MinRead)
	_, err = buffer.ReadFrom(body)
	if errors.As(err, new(*http.MaxBytesError)) {
		return errTooLarge
	}
	// Objects are counted because two bytes of JSON, {}, can decode to a struct of hundreds of bytes.
	if err == nil && h.hook != profilesHook && bytes.Count(buffer.Bytes(), []byte("{")) > mostObjects {
		return errTooDense
	}
	return err
}
