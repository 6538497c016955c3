package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"
)

// step is one thing that a model does in a browser.
type step struct {
	// action is open, click or type.
	action string
	// role is the element's role, and name is its name or the start of it.
	role, name string
	// text is the URL to open, or the text to type.
	text string
	// loadsPage is true if the step leads to another document, which ends all refs.
	loadsPage bool
	// expected is a text that the model must be shown before it goes on.
	expected string
}

func open(url, expected string) step {
	return step{action: "open", text: url, loadsPage: true, expected: expected}
}

func click(role, name, expected string) step {
	return step{action: "click", role: role, name: name, expected: expected}
}

func follow(role, name, expected string) step {
	return step{action: "click", role: role, name: name, loadsPage: true, expected: expected}
}

func fill(role, name, text string) step {
	return step{action: "type", role: role, name: name, text: text}
}

// browserTools are an MCP server's tools, as the model uses them.
type browserTools interface {
	// act does a step on the element with the ref, and returns the reply.
	act(ctx context.Context, s step, ref string) (string, error)
	// more returns more of the current page than the last action's reply had. Each call returns the next thing
	// that a model would try, cheapest first, and "" once there is nothing left.
	more(ctx context.Context) (string, error)
}

// model is a scripted stand-in for a language model. It knows only what the tools have shown it, and asks
// for more only when that lacks what it needs.
type model struct {
	tools browserTools
	// aboutPage is all that it was shown since the current page loaded. The newest reply comes first, so that
	// an element that the page has replaced is found by its new ref.
	aboutPage string
	// shownBytes counts all that it was shown.
	shownBytes int
}

func (m *model) do(ctx context.Context, s step) (err error) {
	var ref string
	if s.role != "" {
		err := m.readUntil(ctx, func() bool {
			ref = findRef(m.aboutPage, s.role, s.name)
			return ref != ""
		})
		if err != nil {
			return fmt.Errorf("find the %s %q: %w", s.role, s.name, err)
		}
	}
	reply, err := m.tools.act(ctx, s, ref)
	if err != nil {
		return err
	}
	if s.loadsPage {
		m.aboutPage = ""
	}
	earlier := m.aboutPage
	m.read(reply)
	err = m.readUntil(ctx, func() bool { return strings.Contains(strings.TrimSuffix(m.aboutPage, earlier), s.expected) })
	if err != nil {
		return fmt.Errorf("find the text %q: %w", s.expected, err)
	}
	return nil
}

// goneLine matches a line by which `cubby mcp` says that something is no longer on the page, or may not be.
var goneLine = regexp.MustCompile(`(?m)^[x?] .*$`)

func (m *model) read(text string) {
	m.aboutPage = goneLine.ReplaceAllString(text, "") + "\n" + m.aboutPage
	m.shownBytes += len(text)
}

func (m *model) readUntil(ctx context.Context, isFound func() bool) error {
	for !isFound() {
		text, err := m.tools.more(ctx)
		if err != nil {
			return err
		}
		if text == "" {
			return fmt.Errorf("it is not in:\n%s", m.aboutPage)
		}
		m.read(text)
	}
	return nil
}

// findRef returns the ref of the first element with the role whose name is name, or starts with those words.
// Both servers write an element as: role "name" [ref=REF].
func findRef(snapshots, role, name string) string {
	line := regexp.MustCompile(`\b` + role + ` "` + regexp.QuoteMeta(name) + `(?:"|\W.*").*?\[ref=([^\]]+)\]`)
	if found := line.FindStringSubmatch(snapshots); found != nil {
		return found[1]
	}
	return ""
}
