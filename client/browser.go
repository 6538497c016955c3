package client

import (
	"context"
	"net/http"
	"strconv"
)

func inBrowser(method, sandboxID string, segments ...string) route {
	return inSandbox(method, sandboxID, append([]string{"browser"}, segments...)...)
}

// ListTabs returns the tabs of a sandbox's resident browser.
func (c *Client) ListTabs(ctx context.Context, sandboxID string) ([]Tab, error) {
	return call[[]Tab](ctx, c, inBrowser(http.MethodGet, sandboxID, "tabs"), nil)
}

// CloseTab closes a tab.
func (c *Client) CloseTab(ctx context.Context, sandboxID, tab string) error {
	return c.send(ctx, inBrowser(http.MethodDelete, sandboxID, "tabs", tab))
}

// Navigate loads a page, and returns when it has settled. An HTTP error status of the page is not an error.
func (c *Client) Navigate(ctx context.Context, sandboxID string, req NavigateRequest) (Page, error) {
	return call[Page](ctx, c, inBrowser(http.MethodPost, sandboxID, "navigate"), req)
}

// Click clicks an element, and returns when the page has settled after that.
func (c *Client) Click(ctx context.Context, sandboxID string, req ClickRequest) (Page, error) {
	return call[Page](ctx, c, inBrowser(http.MethodPost, sandboxID, "click"), req)
}

// Type replaces a field's text. If the field then holds something else, it fails with [CodeFieldMismatch],
// submits nothing, and gives what the field shows in [Error.FieldValue].
func (c *Client) Type(ctx context.Context, sandboxID string, req TypeRequest) (Page, error) {
	return call[Page](ctx, c, inBrowser(http.MethodPost, sandboxID, "type"), req)
}

// Press presses a key.
func (c *Client) Press(ctx context.Context, sandboxID string, req PressRequest) (Page, error) {
	return call[Page](ctx, c, inBrowser(http.MethodPost, sandboxID, "press"), req)
}

// ChooseFiles gives files that are in the sandbox to a file input. [Client.WriteFile] puts them there.
func (c *Client) ChooseFiles(ctx context.Context, sandboxID string, req ChooseFilesRequest) (Page, error) {
	return call[Page](ctx, c, inBrowser(http.MethodPost, sandboxID, "choose-files"), req)
}

// Screenshot returns an image of a tab.
func (c *Client) Screenshot(ctx context.Context, sandboxID string, opts ScreenshotOptions) ([]byte, error) {
	r := inBrowser(http.MethodGet, sandboxID, "screenshot").
		with("tab", opts.Tab).withFlag("full_page", opts.FullPage).with("selector", opts.Selector).with("format", opts.Format)
	return c.fetch(ctx, r)
}

// PDF returns a tab as it would be printed.
func (c *Client) PDF(ctx context.Context, sandboxID string, opts PDFOptions) ([]byte, error) {
	r := inBrowser(http.MethodGet, sandboxID, "pdf").
		with("tab", opts.Tab).with("paper", opts.Paper).withFlag("landscape", opts.Landscape)
	return c.fetch(ctx, r)
}

// Markdown returns the text that a tab shows.
func (c *Client) Markdown(ctx context.Context, sandboxID string, opts ReadOptions) (PageText, error) {
	return c.readPage(ctx, sandboxID, "markdown", opts)
}

// Accessibility returns a tab's accessibility tree as indented text, with a ref for each element that can be acted on.
func (c *Client) Accessibility(ctx context.Context, sandboxID string, opts ReadOptions) (PageText, error) {
	return c.readPage(ctx, sandboxID, "accessibility", opts)
}

func (c *Client) readPage(ctx context.Context, sandboxID, format string, opts ReadOptions) (PageText, error) {
	r := inBrowser(http.MethodGet, sandboxID, format).with("tab", opts.Tab).with("selector", opts.Selector)
	if opts.MaxBytes != 0 {
		r = r.with("max_bytes", strconv.Itoa(opts.MaxBytes))
	}
	return call[PageText](ctx, c, r, nil)
}
