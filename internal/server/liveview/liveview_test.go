package liveview

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"cubby/internal/core"
)

func TestWhichViewerHasControl(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reported []bool
		c := &Controls{Changed: func(_, _ string, taken bool, _ string) { reported = append(reported, taken) }}
		newViewer := func() *viewer { return &viewer{Config: Config{Controls: c, SandboxID: "sb"}} }
		phone, again, laptop := newViewer(), newViewer(), newViewer()
		sessions := 0
		openSession := func() func() { sessions++; return func() { sessions-- } }
		want := func(what string, holder *viewer, changes string) {
			t.Helper()
			synctest.Wait()
			if c.current("sb").viewer != holder || fmt.Sprint(reported) != changes {
				t.Fatalf("%s: the wrong viewer has control, or the changes are %v", what, reported)
			}
			if sessions > 1 || (sessions == 1) != (holder != nil) {
				t.Fatalf("%s: the sandbox has %d sessions", what, sessions)
			}
		}
		c.acquire(phone, "phone", false, openSession())
		c.acquire(laptop, "laptop", true, openSession())
		c.release(laptop, "")
		want("another viewer that is only reconnecting", phone, "[true]")
		c.acquire(again, "phone", true, openSession())
		c.leave(phone)
		want("the same page on a new connection", again, "[true]")

		c.disconnect(again)
		if err := c.Await(t.Context(), "sb", reconnectGrace/2); core.CodeOf(err) != core.CodeTakenOver {
			t.Fatalf("a call while the person may come back: %v", err)
		}
		if err := c.Await(t.Context(), "sb", time.Hour); err != nil {
			t.Fatal(err)
		}
		want("a viewer that has not come back", nil, "[true false]")

		laptop.lastInput = time.Now()
		c.acquire(laptop, "laptop", false, openSession())
		laptop.releaseIfIdle()
		want("a viewer that is busy", laptop, "[true false true]")
		time.Sleep(idleTimeout + time.Second)
		laptop.releaseIfIdle()
		want("a viewer that is idle", nil, "[true false true false]")
	})
}

func FuzzParseMessage(f *testing.F) {
	f.Add(`{"type":"key","action":"down","key":"é","modifiers":2}`)
	f.Add(`{"type":"text","text":"hunter2","x":"1"}`)
	f.Fuzz(func(t *testing.T, text string) {
		m, err := parseMessage([]byte(text))
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v quotes the message", err)
		}
		if event := keyEvent(m); event["text"] != nil && (m.Action == "up" || m.Modifiers&shortcutModifiers != 0) {
			t.Errorf("%+v types %v", m, event["text"])
		}
	})
}

// The machine in this test has no session and no watcher, so any input that reached it would panic.
func TestOnlyTheViewerWithControlCanSendInput(t *testing.T) {
	c := &Controls{Changed: func(string, string, bool, string) {}}
	newViewer := func(viewOnly bool) *viewer {
		return &viewer{Config: Config{Controls: c, SandboxID: "sb", ViewOnly: viewOnly}, machine: &machine{}}
	}
	holder, bystander, watcher := newViewer(false), newViewer(false), newViewer(true)
	c.acquire(holder, "page", false, func() {})
	for _, kind := range []string{"take", "return", "release", "finish", "key", "text", "go", "close"} {
		if err := watcher.handle(t.Context(), message{Type: kind}); core.CodeOf(err) != core.CodeForbidden {
			t.Errorf("%s on a view-only link: %v", kind, err)
		}
	}
	for _, kind := range []string{"key", "text", "go", "close"} {
		if err := bystander.handle(t.Context(), message{Type: kind}); err != nil || !bystander.lastInput.IsZero() {
			t.Errorf("%s without control was not ignored: %v", kind, err)
		}
	}
	if c.controllerFor(holder) != thisViewer || c.controllerFor(bystander) != otherViewer {
		t.Error("control has changed")
	}
}
