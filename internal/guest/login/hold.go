package login

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/webstate"
)

// These limit the wait for the pages to confirm a hold. A page with an open dialog never confirms.
const (
	holdLimit = time.Second     // for a capture
	stopLimit = 5 * time.Second // for a hibernation, which also stops requests
)

// minTokenLength is the length from which a word in a stored value may be a login's token.
const minTokenLength = 20

// hold is the state of a page whose requests are paused in the browser.
// The browser adds a request's cookies only when the request continues.
type hold struct {
	// requests are the ids of the paused requests.
	requests []string
	// refusesSockets is set if the page's new WebSockets fail. A WebSocket cannot be paused.
	refusesSockets bool
	// hasOldToken is set if the page's script may have read a token from storage that has since been replaced.
	hasOldToken bool
}

// HoldPages pauses the requests of all open tabs until ReleasePages. Otherwise a restored copy's pages could reach
// their site with an expired login, and then show the login form, or clear the new login.
//
// With stopRequests, requests in flight are cancelled too, or else the browser would send them again unchanged, on a
// new connection. New WebSockets then fail.
func (m *Manager) HoldPages(stopRequests bool) {
	limit := holdLimit
	if stopRequests {
		limit = stopLimit
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	var confirmed sync.WaitGroup
	for _, p := range m.tabs() {
		p.mu.Lock()
		if p.held == nil {
			p.held = &hold{}
		}
		p.held.refusesSockets = p.held.refusesSockets || stopRequests
		p.mu.Unlock()
		// A command that is not answered in time takes effect later.
		confirmed.Go(func() {
			_ = p.Ask(ctx, "Fetch.enable", nil, nil)
			if stopRequests {
				p.refuseSockets()
				_ = p.Call(ctx, "() => window.stop()", nil, nil)
			}
		})
	}
	confirmed.Wait()
}

// ReleasePages lets the paused requests continue. A page that has an old token is reloaded instead.
func (m *Manager) ReleasePages() {
	for _, p := range m.tabs() {
		p.mu.Lock()
		held := p.held
		p.held = nil
		p.mu.Unlock()
		if held != nil {
			p.release(held)
		}
	}
}

func (p *page) refuseSockets() {
	var rules []devtools.Params
	for _, pattern := range []string{"ws://*:*/*", "wss://*:*/*"} {
		rules = append(rules, devtools.Params{
			"urlPattern": pattern, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1,
		})
	}
	p.enableNetworkEvents()
	p.Tell("Network.emulateNetworkConditionsByRule",
		devtools.Params{"offline": true, "matchedNetworkConditions": rules})
}

func (p *page) allowSockets() {
	p.Tell("Network.emulateNetworkConditionsByRule",
		devtools.Params{"offline": false, "matchedNetworkConditions": []devtools.Params{}})
	if rules, _ := p.context.browser.manager.currentRules(); !rules.Follow {
		p.Tell("Network.disable", nil)
	}
}

func (p *page) release(held *hold) {
	if held.refusesSockets {
		p.allowSockets()
	}
	if !held.hasOldToken {
		p.Tell("Fetch.disable", nil)
		return
	}
	for _, id := range held.requests {
		p.Tell("Fetch.failRequest", devtools.Params{"requestId": id, "errorReason": "Aborted"})
	}
	p.Tell("Fetch.disable", nil)
	p.Tell("Page.reload", nil)
}

// tabs returns the pages of all browsers, except the hidden pages.
func (m *Manager) tabs() []*page {
	var tabs []*page
	for _, b := range m.attachedBrowsers() {
		tabs = append(tabs, slices.DeleteFunc(b.openPages(), func(p *page) bool { return p.hidden.Load() })...)
	}
	return tabs
}

func (p *page) onRequestHeld(event devtools.Message) {
	const maxRemembered = 1000
	var paused struct{ RequestID string }
	if json.Unmarshal(event.Params, &paused) != nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.held != nil && len(p.held.requests) < maxRemembered {
		p.held.requests = append(p.held.requests, paused.RequestID)
	}
}

// noteOldTokens marks the held pages whose origin's token differs between two logins.
func (m *Manager) noteOldTokens(before, after webstate.State) {
	for _, origin := range before.Origins {
		if !hasNewToken(origin, after.Origin(origin.Origin)) {
			continue
		}
		for _, p := range m.tabs() {
			p.mu.Lock()
			if p.held != nil && strings.HasPrefix(p.url, origin.Origin+"/") {
				p.held.hasOldToken = true
			}
			p.mu.Unlock()
		}
	}
}

// hasNewToken reports whether an item that is in both origins has lost a word that looks like a token.
func hasNewToken(before, after webstate.Origin) bool {
	current := valuesOf(after)
	for name, old := range valuesOf(before) {
		value, kept := current[name]
		isGone := func(word string) bool { return looksLikeToken(word) && !strings.Contains(value, word) }
		if kept && slices.ContainsFunc(strings.FieldsFunc(old, endsToken), isGone) {
			return true
		}
	}
	return false
}

func endsToken(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_+/=.-", r)
}

func looksLikeToken(word string) bool {
	return len(word) >= minTokenLength && strings.ContainsFunc(word, unicode.IsDigit)
}

// valuesOf returns all of an origin's stored values, under names that are unique across the kinds of storage.
func valuesOf(origin webstate.Origin) map[string]string {
	values := map[string]string{}
	for _, item := range origin.LocalStorage {
		values["local "+item.Name] = item.Value
	}
	for _, item := range origin.SessionStorage {
		values["session "+item.Name] = item.Value
	}
	for _, database := range origin.IndexedDB {
		values["database "+database.Name] = string(database.Stores)
	}
	return values
}
