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
	// pending are those within their grace.
	pending map[*page]*time.Timer
	counted chan struct{}
}

// onNavigation tells being sent to the login page from going there on purpose.
func (p *page) onNavigation(event devtools.Message, loginPage wire.LoginPage) {
	var step struct {
		FrameID, URL, Reason string
		Frame                struct{ ID, URL, URLFragment, UnreachableURL, SecurityOrigin string }
	}
	if !strings.HasPrefix(event.Method, "Page.") || json.Unmarshal(event.Params, &step) != nil || cmp.Or(step.FrameID, step.Frame.ID) != p.TargetID {
		return
	}
	logouts := &p.context.browser.keeper.Logouts
	p.mu.Lock()
	defer p.mu.Unlock()
	was := loginPage.Matches(p.url)
	switch event.Method {
	case "Page.frameRequestedNavigation":
		p.byScript = slices.Contains([]string{"scriptInitiated", "metaTagRefresh", "httpHeaderRefresh"}, step.Reason)
		logouts.withdraw(p)
	case "Page.frameStartedNavigating":
		p.asked = step.URL
	case "Page.frameNavigated":
		p.url = step.Frame.URL + step.Frame.URLFragment
		p.context.visited.add(step.Frame.SecurityOrigin)
		// The login page may be on a host that the sandbox cannot reach.
		if loginPage.Matches(cmp.Or(step.Frame.UnreachableURL, p.url)) && (!loginPage.Matches(p.asked) || p.byScript) {
			logouts.suspect(p)
		}
		p.byScript = false
	case "Page.navigatedWithinDocument":
		if p.url = step.URL; was && !loginPage.Matches(p.url) {
			logouts.withdraw(p)
		} else if !was && loginPage.Matches(p.url) {
			logouts.suspect(p)
		}
	}
}

func (l *Logouts) suspect(p *page) {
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

func (l *Logouts) withdraw(p *page) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.drop(p)
}

func (l *Logouts) drop(p *page) (wasPending bool) {
	timer := l.pending[p]
	if delete(l.pending, p); timer != nil {
		timer.Stop()
	}
	return timer != nil
}

func (l *Logouts) confirm(p *page) {
	if !l.drop(p) {
		return
	}
	if l.count++; l.counted != nil {
		close(l.counted)
		l.counted = nil
	}
}

// Since returns a function that reports whether there has been one from now on.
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

// Take reports whether there has been one since it was last called.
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

// Await returns when there is one to take, or cancel is closed.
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
