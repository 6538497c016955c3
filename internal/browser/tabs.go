package browser

import (
	"bytes"
	"context"
	"slices"
	"time"

	cdppage "github.com/chromedp/cdproto/page"

	"cubby/internal/browser/cdpcall"
	"cubby/internal/browser/evidence"
	"cubby/internal/guest/proto/wire"
)

// tabs returns the tabs that are not blank.
func (b *Browser) tabs(ctx context.Context) ([]cdpcall.Target, error) {
	targets, err := cdpcall.Targets(ctx, b.root)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(targets, func(t cdpcall.Target) bool {
		return t.Type != cdpcall.TypePage || t.URL == "about:blank"
	}), nil
}

// HasTabs reports whether any tab is not blank.
func (b *Browser) HasTabs(ctx context.Context) (bool, error) {
	tabs, err := b.tabs(ctx)
	return len(tabs) > 0, Explain(ctx, err)
}

// CloseTabs closes every tab that is not blank, and waits until those tabs have gone.
func (b *Browser) CloseTabs(ctx context.Context) error {
	for {
		tabs, err := b.tabs(ctx)
		if err != nil || len(tabs) == 0 {
			return Explain(ctx, err)
		}
		for _, tab := range tabs {
			cdpcall.CloseTarget(b.root, tab.TargetID)
		}
		time.Sleep(pollInterval)
	}
}

// TabURLs returns the redacted URL of each tab that shows a web page.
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

// LeaveLoginForms loads the start page in each tab that is on the login page,
// or that shows a login form on one of the origins.
func (b *Browser) LeaveLoginForms(
	ctx context.Context, loginPage wire.LoginPage, origins []string, startURL string,
) error {
	tabs, err := b.tabs(ctx)
	if err != nil {
		return Explain(ctx, err)
	}
	for _, tab := range tabs {
		if !loginPage.Matches(tab.URL) && !slices.Contains(origins, evidence.OriginOf(tab.URL)) {
			continue
		}
		attached, err := b.root.AttachPage(ctx, tab.TargetID)
		if err != nil {
			continue // the tab has closed
		}
		page := Watch(attached, nil)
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

// ShowIfEmpty opens an address if every tab is blank, so that Screenshot has something to show.
// It reports no failure, because the screenshot only illustrates another error.
func (b *Browser) ShowIfEmpty(ctx context.Context, address string) {
	hasTabs, err := b.HasTabs(ctx)
	if err != nil || hasTabs {
		return
	}
	page, err := b.OpenPage(ctx, false)
	if err != nil {
		return
	}
	_ = page.Load(ctx, address) // the screenshot shows what failed
}

// clearFieldsScript keeps typed secrets out of a screenshot.
const clearFieldsScript = `() => {
	for (const field of document.querySelectorAll("input")) {
		if (/^(text|password|tel|number)$/.test(field.type)) field.value = "";
	}
}`

// Screenshot returns a PNG of the first tab that can give one, with its text fields cleared, or else nil.
func (b *Browser) Screenshot(ctx context.Context) []byte {
	tabs, _ := b.tabs(ctx) // a screenshot only illustrates another error
	for _, tab := range tabs {
		picture, err := b.screenshotOf(ctx, tab.TargetID)
		if err == nil && bytes.HasPrefix(picture, []byte("\x89PNG")) {
			return picture
		}
	}
	return nil
}

func (b *Browser) screenshotOf(ctx context.Context, targetID string) ([]byte, error) {
	page, err := b.root.AttachPage(ctx, targetID)
	if err != nil {
		return nil, err
	}
	if err := page.Call(ctx, clearFieldsScript, nil, nil); err != nil {
		return nil, err
	}
	shot, err := cdpcall.Call(ctx, page, cdppage.CaptureScreenshot, cdppage.CaptureScreenshotParams{})
	return shot.Data, err
}
