package browser

import (
	"context"
	"time"

	"cubby/internal/guest/proto/devtools"
)

const maxPopups = 4

// followPopup moves the login into a window that a button has opened, and back when that has closed.
func (f *filling) followPopup(ctx context.Context) {
	if f.popup != nil {
		if f.popup.hasClosed(ctx) {
			f.leavePopup()
		}
		return
	}
	f.main.mu.Lock()
	hasOpened := time.Since(f.main.openedWindowAt) < f.patience.field
	f.main.mu.Unlock()
	// A window that opens unasked, or after the password, is the application's own.
	if !hasOpened || f.last.view.document == nil || f.hasSentSecret() || len(f.seenPopups) >= maxPopups {
		return
	}
	var all struct {
		TargetInfos []struct{ TargetID, Type, OpenerID string }
	}
	root := f.main.session.Root()
	err := root.Ask(ctx, "Target.getTargets", nil, &all)
	if err != nil {
		return
	}
	for _, each := range all.TargetInfos {
		if each.Type != "page" || each.OpenerID != f.main.session.TargetID || f.seenPopups[each.TargetID] {
			continue
		}
		f.seenPopups[each.TargetID] = true
		popup, err := attachTab(ctx, root, each.TargetID, f.traffic)
		if err != nil {
			return // it has closed already
		}
		popup.page = Watch(popup.session, func(event devtools.Message) (kept bool) {
			popup.onEvent(event)
			return event.SessionID != popup.session.ID
		})
		followProcess(popup.session)
		f.popup = popup
		return
	}
}

func (f *filling) leavePopup() {
	if f.popup == nil {
		return
	}
	f.popup.leave()
	f.popup = nil
	// The window's last requests will never be heard of again, and the page that opened it is about to act on its answer.
	f.traffic.forgetPending()
	f.main.page.Stir()
}
