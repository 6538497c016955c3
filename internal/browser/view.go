package browser

import (
	"context"
	_ "embed"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"cubby/internal/browser/evidence"
	"cubby/internal/core"
	"cubby/internal/guest/proto/devtools"
)

//go:embed signs.js
var signsScript string

const (
	maxSigns, maxSignLength = 6000, 1000
	// viewInterval is the time between two looks at a page that may still be drawing.
	viewInterval = 100 * time.Millisecond
	// drawingLimit is how long after its load a page that keeps changing is waited for.
	drawingLimit = 8 * time.Second
)

// Subject is a page to look at, and what to look for in it.
type Subject struct {
	URL string
	// User is the name that was logged in with, if that is known.
	User string
	// Selector is the owner's, if any.
	Selector string
}

// names returns the spellings by which a page may greet the user.
func (s Subject) names() []string {
	const minLength = 2
	local, _, _ := strings.Cut(s.User, "@")
	names := slices.Compact([]string{s.User, local})
	return slices.DeleteFunc(names, func(name string) bool { return len(name) < minLength })
}

// errViewMovedOn is a look at a page that has begun another load meanwhile.
var errViewMovedOn = errors.New("the page has moved on")

// beginUncached starts a load that the site itself must answer, since an answer that the browser has kept proves nothing.
func (p *Page) beginUncached(address string) {
	p.Tell("Network.setBypassServiceWorker", devtools.Params{"bypass": true})
	p.Tell("Network.setCacheDisabled", devtools.Params{"cacheDisabled": true})
	p.begin(address)
}

// look returns what the page shows now. Its error is errViewMovedOn, or has the code sandbox.CodeInvalid.
func (p *Page) look(ctx context.Context, subject Subject) (evidence.View, error) {
	before, _ := p.state()
	var content struct {
		Signs       []string
		HasSelector bool
	}
	var asks bool
	// A browser that waits for an HTTP login has no page to look into.
	if before.failure == "" && before.challenge == "" {
		arguments := devtools.Params{"names": subject.names(), "selector": subject.Selector, "limit": maxSigns}
		err := p.Call(ctx, signsScript, arguments, &content)
		if isBadSelector(err) {
			return evidence.View{}, core.Errorf(core.CodeInvalid, "the check's selector, %.200q, is not valid CSS", subject.Selector)
		}
		if err == nil {
			asks, err = p.asksForPassword(ctx)
		}
		if err != nil {
			return evidence.View{}, errViewMovedOn
		}
	}
	view, requestID := p.answers()
	if requestID != before.requestID {
		return evidence.View{}, errViewMovedOn
	}
	view.AsksPassword, view.HasSelector = asks, content.HasSelector
	view.Signs = content.Signs[:min(len(content.Signs), maxSigns)]
	view.Signs = slices.DeleteFunc(view.Signs, func(sign string) bool { return len(sign) > maxSignLength })
	return view, nil
}

// answers returns the part of a view that the network's events have shown, and the id of the document's request.
func (p *Page) answers() (view evidence.View, requestID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	view = evidence.View{
		Address: p.url, URL: Bare(p.url), Origins: slices.Clone(p.origins), Status: p.status,
		Outage: p.trouble(), Troubled: p.troubled, Requests: maps.Clone(p.statuses),
	}
	if p.refused() {
		view.Status = max(p.status, http.StatusUnauthorized)
	}
	return view, p.requestID
}

// Observe loads a page, and returns what it shows once it has not changed for as long as calm.
func (p *Page) Observe(ctx context.Context, subject Subject, calm time.Duration) (evidence.View, error) {
	ctx, cancel := withLoadLimit(ctx, subject.URL)
	defer cancel()
	p.beginUncached(subject.URL)
	var view evidence.View
	var changedAt time.Time
	var failure error
	err := p.poll(ctx, func(state loading, settled bool) bool {
		if state.loadedAt.IsZero() {
			return false
		}
		latest, err := p.look(ctx, subject)
		if errors.Is(err, errViewMovedOn) {
			changedAt = time.Time{}
			return false
		}
		if changedAt.IsZero() || latest.Address != view.Address || !slices.Equal(latest.Signs, view.Signs) {
			changedAt = time.Now()
		}
		view, failure = latest, err
		if failure != nil || isDrawn(subject, view, settled, time.Since(state.loadedAt), time.Since(changedAt) >= calm) {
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

// isDrawn reports whether a page that has been loaded for some time is likely to show all that it will.
func isDrawn(subject Subject, view evidence.View, settled bool, age time.Duration, unchanged bool) bool {
	awaitsSelector := subject.Selector != "" && !view.HasSelector && !view.AsksPassword && view.Status < http.StatusBadRequest
	switch {
	case awaitsSelector && age < drawGrace:
		return false
	case age > drawingLimit:
		return settled || unchanged
	}
	return unchanged && (settled || age > busyGrace)
}
