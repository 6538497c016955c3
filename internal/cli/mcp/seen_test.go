package mcp

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"cubby/client"
	"cubby/internal/cli/fakeapi"
)

// showButtons makes the fake browser show numbered buttons. The one whose number is in the result is pressed.
func (r *rig) showButtons(count int) *atomic.Int64 {
	pressed := new(atomic.Int64)
	page := client.Page{Tab: "a", URL: "https://a.test/"}
	r.On("POST "+browser+"navigate", fakeapi.Reply(page))
	r.On("POST "+browser+"click", fakeapi.Reply(page))
	r.On("GET "+browser+"accessibility", func(w http.ResponseWriter, request *http.Request) {
		var text strings.Builder
		for i := range int64(count) {
			state := map[bool]string{true: " [pressed]"}[i+1 == pressed.Load()]
			fmt.Fprintf(&text, "- button \"Number %d\" [ref=e%[1]d]%s\n", i+1, state)
		}
		parts := []string{text.String()}
		if limit, err := strconv.Atoi(request.URL.Query().Get("max_bytes")); err == nil {
			parts = split(text.String(), limit)
		}
		fakeapi.Reply(client.PageText{Page: page, Text: parts[0], Truncated: len(parts) > 1})(w, request)
	})
	return pressed
}

func TestAnActionShowsWhatHasChangedOfWhatTheModelKnows(t *testing.T) {
	r := newRig(t)
	pressed := r.showButtons(1000)
	model := r.model(t)
	click := func(button int64) string {
		pressed.Store(button)
		return call(t, model, "click", args{"ref": "e1"})
	}
	expect(t, click(0), "only the start", "[ref=e1]", "[ref=e200]", "![ref=e300]")
	notes, quoted, _ := strings.Cut(click(50), "\n<untrusted-")
	expect(t, notes, "changes are shown", "Only its start was compared", "!Number")
	expect(t, quoted, `+ - button "Number 50" [ref=e50] [pressed]`, "![ref=e1]", "![ref=e200]")
	expect(t, click(50), "has not changed", "Only its start was compared", "![ref=")

	expect(t, call(t, model, "snapshot", nil), "part 1 of 2", "[ref=e1]")
	expect(t, click(500), "[ref=e500] [pressed]", `x - button "Number 50" [ref=e50] [pressed]`, "Only its start")
	expect(t, call(t, model, "snapshot", args{"part": 2}), "[ref=e1000]")
	expect(t, click(999), "[ref=e999] [pressed]", "!Only its start", "![ref=e1]")
}

func TestAnActionShowsTheSnapshotIfTheModelMayNotKnowIt(t *testing.T) {
	for name, c := range map[string]struct {
		toolBetween string
		afterPress  client.Page
	}{
		"a restart":      {"restart", client.Page{Tab: "a"}},
		"a failure":      {"tabs", client.Page{Tab: "a"}},
		"a new document": {"snapshot", client.Page{Tab: "a", Status: 200}},
		"another tab":    {"snapshot", client.Page{Tab: "b"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.showButtons(20)
			r.On("GET "+browser+"tabs", fakeapi.Refuse(409, client.CodeConflict, "busy"))
			r.On("POST "+browser+"press", fakeapi.Reply(c.afterPress))
			model := r.model(t)
			for range 2 {
				expect(t, call(t, model, "open", args{"url": "https://a.test/"}), "[ref=e20]", "!only the start")
			}
			call(t, model, c.toolBetween, nil)
			expect(t, call(t, model, "press", args{"key": "Enter"}), "[ref=e20]")
		})
	}
}

func TestAnActionShowsTheSnapshotAfterANewerView(t *testing.T) {
	for tool, arguments := range map[string]args{"read": nil, "screenshot": nil, "snapshot": {"selector": "dialog"}} {
		r := newRig(t)
		r.showButtons(20)
		var picture bytes.Buffer
		if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 1, 1))); err != nil {
			t.Fatal(err)
		}
		r.On("GET "+browser+"screenshot", func(w http.ResponseWriter, _ *http.Request) { _, _ = picture.WriteTo(w) })
		r.On("GET "+browser+"markdown", fakeapi.Reply(client.PageText{Text: "A dialog"}))
		model := r.model(t)
		call(t, model, "open", args{"url": "https://a.test/"})
		expect(t, call(t, model, tool, arguments), "!ERROR ")
		expect(t, call(t, model, "click", args{"ref": "e1"}), "[ref=e20]", "!has not changed")
	}
}
