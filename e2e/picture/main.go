// Command picture draws the top of the usage page, for a made-up fleet, into the PNG file that it is given.
package main

import (
	"context"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/chromedp/chromedp"

	"github.com/podtailor/podtailor/e2e/browser"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: picture FILE.png")
	}
	if err := draw(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func draw(ctx context.Context, path string) error {
	page, err := browser.UsagePage(ctx, browser.MadeUpMonth())
	if err != nil {
		return err
	}
	server := httptest.NewServer(
		http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(page) }),
	)
	defer server.Close()
	ctx, stop, err := browser.Start(ctx)
	if err != nil {
		return err
	}
	defer stop()
	view := browser.View{Width: 1180, Height: 940, Media: "screen", Scheme: "light"}
	if err := view.Open(ctx, server.URL); err != nil {
		return err
	}
	picture, err := chromedp.Run(ctx, chromedp.CaptureScreenshot())
	if err != nil {
		return err
	}
	return os.WriteFile(path, picture, 0o644)
}
