//go:build unix

package drive

import (
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	cdppage "github.com/chromedp/cdproto/page"

	"cubby/e2e/fixture/chromium"
	"cubby/internal/browser/cdpcall"
	"cubby/internal/guest/proto/devtools"
)

// failer is a *testing.T or a *rapid.T.
type failer interface {
	Helper()
	Fatal(...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openTab opens a blank tab in a browser of the host.
func openTab(t *testing.T, root devtools.Session) *tab {
	t.Helper()
	page, err := root.OpenPage(t.Context(), "", false)
	must(t, err)
	return watchPage(t, root, page)
}

// watchPage starts a call on an attached page.
func watchPage(t *testing.T, root devtools.Session, page devtools.Page) *tab {
	const timeout = 5 * time.Minute
	c := &call{Sandbox: Sandbox{Writes: &fakeWrites{}}, root: root, ctx: t.Context(), timeout: timeout}
	c.deadline = c.afterTimeout(t.Context(), timeout)
	in := c.watch(page)
	in.FollowRequests()
	return in
}

func startTab(t *testing.T) *tab {
	t.Helper()
	return openTab(t, chromium.Start(t))
}

// show replaces the tab's document.
func show(t failer, in *tab, source string) {
	t.Helper()
	content := cdppage.SetDocumentContentParams{FrameID: cdp.FrameID(in.TargetID), HTML: "<!doctype html><body>" + source}
	must(t, cdpcall.Run(in.ctx, in, cdppage.SetDocumentContent, content))
}

func readWith(t failer, in *tab, read reader) string {
	t.Helper()
	frames, err := in.frames(false)
	must(t, err)
	text, _, err := read(in, frames, extent{maxBytes: maxTextBytes})
	must(t, err)
	return text
}
