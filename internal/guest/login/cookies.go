package login

import (
	"context"
	"slices"
	"strings"

	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/webstate"
)

// protocolCookie is a cookie as DevTools gives and takes it.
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
	cookie := protocolCookie{Name: c.Name, Value: c.Value, Domain: c.Domain, Path: c.Path, Expires: c.Expires, HTTPOnly: c.HTTPOnly, Secure: c.Secure, SameSite: c.SameSite}
	if c.PartitionKey != "" {
		cookie.PartitionKey = &partition{c.PartitionKey, c.Key().CrossSiteAncestor}
	}
	return cookie
}

func fromProtocol(c protocolCookie) webstate.Cookie {
	cookie := webstate.Cookie{Name: c.Name, Value: c.Value, Domain: c.Domain, Path: c.Path, Expires: c.Expires, HTTPOnly: c.HTTPOnly, Secure: c.Secure, SameSite: c.SameSite}
	if cookie.SameSite == "" {
		cookie.SameSite = webstate.Lax
	}
	if c.PartitionKey != nil {
		cookie.PartitionKey, cookie.CrossSiteAncestor = c.PartitionKey.TopLevelSite, &c.PartitionKey.HasCrossSiteAncestor
	}
	return cookie
}

func (c *browserContext) readCookies(ctx context.Context) ([]webstate.Cookie, error) {
	return ReadCookies(ctx, c.browser.session, c.params(devtools.Params{}))
}

// ReadCookies returns the cookies of the browser context that params name, or else of the default one.
func ReadCookies(ctx context.Context, browser devtools.Session, params devtools.Params) (cookies []webstate.Cookie, err error) {
	var jar struct{ Cookies []protocolCookie }
	err = browser.Ask(ctx, "Storage.getCookies", params, &jar)
	for _, cookie := range jar.Cookies {
		if !cookie.Opaque {
			cookies = append(cookies, fromProtocol(cookie))
		}
	}
	return cookies, err
}

func (c *browserContext) writeCookies(ctx context.Context, dropped, added []webstate.Cookie) error {
	var cookies []protocolCookie
	for i, cookie := range slices.Concat(dropped, added) {
		if i < len(dropped) {
			cookie.Expires = 1
		}
		cookies = append(cookies, toProtocol(cookie))
	}
	set := func(cookies ...protocolCookie) error {
		return c.browser.session.Ask(ctx, "Storage.setCookies", c.params(devtools.Params{"cookies": cookies}), nil)
	}
	if len(cookies) == 0 || set(cookies...) == nil {
		return nil
	}
	// One cookie that the browser will not take fails the whole batch. forgetRefused finds out which.
	for _, cookie := range cookies {
		_ = set(cookie)
	}
	return ctx.Err()
}

// forgetRefused takes those of the cookies that the resident browser lacks out of the login. It is called with k.replacing held.
func (k *Keeper) forgetRefused(ctx context.Context, cookies []webstate.Cookie) error {
	resident := k.residentContext()
	if resident == nil {
		return ErrNoBrowser
	}
	held, err := resident.readCookies(ctx)
	if err != nil {
		return err
	}
	// Not by their keys, since the browser may spell a path, a partition or a domain's dot in its own way.
	nameOf := func(c webstate.Cookie) [2]string { return [2]string{c.Name, strings.TrimPrefix(c.Domain, ".")} }
	kept := map[[2]string]bool{}
	for _, cookie := range held {
		kept[nameOf(cookie)] = true
	}
	refused := webstate.State{Cookies: slices.DeleteFunc(slices.Clone(cookies), func(c webstate.Cookie) bool { return kept[nameOf(c)] })}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.given, k.state = k.given.Except(refused), k.state.Except(refused)
	return k.writeFile()
}
