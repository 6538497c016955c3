package liveview

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/coder/websocket"

	"cubby/internal/core"
)

// MaxMessageBytes limits a message from a viewer, and so the length of a paste.
const MaxMessageBytes = 1 << 20

// message is an input event or a request from a viewer. Its Type says which of the other fields apply.
type message struct {
	Type string `json:"type"`
	// Action is "down", "up" or "move", for the types "mouse" and "key".
	Action  string  `json:"action"`
	X       float64 `json:"x"`
	Y       float64 `json:"y"`
	DeltaX  float64 `json:"delta_x"`
	DeltaY  float64 `json:"delta_y"`
	Button  string  `json:"button"`
	Buttons int     `json:"buttons"`
	Clicks  int     `json:"clicks"`
	// Modifiers is a bit mask, as in the DevTools protocol.
	Modifiers int    `json:"modifiers"`
	Key       string `json:"key"`
	Code      string `json:"code"`
	KeyCode   int    `json:"key_code"`
	Text      string `json:"text"`
	Tab       string `json:"tab"`
	// Index is, for "choose", the option's index or -1 for none. For "history", it is the number of steps to go.
	Index  int  `json:"index"`
	Accept bool `json:"accept"`
	Width  int  `json:"width"`
	Height int  `json:"height"`
}

func parseMessage(data []byte) (message, error) {
	const maxNameBytes = 128
	var m message
	err := json.Unmarshal(data, &m)
	if err != nil || max(len(m.Action), len(m.Button), len(m.Key), len(m.Code), len(m.Tab)) > maxNameBytes {
		// The error does not quote the message, which may hold a password.
		return message{}, core.Errorf(core.CodeInvalid,
			"the live view sent a message that this server does not know; load the page again")
	}
	return m, nil
}

// readLoop reads the viewer's messages until the connection ends. It handles the acknowledgement of a frame at once.
// It queues the other messages, because a page can be slow to accept input.
func (v *viewer) readLoop(ctx context.Context) error {
	const queueLength = 16
	queue := make(chan message, queueLength)
	defer close(queue)
	go v.handleQueue(ctx, queue)
	for {
		_, data, err := v.socket.Read(context.WithoutCancel(ctx))
		status := websocket.CloseStatus(err)
		if status == websocket.StatusNormalClosure || status == websocket.StatusGoingAway {
			return ErrLeft
		}
		if err != nil {
			return errDisconnected
		}
		m, err := parseMessage(data)
		if err != nil {
			return err
		}
		switch {
		case m.Type == "seen":
			v.freeFrameSlot()
		case m.Action == "move" && len(queue) > 0:
			// The page is behind, so drop the mouse's movement.
		default:
			queue <- m
		}
	}
}

// handleQueue handles messages in order, and shows each failure to the viewer.
func (v *viewer) handleQueue(ctx context.Context, queue <-chan message) {
	for m := range queue {
		if err := v.handle(ctx, m); err != nil {
			// The viewer of an interactive login must not learn the id of its sandbox.
			notice := strings.ReplaceAll(core.Explain(err), "sandbox "+v.SandboxID, "the sandbox")
			v.update(func() { v.notice = notice })
		}
	}
}

// handle checks that the viewer has the right to send a message, and carries it out.
func (v *viewer) handle(ctx context.Context, m message) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	v.mu.Lock()
	machine := v.machine
	v.mu.Unlock()
	switch {
	case m.Type == "show" && machine != nil:
		// Any viewer may choose which tab to watch. Only a viewer with control also brings that tab to the front.
		machine.watcher.Choose(m.Tab)
	case v.ViewOnly:
		return core.Errorf(core.CodeForbidden, "this link is only for watching")
	case m.Type == "take" || m.Type == "return":
		return v.takeOver(ctx, m.Text, m.Type == "return")
	case m.Type == "release":
		v.Controls.release(v, "the person has handed it back")
		if machine != nil {
			machine.watcher.Choose("")
		}
		return nil
	case m.Type == "finish" && v.Login != nil:
		v.Login.Finish()
		return nil
	}
	if machine == nil || v.Controls.controllerFor(v) != thisViewer {
		return nil
	}
	v.noteActivity(machine, m)
	return v.applyInput(machine, m)
}

// noteActivity resets the idle timers after input, and clears the notice of an earlier failure.
func (v *viewer) noteActivity(machine *machine, m message) {
	v.update(func() {
		v.lastInput = time.Now()
		if m.Action != "move" && m.Action != "up" {
			v.notice = ""
		}
	})
	machine.Touch()
	if v.Login != nil && m.Type != "fit" && m.Action != "move" {
		v.Login.Touch()
	}
}

func (v *viewer) takeOver(ctx context.Context, pageID string, reconnecting bool) error {
	// The session wakes a hibernated sandbox, and stops its TTL from running out while the person waits for a code.
	session, err := v.Host.Sandboxes.Use(ctx, v.Tenant, v.SandboxID)
	if err != nil {
		return err
	}
	v.update(func() { v.lastInput, v.notice = time.Now(), "" })
	v.Controls.acquire(v, pageID, reconnecting, session.Close)
	v.notify()
	// If the view has ended meanwhile, Serve may have found nothing to release.
	if ctx.Err() != nil {
		v.Controls.leave(v)
	}
	return nil
}
