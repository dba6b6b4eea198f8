package browser_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podtailor/podtailor/e2e/browser"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/report"
	"github.com/podtailor/podtailor/internal/usage/report/pages"
	"github.com/podtailor/podtailor/internal/usage/store"
	"github.com/podtailor/podtailor/internal/usage/why"
)

var views = []browser.View{
	{Name: "desktop", Width: 1200, Height: 900, Media: "screen", Scheme: "light"},
	{Name: "phone", Width: 390, Height: 800, Media: "screen", Scheme: "light"},
	{Name: "dark", Width: 1200, Height: 900, Media: "screen", Scheme: "dark"},
	// That is the width of A4 within its margins. Paper is light, whatever the reader prefers.
	{Name: "print", Width: 718, Height: 1000, Media: "print", Scheme: "dark"},
}

const hostile = `<img src=x onerror=alert(1)></td></svg><script>alert(2)</script>"'_a_name_that_has_no_place_to_break_at_all`

// sight is what a reader sees of a page.
type sight struct {
	Text       string
	Background string
	// CutOff holds the text that lies outside the window, or that another label of its plot overlaps.
	CutOff []string
	// Split holds the tables' numbers that run over two lines.
	Split []string
	// Active counts the elements that could run or load something.
	Active int
	// Plots holds each plot's titles of its axes, and Unexplained the colours and lines that a legend lacks.
	Plots       [][2]string
	Unexplained []string
}

const look = `(() => {
	const all = (selector, within = document) => [...within.querySelectorAll(selector)];
	const box = element => element.getBoundingClientRect();
	const isOutside = element => box(element).width > 0 && (box(element).left < 0 || box(element).right > innerWidth);
	const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
	const isCovered = text => all("text", text.parentNode).some(other => other != text && overlap(box(text), box(other)));
	const isSplit = cell => {
		const text = new Range();
		text.selectNodeContents(cell);
		return text.getClientRects().length > 1;
	};
	const paint = shape => shape.tagName == "rect" ? getComputedStyle(shape).fill : getComputedStyle(shape).stroke;
	const unexplained = figure => {
		const explained = all(".legend rect, .legend line", figure).map(paint);
		const drawn = all(".plot rect, .plot line.request, .plot line.limit", figure).map(paint);
		return new Set(drawn).size > 1 ? drawn.filter(colour => !explained.includes(colour)) : [];
	};
	return {
		Text: document.body.innerText,
		Background: getComputedStyle(document.body).backgroundColor,
		CutOff: [...all("body *").filter(isOutside), ...all(".plot text").filter(isCovered)].map(e => e.textContent),
		Split: all("td.figure").filter(isSplit).map(e => e.textContent),
		Active: all("script, img, iframe, object, form, [onerror], [style]").length,
		Plots: all("figure").map(f => [f.querySelector("figcaption span").textContent, all(".plot text", f).pop().textContent]),
		Unexplained: all("figure").flatMap(unexplained),
	};
})()`

// record finds pods by their UIDs in a real database.
type record struct{ *store.DB }

func (r record) Find(ctx context.Context, reference why.Reference) ([]*usage.Pod, error) {
	return r.PodsWithUID(ctx, reference.UID)
}

// serve serves both pages of the made-up fleet, in which one job has hostile names. It returns the address of each.
func serve(t *testing.T) map[string]string {
	pods := browser.MadeUpMonth()
	for _, pod := range pods {
		if row := &pod.Rows[0]; row.Project == "shop/web" && row.Name == "unit-tests" {
			row.Name = hostile
		}
	}
	usagePage, err := browser.UsagePage(t.Context(), pods)
	require.NoError(t, err)
	db, err := store.SQLite(filepath.Join(t.TempDir(), "record.db")).Open(t.Context(), pods[0].Created)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	require.NoError(t, db.Save(t.Context(), pods))

	routes := http.NewServeMux()
	routes.Handle(
		"/jobs/",
		pages.Handler(record{db}, &report.Costs{Currency: "USD", Prices: []report.Price{{CoreHour: 0.032}}}),
	)
	routes.HandleFunc("/usage", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(usagePage) })
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	slices.Reverse(pods)
	killed := pods[slices.IndexFunc(pods, func(pod *usage.Pod) bool { return pod.Rows[0].OOMKilled })]
	return map[string]string{"usage": server.URL + "/usage", "job": server.URL + "/jobs/" + killed.UID}
}

// With SCREENSHOTS set to a folder, it saves a picture of each view there.
func TestBothPagesInEachView(t *testing.T) {
	_, noBrowser := exec.LookPath("chromium")
	if _, noApt := exec.LookPath("apt-get"); noBrowser != nil && noApt != nil {
		testkit.LeaveOut(t, "chromium is not on PATH")
	}
	ctx, stop, err := browser.Start(t.Context())
	require.NoError(t, err)
	defer stop()
	var mu sync.Mutex
	var heard []string
	err = chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch event := event.(type) {
		case *network.EventRequestWillBeSent:
			heard = append(heard, event.Request.URL)
		case *log.EventEntryAdded:
			heard = append(heard, event.Entry.Text)
		}
	})
	require.NoError(t, err)
	mustSay := map[string][]string{
		"usage": {hostile, "default_mem_request 16Gi →", "OOM-killed", "payments"},
		"job":   {hostile, "reached its memory limit of 2Gi", "Ask for up to 4Gi with KUBERNETES_MEMORY_LIMIT."},
	}
	for page, address := range serve(t) {
		for _, view := range views {
			t.Run(page+" "+view.Name, func(t *testing.T) {
				require.NoError(t, view.Open(ctx, address))
				seen, err := chromedp.Run(ctx, chromedp.Evaluate[sight](look))
				require.NoError(t, err)
				for _, text := range mustSay[page] {
					assert.Contains(t, seen.Text, text)
				}
				assert.Equal(t, view.Name != "dark", seen.Background == "rgb(255, 255, 255)", seen.Background)
				assert.Empty(t, seen.CutOff)
				assert.Empty(t, seen.Split)
				assert.Zero(t, seen.Active)
				assert.Empty(t, seen.Unexplained)
				assert.NotEmpty(t, seen.Plots)
				for _, axes := range seen.Plots {
					assert.Regexp(
						t,
						`^(Cost, USD Day .* UTC|Runs Peak memory, [MG]iB|Peak memory, [MG]iB Runs.*)$`,
						axes[0]+" "+axes[1],
					)
				}
				mu.Lock()
				isInline := func(url string) bool { return strings.HasPrefix(url, "data:") }
				assert.Equal(
					t,
					[]string{address},
					slices.DeleteFunc(heard, isInline),
					"it loads nothing, and breaks no rule",
				)
				heard = nil
				mu.Unlock()
				saveScreenshot(ctx, t, page+"-"+view.Name)
			})
		}
	}
}

func saveScreenshot(ctx context.Context, t *testing.T, name string) {
	if folder := os.Getenv("SCREENSHOTS"); folder != "" {
		picture, err := chromedp.Run(ctx, chromedp.FullScreenshot(100))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(folder, name+".png"), picture, 0o600))
	}
}
