package pages

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/podtailor/podtailor/internal/usage/report"
	"github.com/podtailor/podtailor/internal/usage/why"
)

// The pages may face the internet, and share a process and a database with the recording. These bound what they take.
const (
	perSecond, inABurst = 50, 100
	atOnce              = 2
	mostConnections     = 256
	patience            = 5 * time.Second
)

// Serve serves jobs' pages until the listener fails or ctx ends. costs may be nil.
func Serve(ctx context.Context, listener net.Listener, record why.Record, costs *report.Costs) error {
	server := &http.Server{
		Handler:        Handler(record, costs),
		ReadTimeout:    patience,
		WriteTimeout:   2 * patience,
		IdleTimeout:    patience,
		MaxHeaderBytes: 32 << 10,
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })() // A page that is cut short can be loaded again.
	return server.Serve(netutil.LimitListener(listener, mostConnections))
}

// Handler answers a path that ends in /jobs/UID, whatever comes before that, so that no Ingress needs to rewrite it.
func Handler(record why.Record, costs *report.Costs) http.Handler {
	return &handler{record, costs, rate.NewLimiter(perSecond, inABurst), semaphore.NewWeighted(atOnce)}
}

type handler struct {
	record why.Record
	costs  *report.Costs
	rate   *rate.Limiter
	turns  *semaphore.Weighted
}

func (s *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Type":            "text/html; charset=utf-8",
		"Content-Security-Policy": policy + "; frame-ancestors 'none'",
		"Referrer-Policy":         "no-referrer",
		"X-Content-Type-Options":  "nosniff",
		"X-Robots-Tag":            "noindex",
		"Cache-Control":           "no-store",
	} {
		w.Header().Set(name, value)
	}
	uid := why.UIDInLink(r.URL.Path)
	switch {
	case uid == "":
		refuse(w, http.StatusNotFound, "There is no page at this address. Use the link in your job's log.")
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		refuse(w, http.StatusMethodNotAllowed, "A job's page can only be read.")
	case !s.rate.Allow():
		w.Header().Set("Retry-After", "1")
		refuse(w, http.StatusTooManyRequests, "Too many pages are being asked for. Try again in a moment.")
	default:
		s.serveJob(r.Context(), w, uid)
	}
}

func (s *handler) serveJob(ctx context.Context, w http.ResponseWriter, uid string) {
	page, err := s.pageOf(ctx, uid)
	switch {
	case errors.Is(err, why.ErrNotFound):
		refuse(w, http.StatusNotFound, "This job is not on record. It may be too old, or the link may be incomplete.")
	case err != nil:
		// The error can name the database's host, which is not for the internet.
		slog.Debug("could not serve a job's page", "error", err)
		w.Header().Set("Retry-After", "5")
		refuse(w, http.StatusServiceUnavailable, "The record cannot be read just now. Try again in a moment.")
	default:
		_, _ = w.Write(page) // The reader has gone.
	}
}

// pageOf makes the page in memory, so that a slow reader does not hold a turn.
func (s *handler) pageOf(ctx context.Context, uid string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := s.turns.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.turns.Release(1)
	answer, err := why.Lookup(ctx, s.record, s.costs, why.Reference{UID: uid})
	if err != nil {
		return nil, err
	}
	var page bytes.Buffer
	err = WriteJob(&page, answer)
	return page.Bytes(), err
}

func refuse(w http.ResponseWriter, status int, text string) {
	w.WriteHeader(status)
	title := http.StatusText(status)
	_ = document(title, h.Class("narrow"), h.H1(g.Text(title)), paragraph(text)).Render(w) // The reader has gone.
}
