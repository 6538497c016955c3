package browser

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/cdproto/network"
	cdppage "github.com/chromedp/cdproto/page"

	"cubby/internal/browser/cdpcall"
	"cubby/internal/browser/evidence"
	"cubby/internal/guest/proto/devtools"
)

const maxOrigins = 32

// pageEvent has the fields that a Page reads of any event.
type pageEvent struct {
	RequestID, FrameID, ErrorText, URL string
	LoaderID                           string
	Type                               network.ResourceType
	Disposition                        cdppage.ClientNavigationDisposition
	StatusCode                         int
	Headers                            struct {
		Challenge string `json:"www-authenticate"`
	}
	Request  struct{ URL, URLFragment, Method string }
	Response struct{ Status int }
}

// isWorkerScript reports whether a request is for a worker's own script, which belongs to no document's load.
func (e pageEvent) isWorkerScript() bool {
	return e.Type == network.ResourceTypeScript && e.LoaderID == ""
}

func (p *Page) onEvent(event devtools.Message) {
	var e pageEvent
	if json.Unmarshal(event.Params, &e) != nil || len(e.RequestID) > devtools.MaxIDLength {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.noteDataRequest(event.Method, e)
	inMain := e.FrameID == p.TargetID
	switch event.Method {
	case network.RequestWillBeSent.Method:
		p.onRequest(e)
	case network.RequestWillBeSentExtraInfo.Method:
		p.onWorkerScript(e.RequestID, true)
		return
	case network.ResponseReceived.Method, network.ResponseReceivedExtraInfo.Method:
		p.onWorkerScript(e.RequestID, false)
		p.onResponse(e)
		return
	case network.LoadingFailed.Method:
		p.onFailure(e)
		fallthrough
	case network.LoadingFinished.Method:
		if p.assets[e.RequestID] {
			delete(p.assets, e.RequestID)
			p.changes++
		}
		if _, watched := p.requests[e.RequestID]; !watched {
			return
		}
		delete(p.requests, e.RequestID)
	case cdppage.FrameStoppedLoading.Method:
		if inMain && p.url != "" {
			p.loadedAt = time.Now()
		}
	case cdppage.NavigatedWithinDocument.Method:
		if inMain {
			p.url = e.URL
			delete(p.requests, pendingNavigation)
		}
	case cdppage.FrameRequestedNavigation.Method:
		// On a busy host, the navigation's request may come long after this event.
		if inMain && e.Disposition == cdppage.ClientNavigationDispositionCurrentTab {
			p.requests[pendingNavigation] = request{start: time.Now()}
		}
	case cdppage.JavascriptDialogOpening.Method:
		p.dialogs++
		if p.dialogs <= maxDialogs {
			go cdpcall.Send(p, cdppage.HandleJavaScriptDialog, cdppage.HandleJavaScriptDialogParams{Accept: true})
		}
	default:
		return
	}
	p.lastChange = time.Now()
	p.changes++
}

// isDataRequest reports whether a request was made by a script, with XMLHttpRequest or fetch.
func isDataRequest(kind network.ResourceType) bool {
	return kind == network.ResourceTypeXHR || kind == network.ResourceTypeFetch
}

func (p *Page) onRequest(e pageEvent) {
	p.hasRequested = true
	if e.FrameID == p.TargetID && e.Type == network.ResourceTypeDocument {
		p.loadState = loadState{url: e.Request.URL + e.Request.URLFragment, requestID: e.RequestID}
		clear(p.requests)
		clear(p.assets)
		clear(p.statuses)
		origin := evidence.OriginOf(Bare(e.Request.URL))
		if origin != "" && len(p.origins) < maxOrigins && !slices.Contains(p.origins, origin) {
			p.origins = append(p.origins, origin)
		}
		return
	}
	mayChangePage := isDataRequest(e.Type) || e.Type == network.ResourceTypeScript
	if !mayChangePage && len(p.assets) < maxRequests {
		p.assets[e.RequestID] = true
	}
	if !mayChangePage || len(p.requests) >= maxRequests {
		return
	}
	pending := request{start: time.Now(), isWorker: e.isWorkerScript()}
	if isDataRequest(e.Type) && SiteOf(e.Request.URL) == SiteOf(p.url) {
		pending.key = evidence.RequestKey(e.Request.Method, Bare(e.Request.URL))
	}
	// A redirect keeps the request's id.
	if first := p.requests[e.RequestID].key; first != "" && first != pending.key && len(p.statuses) < maxRequests {
		p.statuses[first] = evidence.Redirected
	}
	p.requests[e.RequestID] = pending
}

// onWorkerScript notes that a request has reached the network or has been answered, if it is for a worker's script.
func (p *Page) onWorkerScript(id string, isOnNetwork bool) {
	if pending := p.requests[id]; pending.isWorker {
		pending.isOnNetwork = isOnNetwork
		p.requests[id] = pending
		p.lastChange = time.Now()
		p.changes++
	}
}

func (p *Page) onResponse(e pageEvent) {
	// Only responseReceivedExtraInfo reports an error that has no body. For a redirect that event may come late,
	// so redirects are ignored.
	status := cmp.Or(e.Response.Status, e.StatusCode)
	if status/100 == 3 {
		return
	}
	if e.RequestID == p.requestID {
		p.status = status
		if status == http.StatusUnauthorized && e.Headers.Challenge != "" {
			p.onChallenge(e.Headers.Challenge)
		}
		return
	}
	key := p.requests[e.RequestID].key
	if key == "" {
		return
	}
	p.hadServerError = p.hadServerError || isServerError(status)
	if _, known := p.statuses[key]; known || len(p.statuses) < maxRequests {
		p.statuses[key] = status
	}
}

// onChallenge ends the load at an HTTP authentication challenge, because the full browser would wait at its own prompt
// for ever. The header has a line for each scheme.
func (p *Page) onChallenge(header string) {
	for _, scheme := range []string{"basic", "digest", "ntlm", "negotiate"} {
		if strings.Contains("\n"+strings.ToLower(header), "\n"+scheme) {
			p.challenge = scheme
			p.loadedAt = time.Now()
			return
		}
	}
}

func (p *Page) onFailure(e pageEvent) {
	if e.RequestID == p.requestID {
		p.failure = e.ErrorText
	}
	// A host that the network policy blocks fails in DNS, which is not an outage.
	isOutage := slices.ContainsFunc([]string{"CONNECTION", "TIMED_OUT", "EMPTY_RESPONSE"}, func(word string) bool {
		return strings.Contains(e.ErrorText, word)
	})
	p.hadServerError = p.hadServerError || (isOutage && p.requests[e.RequestID].key != "")
}

// isServerError reports whether a status says that the site cannot serve the request just now.
func isServerError(status int) bool {
	return status >= http.StatusInternalServerError ||
		status == http.StatusTooManyRequests ||
		status == http.StatusRequestTimeout
}
