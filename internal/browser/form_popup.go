package browser

import (
	"context"
	"time"

	"cubby/internal/browser/cdpcall"
	"cubby/internal/guest/proto/devtools"
)

const maxPopups = 4

// followPopup switches to a window that a button has opened, and switches back when that window has closed.
func (f *formFiller) followPopup(ctx context.Context) {
	if f.popup != nil {
		if f.popup.hasClosed(ctx) {
			f.stopFollowingPopup()
		}
		return
	}
	f.main.mu.Lock()
	hasOpened := time.Since(f.main.openedWindowAt) < f.timeouts.field
	f.main.mu.Unlock()
	// A window that opens without a press, or after the password, belongs to the application.
	if !hasOpened || f.last.view.document == nil || f.hasSentSecret() || len(f.seenPopups) >= maxPopups {
		return
	}
	root := f.main.session.Root()
	targets, err := cdpcall.Targets(ctx, root)
	if err != nil {
		return // the next sleep reports a browser that has gone
	}
	for _, each := range targets {
		if each.Type != cdpcall.TypePage || each.OpenerID != f.main.session.TargetID || f.seenPopups[each.TargetID] {
			continue
		}
		f.seenPopups[each.TargetID] = true
		popup, err := attachTab(ctx, root, each.TargetID, f.traffic)
		if err != nil {
			return // it has closed already
		}
		popup.page = Watch(popup.session, func(event devtools.Message) (handled bool) {
			popup.onEvent(event)
			return event.SessionID != popup.session.ID
		})
		followProcess(popup.session)
		f.popup = popup
		return
	}
}

func (f *formFiller) stopFollowingPopup() {
	if f.popup == nil {
		return
	}
	f.popup.stopFollowing()
	f.popup = nil
	// No event will end the pop-up's pending requests, and its opener is about to act on its result.
	f.traffic.forgetPending()
	f.main.page.Stir()
}
