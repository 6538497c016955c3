package login

import (
	"context"
	"slices"
	"strings"

	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/webstate"
)

// protocolCookie is a cookie in the form of the DevTools protocol.
type protocolCookie struct {
	Name         string     `json:"name"`
	Value        string     `json:"value"`
	Domain       string     `json:"domain"`
	Path         string     `json:"path"`
	Expires      float64    `json:"expires"`
	HTTPOnly     bool       `json:"httpOnly"`
	Secure       bool       `json:"secure"`
	SameSite     string     `json:"sameSite,omitempty"`
	PartitionKey *partition `json:"partitionKey,omitempty"`
	// Opaque is set for a partition that cannot be named again.
	Opaque bool `json:"partitionKeyOpaque,omitempty"`
}

type partition struct {
	TopLevelSite         string `json:"topLevelSite"`
	HasCrossSiteAncestor bool   `json:"hasCrossSiteAncestor"`
}

func toProtocol(c webstate.Cookie) protocolCookie {
	cookie := protocolCookie{
		Name: c.Name, Value: c.Value, Domain: c.Domain, Path: c.Path,
		Expires: c.Expires, HTTPOnly: c.HTTPOnly, Secure: c.Secure, SameSite: c.SameSite,
	}
	if c.PartitionKey != "" {
		cookie.PartitionKey = &partition{c.PartitionKey, c.Key().CrossSiteAncestor}
	}
	return cookie
}

func fromProtocol(c protocolCookie) webstate.Cookie {
	cookie := webstate.Cookie{
		Name: c.Name, Value: c.Value, Domain: c.Domain, Path: c.Path,
		Expires: c.Expires, HTTPOnly: c.HTTPOnly, Secure: c.Secure, SameSite: c.SameSite,
	}
	if cookie.SameSite == "" {
		cookie.SameSite = webstate.Lax
	}
	if c.PartitionKey != nil {
		cookie.PartitionKey = c.PartitionKey.TopLevelSite
		cookie.CrossSiteAncestor = &c.PartitionKey.HasCrossSiteAncestor
	}
	return cookie
}

func (c *browserContext) readCookies(ctx context.Context) ([]webstate.Cookie, error) {
	return ReadCookies(ctx, c.browser.session, c.params(devtools.Params{}))
}

// ReadCookies returns the cookies of the browser context that params name, or else of the default context.
func ReadCookies(ctx context.Context, browser devtools.Session, params devtools.Params) ([]webstate.Cookie, error) {
	var jar struct{ Cookies []protocolCookie }
	err := browser.Ask(ctx, "Storage.getCookies", params, &jar)
	var cookies []webstate.Cookie
	for _, cookie := range jar.Cookies {
		if !cookie.Opaque {
			cookies = append(cookies, fromProtocol(cookie))
		}
	}
	return cookies, err
}

func (c *browserContext) writeCookies(ctx context.Context, dropped, added []webstate.Cookie) error {
	var cookies []protocolCookie
	for _, cookie := range dropped {
		cookie.Expires = 1 // a date in the past deletes the cookie
		cookies = append(cookies, toProtocol(cookie))
	}
	for _, cookie := range added {
		cookies = append(cookies, toProtocol(cookie))
	}
	set := func(cookies ...protocolCookie) error {
		return c.browser.session.Ask(ctx, "Storage.setCookies", c.params(devtools.Params{"cookies": cookies}), nil)
	}
	if len(cookies) == 0 || set(cookies...) == nil {
		return nil
	}
	// One rejected cookie fails the whole batch, so retry each alone. dropRejected finds the cookies that still fail.
	for _, cookie := range cookies {
		_ = set(cookie)
	}
	return ctx.Err()
}

// dropRejected removes from the login each of the cookies that the resident browser lacks. The caller holds loginLock.
func (m *Manager) dropRejected(ctx context.Context, cookies []webstate.Cookie) error {
	resident := m.residentContext()
	if resident == nil {
		return ErrNoBrowser
	}
	held, err := resident.readCookies(ctx)
	if err != nil {
		return err
	}
	// Cookie.Key is too exact here: the browser may spell a path, a partition or a domain's dot in its own way.
	nameOf := func(c webstate.Cookie) [2]string { return [2]string{c.Name, strings.TrimPrefix(c.Domain, ".")} }
	kept := map[[2]string]bool{}
	for _, cookie := range held {
		kept[nameOf(cookie)] = true
	}
	isKept := func(c webstate.Cookie) bool { return kept[nameOf(c)] }
	rejected := webstate.State{Cookies: slices.DeleteFunc(slices.Clone(cookies), isKept)}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.given = m.given.Except(rejected)
	m.state = m.state.Except(rejected)
	return m.writeFile()
}
