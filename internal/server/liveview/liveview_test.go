package liveview

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"cubby/internal/core"
)

func TestWhoHasTheBrowser(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var told []bool
		c := &Controls{Changed: func(_, _ string, taken bool, _ string) { told = append(told, taken) }}
		newViewer := func() *viewer { return &viewer{Stage: Stage{Controls: c, SandboxID: "sb"}} }
		phone, again, desk := newViewer(), newViewer(), newViewer()
		uses := 0
		use := func() func() { uses++; return func() { uses-- } }
		want := func(what string, holder *viewer, changes string) {
			t.Helper()
			if synctest.Wait(); c.holdOf("sb").holder != holder || fmt.Sprint(told) != changes {
				t.Fatalf("%s: the wrong one has it, or the changes are %v", what, told)
			}
			if uses > 1 || (uses == 1) != (holder != nil) {
				t.Fatalf("%s: the sandbox has %d uses", what, uses)
			}
		}
		c.take(phone, "phone", false, use())
		c.take(desk, "desk", true, use())
		c.release(desk, "")
		want("another that is only returning", phone, "[true]")
		c.take(again, "phone", true, use())
		c.leave(phone, false)
		want("the same page on a new connection", again, "[true]")

		c.leave(again, true)
		if err := c.Await(t.Context(), "sb", returnGrace/2); core.CodeOf(err) != core.CodeTakenOver {
			t.Fatalf("a call while the person may come back: %v", err)
		}
		if err := c.Await(t.Context(), "sb", time.Hour); err != nil {
			t.Fatal(err)
		}
		want("one that has not come back", nil, "[true false]")

		desk.lastInput = time.Now()
		c.take(desk, "desk", false, use())
		desk.releaseIfIdle()
		want("one that is busy", desk, "[true false true]")
		time.Sleep(idleLimit + time.Second)
		desk.releaseIfIdle()
		want("one that is idle", nil, "[true false true false]")
	})
}

func FuzzParseWish(f *testing.F) {
	f.Add(`{"type":"key","action":"down","key":"é","modifiers":2}`)
	f.Add(`{"type":"text","text":"hunter2","x":"1"}`)
	f.Fuzz(func(t *testing.T, text string) {
		w, err := parseWish([]byte(text))
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v quotes the message", err)
		}
		if event := keyEvent(w); event["text"] != nil && (w.Action == "up" || w.Modifiers&shortcutModifiers != 0) {
			t.Errorf("%+v types %v", w, event["text"])
		}
	})
}
