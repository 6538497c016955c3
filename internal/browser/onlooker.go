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

	"cubby/internal/guest/proto/devtools"
)

//go:embed onlooker.js
var onlookerScript string

const (
	maxPasswords, maxPasswordLength = 64, 4096
	maxSessions                     = 1000
	// lookLimit is how long a page has to say what it shows. One with a dialog open says nothing.
	lookLimit = 5 * time.Second
)

// Onlooker follows a person who logs in by hand.
type Onlooker struct {
	root              devtools.Session
	withAuthenticator bool

	mu           sync.Mutex
	pages        map[string]devtools.Page
	sessions     int
	passwords    []string
	passwordURLs []string
	passkeys     []Passkey
	// authenticators are those of the open tabs, by session.
	authenticators map[string]authenticator
}

var attachToAll = devtools.Params{
	"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true,
	"filter": []devtools.Params{{"type": "page"}, {"type": "iframe"}},
}

// LookOn opens a tab at an address, and follows every page and frame from then on.
// If withAuthenticator is set, each tab gets a virtual authenticator that holds the passkeys, and in which the person can enrol more.
func (b *Browser) LookOn(ctx context.Context, address string, passkeys []Passkey, withAuthenticator bool) (*Onlooker, error) {
	o := &Onlooker{
		root: b.root, withAuthenticator: withAuthenticator, passkeys: slices.Clone(passkeys),
		pages: map[string]devtools.Page{}, authenticators: map[string]authenticator{},
	}
	page, err := b.root.OpenPage(ctx, "", false)
	if err != nil {
		return nil, Explain(ctx, err)
	}
	b.root.Listen(o.onEvent)
	err = b.root.Ask(ctx, "Target.setAutoAttach", attachToAll, nil)
	if err != nil {
		return nil, Explain(ctx, err)
	}
	// This tab is not paused as a new one is, and the site may ask for a passkey as soon as it loads.
	if withAuthenticator {
		o.awaitAuthenticator(ctx, page.TargetID)
	}
	page.Tell("Page.navigate", devtools.Params{"url": address})
	return o, nil
}

func (o *Onlooker) onEvent(event devtools.Message) {
	var e struct {
		SessionID, Payload string
		TargetInfo         target
		Credential         Passkey
	}
	if json.Unmarshal(event.Params, &e) != nil || max(len(e.SessionID), len(e.TargetInfo.TargetID)) > devtools.MaxIDLength {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	switch event.Method {
	case "Target.attachedToTarget":
		o.sessions++
		if o.sessions > maxSessions {
			return
		}
		page := o.root.Attached(e.SessionID, e.TargetInfo.TargetID)
		isTab := e.TargetInfo.Type == "page"
		if isTab {
			o.pages[page.ID] = page
		}
		go o.prepare(page, isTab)
	case "Target.detachedFromTarget":
		delete(o.pages, e.SessionID)
		delete(o.authenticators, e.SessionID)
	case "Runtime.bindingCalled":
		o.noteTyped(e.Payload)
	case "WebAuthn.credentialAdded", "WebAuthn.credentialAsserted":
		o.notePasskey(event.SessionID, e.Credential)
	}
}

// prepare sets up a tab or a frame, and then lets it run.
func (o *Onlooker) prepare(page devtools.Page, isTab bool) {
	page.Tell("Page.enable", nil)
	page.Tell("Runtime.enable", nil)
	page.Tell("Runtime.addBinding", devtools.Params{"name": "cubbyTyped", "executionContextName": devtools.World})
	script := devtools.Params{"source": onlookerScript, "worldName": devtools.World, "runImmediately": true}
	page.Tell("Page.addScriptToEvaluateOnNewDocument", script)
	page.Tell("Target.setAutoAttach", attachToAll)
	hasAuthenticator := isTab && o.withAuthenticator && o.giveAuthenticator(page)
	page.Tell("Runtime.runIfWaitingForDebugger", nil)
	if hasAuthenticator {
		o.keepAuthenticator(page)
	}
}

// noteTyped takes a message of onlooker.js.
func (o *Onlooker) noteTyped(payload string) {
	var typed struct{ Value, Address string }
	if json.Unmarshal([]byte(payload), &typed) != nil {
		return
	}
	o.passwords = withTyped(o.passwords, typed.Value)
	address := Bare(typed.Address)
	if address != "" && len(o.passwordURLs) < maxPasswords && !slices.Contains(o.passwordURLs, address) {
		o.passwordURLs = append(o.passwordURLs, address)
	}
}

// withTyped keeps whole values only: the start of a password may be the user's name, which a site has every right to store.
func withTyped(passwords []string, value string) []string {
	if len(value) > maxPasswordLength || value == "" {
		return passwords
	}
	passwords = append(slices.DeleteFunc(passwords, func(earlier string) bool { return strings.HasPrefix(value, earlier) }), value)
	return passwords[max(0, len(passwords)-maxPasswords):]
}

// Passwords returns what has been typed into password fields.
func (o *Onlooker) Passwords() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.passwords)
}

// Resting returns the URL of each tab that has loaded a page of the web, in order.
// It returns none while any asks for a password or a code.
func (o *Onlooker) Resting(ctx context.Context) (urls []string) {
	ctx, cancel := context.WithTimeout(ctx, lookLimit)
	defer cancel()
	o.mu.Lock()
	pages := slices.Collect(maps.Values(o.pages))
	o.mu.Unlock()
	for _, page := range pages {
		asks, err := anyFrameSays(ctx, page.Session, "asksForSecret")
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

// PasswordURLs returns the bare URLs of the frames in which a password was typed, in the order of their first use.
func (o *Onlooker) PasswordURLs() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.passwordURLs)
}
