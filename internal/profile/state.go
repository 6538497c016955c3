package profile

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine/agentclient"
	"cubby/internal/network/gateway/jar"
	"cubby/internal/network/gateway/mask"
)

// guestState returns the cookies and storage that a generation gives its guests. It has no markers: see withMarkers.
func (s *services) guestState(ctx context.Context, login core.Login) (webstate.State, error) {
	sealed, err := s.store.Logins.State(ctx, login.ID)
	if err != nil {
		return webstate.State{}, fmt.Errorf("read a generation's cookies and storage: %w", err)
	}
	var state webstate.State
	err = s.openJSON("state", login.ID, sealed, &state)
	return state, err
}

// wholeState is guestState with the cookies that stay in the gateway.
func (s *services) wholeState(ctx context.Context, login core.Login) (webstate.State, error) {
	state, err := s.guestState(ctx, login)
	if err != nil {
		return webstate.State{}, err
	}
	sealed, err := s.sealedCookies(ctx, login)
	if err != nil {
		return webstate.State{}, err
	}
	if len(sealed.Cookies) == 0 {
		return state, nil
	}
	return state.With(webstate.State{Cookies: sealed.Cookies}), nil
}

// sealedCookies returns the contents of a generation's jar, which are empty if it has no jar.
func (s *services) sealedCookies(ctx context.Context, login core.Login) (jar.Contents, error) {
	if login.JarID == "" {
		return jar.Contents{}, nil
	}
	cookies, err := s.egress.Jar(ctx, login.JarID)
	if err != nil {
		return jar.Contents{}, err
	}
	return cookies.Contents(), nil
}

// withMarkers returns a generation's state as a guest must be given it: with the markers by which the guest's browsers
// ask for the sealed cookies. The markers are made from the jar each time, and never stored.
func (s *services) withMarkers(ctx context.Context, login core.Login, state webstate.State) (webstate.State, error) {
	// An imported file may have come from a sealed fork, with that fork's markers.
	state = jar.WithoutMarkers(state)
	if !login.HasSealedCookies() {
		return state, nil
	}
	sealed, err := s.sealedCookies(ctx, login)
	if err != nil {
		return webstate.State{}, err
	}
	return state.With(webstate.State{Cookies: jar.Markers(sealed)}), nil
}

// install gives a guest a generation's cookies and storage, in place of the login that the guest had.
func (s *services) install(
	ctx context.Context, guest *agentclient.Client, login core.Login, rules wire.LoginRules,
) error {
	state, err := s.guestState(ctx, login)
	if err != nil {
		return err
	}
	state, err = s.withMarkers(ctx, login, state)
	if err != nil {
		return err
	}
	return guest.SetLogin(ctx, wire.Login{Tag: tagOf(login), Rules: &rules}, state)
}

// sitesOf returns the registrable domains of some cookies and URLs.
func sitesOf(cookies []webstate.Cookie, urls ...string) []string {
	var sites []string
	for _, cookie := range cookies {
		sites = append(sites, jar.SiteOf(cookie.Domain))
	}
	for _, address := range urls {
		if u, err := url.Parse(address); err == nil && address != "" {
			sites = append(sites, jar.SiteOf(u.Hostname()))
		}
	}
	return sortedSet(sites)
}

// splitSealed divides a state into what a guest gets, and the HttpOnly cookies that stay in the gateway.
// Neither part has markers.
func splitSealed(state webstate.State, p plan) (webstate.State, jar.Contents) {
	state = jar.WithoutMarkers(state)
	sealed := filter(state.Cookies, func(c webstate.Cookie) bool { return c.HTTPOnly })
	forGuest := state.Except(webstate.State{Cookies: sealed})
	forGuest.LeftOut = state.LeftOut
	return forGuest, jar.Contents{Sites: sitesOf(sealed, p.startURL, p.checkURL), Cookies: sealed}
}

// loginPart returns the part of a task's state that is its login: the entries that the login had, and new HttpOnly
// cookies of the same sites.
func loginPart(task, login webstate.State, p plan) webstate.State {
	sites := sitesOf(login.Cookies, p.checkURL)
	added := filter(task.Cookies, func(c webstate.Cookie) bool {
		return c.HTTPOnly && slices.Contains(sites, jar.SiteOf(c.Domain))
	})
	return task.Only(login).With(webstate.State{Cookies: added})
}

// withoutSecrets drops each entry in which a page has stored a secret, and names the first such entry.
func withoutSecrets(state webstate.State, secrets mask.Set) (clean webstate.State, firstDropped string) {
	isClean := func(entry string, texts ...string) bool {
		hasSecret := slices.ContainsFunc(texts, func(text string) bool { return secrets.Text(text) != text })
		if hasSecret && firstDropped == "" {
			firstDropped = secrets.Text(entry)
		}
		return !hasSecret
	}
	isCleanCookie := func(c webstate.Cookie) bool { return isClean("cookie "+c.Name, c.Name, c.Value) }
	isCleanItem := func(item webstate.Item) bool { return isClean("item "+item.Name, item.Name, item.Value) }
	isCleanDatabase := func(d webstate.Database) bool { return isClean("database "+d.Name, d.Name, string(d.Stores)) }

	state.Cookies = filter(state.Cookies, isCleanCookie)
	state.Origins = slices.Clone(state.Origins)
	for i := range state.Origins {
		origin := &state.Origins[i]
		origin.LocalStorage = filter(origin.LocalStorage, isCleanItem)
		origin.SessionStorage = filter(origin.SessionStorage, isCleanItem)
		origin.IndexedDB = filter(origin.IndexedDB, isCleanDatabase)
	}
	return state, firstDropped
}

// filter returns a new slice with the items that pass a test.
func filter[T any](items []T, passes func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !passes(item) })
}

// sortedSet returns the distinct items of some lists, in order.
func sortedSet(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}
