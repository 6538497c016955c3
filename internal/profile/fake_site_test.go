package profile_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"cubby/internal/browser"
	"cubby/internal/browser/evidence"
	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine/agentclient"
	"cubby/internal/profile"
	"cubby/internal/sys/syncx"
)

const (
	siteOrigin = "https://shop.example"
	formURL    = siteOrigin + "/login"
	ordersURL  = siteOrigin + "/orders"
	logoutURL  = siteOrigin + "/logout"

	rightPassword = "right password"
	// loginTime is how long the site takes to answer a password.
	loginTime = 2 * time.Second
)

// siteState is what a test may change or read of the site.
type siteState struct {
	password string
	isDown   bool
	// cookieLife is zero for session cookies.
	cookieLife time.Duration
	// sessions has the tokens that are logged in.
	sessions map[string]bool
	// passwordsSent counts right and wrong passwords alike.
	passwordsSent int
	// trustsAnyCookie makes the site serve the user's page for any cookie, and leave the rest to the page's script.
	trustsAnyCookie bool
	// asksForData is set if the site's pages make requests of their own.
	asksForData bool
	// scripts stands for the scripts that the pages are served with.
	scripts string
	// pageChecks counts the checks that have loaded a page.
	pageChecks int
}

// fakeSite is a site with a login form. Its browsers keep their cookie in their fake guest, so snapshots carry it.
type fakeSite struct {
	mu    sync.Mutex
	state siteState
}

func newFakeSite() *fakeSite {
	return &fakeSite{state: siteState{password: rightPassword, scripts: "first release", sessions: map[string]bool{}}}
}

func (s *fakeSite) with(use func(*siteState)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use(&s.state)
}

func (s *fakeSite) setPassword(password string) { s.with(func(s *siteState) { s.password = password }) }
func (s *fakeSite) setDown(isDown bool)         { s.with(func(s *siteState) { s.isDown = isDown }) }
func (s *fakeSite) endSessions()                { s.with(func(s *siteState) { clear(s.sessions) }) }

func (s *fakeSite) knows(token string) (isLoggedIn bool) {
	s.with(func(s *siteState) { isLoggedIn = s.sessions[token] })
	return isLoggedIn
}

// logIn returns the cookie of a new session.
func (s *fakeSite) logIn(ctx context.Context, password string) (webstate.Cookie, error) {
	var isRight bool
	cookie := sessionCookie("")
	s.with(func(s *siteState) {
		s.passwordsSent++
		isRight = password == s.password
		cookie.Value = fmt.Sprint("token-", s.passwordsSent)
		s.sessions[cookie.Value] = isRight
		if s.cookieLife > 0 {
			cookie.Expires = float64(time.Now().Add(s.cookieLife).Unix())
		}
	})
	if err := syncx.Sleep(ctx, loginTime); err != nil {
		return webstate.Cookie{}, err
	}
	if !isRight {
		return webstate.Cookie{}, &browser.RefusedError{What: "password", Message: "the site refused " + password}
	}
	return cookie, nil
}

// rotate replaces a session's token, and returns the new token.
func (s *fakeSite) rotate(token string) string {
	next := token + "-rotated"
	s.with(func(s *siteState) {
		s.sessions[next] = s.sessions[token]
		delete(s.sessions, token)
	})
	return next
}

func sessionCookie(token string) webstate.Cookie {
	return webstate.Cookie{
		Name: "session", Value: token, Domain: "shop.example", Path: "/",
		Expires: webstate.Session, HTTPOnly: true, Secure: true, SameSite: "Lax",
	}
}

func tokenIn(state webstate.State) string {
	for _, cookie := range state.Cookies {
		if cookie.Name == "session" {
			return cookie.Value
		}
	}
	return ""
}

// connect is a profile.ConnectFunc.
func (s *fakeSite) connect(_ context.Context, guest *agentclient.Client) (profile.Browser, error) {
	return fakeBrowser{site: s, guest: guest}, nil
}

// fakeBrowser never has a tab of its own.
type fakeBrowser struct {
	site  *fakeSite
	guest *agentclient.Client
}

func (b fakeBrowser) OpenPage(context.Context, bool) (profile.Page, error) {
	return &fakePage{site: b.site, guest: b.guest}, nil
}

