package browser

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"cubby/internal/browser/evidence"
	"cubby/internal/guest/proto/devtools"
)

const maxOrigins = 32

// pageEvent has the fields that a Page reads of any event.
type pageEvent struct {
	RequestID, FrameID, Type, ErrorText, URL, Disposition string
	StatusCode                                            int
	Headers                                               struct {
		Challenge string `json:"www-authenticate"`
	}
	Request  struct{ URL, URLFragment, Method string }
	Response struct{ Status int }
}

func (p *Page) onEvent(event devtools.Message) {
	var e pageEvent
	if json.Unmarshal(event.Params, &e) != nil || len(e.RequestID) > devtools.MaxIDLength {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	inMain := e.FrameID == p.TargetID
	switch event.Method {
	case "Network.requestWillBeSent":
		p.onRequest(e)
	case "Network.responseReceived", "Network.responseReceivedExtraInfo":
		p.onResponse(e)
		return
	case "Network.loadingFailed":
		p.onFailure(e)
		fallthrough
	case "Network.loadingFinished":
		_, watched := p.requests[e.RequestID]
		if !watched {
			return
		}
		delete(p.requests, e.RequestID)
	case "Page.frameStoppedLoading":
		if inMain && p.url != "" {
			p.loadedAt = time.Now()
		}
	case "Page.navigatedWithinDocument":
		if inMain {
			p.url = e.URL
			delete(p.requests, comingDocument)
		}
	case "Page.frameRequestedNavigation":
		// On a busy host its request may come long after this.
		if inMain && e.Disposition == "currentTab" {
			p.requests[comingDocument] = request{start: time.Now()}
		}
	case "Page.javascriptDialogOpening":
		if p.dialogs++; p.dialogs <= maxDialogs {
			go p.Tell("Page.handleJavaScriptDialog", devtools.Params{"accept": true})
		}
	default:
		return
	}
	p.lastChange = time.Now()
}

func (p *Page) onRequest(e pageEvent) {
	if e.FrameID == p.TargetID && e.Type == "Document" {
		p.loading = loading{url: e.Request.URL + e.Request.URLFragment, requestID: e.RequestID}
		clear(p.requests)
		clear(p.statuses)
		origin := evidence.OriginOf(Bare(e.Request.URL))
		if origin != "" && len(p.origins) < maxOrigins && !slices.Contains(p.origins, origin) {
			p.origins = append(p.origins, origin)
		}
		return
	}
	if !slices.Contains([]string{"XHR", "Fetch", "Script"}, e.Type) || len(p.requests) >= maxRequests {
		return
	}
	pending := request{start: time.Now()}
	if e.Type != "Script" && SiteOf(e.Request.URL) == SiteOf(p.url) {
		pending.key = evidence.RequestKey(e.Request.Method, Bare(e.Request.URL))
	}
	// A redirect keeps the request's id.
	if first := p.requests[e.RequestID].key; first != "" && first != pending.key && len(p.statuses) < maxRequests {
		p.statuses[first] = evidence.Redirected
	}
	p.requests[e.RequestID] = pending
}

func (p *Page) onResponse(e pageEvent) {
	// Only the event with the extra information tells of an error with no body, and it may come late for a redirect.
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
	p.troubled = p.troubled || isTrouble(status)
	if _, known := p.statuses[key]; known || len(p.statuses) < maxRequests {
		p.statuses[key] = status
	}
}

// onChallenge ends the load, since the full browser would wait at its own prompt for ever. The header has a line for each scheme.
func (p *Page) onChallenge(header string) {
	for _, scheme := range []string{"basic", "digest", "ntlm", "negotiate"} {
		if strings.Contains("\n"+strings.ToLower(header), "\n"+scheme) {
			p.challenge, p.loadedAt = scheme, time.Now()
			return
		}
	}
}

func (p *Page) onFailure(e pageEvent) {
	if e.RequestID == p.requestID {
		p.failure = e.ErrorText
	}
	// A host that the policy refuses has no name, and that is no outage.
	isOutage := slices.ContainsFunc([]string{"CONNECTION", "TIMED_OUT", "EMPTY_RESPONSE"}, func(word string) bool {
		return strings.Contains(e.ErrorText, word)
	})
	p.troubled = p.troubled || (isOutage && p.requests[e.RequestID].key != "")
}

func isTrouble(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}
