package drive

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cubby/client"
	_ "cubby/e2e/fixture/seeded"
	"cubby/internal/browser/cdpcall"
	"cubby/internal/core"
)

func TestWebAddress(t *testing.T) {
	for given, want := range map[string]string{
		"shop.example":               "https://shop.example",
		" shop.example:8443/a?b=c\n": "https://shop.example:8443/a?b=c",
		"//shop.example":             "https://shop.example",
		"[::1]:3000":                 "http://[::1]:3000",
		"localhost:3000/a":           "http://localhost:3000/a",
		"localhost.example":          "https://localhost.example",
		"HTTP://shop.example/100%":   "HTTP://shop.example/100%",
		"shop.example/?to=file:x":    "https://shop.example/?to=file:x",
		"about:blank":                "about:blank",
	} {
		if got, err := WebAddress(given); got != want || err != nil {
			t.Errorf("%q gives %q, %v; want %q", given, got, err, want)
		}
	}
	for _, given := range []string{
		"", " ", "file:///hush", "FILE:/hush", "chrome://version", "javascript:hush()", "java\tscript:hush()", "data:,hush", "view-source:https://a.example",
		"blob:https://a.example/1", "about:blank#cubby", "http://", "https:hush", "/hush", "two words?hush", "https://a.example/\x00hush",
	} {
		if got, err := WebAddress(given); core.CodeOf(err) != core.CodeInvalid || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q gives %q, %v", given, got, err)
		}
	}
}

func FuzzWebAddress(f *testing.F) {
	for _, seed := range []string{"a.example:1/", "file:1", "about:blank", "http://a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, given string) {
		got, err := WebAddress(given)
		if scheme, _, _ := strings.Cut(strings.ToLower(got), "://"); err == nil && got != blankURL && scheme != "http" && scheme != "https" {
			t.Errorf("%q gives %q", given, got)
		}
	})
}

func describe(c chord) (steps []string) {
	for _, event := range c.events() {
		steps = append(steps, strings.TrimSpace(fmt.Sprint(event.Type, " ", event.Key, " ", event.Code, " ", event.Modifiers, " ", event.Text)))
	}
	return steps
}

func TestChords(t *testing.T) {
	for given, want := range map[string]string{
		"a":         "keyDown a KeyA 0 a, keyUp a KeyA 0",
		"+":         "keyDown + Equal 0 +, keyUp + Equal 0",
		"é":         "keyDown é  0 é, keyUp é  0",
		"esc":       "rawKeyDown Escape Escape 0, keyUp Escape Escape 0",
		"Shift+1":   "rawKeyDown Shift ShiftLeft 8, keyDown ! Digit1 8 !, keyUp ! Digit1 8, keyUp Shift ShiftLeft 0",
		"ctrl+A":    "rawKeyDown Control ControlLeft 2, rawKeyDown a KeyA 2, keyUp a KeyA 2, keyUp Control ControlLeft 0",
		"Control++": "rawKeyDown Control ControlLeft 2, rawKeyDown + Equal 2, keyUp + Equal 2, keyUp Control ControlLeft 0",
	} {
		c, err := parseChord(given)
		if got := strings.Join(describe(c), ", "); got != want || err != nil {
			t.Errorf("%q gives %s, %v; want %s", given, got, err, want)
		}
	}
	for _, given := range []string{"", "hush", "hush+a", "Control+", "Control+Control+a", "a+b", "++", "\n", "\xff", "F13"} {
		if _, err := parseChord(given); core.CodeOf(err) != core.CodeInvalid || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q gives %v", given, err)
		}
	}
}

func FuzzChordLeavesNoKeyDown(f *testing.F) {
	for _, seed := range []string{"Control+Shift+Tab", "+", "Alt++", "Shift+Shift", "😀"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, given string) {
		c, err := parseChord(given)
		if err != nil {
			return
		}
		events := c.events()
		for i, down := range events[:len(events)/2] {
			if up := events[len(events)-1-i]; down.Type == "keyUp" || up.Type != "keyUp" || up.Key != down.Key || up.Key == "" {
				t.Errorf("%q gives %v", given, events)
			}
		}
	})
}

func TestRefRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := &frame{id: rapid.String().Draw(t, "frame"), loaderID: rapid.String().Draw(t, "loader")}
		want := ref{rapid.IntRange(1, 999_999_999).Draw(t, "node"), f.document()}
		if got, ok := parseRef(want.String()); got != want || !ok {
			t.Fatalf("%v came back as %v", want, got)
		}
		f.loaderID += "next"
		if f.document() == want.document {
			t.Fatalf("%v names a node of the next document too", want)
		}
	})
}

func FuzzRefHasOneSpelling(f *testing.F) {
	for _, seed := range []string{"e1-abcdef", "e01-abcdef", "e1-abcdef\n", "e99999999999999999999-abcdef", "e1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, given string) {
		if got, ok := parseRef(given); ok && got.String() != given {
			t.Errorf("%q gives %v", given, got)
		}
	})
}

func TestCurrentTab(t *testing.T) {
	for _, test := range []struct{ urls, chosen, want string }{
		{"a about:blank c", "1", "1"}, {"a b about:blank", "gone", "1"}, {"about:blank about:blank", "", "1"}, {"", "0", ""},
	} {
		var tabs []client.Tab
		for i, address := range strings.Fields(test.urls) {
			tabs = append(tabs, client.Tab{ID: fmt.Sprint(i), URL: address})
		}
		markCurrent(tabs, test.chosen)
		if currentOf(tabs).ID != test.want {
			t.Errorf("%+v gives %+v", test, tabs)
		}
	}
}

func TestOnlyTheLatestVerdictOnAHostCounts(t *testing.T) {
	log := []core.Egress{{Host: "a", Reason: "name"}, {Host: "b", Reason: "name"}, {Host: "a", Allowed: true}, {Host: "a", Port: 81, Reason: "port"}}
	if got := fmt.Sprintf("%q", []string{refusalOf(log, "a", "80"), refusalOf(log, "a", "81"), refusalOf(log, "b.", "80"), refusalOf(log, "c", "80")}); got != `["" "port" "name" ""]` {
		t.Error(got)
	}
}

// A call skips the refresh of a state that describes the open tabs, so that refresh must have nothing to change.
func TestAStateDescribesOnlyTheSameTabs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id := rapid.SampledFrom([]string{"a", "b", "c"})
		ids := rapid.SliceOfNDistinct(id, 0, 3, rapid.ID)
		state := tabState{Tabs: ids.Draw(t, "known"), Current: id.Draw(t, "current")}
		openIDs := ids.Draw(t, "open")
		var open []cdpcall.Target
		for _, each := range openIDs {
			open = append(open, cdpcall.Target{TargetID: each})
		}
		slices.Sort(openIDs)
		want := slices.Equal(openIDs, slices.Sorted(slices.Values(state.Tabs))) && slices.Contains(openIDs, state.Current)
		if state.describes(open) != want {
			t.Fatalf("%+v and %q should give %v", state, openIDs, want)
		}
	})
}
