package browser

import (
	"context"
	_ "embed"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/network"

	"cubby/internal/browser/cdpcall"
	"cubby/internal/browser/evidence"
	"cubby/internal/core"
)

//go:embed signs.js
var signsScript string

const (
	maxSigns      = 6000
	maxSignLength = 1000
	// viewInterval is the time between two inspections of a page that may still be rendering.
	viewInterval = 100 * time.Millisecond
	// renderLimit is how long after its load a page that keeps changing is waited for.
	renderLimit = 8 * time.Second
)

// Subject is a page to inspect, and what to look for in it.
type Subject struct {
	URL string
	// User is the login's user name, if known.
	User string
	// Selector is the CSS selector that the profile's owner gave for the check, if any.
	Selector string
}

func subjectOf(check core.DerivedCheck, user string) Subject {
	return Subject{URL: check.URL, User: user, Selector: check.Selector}
}

// signsRequest is the argument of signs.js.
type signsRequest struct {
	Names    []string `json:"names"`
	Selector string   `json:"selector"`
	Limit    int      `json:"limit"`
}

func (s Subject) signsRequest() signsRequest { return signsRequest{s.names(), s.Selector, maxSigns} }

// names returns the spellings by which a page may greet the user.
func (s Subject) names() []string {
	const minLength = 2
	local, _, _ := strings.Cut(s.User, "@")
	names := slices.Compact([]string{s.User, local})
	return slices.DeleteFunc(names, func(name string) bool { return len(name) < minLength })
}

// beginUncached starts a load that bypasses the cache and service workers.
// A cached response proves nothing about the login.
func (p *Page) beginUncached(address string) {
	cdpcall.Send(p, network.SetBypassServiceWorker, network.SetBypassServiceWorkerParams{Bypass: true})
	cdpcall.Send(p, network.SetCacheDisabled, network.SetCacheDisabledParams{CacheDisabled: true})
	p.begin(address)
}

// inspect returns what the page shows now. Its error is errNavigated, or has the code core.CodeInvalid.
func (p *Page) inspect(ctx context.Context, subject Subject) (evidence.View, error) {
	before, _ := p.state()
	var content pageContent
	// There is no document to read after a failed load, or while the browser waits for HTTP authentication.
	if before.failure == "" && before.challenge == "" {
		var err error
		content, err = p.readContent(ctx, subject)
		if err != nil {
			return evidence.View{}, err
		}
	}
	view, requestID := p.networkView()
	if requestID != before.requestID {
		return evidence.View{}, errNavigated
	}
	view.AsksPassword = content.asksPassword
	view.HasSelector = content.HasSelector
	view.Signs = content.boundedSigns()
	return view, nil
}

// pageContent is the part of a view that is read from the document. The exported fields come from signs.js.
type pageContent struct {
	Signs        []string
	HasSelector  bool
	asksPassword bool
}

// boundedSigns applies the script's limits again, because a hostile guest need not have run the script.
func (c pageContent) boundedSigns() []string {
	signs := c.Signs[:min(len(c.Signs), maxSigns)]
	return slices.DeleteFunc(signs, func(sign string) bool { return len(sign) > maxSignLength })
}

func (p *Page) readContent(ctx context.Context, subject Subject) (pageContent, error) {
	var content pageContent
	var asksPassword bool
	var err, passwordErr error
	var both sync.WaitGroup
	both.Go(func() { err = p.Call(ctx, signsScript, subject.signsRequest(), &content) })
	both.Go(func() { asksPassword, passwordErr = p.asksForPassword(ctx) })
	both.Wait()
	if IsBadSelector(err) {
		const format = "the check's selector, %.200q, is not valid CSS"
		return pageContent{}, core.Errorf(core.CodeInvalid, format, subject.Selector)
	}
	if err != nil || passwordErr != nil {
		return pageContent{}, errNavigated
	}
	content.asksPassword = asksPassword
	return content, nil
}

// networkView returns the part of a view that comes from network events, and the id of the document's request.
func (p *Page) networkView() (view evidence.View, requestID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	view = evidence.View{
		Address:  p.url,
		URL:      Bare(p.url),
		Origins:  slices.Clone(p.origins),
		Status:   p.status,
		Outage:   p.loadError(),
		Troubled: p.hadServerError,
		Requests: maps.Clone(p.statuses),
	}
	if p.refused() {
		view.Status = max(p.status, http.StatusUnauthorized)
	}
	return view, p.requestID
}

// Observe loads a page, and returns its view once that has been unchanged for stableFor.
func (p *Page) Observe(ctx context.Context, subject Subject, stableFor time.Duration) (evidence.View, error) {
	ctx, cancel := withLoadLimit(ctx, subject.URL)
	defer cancel()
	p.beginUncached(subject.URL)
	var view evidence.View
	var changedAt time.Time
	var failure error
	err := p.poll(ctx, func(state loadState, settled bool) bool {
		if state.loadedAt.IsZero() {
			return false
		}
		latest, err := p.inspect(ctx, subject)
		if errors.Is(err, errNavigated) {
			changedAt = time.Time{}
			return false
		}
		if changedAt.IsZero() || latest.Address != view.Address || !slices.Equal(latest.Signs, view.Signs) {
			changedAt = time.Now()
		}
		view, failure = latest, err
		unchanged := time.Since(changedAt) >= stableFor
		if failure != nil || isRendered(subject, view, settled, time.Since(state.loadedAt), unchanged) {
			return true
		}
		time.Sleep(viewInterval)
		return false
	})
	if err != nil {
		return view, err
	}
	return view, failure
}

// isRendered reports whether a page that loaded age ago is likely to show all that it will.
func isRendered(subject Subject, view evidence.View, settled bool, age time.Duration, unchanged bool) bool {
	awaitsSelector := subject.Selector != "" && !view.HasSelector &&
		!view.AsksPassword && view.Status < http.StatusBadRequest
	switch {
	case awaitsSelector && age < renderGrace:
		return false
	case age > renderLimit:
		return settled || unchanged
	}
	return unchanged && (settled || age > busyGrace)
}
