package main

import (
	"context"
	"slices"
	"strings"
	"testing"
)

// scriptedTools give fixed replies, and note the ref of each action.
type scriptedTools struct {
	replies, further, refs []string
}

func (s *scriptedTools) act(_ context.Context, _ step, ref string) (string, error) {
	s.refs = append(s.refs, ref)
	return shift(&s.replies), nil
}

func (s *scriptedTools) more(context.Context) (string, error) { return shift(&s.further), nil }

func shift(texts *[]string) string {
	if len(*texts) == 0 {
		return ""
	}
	first := (*texts)[0]
	*texts = (*texts)[1:]
	return first
}

func TestTheModelAsksForMoreOnlyWhenItLacksSomething(t *testing.T) {
	replies := []string{
		"- button \"Helpful\" [ref=e1]\n- button \"Help\" [ref=e2]\n- link \"Next page\" [active] [ref=e3]",
		"x - button \"Help\" [ref=e2]\n+ - button \"Help\" [ref=e4]\n+ - text \"Open\"",
		"+ - text \"Closed\"",
		"- heading \"Second\"",
		"- heading \"Third\"",
	}
	const needed = `- link "Next page" [ref=e5]`
	tools := &scriptedTools{replies: replies, further: []string{needed, "never needed"}}
	m := model{tools: tools}
	for _, s := range []step{
		open("https://shop.example", "Help"),
		click("button", "Help", "Open"),
		click("button", "Help", "Closed"),
		follow("link", "Next", "Second"),
		follow("link", "Next", "Third"),
	} {
		if err := m.do(t.Context(), s); err != nil {
			t.Fatal(err)
		}
	}
	if want := []string{"", "e2", "e4", "e3", "e5"}; !slices.Equal(tools.refs, want) {
		t.Errorf("it used the refs %q, want %q", tools.refs, want)
	}
	if want := len(strings.Join(replies, "") + needed); m.shownBytes != want {
		t.Errorf("it counted %d bytes, want %d", m.shownBytes, want)
	}
}

func TestTheModelMustSeeAnEffectAfterItsAction(t *testing.T) {
	m := model{tools: &scriptedTools{replies: []string{`- button "Pay" [ref=e1] Paid`, `x - text "Paid"`}}}
	if err := m.do(t.Context(), open("https://shop.example", "Pay")); err != nil {
		t.Fatal(err)
	}
	if err := m.do(t.Context(), click("button", "Pay", "Paid")); err == nil {
		t.Error("a text that is gone passed for the click's effect")
	}
}
