package userchrome

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"cubby/internal/browser/cookies"
	"cubby/internal/guest/login"
	"cubby/internal/guest/proto/devtools"
)

const (
	// tabLimit is short, because a tab that is frozen or shows a dialog never answers.
	tabLimit    = 10 * time.Second
	originLimit = 30 * time.Second
)

// target is a tab or a worker, as DevTools describes it.
type target struct {
	TargetID, Type, URL, BrowserContextID string
}

// readStorage reads the storage of the sites' open tabs, and of the origins of those urls that are on the sites.
func readStorage(ctx context.Context, browser devtools.Session, sites cookies.Sites, urls []string) (Result, error) {
	hidden, err := browser.OpenPage(ctx, "", true)
	if err != nil {
		return Result{}, err
	}
	defer hidden.Close()
	tabs, err := tabsBeside(ctx, browser, hidden)
	if err != nil {
		return Result{}, err
	}

	var result Result
	found := map[string]login.Storage{}
	// Only a tab can give sessionStorage. Of several tabs at one origin, the first that has some is taken.
	for _, tab := range tabs {
		origin := originOf(sites, tab.URL)
		if origin == "" || len(found[origin].SessionStorage) > 0 {
			continue
		}
		stored, err := readTab(ctx, browser, tab, origin)
		if err != nil {
			result.Unread = append(result.Unread, fmt.Errorf("the storage of a tab at %s: %w", origin, err))
			urls = append(urls, origin)
			continue
		}
		found[origin] = stored
	}
	for _, url := range urls {
		origin := originOf(sites, url)
		if _, isRead := found[origin]; origin == "" || isRead {
			continue
		}
		found[origin], err = readWithoutTab(ctx, hidden, origin)
		if err != nil {
			result.Unread = append(result.Unread, fmt.Errorf("the storage of %s: %w", origin, err))
		}
	}
	for _, origin := range slices.Sorted(maps.Keys(found)) {
		if !found[origin].Empty() {
			result.State.Origins = append(result.State.Origins, found[origin].Origin)
		}
		for _, what := range found[origin].LeftOut {
			result.Unread = append(result.Unread, errors.New(what))
		}
	}
	return result, ctx.Err()
}

// tabsBeside lists the tabs that share a page's cookies. That leaves out incognito windows and Chrome's other profiles.
func tabsBeside(ctx context.Context, browser devtools.Session, page devtools.Page) ([]target, error) {
	var own struct{ TargetInfo target }
	err := browser.Ask(ctx, "Target.getTargetInfo", devtools.Params{"targetId": page.TargetID}, &own)
	if err != nil {
		return nil, err
	}
	var all struct{ TargetInfos []target }
	err = browser.Ask(ctx, "Target.getTargets", nil, &all)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(all.TargetInfos, func(other target) bool {
		return other.Type != "page" || other.BrowserContextID != own.TargetInfo.BrowserContextID
	}), nil
}

// readTab reads an origin's storage in one of the user's tabs, unseen by the page's own scripts.
func readTab(ctx context.Context, browser devtools.Session, tab target, origin string) (login.Storage, error) {
	ctx, cancel := context.WithTimeout(ctx, tabLimit)
	defer cancel()
	page, err := browser.AttachPage(ctx, tab.TargetID)
	if err != nil {
		return login.Storage{}, err
	}
	defer browser.Tell("Target.detachFromTarget", devtools.Params{"sessionId": page.ID})
	return login.ReadStorage(ctx, page, origin)
}

// readWithoutTab reads an origin's localStorage and IndexedDB in a hidden page.
func readWithoutTab(ctx context.Context, hidden devtools.Page, origin string) (login.Storage, error) {
	ctx, cancel := context.WithTimeout(ctx, originLimit)
	defer cancel()
	err := login.LoadEmptyPage(ctx, hidden, origin)
	if err != nil {
		return login.Storage{}, err
	}
	var reached string
	err = hidden.Call(ctx, "() => location.origin", nil, &reached)
	// Chrome turns http into https for a public host on port 80. Making it fall back to http
	// would switch that protection off for the user's own visits, so such an origin is left unread.
	if err != nil || reached != origin {
		return login.Storage{}, err
	}
	return login.ReadStorage(ctx, hidden, origin)
}
