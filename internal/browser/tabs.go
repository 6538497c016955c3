package browser

import (
	"bytes"
	"context"
	"slices"
	"time"

	"cubby/internal/browser/evidence"
	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/wire"
)

type target struct{ TargetID, Type, URL string }

// tabs returns those that show something.
func (b *Browser) tabs(ctx context.Context) ([]target, error) {
	var all struct{ TargetInfos []target }
	err := b.root.Ask(ctx, "Target.getTargets", nil, &all)
	return slices.DeleteFunc(all.TargetInfos, func(t target) bool { return t.Type != "page" || t.URL == "about:blank" }), err
}

// HasTabs reports whether a tab shows something.
func (b *Browser) HasTabs(ctx context.Context) (bool, error) {
	tabs, err := b.tabs(ctx)
	return len(tabs) > 0, Explain(ctx, err)
}

// CloseTabs returns when no tab shows anything.
func (b *Browser) CloseTabs(ctx context.Context) error {
	for {
		tabs, err := b.tabs(ctx)
		if err != nil || len(tabs) == 0 {
			return Explain(ctx, err)
		}
		for _, tab := range tabs {
			b.root.Tell("Target.closeTarget", devtools.Params{"targetId": tab.TargetID})
		}
		time.Sleep(pollInterval)
	}
}

// TabURLs returns the bare address of each tab that shows a page of the web.
func (b *Browser) TabURLs(ctx context.Context) ([]string, error) {
	tabs, err := b.tabs(ctx)
	var urls []string
	for _, tab := range tabs {
		if address := Bare(tab.URL); address != "" {
			urls = append(urls, address)
		}
	}
	return urls, Explain(ctx, err)
}

// LeaveLoginForms sends each tab that is on the login page, or shows a login form on one of the origins, to the start page.
func (b *Browser) LeaveLoginForms(ctx context.Context, loginPage wire.LoginPage, origins []string, startURL string) error {
	tabs, err := b.tabs(ctx)
	if err != nil {
		return Explain(ctx, err)
	}
	for _, tab := range tabs {
		if !loginPage.Matches(tab.URL) && !slices.Contains(origins, evidence.OriginOf(tab.URL)) {
			continue
		}
		page, err := b.watch(b.root.AttachPage(ctx, tab.TargetID))
		if err != nil {
			continue // it has closed
		}
		if !loginPage.Matches(tab.URL) && !page.showsLoginForm(ctx) {
			continue
		}
		if err := page.Load(ctx, startURL); err != nil {
			return err
		}
	}
	return nil
}

// showsLoginForm is asksForPassword for a task's page, which may be too busy to answer.
func (p *Page) showsLoginForm(ctx context.Context) bool {
	const limit = 5 * time.Second
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	asks, err := p.asksForPassword(ctx)
	return err == nil && asks
}

// ShowIfEmpty opens a page if no tab shows any, so that there is something to take a picture of.
func (b *Browser) ShowIfEmpty(ctx context.Context, address string) {
	if hasTabs, err := b.HasTabs(ctx); err == nil && !hasTabs {
		if page, err := b.OpenPage(ctx, false); err == nil {
			_ = page.Load(ctx, address) // the picture shows what failed
		}
	}
}

// emptyFields keeps what was typed out of a picture.
const emptyFields = `() => { for (const field of document.querySelectorAll("input")) if (/^(text|password|tel|number)$/.test(field.type)) field.value = ""; }`

// Screenshot returns a PNG of a tab, or nil if there is none.
func (b *Browser) Screenshot(ctx context.Context) []byte {
	tabs, _ := b.tabs(ctx) // a picture only adds to an error
	for _, tab := range tabs {
		var shot struct{ Data []byte }
		if page, err := b.root.AttachPage(ctx, tab.TargetID); err == nil && page.Call(ctx, emptyFields, nil, nil) == nil &&
			page.Ask(ctx, "Page.captureScreenshot", nil, &shot) == nil && bytes.HasPrefix(shot.Data, []byte("\x89PNG")) {
			return shot.Data
		}
	}
	return nil
}
