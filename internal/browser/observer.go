package browser

import (
	"context"
	_ "embed"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/cdp"
	cdppage "github.com/chromedp/cdproto/page"
	cdpruntime "github.com/chromedp/cdproto/runtime"
	cdptarget "github.com/chromedp/cdproto/target"
	"github.com/chromedp/cdproto/webauthn"

	"cubby/internal/browser/cdpcall"
	"cubby/internal/guest/proto/devtools"
)

//go:embed observer.js
var observerScript string

const (
	maxPasswords      = 64
	maxPasswordLength = 4096
	maxSessions       = 1000
	// inspectLimit is how long a page has to report what it shows. A page with an open dialog never reports.
	inspectLimit = 5 * time.Second
)

// Onlooker follows a manual login. It collects the passwords that the person types, and the passkeys that they enrol.
type Onlooker struct {
	root              devtools.Session
	withAuthenticator bool

	mu           sync.Mutex
	pages        map[string]devtools.Page
	sessions     int
	passwords    []string
	passwordURLs []string
	passkeys     []Passkey
	// authenticators has the virtual authenticator of each open tab, by session id.
	authenticators map[string]authenticator
}

var attachToAll = cdptarget.SetAutoAttachParams{
	AutoAttach:             true,
	WaitForDebuggerOnStart: true,
	Flatten:                new(true),
	Filter:                 cdptarget.Filter{{Type: cdpcall.TypePage}, {Type: cdpcall.TypeIframe}},
}

// LookOn opens a tab at an address, and follows every page and frame from then on. If withAuthenticator is set,
// each tab gets a virtual authenticator that holds the passkeys, and in which the person can enrol more.
func (b *Browser) LookOn(
	ctx context.Context, address string, passkeys []Passkey, withAuthenticator bool,
) (*Onlooker, error) {
	o := &Onlooker{
		root:              b.root,
		withAuthenticator: withAuthenticator,
		passkeys:          slices.Clone(passkeys),
		pages:             map[string]devtools.Page{},
		authenticators:    map[string]authenticator{},
	}
	page, err := b.root.OpenPage(ctx, "", false)
	if err != nil {
		return nil, Explain(ctx, err)
	}
	b.root.Listen(o.onEvent)
	if err := cdpcall.Run(ctx, b.root, cdptarget.SetAutoAttach, attachToAll); err != nil {
		return nil, Explain(ctx, err)
	}
	// Unlike later tabs, this tab is not paused, and the site may ask for a passkey as soon as it loads.
	if withAuthenticator {
		o.awaitAuthenticator(ctx, page.TargetID)
	}
	cdpcall.Send(page, cdppage.Navigate, cdppage.NavigateParams{URL: address})
	return o, nil
}

func (o *Onlooker) onEvent(event devtools.Message) {
	var e struct {
		SessionID, Payload string
		TargetInfo         cdpcall.Target
		Credential         Passkey
	}
	if json.Unmarshal(event.Params, &e) != nil {
		return
	}
	if max(len(e.SessionID), len(e.TargetInfo.TargetID)) > devtools.MaxIDLength {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	switch event.Method {
	case cdptarget.AttachedToTarget.Method:
		o.sessions++
		if o.sessions > maxSessions {
			return
		}
		page := o.root.Attached(e.SessionID, e.TargetInfo.TargetID)
		isTab := e.TargetInfo.Type == cdpcall.TypePage
		if isTab {
			o.pages[page.ID] = page
		}
		go o.prepare(page, isTab)
	case cdptarget.DetachedFromTarget.Method:
		delete(o.pages, e.SessionID)
		delete(o.authenticators, e.SessionID)
	case cdpruntime.BindingCalled.Method:
		o.recordTyped(e.Payload)
	case webauthn.CredentialAdded.Method, webauthn.CredentialAsserted.Method:
		o.recordPasskey(event.SessionID, e.Credential)
	}
}

// prepare sets up a tab or a frame, and then lets it run.
func (o *Onlooker) prepare(page devtools.Page, isTab bool) {
	cdpcall.Send(page, cdppage.Enable, cdppage.EnableParams{})
	cdpcall.Send(page, cdpruntime.Enable, cdp.Empty{})
	binding := cdpruntime.AddBindingParams{Name: "cubbyTyped", ExecutionContextName: devtools.World}
	cdpcall.Send(page, cdpruntime.AddBinding, binding)
	cdpcall.Send(page, cdppage.AddScriptToEvaluateOnNewDocument, cdppage.AddScriptToEvaluateOnNewDocumentParams{
		Source:         observerScript,
		WorldName:      devtools.World,
		RunImmediately: new(true),
	})
	cdpcall.Send(page, cdptarget.SetAutoAttach, attachToAll)
	hasAuthenticator := false
	if isTab && o.withAuthenticator {
		hasAuthenticator = o.installAuthenticator(page)
	}
	cdpcall.Send(page, cdpruntime.RunIfWaitingForDebugger, cdp.Empty{})
	if hasAuthenticator {
		o.superviseAuthenticator(page)
	}
}

// recordTyped records a message from observer.js. The caller holds the lock.
func (o *Onlooker) recordTyped(payload string) {
	var typed struct{ Value, Address string }
	if json.Unmarshal([]byte(payload), &typed) != nil {
		return
	}
	o.passwords = appendPassword(o.passwords, typed.Value)
	address := Bare(typed.Address)
	if address != "" && len(o.passwordURLs) < maxPasswords && !slices.Contains(o.passwordURLs, address) {
		o.passwordURLs = append(o.passwordURLs, address)
	}
}

// appendPassword adds a field's value, and removes the earlier values that are prefixes of it.
// Only whole values may stay: the start of a password may be the user's name, which a site may store.
func appendPassword(passwords []string, value string) []string {
	if len(value) > maxPasswordLength || value == "" {
		return passwords
	}
	passwords = slices.DeleteFunc(passwords, func(earlier string) bool { return strings.HasPrefix(value, earlier) })
	passwords = append(passwords, value)
	return passwords[max(0, len(passwords)-maxPasswords):]
}

// Passwords returns what has been typed into password fields.
func (o *Onlooker) Passwords() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.passwords)
}

// Resting returns the sorted, redacted URLs of the tabs that show a web page.
// It returns none while any tab is loading, or asks for a password or a code.
func (o *Onlooker) Resting(ctx context.Context) (urls []string) {
	ctx, cancel := context.WithTimeout(ctx, inspectLimit)
	defer cancel()
	o.mu.Lock()
	pages := slices.Collect(maps.Values(o.pages))
	o.mu.Unlock()
	for _, page := range pages {
		asks, err := anyFrameReports(ctx, page.Session, "asksForSecret")
		if err != nil || asks {
			return nil
		}
		var address string
		err = page.Call(ctx, `() => document.readyState === "loading" ? "" : location.href`, nil, &address)
		if err != nil || address == "" {
			return nil
		}
		if address = Bare(address); address != "" {
			urls = append(urls, address)
		}
	}
	slices.Sort(urls)
	return urls
}

// PasswordURLs returns the redacted URLs of the frames in which a password was typed, in order of first use.
func (o *Onlooker) PasswordURLs() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.passwordURLs)
}
