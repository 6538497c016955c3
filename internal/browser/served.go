package browser

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	cdptarget "github.com/chromedp/cdproto/target"

	"cubby/internal/browser/cdpcall"
	"cubby/internal/browser/evidence"
	"cubby/internal/core"
	"cubby/internal/guest/proto/devtools"
)

//go:embed served.js
var servedScript string

const (
	// servedLimit is how long a tab has to fetch a page. A task's tab may be busy, or show a dialog.
	servedLimit = 5 * time.Second
	// maxCodeLength bounds the inline scripts that are read for a digest.
	maxCodeLength = 1 << 20
)

// CheckByRequest reports whether one request for the check's page proves that the browser is logged in.
// It opens no page: a tab that is on the site already makes the request. If it reports false, only Page.Check can tell.
func (b *Browser) CheckByRequest(ctx context.Context, check core.DerivedCheck, user string) bool {
	if check.ServedDigest == "" {
		return false
	}
	tab, err := b.attachToTabOn(ctx, evidence.OriginOf(check.URL))
	if err != nil {
		return false
	}
	defer cdpcall.Send(b.root, cdptarget.DetachFromTarget,
		cdptarget.DetachFromTargetParams{SessionID: cdptarget.SessionID(tab.ID)})
	cameFromSite := watchAnswers(tab)
	page, err := fetchServed(ctx, tab, check, user)
	return err == nil && cameFromSite() && evidence.PassesAsServed(check, page)
}

// watchAnswers returns a function that reports whether a tab's calls of fetch have since been answered, and all over
// the network. A task may answer its tab's requests by itself, as Playwright's route does.
func watchAnswers(tab devtools.Page) (cameFromSite func() bool) {
	var fromSite, fromElsewhere atomic.Bool
	tab.Listen(func(event devtools.Message) {
		var answer struct {
			Type     network.ResourceType
			Response struct{ RemoteIPAddress string }
		}
		isAnswer := event.Method == network.ResponseReceived.Method && json.Unmarshal(event.Params, &answer) == nil
		switch {
		case !isAnswer || answer.Type != network.ResourceTypeFetch:
		case answer.Response.RemoteIPAddress == "":
			fromElsewhere.Store(true)
		default:
			fromSite.Store(true)
		}
	})
	enableNetworkEvents(tab)
	return func() bool { return fromSite.Load() && !fromElsewhere.Load() }
}

// attachToTabOn attaches to a tab that is on an origin. The tab is of the default context, whose login a check judges.
func (b *Browser) attachToTabOn(ctx context.Context, origin string) (devtools.Page, error) {
	type contextList struct{ BrowserContextIDs []string }
	type target struct {
		cdpcall.Target
		BrowserContextID string
	}
	type targetList struct{ TargetInfos []target }
	getTargets := cdpcall.Returning[targetList](cdptarget.GetTargets)
	getContexts := cdpcall.Returning[contextList](cdptarget.GetBrowserContexts)
	// The contexts are asked for second, so that their list has the context of each target that is still open.
	pendingTargets := cdpcall.Begin(b.root, getTargets, cdptarget.GetTargetsParams{})
	others, contextsErr := cdpcall.Call(ctx, b.root, getContexts, cdp.Empty{})
	targets, targetsErr := pendingTargets(ctx)
	if err := errors.Join(contextsErr, targetsErr); err != nil {
		return devtools.Page{}, err
	}
	for _, each := range targets.TargetInfos {
		isInDefaultContext := !slices.Contains(others.BrowserContextIDs, each.BrowserContextID)
		if each.IsTab() && isInDefaultContext && evidence.OriginOf(each.URL) == origin {
			return b.root.AttachPage(ctx, each.TargetID)
		}
	}
	return devtools.Page{}, errors.New("no tab is on the site")
}

// FetchServed requests the check's page from this page, which must be on the same origin, and which stays as it is.
func (p *Page) FetchServed(ctx context.Context, check core.DerivedCheck, user string) (evidence.Served, error) {
	return fetchServed(ctx, p.Page, check, user)
}

// AsksForData reports whether the page's document has asked any server for data, or has started a worker that may.
// The answers could change what the page shows.
func (p *Page) AsksForData() bool {
	state, _ := p.state()
	return state.asksForData
}

// noteDataRequest keeps asksForData up to date. The caller holds the lock.
func (p *Page) noteDataRequest(method string, e pageEvent) {
	switch method {
	case network.RequestWillBeSent.Method:
		isFrame := e.Type == network.ResourceTypeDocument && e.FrameID != p.TargetID
		isStream := e.Type == network.ResourceTypeEventSource
		p.asksForData = p.asksForData || isDataRequest(e.Type) || isFrame || isStream || e.isWorkerScript()
	case network.WebSocketCreated.Method:
		p.asksForData = true
	}
}

func fetchServed(
	ctx context.Context, from devtools.Page, check core.DerivedCheck, user string,
) (evidence.Served, error) {
	ctx, cancel := context.WithTimeout(ctx, servedLimit)
	defer cancel()
	request := struct {
		URL           string       `json:"url"`
		Subject       signsRequest `json:"subject"`
		MaxCodeLength int          `json:"maxCodeLength"`
	}{check.URL, subjectOf(check, user).signsRequest(), maxCodeLength}
	var answer struct {
		pageContent
		Address, Code    string
		Status           int
		HasPasswordField bool
	}
	script := "(request) => (" + servedScript + ")(request, " + signsScript + ")"
	if err := from.Call(ctx, script, request, &answer); err != nil {
		return evidence.Served{}, err
	}
	page := evidence.Served{View: evidence.View{
		Address:      answer.Address,
		URL:          Bare(answer.Address),
		Status:       answer.Status,
		Outage:       loadState{url: answer.Address, status: answer.Status}.loadError(),
		AsksPassword: answer.HasPasswordField,
		HasSelector:  answer.HasSelector,
		Signs:        answer.boundedSigns(),
	}}
	if answer.Code != "" {
		page.Digest = fmt.Sprintf("%x", sha256.Sum256([]byte(answer.Code)))
	}
	return page, nil
}
