package client

import (
	"context"
	"io"
	"net/http"
)

// ImportCookies loads a cookie file, in any known format, into one sandbox's browser.
// Only a file that names no site, such as a bare Cookie header, needs url.
func (c *Client) ImportCookies(
	ctx context.Context, sandboxID string, file io.Reader, url string,
) (CookieImport, error) {
	return c.putCookies(ctx, inSandbox(http.MethodPut, sandboxID, "cookies"), file, url)
}

// ExportCookies returns a sandbox's login state as Playwright's storageState JSON.
func (c *Client) ExportCookies(ctx context.Context, sandboxID string) ([]byte, error) {
	return c.fetch(ctx, inSandbox(http.MethodGet, sandboxID, "cookies"))
}

// ImportProfileCookies sets a profile's login from a cookie file. The file and url are as for [Client.ImportCookies].
func (c *Client) ImportProfileCookies(
	ctx context.Context, name string, file io.Reader, url string,
) (CookieImport, error) {
	return c.putCookies(ctx, inProfile(http.MethodPut, name, "cookies"), file, url)
}

// ExportProfileCookies returns a profile's login as Playwright's storageState JSON. Sealed cookies are left out.
func (c *Client) ExportProfileCookies(ctx context.Context, name string) ([]byte, error) {
	return c.fetch(ctx, inProfile(http.MethodGet, name, "cookies"))
}

func (c *Client) putCookies(ctx context.Context, r route, file io.Reader, url string) (CookieImport, error) {
	return upload[CookieImport](ctx, c, r.with("url", url), "application/octet-stream", func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	})
}
