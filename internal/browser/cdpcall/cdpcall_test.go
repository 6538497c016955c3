package cdpcall

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	cdpinput "github.com/chromedp/cdproto/input"
	cdppage "github.com/chromedp/cdproto/page"
	cdpruntime "github.com/chromedp/cdproto/runtime"
)

// fakeSession records the parameters of the latest command, and gives every command the same answer.
type fakeSession struct {
	params any
	answer string
}

func (s *fakeSession) Tell(_ string, params any) { s.params = params }

func (s *fakeSession) Begin(method string, params any) func(context.Context, any) error {
	s.Tell(method, params)
	return func(_ context.Context, result any) error { return json.Unmarshal([]byte(s.answer), result) }
}

func (s *fakeSession) wantSent(t *testing.T, parts ...string) {
	t.Helper()
	text, err := json.Marshal(s.params)
	if err != nil {
		t.Fatal(err)
	}
	for _, part := range parts {
		if !strings.Contains(string(text), part) {
			t.Errorf("%s lacks %s", text, part)
		}
	}
}

func TestZerosThatChromiumNeedsAreSent(t *testing.T) {
	s := &fakeSession{}
	Send(s, cdpinput.DispatchMouseEvent, cdpinput.DispatchMouseEventParams{Type: cdpinput.DispatchMouseEventTypeMouseWheel, DeltaY: 5})
	s.wantSent(t, `"deltaX":0`, `"deltaY":5`)
	Send(s, cdpinput.DispatchMouseEvent, cdpinput.DispatchMouseEventParams{Type: cdpinput.DispatchMouseEventTypeMouseReleased})
	s.wantSent(t, `"buttons":0`)
	Send(s, cdpinput.DispatchKeyEvent, cdpinput.DispatchKeyEventParams{Text: "é"})
	s.wantSent(t, `"windowsVirtualKeyCode":0`, `"text":"é"`)
}

func TestEmptyArgumentsAreNotOmitted(t *testing.T) {
	arguments, err := Arguments(nil, false, "", 0, Handle("h"))
	if err != nil {
		t.Fatal(err)
	}
	s := &fakeSession{}
	Send(s, cdpruntime.CallFunctionOn, cdpruntime.CallFunctionOnParams{Arguments: arguments})
	s.wantSent(t, `[{"value":null},{"value":false},{"value":""},{"value":0},{"objectId":"h"}]`)
	if _, err := Arguments(Handle("")); err == nil {
		t.Error("an empty handle was accepted")
	}
}

func TestANewerBrowsersEnumValuesAreAccepted(t *testing.T) {
	s := &fakeSession{answer: `{"entries":[{"transitionType":"unheard_of","newField":1}]}`}
	history, err := Call(t.Context(), s, cdppage.GetNavigationHistory, cdp.Empty{})
	if err != nil || len(history.Entries) != 1 || history.Entries[0].TransitionType != "unheard_of" {
		t.Errorf("got %+v, %v", history, err)
	}
}

func TestAWorldNeedsAnID(t *testing.T) {
	if _, err := CreateWorld(t.Context(), &fakeSession{answer: `{}`}, "frame"); err == nil {
		t.Error("a world without an id was accepted")
	}
}
