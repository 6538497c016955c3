package watch

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"image"
	"image/jpeg"
	"strings"
	"testing"

	"cubby/internal/browser/cdpcall"
	"cubby/internal/guest/proto/devtools"
)

// rig is a watcher whose browser is the test, which answers no command.
type rig struct {
	*Watcher
	root  devtools.Session
	noted []Happening
}

func newRig(t testing.TB) *rig {
	r := &rig{root: devtools.New(func([]byte) error { return nil }).Root()}
	r.Watcher = newWatcher(Options{MaxSide: 16, Note: func(h Happening) { r.noted = append(r.noted, h) }})
	r.root.Listen(func(event devtools.Message) { r.onEvent(t.Context(), r.root, event) })
	return r
}

func (r *rig) event(t testing.TB, session, method string, params any) {
	text, err := json.Marshal(params)
	if err != nil {
		t.Fatal(err)
	}
	r.onEvent(t.Context(), r.root, devtools.Message{SessionID: session, Method: method, Params: text})
}

// open adds a tab that is attached, with its id for a session.
func (r *rig) open(t testing.TB, id, address, opener string) {
	r.event(t, "", "Target.targetInfoChanged", map[string]any{"targetInfo": cdpcall.Target{TargetID: id, Type: "page", URL: address, OpenerID: opener}})
	r.changeTab(withID(r.root, id), func(t *tab) { t.page = r.root.Attached(id, id) })
}

func TestCloseAsksTheBrowserToCloseTheTab(t *testing.T) {
	sent := make(chan string, 100)
	r := newRig(t)
	r.root = devtools.New(func(command []byte) error {
		sent <- string(command)
		return nil
	}).Root()
	r.open(t, "a", "https://a.example/", "")
	r.Close("a")
	for len(sent) > 0 {
		if strings.Contains(<-sent, `"method":"Target.closeTarget","params":{"targetId":"a"}`) {
			return
		}
	}
	t.Error("the browser was not asked to close the tab")
}

func TestWhichTabIsShown(t *testing.T) {
	r := newRig(t)
	for _, step := range []struct {
		do   func()
		want string
	}{
		{func() { r.open(t, "a", "https://a.example/", "") }, "a"},
		{func() { r.open(t, "blank", blankURL, "") }, "a"},
		{func() { r.open(t, "check", devtools.HiddenURL, ""); r.open(t, "check", "https://a.example/check", "") }, "a"},
		{func() { r.open(t, "b", "https://b.example/", "") }, "b"},
		{func() { r.open(t, "a", "https://a.example/2", "") }, "a"},
		{func() { r.Hold(); r.open(t, "b", "https://b.example/2", "") }, "a"},
		{func() { r.open(t, "popup", blankURL, "a") }, "popup"},
		{func() { r.event(t, "", "Target.targetDestroyed", map[string]any{"targetId": "popup"}) }, "a"},
		{func() { r.Choose("") }, "b"},
		{func() { r.Choose("late"); r.open(t, "late", blankURL, "") }, "late"},
		{func() { r.Choose("later"); r.Choose("a"); r.open(t, "later", blankURL, "") }, "a"},
	} {
		step.do()
		if r.View().Shown != step.want {
			t.Fatalf("it shows %s, and not %s, of %+v", r.View().Shown, step.want, r.View().Tabs)
		}
	}
	if strings.Contains(fmt.Sprint(r.View(), r.noted), "check") {
		t.Errorf("a hidden page is in %+v, or in %+v", r.View(), r.noted)
	}
}

func picture(t testing.TB, side int) []byte {
	var content bytes.Buffer
	if err := jpeg.Encode(&content, image.NewGray(image.Rect(0, 0, side, side)), nil); err != nil {
		t.Fatal(err)
	}
	return content.Bytes()
}

func TestAFloodLeavesOneFrameAndFewTabs(t *testing.T) {
	r := newRig(t)
	for i := range 10 * maxTabs {
		r.open(t, fmt.Sprint(i), "https://a.example/"+strings.Repeat("x", 2*maxURLLength), "")
	}
	if view := r.View(); len(view.Tabs) != maxTabs || len(view.Tabs[0].URL) != maxURLLength {
		t.Errorf("it keeps %d tabs, with URLs of %d bytes", len(view.Tabs), len(view.Tabs[0].URL))
	}
	r.setCasting(r.tabs[0])
	draw := func(content []byte, width int) {
		r.event(t, "0", "Page.screencastFrame", map[string]any{"data": content, "metadata": map[string]int{"deviceWidth": width, "deviceHeight": 1}})
	}
	for side := 1; side <= 16; side++ {
		draw(picture(t, side), side)
	}
	draw([]byte("<svg onload=alert(1)>"), 1)
	draw(picture(t, 1000), 1)
	draw(picture(t, 1), 1<<20)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if frame, err := r.Next(ctx); err != nil || frame.Width != 16 {
		t.Errorf("got one of width %d, and %v", frame.Width, err)
	}
	draw(picture(t, 16), 16)
	if frame, err := r.Next(ctx); err == nil {
		t.Errorf("a second of width %d was kept", frame.Width)
	}
}

func FuzzEvents(f *testing.F) {
	f.Add("Runtime.consoleAPICalled", `{"type":"error","timestamp":1e18,"args":[{"value":{"a":1}},{"description":"Error\n    at https://a.example/?token"}]}`)
	f.Add("Runtime.exceptionThrown", `{"timestamp":1e18,"exceptionDetails":{"text":"Uncaught\u001b"}}`)
	f.Add("Target.targetInfoChanged", `{"targetInfo":{"targetId":"a","type":"page","url":"https://u:p@a.example/?token"}}`)
	f.Add("Page.downloadWillBegin", `{"url":"https://a.example/?token","suggestedFilename":"a\u202eb"}`)
	f.Add("Page.screencastFrame", `{"data":"/9j/"}`)
	f.Fuzz(func(t *testing.T, method, params string) {
		r := newRig(t)
		r.open(t, "a", "https://a.example/", "")
		r.setCasting(r.tabs[0])
		r.onEvent(t.Context(), r.root, devtools.Message{SessionID: "a", Method: method, Params: []byte(params)})
		for _, h := range r.noted {
			if strings.ContainsAny(h.URL, "?") || strings.ContainsAny(h.Text, "\n\x1b\u202e") || len(h.Text) > 4*maxTextLength {
				t.Errorf("it has noted %+v", h)
			}
		}
	})
}
