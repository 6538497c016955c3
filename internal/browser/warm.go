package browser

import (
	"context"

	cdppage "github.com/chromedp/cdproto/page"

	"cubby/internal/browser/cdpcall"
	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine/agentclient"
)

// Warm makes a freshly restored browser render a page: its first tab, or else a temporary blank page.
// The memory that this faults in, and the code that an emulator translates, are then ready for a task.
func Warm(ctx context.Context, guest *agentclient.Client) error {
	b, err := ConnectToWatch(ctx, guest, wire.BrowserPort)
	if err != nil {
		return err
	}
	defer b.Close()
	tabs, err := b.tabs(ctx)
	if err != nil {
		return Explain(ctx, err)
	}
	if len(tabs) > 0 {
		page, err := b.root.AttachPage(ctx, tabs[0].TargetID)
		if err != nil {
			return Explain(ctx, err)
		}
		return render(ctx, page)
	}
	page, err := b.root.OpenPage(ctx, "", false)
	if err != nil {
		return Explain(ctx, err)
	}
	defer page.Close()
	return render(ctx, page)
}

// render forces a page to be drawn, by taking a screenshot that it discards.
func render(ctx context.Context, page devtools.Page) error {
	return Explain(ctx, cdpcall.Run(ctx, page, cdppage.CaptureScreenshot, cdppage.CaptureScreenshotParams{}))
}
