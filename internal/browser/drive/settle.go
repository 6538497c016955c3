package drive

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"cubby/internal/browser"
	"cubby/internal/core"
	"cubby/internal/sys/tail"
)

const (
	// restlessLimit is how long a page that has its document is given to finish loading and fall quiet.
	restlessLimit = 5 * time.Second
	// aborted is how the request for a document ends if it is a download, has no content or is overtaken.
	aborted = "net::ERR_ABORTED"
)

// settle returns when the page has done what it does after an action, and fails if that was to load a page that could not be loaded.
func (t *tab) settle() error {
	var usableSince time.Time
	var request string
	for stirred := false; ; {
		// The browser holds this back while a document is on its way, and it is answered after the action's own events.
		var readiness string
		err := t.Call(t.ctx, `() => document.readyState`, nil, &readiness)
		if !stirred {
			t.Stir()
			stirred = true
		}
		progress := t.Progress()
		if progress.Request != request {
			request, usableSince = progress.Request, time.Time{}
		}
		awaited := request != "" && progress.Failure == "" && (progress.Status == 0 || readiness == "loading")
		if err == nil && !awaited {
			usableSince = cmp.Or(usableSince, time.Now())
			var framesLoading bool
			t.locked(func() { framesLoading = len(t.loadingFrames) > 0 })
			if (progress.Quiet && !framesLoading && (request == "" || readiness == "complete")) || time.Since(usableSince) > restlessLimit {
				return t.loadFailure(progress)
			}
		}
		if err := t.pause(); errors.Is(t.ctx.Err(), context.DeadlineExceeded) && !usableSince.IsZero() {
			return t.loadFailure(progress)
		} else if err != nil {
			return t.giveUp(err)
		}
	}
}

// giveUp stops a load that has run out of time, since the tab would take no call until that ends.
func (t *tab) giveUp(err error) error {
	progress := t.Progress()
	if !errors.Is(t.ctx.Err(), context.DeadlineExceeded) || progress.Request == "" {
		return err
	}
	_ = t.Ask(t.call.ctx, "Page.stopLoading", nil, nil) // the timeout is the news
	return pageFailed("%s did not load within %v; try again, or give it a longer timeout", browser.Shown(progress.URL), t.timeout)
}

// loadFailure returns nil for a page that has come, whatever its status.
func (t *tab) loadFailure(progress browser.Progress) error {
	if progress.Failure == "" || progress.Failure == aborted || progress.Status >= http.StatusBadRequest {
		return nil
	}
	if address, err := url.Parse(browser.Bare(progress.URL)); err == nil {
		port := cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme])
		if reason := refusalOf(t.Egress(), address.Hostname(), port); reason != "" {
			return pageFailed("%s could not be loaded: the sandbox's network policy refused %.200s (%s); %s",
				browser.Shown(progress.URL), tail.Clean(address.Host), reason, t.remedyFor(address.Hostname(), port, reason))
		}
	}
	remedy := "check the address, and that the site is up"
	if strings.Contains(progress.Failure, "ERR_CERT_") {
		remedy = "if its certificate is of a private authority, start the server with --trust-ca"
	}
	return pageFailed("%s could not be loaded (%.80s); %s", browser.Shown(progress.URL), tail.Clean(progress.Failure), remedy)
}

func (t *tab) remedyFor(host, port, reason string) string {
	number, _ := strconv.Atoi(port) // the browser has taken it
	if command := t.Remedy(core.Egress{Host: strings.TrimSuffix(host, "."), Port: number, Reason: reason}); command != "" {
		return "if you trust that host, run: " + command
	}
	return "its owner can change the policy, and only the server's --allow-private opens a private address"
}

// act does something to the page as a user would, and waits for what follows, in this tab and in one that it opens.
func (t *tab) act(action func() error) error {
	if err := t.awaitPopups(); err != nil {
		return err
	}
	err := action()
	if err == nil {
		err = t.settle()
	}
	// A page may close itself when it is clicked.
	if err != nil && !t.closed() {
		return err
	}
	return t.followPopups()
}

// followPopups makes the last of them the current tab, and closes those that were opened only for a download, as a desktop browser does.
func (c *call) followPopups() error {
	for i := 0; i < len(c.popups()); i++ {
		popup := c.popups()[i]
		err := popup.settle()
		switch {
		case popup.closed():
		case popup.Progress().Failure == aborted:
			popup.Close()
			popup.end(errTabClosed)
		default:
			if err := cmp.Or(err, c.makeCurrent(popup.TargetID)); err != nil {
				return err
			}
		}
	}
	return nil
}

// ready has a tab that has crashed say so, and brings it to the front, where it is drawn.
func (t *tab) ready() {
	t.Tell("Inspector.enable", nil)
	t.Tell("Page.bringToFront", nil)
}
