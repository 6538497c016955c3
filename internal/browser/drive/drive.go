// Package drive carries out the browser calls that need no script: it loads pages, acts on them and reads them.
//
// Each call has its own connection, and the state that must outlast a call is stored in the guest.
// So a restart, a fork or a wake loses nothing.
package drive

import (
	"cmp"
	"context"
	"errors"
	"time"

	"cubby/client"
	"cubby/internal/browser"
	"cubby/internal/browser/cdpcall"
	"cubby/internal/core"
	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine/agentclient"
	"cubby/internal/sys/syncx"
	"cubby/internal/sys/tail"
)

const (
	defaultTimeout = time.Minute
	// reportLimit is the extra time that a call has after its timeout, to report where the tab is.
	reportLimit  = 15 * time.Second
	pollInterval = 25 * time.Millisecond
	// maxTextBytes limits a page's Markdown, and its accessibility snapshot.
	maxTextBytes = 1 << 20
)

// Sandbox is a running sandbox whose browser takes calls.
type Sandbox struct {
	ID    string
	Agent *agentclient.Client
	// Turns is shared by all calls.
	Turns     *Turns
	LoginPage wire.LoginPage
	// Egress returns the gateway's verdicts, oldest first.
	Egress func() []core.Egress
	// Remedy returns the command that allows a blocked host, or "".
	Remedy func(blocked core.Egress) string
	// Reserve is called before a large reply is held in memory, and may refuse it.
	Reserve func(size int) error
	Writes  Writes
}

// Writes tells a call what the sandbox's write rules do from the call's start on.
type Writes interface {
	// IsHeld reports whether any request waits for a person, and IsNewlyHeld whether one from during the call does.
	IsHeld() bool
	IsNewlyHeld() bool
	// Made returns the writes that were sent or refused during the call.
	Made(ctx context.Context) ([]client.Write, error)
}

// Turns holds the locks that serialise conflicting calls. The zero value is ready to use.
// A call that needs both takes its tab's lock first.
type Turns struct {
	// tabs has a lock for each tab, and tabStates a lock for each sandbox's tabState.
	tabs, tabStates syncx.KeyedLock
}

// call is one API call, with its connection to the browser.
type call struct {
	Sandbox
	root devtools.Session
	// ctx outlasts the deadline by reportLimit.
	ctx     context.Context
	timeout time.Duration
	// deadline is closed when the timeout has passed.
	deadline <-chan struct{}
	activity
}

// connect runs work with a new connection to the browser. A timeout of 0 means defaultTimeout.
func (s Sandbox) connect(ctx context.Context, timeoutSeconds int, work func(*call) error) error {
	timeout := cmp.Or(time.Duration(timeoutSeconds)*time.Second, defaultTimeout)
	noAnswer := pageFailed(
		"the browser did not answer within %v; a page may be using up the sandbox's CPU or memory", timeout)
	// The timers end with this context.
	ctx, stopTimers := context.WithCancel(ctx)
	defer stopTimers()
	ctx, cancel := endingAt(ctx, s.afterTimeout(ctx, timeout+reportLimit), noAnswer)
	defer cancel(nil)
	b, err := browser.Connect(ctx, s.Agent)
	if err != nil {
		return err
	}
	defer b.Close()
	c := &call{Sandbox: s, root: b.Root(), ctx: ctx, timeout: timeout, deadline: s.afterTimeout(ctx, timeout)}
	c.root.Listen(c.onBrowserEvent)
	err = work(c)
	// Explain would drop the field's value.
	if mismatch, ok := errors.AsType[*MismatchError](err); ok {
		return mismatch
	}
	return browser.Explain(ctx, err)
}

// openPolicy says when a call opens a new tab.
type openPolicy int

const (
	openNever openPolicy = iota
	openIfNone
	openAlways
)

// withTab runs work while it holds the tab's lock.
func (s Sandbox) withTab(ctx context.Context, in client.InTab, open openPolicy, work func(*tab) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	peeked := s.peekTabState(ctx)
	return s.connect(ctx, in.TimeoutSeconds, func(c *call) error {
		id, err := c.selectTab(in.Tab, open, peeked)
		if err != nil {
			return err
		}
		unlock, err := c.lockTab(id)
		if err != nil {
			return err
		}
		defer unlock()
		attached, err := c.root.AttachPage(c.ctx, id)
		if c.isDisconnect(err) {
			return err
		}
		if err != nil {
			return errTabClosed
		}
		return withoutRetry(work(c.watch(attached)))
	})
}

// inTab is withTab for a call that follows the tab's requests, and then reports where the browser is.
func (s Sandbox) inTab(
	ctx context.Context, in client.InTab, open openPolicy, work func(*tab) error,
) (page client.Page, err error) {
	err = s.withTab(ctx, in, open, func(t *tab) error {
		t.FollowRequests()
		if err := work(t); err != nil {
			return t.explain(err)
		}
		page, err = t.report(t)
		return err
	})
	return page, err
}

