package drive

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/inspector"
	cdppage "github.com/chromedp/cdproto/page"

	"cubby/internal/browser"
	"cubby/internal/browser/cdpcall"
	"cubby/internal/core"
	"cubby/internal/guest/proto/pending"
	"cubby/internal/sys/tail"
)

const (
	// neverQuietLimit is how long a page that has its document may take to finish loading and become quiet.
	neverQuietLimit = 5 * time.Second
	// timerMargin lets a timer run that is due just as the page becomes quiet, as a debounce of 300 ms is.
	timerMargin = 15 * time.Millisecond
	// recheckInterval bounds the wait for what has no event, such as a person's decision or a time limit.
	recheckInterval = 100 * time.Millisecond
	// failureAborted ends a document's request if it is a download, has no content, or is overtaken by another.
	failureAborted = "net::ERR_ABORTED"
)

// settle waits until the page has finished reacting to an action. It fails if a navigation that followed has failed.
//
// A page has finished when it has loaded and is quiet. If the page can tell that it has nothing pending, it would stay
// quiet, and so settle does not wait for that.
func (t *tab) settle() error {
	var usableSince time.Time
	t.idle = pending.Answer{}
	t.Stir()
	progress := t.Progress()
	request := progress.Request
	for isFirst := true; ; isFirst = false {
		changes := progress.Changes
		query := pending.Query{Drawn: true, AfterRequest: progress.HasRequested}
		if !t.isFetching(progress) {
			usableSince = cmp.Or(usableSince, time.Now())
			query.Limit = min(time.Until(progress.QuietAt)+timerMargin, neverQuietLimit-time.Since(usableSince))
		}
		// The browser delays this call while a document is on its way, and answers it after the action's own events.
		page, err := t.askPending(query, isFirst)
		progress = t.Progress()
		if progress.Request != request {
			request = progress.Request
			usableSince = time.Time{}
		}
		isParsing := page.ReadyState == "loading"
		awaitsDocument := request != "" && progress.Failure == "" && (progress.Status == 0 || isParsing)
		// The action has not had its effect until a person has decided on the write that it made.
		if t.Writes.IsNewlyHeld() {
			usableSince = time.Time{}
		} else if err == nil && !awaitsDocument {
			usableSince = cmp.Or(usableSince, time.Now())
			isLoaded := !t.hasLoadingFrames() && (request == "" || page.ReadyState == "complete")
			if isLoaded && page.Idle && progress.Changes == changes && t.canEndEarly(progress) {
				t.idle = page
				return nil
			}
			if (isLoaded && progress.Quiet) || time.Since(usableSince) > neverQuietLimit {
				return t.loadFailure(progress)
			}
		}
		progress, err = t.awaitChange(changes)
		if t.timedOut() && !usableSince.IsZero() {
			return t.loadFailure(progress)
		}
		if err != nil {
			return t.stopLateLoad(err)
		}
	}
}

// askPending is pending.Await, but also gives the ready state of a page that has no tracker.
func (t *tab) askPending(query pending.Query, isFirst bool) (pending.Answer, error) {
	page, isTracked, err := pending.Await(t.ctx, t.Session, query)
	if err == nil && !isTracked {
		err = t.Call(t.ctx, `() => document.readyState`, nil, &page.ReadyState)
	}
	// A page may be slow to get to the action's events, so the quiet time starts when it has answered.
	if isFirst && (!isTracked || query.Limit == 0) {
		t.Stir()
	}
	return page, err
}

// awaitChange waits until the page is worth asking again, and returns its progress then. That is when its requests
// have changed and ended, when it has become quiet, or else after recheckInterval.
func (t *tab) awaitChange(changes int) (browser.Progress, error) {
	limit := recheckInterval
	if untilQuiet := time.Until(t.Progress().QuietAt); untilQuiet > 0 {
		limit = min(limit, untilQuiet)
	}
	err := t.awaitEvent(limit, func() bool {
		progress := t.Progress()
		return progress.Changes != changes && !t.isFetching(progress)
	})
	return t.Progress(), err
}

