package drive

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/guest/proto/devtools"
	"cubby/internal/sys/tail"
)

const (
	maxTabs      = 100
	maxURLLength = 64 << 10
	blankURL     = "about:blank"
	// ageLimit is how long new tabs have to say how old they are.
	ageLimit = 2 * time.Second
)

type target struct{ TargetID, Type, Subtype, URL, Title, OpenerID string }

func (t target) show() client.Tab {
	address := strings.ToValidUTF8(t.URL[:min(len(t.URL), maxURLLength)], "")
	return client.Tab{ID: t.TargetID, URL: cmp.Or(address, blankURL), Title: tail.Clean(t.Title)}
}

// Tabs lists them, oldest first.
func (s Sandbox) Tabs(ctx context.Context) (tabs []client.Tab, err error) {
	err = s.connect(ctx, 0, func(c *call) error {
		tabs, err = c.tabs()
		return err
	})
	return tabs, err
}

// CloseTab does not wait for the tab's turn, since it is the way out of a page that hangs.
func (s Sandbox) CloseTab(ctx context.Context, id string) error {
	return s.connect(ctx, 0, func(c *call) error {
		tabs, err := c.tabs()
		if err = cmp.Or(err, mustHave(tabs, id)); err != nil {
			return err
		}
		c.root.Attached("", id).Close()
		return nil
	})
}

func mustHave(tabs []client.Tab, id string) error {
	if !slices.ContainsFunc(tabs, func(t client.Tab) bool { return t.ID == id }) {
		return core.Errorf(core.CodeTabNotFound, "there is no tab %.64q; list the tabs, or name none for the current one", id)
	}
	return nil
}

// currentOf returns the zero Tab if there is none.
func currentOf(tabs []client.Tab) client.Tab {
	if at := slices.IndexFunc(tabs, func(t client.Tab) bool { return t.Current }); at >= 0 {
		return tabs[at]
	}
	return client.Tab{}
}

func (c *call) tabs() (tabs []client.Tab, err error) {
	err = c.withMemo(func(m *memo) error {
		tabs, err = c.survey(m)
		return err
	})
	return tabs, err
}

// choose returns the tab that a call is for, which is the current one from then on.
func (c *call) choose(id string, open opening) (string, error) {
	err := c.withMemo(func(m *memo) error {
		tabs, err := c.survey(m)
		switch {
		case err != nil:
		case id != "":
			err = mustHave(tabs, id)
		case open == always && len(tabs) >= maxTabs:
			err = core.Errorf(core.CodeConflict, "the browser has %d tabs, which is the limit; close one", maxTabs)
		case open == always || (open == ifNone && len(tabs) == 0):
			var page devtools.Page
			page, err = c.root.OpenPage(c.ctx, "", false)
			id, m.Tabs = page.TargetID, append(m.Tabs, page.TargetID)
		case len(tabs) == 0:
			err = core.Errorf(core.CodeTabNotFound, "the browser has no tab; navigate to a page first")
		default:
			id = currentOf(tabs).ID
		}
		m.Current = id
		return err
	})
	return id, err
}

func (c *call) makeCurrent(id string) error {
	return c.withMemo(func(m *memo) error {
		m.Current = id
		_, err := c.survey(m)
		return err
	})
}

// survey lists the tabs, and brings the memo's list up to date.
func (c *call) survey(m *memo) ([]client.Tab, error) {
	var all struct{ TargetInfos []target }
	if err := c.root.Ask(c.ctx, "Target.getTargets", nil, &all); err != nil {
		return nil, err
	}
	open := map[string]target{}
	var newcomers []string
	for _, t := range all.TargetInfos {
		if t.Type == "page" && t.Subtype == "" && t.URL != devtools.HiddenURL && len(t.TargetID) <= devtools.MaxIDLength && len(open) < 2*maxTabs {
			if open[t.TargetID] = t; !slices.Contains(m.Tabs, t.TargetID) {
				newcomers = append(newcomers, t.TargetID)
			}
		}
	}
	m.Tabs = append(slices.DeleteFunc(m.Tabs, func(id string) bool { return open[id].Type == "" }), c.admit(newcomers)...)
	tabs := make([]client.Tab, len(m.Tabs))
	for i, id := range m.Tabs {
		tabs[i] = open[id].show()
	}
	markCurrent(tabs, m.Current)
	return tabs, nil
}

// markCurrent takes the chosen tab if that is open, or else the newest that shows something, or else the newest.
func markCurrent(tabs []client.Tab, chosen string) {
	at := slices.IndexFunc(tabs, func(t client.Tab) bool { return t.ID == chosen })
	for i := len(tabs) - 1; i >= 0 && at < 0; i-- {
		if tabs[i].URL != blankURL {
			at = i
		}
	}
	if at < 0 {
		at = len(tabs) - 1
	}
	if at >= 0 {
		tabs[at].Current = true
	}
}

// admit puts pages that no call has seen in the order of their documents' age, and leaves out the hidden ones.
func (c *call) admit(ids []string) (visible []string) {
	type birth struct{ Result struct{ Value float64 } }
	answers := map[string]func(context.Context, any) error{}
	for _, id := range ids {
		var history struct{ Entries []struct{ URL string } }
		page, err := c.root.AttachPage(c.ctx, id)
		if err != nil {
			continue
		}
		// A page that is between two documents has no history just now.
		_ = page.Ask(c.ctx, "Page.getNavigationHistory", nil, &history)
		page.Tell("Page.disable", nil)
		if len(history.Entries) > 0 && history.Entries[0].URL == devtools.HiddenURL {
			continue
		}
		if visible = append(visible, id); len(ids) > 1 {
			answers[id] = page.Begin("Runtime.evaluate", devtools.Params{"expression": "performance.timeOrigin"})
		}
	}
	ctx, cancel := context.WithTimeout(c.ctx, ageLimit)
	defer cancel()
	born := map[string]float64{}
	for id, answer := range answers {
		var b birth
		_ = answer(ctx, &b) // one that hangs counts as old
		born[id] = b.Result.Value
	}
	slices.SortStableFunc(visible, func(a, b string) int { return cmp.Compare(born[a], born[b]) })
	return visible
}