// lockTab waits for the other calls on a tab, until the call's deadline.
func (c *call) lockTab(id string) (unlock func(), err error) {
	busy := core.Errorf(core.CodeConflict,
		"other calls kept the tab busy for %v; wait for them, or use another tab", c.timeout)
	ctx, cancel := endingAt(c.ctx, c.deadline, busy)
	defer cancel(nil)
	return c.Turns.tabs.Lock(ctx, c.ID+" "+id)
}

// withoutRetry replaces an error that makes clients retry, since a retry would repeat the action.
func withoutRetry(err error) error {
	if core.CodeOf(err) == core.CodeGuestBusy {
		return core.Errorf(core.CodeConflict,
			"the call was made, but the sandbox was too busy to say what came of it; list the tabs")
	}
	return err
}

// isDisconnect reports whether err means that the whole browser is unreachable, and not only one page.
func (c *call) isDisconnect(err error) bool {
	return err != nil && (errors.Is(err, devtools.ErrEnded) || c.ctx.Err() != nil)
}

// report describes the tab in which the call ends: the last pop-up that it opened, or else the tab that it acted on.
// If that tab has closed, report describes the current tab.
func (c *call) report(acted *tab) (client.Page, error) {
	for _, popup := range c.popups() {
		if !popup.closed() {
			acted = popup
		}
	}
	target, err := acted.target()
	shown, status := describeTab(target), acted.Progress().Status
	if err != nil {
		tabs, err := c.tabs()
		if err != nil {
			return client.Page{}, err
		}
		shown, status = currentOf(tabs), 0
	}
	dialogs, downloads := c.dialogsAndDownloads()
	writes, err := c.Writes.Made(c.ctx)
	if err != nil {
		return client.Page{}, err
	}
	return client.Page{
		Tab:       shown.ID,
		URL:       shown.URL,
		Title:     shown.Title,
		Status:    status,
		LoggedOut: c.LoginPage.Matches(shown.URL),
		Dialogs:   dialogs,
		Downloads: downloads,
		Writes:    writes,
	}, nil
}

// target returns the browser's description of the tab. The browser hears of a new title or URL a moment after the page
// has changed it, so target waits briefly until the browser agrees with an idle page.
func (t *tab) target() (cdpcall.Target, error) {
	const limit, interval = 100 * time.Millisecond, 2 * time.Millisecond
	for start := time.Now(); ; time.Sleep(interval) {
		target, err := cdpcall.TargetByID(t.call.ctx, t.root, t.TargetID)
		// For a page without a title, the browser makes one up.
		agrees := target.URL == t.idle.URL && (target.Title == t.idle.Title || t.idle.Title == "")
		if err != nil || !t.idle.Idle || agrees || time.Since(start) > limit {
			return target, err
		}
	}
}

var errTabClosed error = core.Errorf(core.CodeTabNotFound, "the tab has closed; list the tabs to see which are left")

func pageFailed(format string, args ...any) error {
	return core.Errorf(core.CodePageFailed, format, args...)
}

func invalid(format string, args ...any) error {
	return core.Errorf(core.CodeInvalid, format, args...)
}

func tooLarge(format string, args ...any) error {
	return core.Errorf(core.CodeTooLarge, format, args...)
}

// isUserError reports whether err already has a code and a message for the caller.
func isUserError(err error) bool {
	_, ok := errors.AsType[*core.Error](err)
	return ok
}

// explain attributes a failure to the page, unless the browser has disconnected.
func (t *tab) explain(err error) error {
	switch {
	case t.isDisconnect(err) || isUserError(err):
		return err
	case t.ctx.Err() != nil:
		return context.Cause(t.ctx)
	case browser.IsTooLarge(err):
		return tooLarge("the page is too large for this call; ask for a part of it, with a selector")
	}
	return pageFailed("the page did not take the call (%.200s); it may have moved on meanwhile, so read it again",
		tail.Clean(err.Error()))
}

// pause waits between two polls of a page.
func (t *tab) pause() error { return t.awaitEvent(pollInterval, func() bool { return false }) }

// awaitEvent waits until isDone reports true, but no longer than limit. It calls isDone after each event of the tab.
func (t *tab) awaitEvent(limit time.Duration, isDone func() bool) error {
	passed := time.After(limit)
	for t.ctx.Err() == nil && !isDone() {
		select {
		case <-t.GotEvent():
		case <-t.ctx.Done():
		case <-t.Ended():
			return devtools.ErrEnded
		case <-passed:
			return nil
		}
	}
	return context.Cause(t.ctx)
}

// timedOut reports whether the call's deadline has ended the tab's context.
func (t *tab) timedOut() bool {
	_, isTimeout := errors.AsType[timeoutError](context.Cause(t.ctx))
	return isTimeout
}
