// Package browser shows podtailor's pages in Chromium, for their tests and for the README's picture.
package browser

import (
	"context"
	"os"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/podtailor/podtailor/e2e/tools"
)

// Start starts Chromium with no window, and returns the context in which to run actions. stop ends it.
func Start(ctx context.Context) (_ context.Context, stop func(), _ error) {
	path, environment, err := tools.Chromium()
	if err != nil {
		return nil, nil, err
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path),
		chromedp.Env(environment...),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		// It must reach nothing but the test's own server.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		// Chromium's sandbox does not start as root.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	)
	ctx, stopProcess := chromedp.NewExecAllocator(ctx, options...)
	ctx, stopTab := chromedp.NewContext(ctx)
	return ctx, func() {
		stopTab()
		stopProcess()
	}, nil
}

// View is a way to look at a page.
type View struct {
	Name          string
	Width, Height int64
	// Media is screen or print, and Scheme is light or dark.
	Media, Scheme string
}

// Open loads the page in the view. ctx is the one that Start returns.
func (v View) Open(ctx context.Context, url string) error {
	scheme := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: v.Scheme}}
	media := emulation.SetEmulatedMediaParams{Media: v.Media, Features: scheme}
	if _, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, media); err != nil {
		return err
	}
	return chromedp.Do(ctx, chromedp.EmulateViewport(v.Width, v.Height), chromedp.Navigate(url))
}
