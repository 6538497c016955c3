package liveview

import (
	"context"
	"time"

	"cubby/internal/browser/watch"
	"cubby/internal/machine/agentclient"
)

// Thumbnail returns a small JPEG of the tab that a viewer would see. It returns nil if there is no tab, or if the
// tab draws nothing.
func Thumbnail(ctx context.Context, guest *agentclient.Client) []byte {
	const side, timeout = 640, 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	watcher := watch.Start(ctx, guest, watch.Options{MaxSide: side, Quality: jpegQuality})
	select {
	case <-watcher.Ready:
	case <-ctx.Done():
	}
	if !watcher.Settle(ctx) {
		return nil
	}
	frame, _ := watcher.Next(ctx) // the frame is empty after an error
	return frame.JPEG
}