func (t *tab) isFetching(progress browser.Progress) bool {
	return progress.InFlight || t.hasLoadingFrames()
}

// canEndEarly reports whether the browser has nothing pending for an idle page. A failed load is followed by an error
// page or by a download.
func (t *tab) canEndEarly(progress browser.Progress) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	isPopup := t != t.watched[0]
	awaitsFirstRequest := isPopup && progress.Request == ""
	return !progress.InFlight && progress.Failure == "" && !t.involvesOthers && !awaitsFirstRequest
}

func (t *tab) hasLoadingFrames() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.loadingFrames) > 0
}

// stopLateLoad stops a load that has timed out, since the tab would take no call until the load ends.
// If no load has timed out, it returns err.
func (t *tab) stopLateLoad(err error) error {
	progress := t.Progress()
	if !t.timedOut() || progress.Request == "" {
		return err
	}
	_ = cdpcall.Run(t.call.ctx, t, cdppage.StopLoading, cdp.Empty{}) // the timeout is the error to report
	return pageFailed("%s did not load within %v; try again, or give it a longer timeout",
		browser.Shown(progress.URL), t.timeout)
}

// loadFailure explains why a page could not be loaded. It returns nil for a page that arrived, whatever its status.
func (t *tab) loadFailure(progress browser.Progress) error {
	if progress.Failure == "" || progress.Failure == failureAborted || progress.Status >= http.StatusBadRequest {
		return nil
	}
	shownURL := browser.Shown(progress.URL)
	if address, err := url.Parse(browser.Bare(progress.URL)); err == nil {
		port := cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme])
		if reason := refusalOf(t.Egress(), address.Hostname(), port); reason != "" {
			return pageFailed("%s could not be loaded: the sandbox's network policy refused %.200s (%s); %s",
				shownURL, tail.Clean(address.Host), reason, t.remedyFor(address.Hostname(), port, reason))
		}
	}
	remedy := "check the address, and that the site is up"
	if strings.Contains(progress.Failure, "ERR_CERT_") {
		remedy = "if its certificate is of a private authority, start the server with --trust-ca"
	}
	return pageFailed("%s could not be loaded (%.80s); %s", shownURL, tail.Clean(progress.Failure), remedy)
}

func (t *tab) remedyFor(host, port, reason string) string {
	number, _ := strconv.Atoi(port) // the browser has accepted the port
	blocked := core.Egress{Host: strings.TrimSuffix(host, "."), Port: number, Reason: reason}
	if command := t.Remedy(blocked); command != "" {
		return "if you trust that host, run: " + command
	}
	return "its owner can change the policy, and only the server's --allow-private opens a private address"
}

// act runs a user's action on the page, and waits for its effects, in this tab and in any pop-up.
func (t *tab) act(action func() error) error {
	t.interceptPopups()
	// A page may close itself when it is clicked, which is not a failure.
	if err := t.runAndSettle(action); err != nil && !t.closed() {
		return err
	}
	return t.followPopups()
}

func (t *tab) runAndSettle(action func() error) error {
	if err := action(); err != nil {
		return err
	}
	return t.settle()
}

// followPopups waits for each pop-up, and makes the last the current tab.
// Like a desktop browser, it closes a pop-up that was opened only for a download.
func (c *call) followPopups() error {
	// A pop-up may open another meanwhile.
	for i := 0; i < len(c.popups()); i++ {
		popup := c.popups()[i]
		loadErr := popup.settle()
		if popup.closed() {
			continue
		}
		if popup.Progress().Failure == failureAborted {
			popup.Close()
			popup.end(errTabClosed)
			continue
		}
		// A pop-up becomes current even if it has failed to load.
		stateErr := c.makeCurrent(popup.TargetID)
		if err := cmp.Or(loadErr, stateErr); err != nil {
			return err
		}
	}
	return nil
}

// activate brings the tab to the front, where it is drawn, and makes a crashed tab report its crash.
func (t *tab) activate() {
	cdpcall.Send(t, inspector.Enable, cdp.Empty{})
	cdpcall.Send(t, cdppage.BringToFront, cdp.Empty{})
}
