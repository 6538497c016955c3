package drive

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/cdproto/cdp"
	cdppage "github.com/chromedp/cdproto/page"
	cdpruntime "github.com/chromedp/cdproto/runtime"

	"cubby/client"
	"cubby/internal/browser/cdpcall"
	"cubby/internal/core"
	"cubby/internal/guest/proto/devtools"
	"cubby/internal/sys/tail"
)

const (
	maxTabs      = 100
	maxURLLength = 64 << 10
	blankURL     = "about:blank"
	// ageLimit is how long new tabs have to report their age.
	ageLimit = 2 * time.Second
)

func describeTab(target cdpcall.Target) client.Tab {
	address := strings.ToValidUTF8(target.URL[:min(len(target.URL), maxURLLength)], "")
	return client.Tab{ID: target.TargetID, URL: cmp.Or(address, blankURL), Title: tail.Clean(target.Title)}
}

// Tabs lists the browser's tabs, oldest first.
func (s Sandbox) Tabs(ctx context.Context) (tabs []client.Tab, err error) {
	err = s.connect(ctx, 0, func(c *call) error {
		tabs, err = c.tabs()
		return err
	})
	return tabs, err
}

// CloseTab closes a tab. It does not take the tab's lock, since it is the way out of a page that hangs.
func (s Sandbox) CloseTab(ctx context.Context, id string) error {
	return s.connect(ctx, 0, func(c *call) error {
		tabs, err := c.tabs()
		if err != nil {
			return err
		}
		if err := requireTab(tabs, id); err != nil {
			return err
		}
		c.root.Attached("", id).Close()
		return nil
	})
}

func requireTab(tabs []client.Tab, id string) error {
	if !slices.ContainsFunc(tabs, func(t client.Tab) bool { return t.ID == id }) {
		return core.Errorf(core.CodeTabNotFound,
			"there is no tab %.64q; list the tabs, or name none for the current one", id)
	}
	return nil
}

// currentOf returns the current tab, or the zero Tab if there is none.
func currentOf(tabs []client.Tab) client.Tab {
	if at := slices.IndexFunc(tabs, func(t client.Tab) bool { return t.Current }); at >= 0 {
		return tabs[at]
	}
	return client.Tab{}
}

func (c *call) tabs() (tabs []client.Tab, err error) {
	err = c.updateTabState(func(state *tabState) error {
		tabs, err = c.refreshTabs(state)
		return err
	})
	return tabs, err
}

// selectTab returns the id of the tab that a call is for, and makes that tab current.
// An empty id stands for the current tab, or for a new tab if the policy says so.
// Most calls stay in the current tab. For those, a state that was peeked at while the call connected is enough.
func (c *call) selectTab(id string, open openPolicy, peeked <-chan tabState) (string, error) {
	if open == openAlways {
		return c.switchTab(id, open)
	}
	targets, err := c.openTabs()
	if err != nil {
		return "", err
	}
	select {
	case <-c.ctx.Done():
		return "", context.Cause(c.ctx)
	case state := <-peeked:
		if state.describes(targets) && (id == "" || id == state.Current) {
			return state.Current, nil
		}
	}
	return c.switchTab(id, open)
}

// switchTab is selectTab for a call that may change the tabState.
func (c *call) switchTab(id string, open openPolicy) (string, error) {
	err := c.updateTabState(func(state *tabState) error {
		tabs, err := c.refreshTabs(state)
		if err != nil {
			return err
		}
		switch {
		case id != "":
			if err := requireTab(tabs, id); err != nil {
				return err
			}
		case open == openAlways && len(tabs) >= maxTabs:
			return core.Errorf(core.CodeConflict, "the browser has %d tabs, which is the limit; close one", maxTabs)
		case open == openAlways || (open == openIfNone && len(tabs) == 0):
			page, err := c.root.OpenPage(c.ctx, "", false)
			if err != nil {
				return err
			}
			id = page.TargetID
			state.Tabs = append(state.Tabs, id)
		case len(tabs) == 0:
			return core.Errorf(core.CodeTabNotFound, "the browser has no tab; navigate to a page first")
		default:
			id = currentOf(tabs).ID
		}
		state.Current = id
		return nil
	})
	return id, err
}

func (c *call) makeCurrent(id string) error {
	return c.updateTabState(func(state *tabState) error {
		state.Current = id
		_, err := c.refreshTabs(state)
		return err
	})
}

// openTabs returns the browser's tabs, in no order. A hidden page that has left its first address is among them.
func (c *call) openTabs() ([]cdpcall.Target, error) {
	targets, err := cdpcall.Targets(c.ctx, c.root)
	tabs := slices.DeleteFunc(targets, func(target cdpcall.Target) bool {
		return !target.IsTab() || target.URL == devtools.HiddenURL
	})
	return tabs[:min(len(tabs), 2*maxTabs)], err
}

// refreshTabs lists the tabs, and updates state.Tabs to match.
func (c *call) refreshTabs(state *tabState) ([]client.Tab, error) {
	targets, err := c.openTabs()
	if err != nil {
		return nil, err
	}
	open := map[string]cdpcall.Target{}
	var newIDs []string
	for _, target := range targets {
		open[target.TargetID] = target
		if !slices.Contains(state.Tabs, target.TargetID) {
			newIDs = append(newIDs, target.TargetID)
		}
	}
	state.Tabs = slices.DeleteFunc(state.Tabs, func(id string) bool { return !open[id].IsTab() })
	state.Tabs = append(state.Tabs, c.visibleByAge(newIDs)...)
	tabs := make([]client.Tab, len(state.Tabs))
	for i, id := range state.Tabs {
		tabs[i] = describeTab(open[id])
	}
	markCurrent(tabs, state.Current)
	return tabs, nil
}

// markCurrent marks the chosen tab if it is open, or else the newest tab that is not blank, or else the newest.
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

// visibleByAge sorts pages by the age of their documents, oldest first, and leaves out the hidden pages.
func (c *call) visibleByAge(ids []string) (visible []string) {
	type number struct{ Result struct{ Value float64 } }
	evaluate := cdpcall.Returning[number](cdpruntime.Evaluate)
	pending := map[string]cdpcall.Pending[number]{}
	for _, id := range ids {
		page, err := c.root.AttachPage(c.ctx, id)
		if err != nil {
			continue // the page has closed
		}
		isHidden := cdpcall.StartedHidden(c.ctx, page)
		cdpcall.Send(page, cdppage.Disable, cdp.Empty{})
		if isHidden {
			continue
		}
		visible = append(visible, id)
		if len(ids) > 1 {
			pending[id] = cdpcall.Begin(page, evaluate, cdpruntime.EvaluateParams{Expression: "performance.timeOrigin"})
		}
	}
	ctx, cancel := context.WithTimeout(c.ctx, ageLimit)
	defer cancel()
	loadedAt := map[string]float64{}
	for id, wait := range pending {
		timeOrigin, _ := wait(ctx) // a page that hangs counts as old
		loadedAt[id] = timeOrigin.Result.Value
	}
	slices.SortStableFunc(visible, func(a, b string) int { return cmp.Compare(loadedAt[a], loadedAt[b]) })
	return visible
}
