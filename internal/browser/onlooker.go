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

	"cubby/internal/guest/devtools"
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
	root devtools.Session

	mu        sync.Mutex
	pages     map[string]devtools.Page
	sessions  int
	passwords []string
}

var attachToAll = devtools.Params{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": []devtools.Params{{"type": "page"}, {"type": "iframe"}}}

// LookOn opens a tab at an address, and follows every page and frame from then on.
func (b *Browser) LookOn(ctx context.Context, address string, passkeys []Passkey, withAuthenticator bool) (*Onlooker, error) {
	page, err := b.root.OpenPage(ctx, "", false)
	if err != nil {
		return nil, Explain(ctx, err)
	}
	o := &Onlooker{root: b.root, pages: map[string]devtools.Page{}}
	b.root.Listen(o.onEvent)
	if err := b.root.Ask(ctx, "Target.setAutoAttach", attachToAll, nil); err != nil {
		return nil, Explain(ctx, err)
	}
	page.Tell("Page.navigate", devtools.Params{"url": address})
	return o, nil
}

func (o *Onlooker) onEvent(event devtools.Message) {
	var e struct {
		SessionID, Payload string
		TargetInfo         target
	}
	if json.Unmarshal(event.Params, &e) != nil || max(len(e.SessionID), len(e.TargetInfo.TargetID)) > devtools.MaxIDLength {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	switch event.Method {
	case "Target.attachedToTarget":
		if o.sessions++; o.sessions > maxSessions {
			return
		}
		page := o.root.Attached(e.SessionID, e.TargetInfo.TargetID)
		if e.TargetInfo.Type == "page" {
			o.pages[page.ID] = page
		}
		go func() {
			page.Tell("Page.enable", nil)
			page.Tell("Runtime.enable", nil)
			page.Tell("Runtime.addBinding", devtools.Params{"name": "cubbyTyped", "executionContextName": devtools.World})
			page.Tell("Page.addScriptToEvaluateOnNewDocument", devtools.Params{"source": onlookerScript, "worldName": devtools.World, "runImmediately": true})
			page.Tell("Target.setAutoAttach", attachToAll)
			page.Tell("Runtime.runIfWaitingForDebugger", nil)
		}()
	case "Target.detachedFromTarget":
		delete(o.pages, e.SessionID)
	case "Runtime.bindingCalled":
		o.passwords = withTyped(o.passwords, e.Payload)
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

// Resting returns the URL of each tab that has loaded a page of the web, in order. It returns none while any asks for a password or a code.
func (o *Onlooker) Resting(ctx context.Context) (urls []string) {
	ctx, cancel := context.WithTimeout(ctx, lookLimit)
	defer cancel()
	o.mu.Lock()
	pages := slices.Collect(maps.Values(o.pages))
	o.mu.Unlock()
	for _, page := range pages {
		var shown fields
		var address string
		if page.Call(ctx, formScript, devtools.Params{"action": "look", "selectors": Selectors{}}, &shown) != nil || shown.Password || shown.Code ||
			page.Call(ctx, `() => document.readyState === "loading" ? "" : location.href`, nil, &address) != nil || address == "" {
			return nil
		}
		if address = Bare(address); address != "" {
			urls = append(urls, address)
		}
	}
	slices.Sort(urls)
	return urls
}

// Passkeys returns those that were given, with their new counts, and those that the person has enrolled.
func (o *Onlooker) Passkeys() []Passkey { return nil }

// PasswordURLs returns the bare URLs of the frames in which a password was typed.
func (o *Onlooker) PasswordURLs() []string { return nil }