func (b fakeBrowser) CheckByRequest(ctx context.Context, check core.DerivedCheck, user string) bool {
	page, err := (&fakePage{site: b.site, guest: b.guest}).FetchServed(ctx, check, user)
	return err == nil && evidence.PassesAsServed(check, page)
}

func (fakeBrowser) LeaveLoginForms(context.Context, wire.LoginPage, []string, string) error {
	return nil
}

func (fakeBrowser) HasTabs(context.Context) (bool, error)     { return false, nil }
func (fakeBrowser) TabURLs(context.Context) ([]string, error) { return nil, nil }
func (fakeBrowser) CloseTabs(context.Context) error           { return nil }
func (fakeBrowser) ShowIfEmpty(context.Context, string)       {}
func (fakeBrowser) Screenshot(context.Context) []byte         { return []byte("picture") }
func (fakeBrowser) Close()                                    {}

type fakePage struct {
	site  *fakeSite
	guest *agentclient.Client
	url   string
}

// Load ends at the form unless the guest is logged in.
func (p *fakePage) Load(ctx context.Context, address string) error {
	state, err := p.guest.PeekLogin(ctx)
	if err != nil {
		return err
	}
	p.url = address
	p.site.with(func(s *siteState) {
		if s.isDown {
			err = browser.Unavailable("it answers 503")
			return
		}
		if address == logoutURL {
			delete(s.sessions, tokenIn(state))
		}
		if !s.sessions[tokenIn(state)] {
			p.url = formURL
		}
	})
	return err
}

func (p *fakePage) Observe(ctx context.Context, subject browser.Subject, _ time.Duration) (evidence.View, error) {
	if err := p.Load(ctx, subject.URL); err != nil {
		return evidence.View{}, err
	}
	return viewOf(p.url), nil
}

func viewOf(address string) evidence.View {
	view := evidence.View{Address: address, URL: address, Origins: []string{siteOrigin}, Status: http.StatusOK}
	if address == formURL {
		view.AsksPassword = true
	} else {
		view.Signs = []string{"link /logout"}
	}
	return view
}

func (p *fakePage) FetchServed(ctx context.Context, check core.DerivedCheck, _ string) (evidence.Served, error) {
	state, err := p.guest.PeekLogin(ctx)
	token := tokenIn(state)
	var page evidence.Served
	p.site.with(func(s *siteState) {
		page = evidence.Served{View: viewOf(formURL), Digest: s.scripts}
		if s.sessions[token] || (s.trustsAnyCookie && token != "") {
			page.View = viewOf(check.URL)
		}
		if s.isDown {
			page.Status = http.StatusServiceUnavailable
		}
	})
	return page, err
}

func (p *fakePage) AsksForData() (asks bool) {
	p.site.with(func(s *siteState) { asks = s.asksForData })
	return asks
}

func (p *fakePage) Check(ctx context.Context, check core.DerivedCheck, _ string) (signedOnAgain bool, err error) {
	p.site.with(func(s *siteState) { s.pageChecks++ })
	if err := p.Load(ctx, check.URL); err != nil {
		return false, err
	}
	if p.url == formURL {
		return false, browser.LoggedOutError("the page asks for a password")
	}
	return false, nil
}

func (p *fakePage) LogIn(ctx context.Context, form browser.Form) error {
	if err := form.Sending(p.url); err != nil {
		return err
	}
	cookie, err := p.site.logIn(ctx, form.Password)
	if err != nil {
		return err
	}
	p.url = ordersURL
	return p.guest.SetLogin(ctx, wire.Login{}, webstate.State{Cookies: []webstate.Cookie{cookie}})
}

func (*fakePage) AddPasskeys(
	context.Context, []browser.Passkey,
) (func(context.Context) ([]browser.Passkey, error), error) {
	return nil, errors.ErrUnsupported
}

func (p *fakePage) URL() string                               { return p.url }
func (*fakePage) Origins() []string                           { return []string{siteOrigin} }
func (*fakePage) Challenge() string                           { return "" }
func (*fakePage) Click(context.Context, string) (bool, error) { return false, nil }
func (*fakePage) Close()                                      {}
