package browser

import (
	"context"

	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine/agentclient"
)

// Warm has a browser that has just been restored draw a page: its first tab's, or else a blank one, which it closes again.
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
		if err == nil {
			err = page.Ask(ctx, "Page.captureScreenshot", nil, nil)
		}
		return Explain(ctx, err)
	}
	page, err := b.root.OpenPage(ctx, "", false)
	if err == nil {
		err = page.Ask(ctx, "Page.captureScreenshot", nil, nil)
		page.Close()
	}
	return Explain(ctx, err)
}
