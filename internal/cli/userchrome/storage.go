package userchrome

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"cubby/internal/guest/devtools"
	"cubby/internal/guest/login"
	"cubby/internal/guest/webstate"
)

const (
	// tabLimit is short, because a tab that is frozen or shows a dialog never answers.
	tabLimit    = 5 * time.Second
	originLimit = 30 * time.Second
)

// target is a tab or a worker, as DevTools describes it.
type target struct {
	TargetID, Type, URL, BrowserContextID string
}

// readStorage reads the storage of the sites' open tabs, and of the origins of those urls that are on the sites.
func readStorage(ctx context.Context, browser devtools.Session, sites Sites, urls []string) (Result, error) {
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
	// Only a tab can give its sessionStorage. Of several at one origin, the first that has some is taken.
	sessions := map[string][]webstate.Item{}
	for _, tab := range tabs {
		origin := sites.originOf(tab.URL)
		if origin == "" || len(sessions[origin]) > 0 {
			continue
		}
		sessions[origin], err = readSessionStorage(ctx, browser, tab, origin)
		if err != nil {
			result.Unread = append(result.Unread, fmt.Errorf("the sessionStorage of a tab at %s: %w", origin, err))
		}
	}

	origins := slices.Collect(maps.Keys(sessions))
	for _, url := range urls {
		if origin := sites.originOf(url); origin != "" {
			origins = append(origins, origin)
		}
	}
	slices.Sort(origins)
	for _, origin := range slices.Compact(origins) {
		stored, err := readOrigin(ctx, hidden, origin)
		if err != nil {
			result.Unread = append(result.Unread, fmt.Errorf("the storage of %s: %w", origin, err))
		}
		stored.Origin, stored.SessionStorage = origin, sessions[origin]
		if !stored.Empty() {
			result.State.Origins = append(result.State.Origins, stored)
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

func readSessionStorage(ctx context.Context, browser devtools.Session, tab target, origin string) ([]webstate.Item, error) {
	ctx, cancel := context.WithTimeout(ctx, tabLimit)
	defer cancel()
	page, err := browser.AttachPage(ctx, tab.TargetID)
	if err != nil {
		return nil, err
	}
	defer browser.Tell("Target.detachFromTarget", devtools.Params{"sessionId": page.ID})
	stored, err := login.ReadStorage(ctx, page, origin, false)
	return stored.SessionStorage, err
}

// readOrigin reads an origin's localStorage and IndexedDB in a hidden page.
func readOrigin(ctx context.Context, hidden devtools.Page, origin string) (webstate.Origin, error) {
	ctx, cancel := context.WithTimeout(ctx, originLimit)
	defer cancel()
	err := login.LoadEmptyPage(ctx, hidden, origin)
	if err != nil {
		return webstate.Origin{}, err
	}
	var reached string
	err = hidden.Call(ctx, "() => location.origin", nil, &reached)
	// Chrome turns http into https for a host that has asked for that, so the http origin is not in use.
	if err != nil || reached != origin {
		return webstate.Origin{}, err
	}
	return login.ReadStorage(ctx, hidden, origin, true)
}
