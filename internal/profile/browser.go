package profile

import (
	"context"
	"time"

	"cubby/internal/browser"
	"cubby/internal/browser/evidence"
	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine/agentclient"
)

// checkTimeout bounds all the steps of one check together, because a hung or hostile guest answers none of them.
const checkTimeout = 5 * time.Minute

// ConnectFunc connects to a guest's resident browser. The connection also ends with ctx.
type ConnectFunc func(ctx context.Context, guest *agentclient.Client) (Browser, error)

// Browser is the part of browser.Browser that logins and checks use. That type documents the methods.
type Browser interface {
	OpenPage(ctx context.Context, hidden bool) (Page, error)
	CheckByRequest(ctx context.Context, check core.DerivedCheck, user string) bool
	HasTabs(ctx context.Context) (bool, error)
	TabURLs(ctx context.Context) ([]string, error)
	CloseTabs(ctx context.Context) error
	LeaveLoginForms(ctx context.Context, loginPage wire.LoginPage, origins []string, startURL string) error
	ShowIfEmpty(ctx context.Context, address string)
	Screenshot(ctx context.Context) []byte
	// Close disconnects. Calling it again is harmless.
	Close()
}

// Page is the part of browser.Page that logins and checks use. That type documents the methods.
type Page interface {
	Load(ctx context.Context, address string) error
	URL() string
	Origins() []string
	Challenge() string
	Observe(ctx context.Context, subject browser.Subject, stableFor time.Duration) (evidence.View, error)
	Check(ctx context.Context, check core.DerivedCheck, user string) (signedOnAgain bool, err error)
	FetchServed(ctx context.Context, check core.DerivedCheck, user string) (evidence.Served, error)
	AsksForData() bool
	AddPasskeys(ctx context.Context, keys []browser.Passkey) (func(context.Context) ([]browser.Passkey, error), error)
	LogIn(ctx context.Context, form browser.Form) error
	Click(ctx context.Context, selector string) (found bool, err error)
	Close()
}

// The kinds of page that Browser.OpenPage opens.
const (
	hiddenPage = true
	visibleTab = false
)

// ConnectToChromium is the ConnectFunc for real guests.
func ConnectToChromium(ctx context.Context, guest *agentclient.Client) (Browser, error) {
	connected, err := browser.Connect(ctx, guest)
	if err != nil {
		return nil, err
	}
	return chromium{connected}, nil
}

// chromium adapts browser.Browser to Browser.
type chromium struct{ *browser.Browser }

func (c chromium) OpenPage(ctx context.Context, hidden bool) (Page, error) {
	page, err := c.Browser.OpenPage(ctx, hidden)
	if err != nil {
		return nil, err
	}
	return page, nil
}

func (c chromium) Close() { c.Browser.Close() }

func withCheckTimeout(ctx context.Context) (context.Context, func()) {
	cause := core.Errorf(core.CodeGuestFailed,
		"the sandbox's browser did not get through the login's check within %v", checkTimeout)
	return context.WithTimeoutCause(ctx, checkTimeout, cause)
}
