package profile

import (
	"context"
	"net/url"
	"slices"

	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/network/gateway/jar"
	"cubby/internal/network/gateway/mask"
)

// stateOf returns the cookies and storage that a generation gives its guests. It has no markers: see withMarkers.
func (m *Manager) stateOf(ctx context.Context, login core.Login) (state webstate.State, err error) {
	sealed, err := m.Store.LoginState(ctx, login.ID)
	if err == nil {
		err = m.open("state", login.ID, sealed, &state)
	}
	return state, err
}

// wholeStateOf adds the cookies that it keeps from them.
func (m *Manager) wholeStateOf(ctx context.Context, login core.Login) (webstate.State, error) {
	state, err := m.stateOf(ctx, login)
	if err != nil || login.JarID == "" {
		return state, err
	}
	cookies, err := m.Egress.Jar(ctx, login.JarID)
	if err != nil {
		return state, err
	}
	return state.With(webstate.State{Cookies: cookies.Contents().Cookies}), nil
}

// withMarkers returns a generation's state as a guest must be given it: with the markers by which the guest's browsers
// ask for the sealed cookies. They are made from the jar each time, and never stored.
func (m *Manager) withMarkers(ctx context.Context, login core.Login, state webstate.State) (webstate.State, error) {
	// An imported file may have come from a sealed fork.
	state = jar.WithoutMarkers(state)
	if !login.HasSealedCookies() {
		return state, nil
	}
	cookies, err := m.Egress.Jar(ctx, login.JarID)
	if err != nil {
		return webstate.State{}, err
	}
	return state.With(webstate.State{Cookies: jar.Markers(cookies.Contents())}), nil
}

func sitesOf(cookies []webstate.Cookie, urls ...string) (sites []string) {
	for _, cookie := range cookies {
		sites = append(sites, jar.SiteOf(cookie.Domain))
	}
	for _, address := range urls {
		if u, err := url.Parse(address); err == nil && address != "" {
			sites = append(sites, jar.SiteOf(u.Hostname()))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(sites)))
}

// split parts a state into what a guest gets, and what stays in the gateway. Neither part has markers.
func split(state webstate.State, p plan) (webstate.State, jar.Contents) {
	state = jar.WithoutMarkers(state)
	sealed := slices.DeleteFunc(slices.Clone(state.Cookies), func(c webstate.Cookie) bool { return !c.HTTPOnly })
	open := state.Except(webstate.State{Cookies: sealed})
	open.LeftOut = state.LeftOut
	return open, jar.Contents{Sites: sitesOf(sealed, p.startURL, p.checkURL), Cookies: sealed}
}

// loginPart returns what of a task's state is its login: the entries that the login had, and HttpOnly cookies of the same sites.
func loginPart(task, login webstate.State, p plan) webstate.State {
	sites := sitesOf(login.Cookies, p.checkURL)
	added := slices.DeleteFunc(slices.Clone(task.Cookies), func(c webstate.Cookie) bool { return !c.HTTPOnly || !slices.Contains(sites, jar.SiteOf(c.Domain)) })
	return task.Only(login).With(webstate.State{Cookies: added})
}

// withoutSecrets drops each entry in which a page has kept a password, and names the first.
func withoutSecrets(state webstate.State, secrets mask.Set) (clean webstate.State, dropped string) {
	holds := func(what string, texts ...string) bool {
		found := slices.ContainsFunc(texts, func(text string) bool { return secrets.Text(text) != text })
		if found && dropped == "" {
			dropped = secrets.Text(what)
		}
		return found
	}
	state.Cookies = slices.DeleteFunc(slices.Clone(state.Cookies), func(c webstate.Cookie) bool { return holds("cookie "+c.Name, c.Name, c.Value) })
	state.Origins = slices.Clone(state.Origins)
	for i := range state.Origins {
		o, inItem := &state.Origins[i], func(item webstate.Item) bool { return holds("item "+item.Name, item.Name, item.Value) }
		o.LocalStorage, o.SessionStorage = slices.DeleteFunc(slices.Clone(o.LocalStorage), inItem), slices.DeleteFunc(slices.Clone(o.SessionStorage), inItem)
		o.IndexedDB = slices.DeleteFunc(slices.Clone(o.IndexedDB), func(d webstate.Database) bool { return holds("database "+d.Name, d.Name, string(d.Stores)) })
	}
	return state, dropped
}
