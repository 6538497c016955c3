package liveview

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/coder/websocket"

	"cubby/internal/browser/watch"
	"cubby/internal/profile"
)

// state is everything that a viewer is sent apart from frames.
type state struct {
	Status   string     `json:"status"`
	Control  controller `json:"control"`
	ViewOnly bool       `json:"view_only"`
	Profile  string     `json:"profile,omitempty"`
	watch.View
	Choices *choices          `json:"choices,omitempty"`
	Login   *profile.Progress `json:"login,omitempty"`
	// Notice says why the viewer's latest message failed.
	Notice string `json:"notice,omitempty"`
}

// hasStatus reports whether the status of the sandbox, or of its login, is known yet.
func (s state) hasStatus() bool {
	return s.Status != "" || (s.Login != nil && s.Login.Status != "")
}

// stateLoop sends the state whenever it changes. It also resends the state as a heartbeat, because a web page cannot
// see pings. It returns nil once it has sent the end of an interactive login.
func (v *viewer) stateLoop(ctx context.Context) error {
	heartbeat := time.NewTicker(heartbeatInterval)
	defer heartbeat.Stop()
	var lastSent []byte
	for {
		current, tabsChanged, loginChanged := v.refreshState()
		encoded, err := json.Marshal(current)
		if err != nil {
			return fmt.Errorf("encode the live view's state: %w", err)
		}
		if current.hasStatus() && !bytes.Equal(encoded, lastSent) {
			if err := v.write(ctx, websocket.MessageText, encoded); err != nil {
				return err
			}
			lastSent = encoded
			time.Sleep(frameInterval) // a rate limit, since a page can change its title constantly
		}
		if current.Login != nil && current.Login.Ended() {
			return nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-v.changed:
		case <-tabsChanged:
		case <-loginChanged:
		case <-heartbeat.C:
			lastSent = nil
			v.releaseIfIdle()
		}
	}
}

// refreshState returns the current state, and the channels that signal a change of its tabs or its login. It also makes
// the guest keep dialogs open for as long as this viewer has control.
func (v *viewer) refreshState() (s state, tabsChanged, loginChanged <-chan struct{}) {
	control := v.Controls.controllerFor(v)
	v.mu.Lock()
	defer v.mu.Unlock()
	s = state{
		Status:   string(v.record.ShownStatus()),
		Control:  control,
		ViewOnly: v.ViewOnly,
		Profile:  v.record.Profile,
		View:     watch.View{Tabs: []watch.Tab{}},
		Choices:  v.choices,
		Notice:   v.notice,
	}
	if v.machine != nil {
		s.View = v.machine.watcher.View()
		tabsChanged = v.machine.watcher.Changed
		v.machine.keepDialogsOpen(control == thisViewer)
	}
	if v.Login != nil {
		var progress profile.Progress
		progress, loginChanged = v.Login.Progress()
		s.Login = &progress
		s.Profile = v.Login.Profile
	}
	return s, tabsChanged, loginChanged
}
