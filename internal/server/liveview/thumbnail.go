package liveview

import (
	"context"
	"time"

	"cubby/internal/browser/watch"
	"cubby/internal/machine/agentclient"
)

// Thumbnail returns a small JPEG of the tab that a viewer would be shown, or nil if there is none, or it draws nothing.
func Thumbnail(ctx context.Context, guest *agentclient.Client) []byte {
	const side, limit = 640, 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	watcher := watch.Start(ctx, guest, watch.Options{MaxSide: side, Quality: quality})
	select {
	case <-watcher.Ready:
	case <-ctx.Done():
	}
	if !watcher.Settle(ctx) {
		return nil
	}
	frame, _ := watcher.Next(ctx) // it is empty after an error
	return frame.JPEG
}
