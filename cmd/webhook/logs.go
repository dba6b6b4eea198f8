package main

import (
	"io"
	"log/slog"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

// logTo sends every log, the libraries' too, to out as JSON lines.
func logTo(out io.Writer, level slog.Level) {
	// The level never goes below debug, because client-go's deepest levels print request bodies, Secrets included.
	handler := slog.NewJSONHandler(out, &slog.HandlerOptions{Level: max(level, slog.LevelDebug)})
	slog.SetDefault(slog.New(handler))
	ctrllog.SetLogger(logr.FromSlogHandler(handler))
	klog.SetLogger(logr.FromSlogHandler(handler))
}
