package main

import (
	"bufio"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

// logTo sends every log, the libraries' too, to out as JSON lines. Call flush before exiting.
func logTo(out io.Writer, level slog.Level) (flush func()) {
	writer := &burstWriter{out: bufio.NewWriterSize(out, 32<<10)}
	// No level below debug is possible: client-go's deepest print request bodies, Secrets included.
	handler := slog.NewJSONHandler(writer, &slog.HandlerOptions{Level: max(level, slog.LevelDebug)})
	slog.SetDefault(slog.New(handler))
	ctrllog.SetLogger(logr.FromSlogHandler(handler))
	klog.SetLogger(logr.FromSlogHandler(handler))
	return writer.flush
}

// burstWriter writes a lone line at once, and gathers the lines of a burst into one system call.
type burstWriter struct {
	mu      sync.Mutex
	out     *bufio.Writer
	last    time.Time
	waiting bool
}

const burstGap = 20 * time.Millisecond

func (w *burstWriter) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	n, err := w.out.Write(line)
	switch {
	case w.waiting || err != nil:
	case time.Since(w.last) > burstGap:
		w.last, err = time.Now(), w.out.Flush()
	default:
		w.waiting = true
		time.AfterFunc(burstGap, w.flush)
	}
	return n, err
}

func (w *burstWriter) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = w.out.Flush() // There is nowhere left to report it.
	w.last, w.waiting = time.Now(), false
}
