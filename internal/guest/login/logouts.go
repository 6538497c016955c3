package login

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/wire"
)

// bounceGrace is how long a login page has to send a visitor back by itself, as single sign-on does.
const bounceGrace = 3 * time.Second

// Logouts counts the times that a page was sent to the login page. Its zero value is ready.
type Logouts struct {
	mu           sync.Mutex
	count, taken int
	// pending has a timer for each page that is at the login page, and still within bounceGrace.
	pending map[*page]*time.Timer
	// counted, unless nil, is closed at the next logout.
	counted chan struct{}
}

// onNavigation follows the page's main frame. It tells being sent to the login page from going there on purpose.
func (p *page) onNavigation(event devtools.Message, loginPage wire.LoginPage) {
	var step struct {
		FrameID, URL, Reason string
		Frame                struct{ ID, URL, URLFragment, UnreachableURL, SecurityOrigin string }
	}
	if !strings.HasPrefix(event.Method, "Page.") || json.Unmarshal(event.Params, &step) != nil {
		return
	}
	if cmp.Or(step.FrameID, step.Frame.ID) != p.TargetID {
		return
	}
	logouts := &p.context.browser.manager.Logouts
	p.mu.Lock()
	defer p.mu.Unlock()
	switch event.Method {
	case "Page.frameRequestedNavigation":
		p.byScript = slices.Contains([]string{"scriptInitiated", "metaTagRefresh", "httpHeaderRefresh"}, step.Reason)
		logouts.cancelPending(p)
	case "Page.frameStartedNavigating":
		p.requestedURL = step.URL
	case "Page.frameNavigated":
		p.url = step.Frame.URL + step.Frame.URLFragment
		p.context.visited.add(step.Frame.SecurityOrigin)
		// The login page may be on a host that the sandbox cannot reach.
		isAtLogin := loginPage.Matches(cmp.Or(step.Frame.UnreachableURL, p.url))
		onPurpose := loginPage.Matches(p.requestedURL) && !p.byScript
		if isAtLogin && !onPurpose {
			logouts.addPending(p)
		}
		p.byScript = false
	case "Page.navigatedWithinDocument":
		wasAtLogin, isAtLogin := loginPage.Matches(p.url), loginPage.Matches(step.URL)
		p.url = step.URL
		switch {
		case wasAtLogin && !isAtLogin:
			logouts.cancelPending(p)
		case !wasAtLogin && isAtLogin:
			logouts.addPending(p)
		}
	}
}

// addPending counts a logout after bounceGrace, unless cancelPending comes first.
func (l *Logouts) addPending(p *page) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pending == nil {
		l.pending = map[*page]*time.Timer{}
	}
	if l.pending[p] == nil {
		l.pending[p] = time.AfterFunc(bounceGrace, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.confirm(p)
		})
	}
}

func (l *Logouts) cancelPending(p *page) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.drop(p)
}

// drop stops a page's timer. The caller holds l.mu.
func (l *Logouts) drop(p *page) (wasPending bool) {
	timer := l.pending[p]
	if timer == nil {
		return false
	}
	delete(l.pending, p)
	timer.Stop()
	return true
}

// confirm counts a page's pending logout, if it has one. The caller holds l.mu.
func (l *Logouts) confirm(p *page) {
	if !l.drop(p) {
		return
	}
	l.count++
	if l.counted != nil {
		close(l.counted)
		l.counted = nil
	}
}

// Since returns a function that reports whether there has been a logout since this call. A pending logout counts.
func (l *Logouts) Since() func() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.count
	return func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.count > before || len(l.pending) > 0
	}
}

// Take reports whether there has been a logout since the last call of Take. A pending logout counts.
func (l *Logouts) Take() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for p := range l.pending {
		l.confirm(p)
	}
	found := l.count > l.taken
	l.taken = l.count
	return found
}

// Await returns when a logout has been counted since the last Take, or when cancel is closed.
func (l *Logouts) Await(cancel <-chan struct{}) {
	l.mu.Lock()
	if l.counted == nil {
		l.counted = make(chan struct{})
	}
	counted, found := l.counted, l.count > l.taken
	l.mu.Unlock()
	if !found {
		select {
		case <-counted:
		case <-cancel:
		}
	}
}
