package liveview

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/coder/websocket"

	"cubby/internal/core"
)

// MaxMessageBytes bounds a paste.
const MaxMessageBytes = 1 << 20

// wish is a message from a viewer. Its type says which of the other fields count.
type wish struct {
	Type string `json:"type"`
	// Action is down, up or move for the mouse and the keys.
	Action  string  `json:"action"`
	X       float64 `json:"x"`
	Y       float64 `json:"y"`
	DeltaX  float64 `json:"delta_x"`
	DeltaY  float64 `json:"delta_y"`
	Button  string  `json:"button"`
	Buttons int     `json:"buttons"`
	Clicks  int     `json:"clicks"`
	// Modifiers are as the DevTools protocol counts them.
	Modifiers int    `json:"modifiers"`
	Key       string `json:"key"`
	Code      string `json:"code"`
	KeyCode   int    `json:"key_code"`
	Text      string `json:"text"`
	Tab       string `json:"tab"`
	// Index is that of an option, or -1 for none; or the steps to go in the history.
	Index  int  `json:"index"`
	Accept bool `json:"accept"`
	Width  int  `json:"width"`
	Height int  `json:"height"`
}

func parseWish(text []byte) (w wish, err error) {
	// Not quoted: it may hold a password.
	if json.Unmarshal(text, &w) != nil || max(len(w.Action), len(w.Button), len(w.Key), len(w.Code), len(w.Tab)) > 128 {
		return wish{}, core.Errorf(core.CodeInvalid, "the live view sent a message that this server does not know; load the page again")
	}
	return w, nil
}

// listen takes confirmations at once, and queues the rest, since a page can be slow to take a key.
func (v *viewer) listen(ctx context.Context) error {
	const queued = 16
	wishes := make(chan wish, queued)
	defer close(wishes)
	go func() {
		for w := range wishes {
			if err := v.grant(ctx, w); err != nil {
				v.update(func() { v.notice = v.explain(err) })
			}
		}
	}()
	for {
		_, text, err := v.socket.Read(context.WithoutCancel(ctx))
		if status := websocket.CloseStatus(err); status == websocket.StatusNormalClosure || status == websocket.StatusGoingAway {
			return ErrLeft
		} else if err != nil {
			return errCutOff
		}
		w, err := parseWish(text)
		switch {
		case err != nil:
			return err
		case w.Type == "seen":
			v.confirm()
		case w.Action != "move" || len(wishes) == 0:
			wishes <- w
		}
	}
}

// explain does not name a login's sandbox.
func (v *viewer) explain(err error) string {
	return strings.ReplaceAll(core.Explain(err), "sandbox "+v.SandboxID, "the sandbox")
}

func (v *viewer) grant(ctx context.Context, w wish) error {
	v.mu.Lock()
	m := v.machine
	v.mu.Unlock()
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case w.Type == "show" && m != nil:
		m.watcher.Choose(w.Tab)
		if v.Controls.describe(v) != you {
			return nil
		}
	case v.ViewOnly:
		return core.Errorf(core.CodeForbidden, "this link is only for watching")
	case w.Type == "take" || w.Type == "return":
		return v.takeOver(ctx, w)
	case w.Type == "release":
		if v.Controls.release(v, "the person has handed it back"); m != nil {
			m.watcher.Choose("")
		}
		return nil
	case w.Type == "finish" && v.Login != nil:
		v.Login.Finish()
		return nil
	case v.Controls.describe(v) != you || m == nil:
		return nil
	}
	v.update(func() {
		if v.lastInput = time.Now(); w.Action != "move" && w.Action != "up" {
			v.notice = ""
		}
	})
	if m.Touch(); v.Login != nil && w.Type != "fit" && w.Action != "move" {
		v.Login.Touch()
	}
	return v.act(m, w)
}

func (v *viewer) takeOver(ctx context.Context, w wish) error {
	// It wakes one that sleeps, and keeps its TTL from running while the person waits for a code.
	use, err := v.Host.Sandboxes.Use(ctx, v.Tenant, v.SandboxID)
	if err != nil {
		return err
	}
	v.update(func() { v.lastInput, v.notice = time.Now(), "" })
	v.Controls.take(v, w.Text, w.Type == "return", use.Close)
	v.ring()
	// Its end may have come first, and would then have found nothing to release.
	if ctx.Err() != nil {
		v.Controls.leave(v, false)
	}
	return nil
}
