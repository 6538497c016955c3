// Package drive carries out the browser calls that need no script: it loads pages, acts on them and reads them.
//
// Each call has a connection of its own, and what must outlast it stays in the guest. So a restart, a fork or a wake loses nothing.
package drive

import (
	"cmp"
	"context"
	"errors"
	"time"

	"cubby/client"
	"cubby/internal/browser"
	"cubby/internal/core"
	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine/agentclient"
	"cubby/internal/sys/tail"
)

const (
	defaultTimeout = time.Minute
	// reportLimit is the time that a call has after its timeout, to say where the tab is.
	reportLimit  = 15 * time.Second
	pollInterval = 25 * time.Millisecond
	// maxTextBytes bounds a page's Markdown, and its snapshot.
	maxTextBytes = 1 << 20
)

// Sandbox is one whose browser is driven.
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
	// Reserve is asked before a large reply is held in memory.
	Reserve func(size int) error
}

// call is one connection to the browser.
type call struct {
	Sandbox
	root devtools.Session
	// ctx outlasts the deadline by reportLimit.
	ctx      context.Context
	timeout  time.Duration
	deadline time.Time
	happenings
}

func (s Sandbox) connect(ctx context.Context, timeoutSeconds int, work func(*call) error) error {
	timeout := cmp.Or(time.Duration(timeoutSeconds)*time.Second, defaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout+reportLimit, pageFailed("the browser did not answer within %v; a page may be using up the sandbox's CPU or memory", timeout))
	defer cancel()
	b, err := browser.Connect(ctx, s.Agent)
	if err != nil {
		return err
	}
	defer b.Close()
	c := &call{Sandbox: s, root: b.Root(), ctx: ctx, timeout: timeout, deadline: time.Now().Add(timeout)}
	c.root.Listen(c.onBrowserEvent)
	err = work(c)
	// Explain would keep only its code and message.
	if mismatch, ok := errors.AsType[*MismatchError](err); ok {
		return mismatch
	}
	return browser.Explain(ctx, err)
}

// opening says when a call opens a tab.
type opening int

const (
	never opening = iota
	ifNone
	always
)

// inTab runs work when the tab's turn has come, and says where the browser is after that.
func (s Sandbox) inTab(ctx context.Context, in client.InTab, open opening, work func(*tab) error) (page client.Page, err error) {
	err = s.connect(ctx, in.TimeoutSeconds, func(c *call) error {
		id, err := c.choose(in.Tab, open)
		if err != nil {
			return err
		}
		waiting, cancel := context.WithDeadlineCause(c.ctx, c.deadline,
			core.Errorf(core.CodeConflict, "other calls kept the tab busy for %v; wait for them, or use another tab", c.timeout))
		defer cancel()
		release, err := s.Turns.take(waiting, s.ID+" "+id)
		if err != nil {
			return err
		}
		defer release()
		attached, err := c.root.AttachPage(c.ctx, id)
		if err != nil {
			return cmp.Or(c.lost(err), errTabClosed)
		}
		t := c.watch(attached)
		if err = t.explain(work(t)); err == nil {
			page, err = c.report(t)
		}
		// That code invites a retry, and the action has been taken.
		if core.CodeOf(err) == core.CodeGuestBusy {
			return core.Errorf(core.CodeConflict, "the call was made, but the sandbox was too busy to say what came of it; list the tabs")
		}
		return err
	})
	return page, err
}

// lost returns err if it says that the whole browser is out of reach.
func (c *call) lost(err error) error {
	if errors.Is(err, devtools.ErrEnded) || c.ctx.Err() != nil {
		return err
	}
	return nil
}

// report describes the tab that the call has ended in: the one that it has opened, if any, or the one that is left if its own has closed.
func (c *call) report(acted *tab) (client.Page, error) {
	for _, popup := range c.popups() {
		if !popup.closed() {
			acted = popup
		}
	}
	var info struct{ TargetInfo target }
	err := c.root.Ask(c.ctx, "Target.getTargetInfo", devtools.Params{"targetId": acted.TargetID}, &info)
	shown, status := info.TargetInfo.show(), acted.Progress().Status
	if err != nil {
		tabs, err := c.tabs()
		if err != nil {
			return client.Page{}, err
		}
		shown, status = currentOf(tabs), 0
	}
	page := client.Page{Tab: shown.ID, URL: shown.URL, Title: shown.Title, Status: status, LoggedOut: c.LoginPage.Matches(shown.URL)}
	page.Dialogs, page.Downloads = c.noted()
	return page, nil
}

var errTabClosed error = core.Errorf(core.CodeTabNotFound, "the tab has closed; list the tabs to see which are left")

func pageFailed(format string, args ...any) error {
	return core.Errorf(core.CodePageFailed, format, args...)
}

func invalid(format string, args ...any) error {
	return core.Errorf(core.CodeInvalid, format, args...)
}

func isOurs(err error) bool {
	_, ours := errors.AsType[*core.Error](err)
	return ours
}

// explain blames the page for all but the loss of the browser.
func (t *tab) explain(err error) error {
	switch {
	case err == nil || t.lost(err) != nil || isOurs(err):
		return err
	case t.ctx.Err() != nil:
		return context.Cause(t.ctx)
	case browser.IsTooLarge(err):
		return core.Errorf(core.CodeTooLarge, "the page is too large for this call; ask for a part of it, with a selector")
	}
	return pageFailed("the page did not take the call (%.200s); it may have moved on meanwhile, so read it again", tail.Clean(err.Error()))
}

// pause waits between two looks at a page.
func (t *tab) pause() error {
	select {
	case <-t.ctx.Done():
		return context.Cause(t.ctx)
	case <-t.Ended():
		return devtools.ErrEnded
	case <-time.After(pollInterval):
		return nil
	}
}
