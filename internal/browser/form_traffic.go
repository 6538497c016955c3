package browser

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/network"

	"cubby/internal/guest/proto/devtools"
	"cubby/internal/sys/tail"
)

const maxVisited = 100

// traffic follows the requests of a login's tabs and frames, to tell whether a submit has reached the site.
type traffic struct {
	mu sync.Mutex
	// site is the registrable domain of the latest form.
	site string
	// credentialTexts are the forms in which anything typed may appear in a request.
	// passwordTexts are the forms of the password alone.
	credentialTexts, passwordTexts []string
	// pending are the submissions that have no response yet, by request id.
	pending map[string]submission
	latest  outcome
	// documents has the redacted URL of each page that was requested.
	documents  map[string]bool
	sawPasskey bool
}

// submission is a request that may carry what was submitted.
type submission struct {
	address string
	start   time.Time
	// hasCredential is set if a credential was seen in the request. A request without may still be the submit,
	// because some pages hash what they send.
	hasCredential bool
}

// outcome is the result so far of the latest submit or button press.
type outcome struct {
	// anyRequest is set by any request at all, and sent by a submission.
	anyRequest, sent bool
	// answeredBy has the origins that have answered a submission.
	answeredBy []string
	// rejected is set by a response with a status in the 400s.
	rejected                bool
	hadPassword, hadPasskey bool
	// outage is set if the last submission got a server error, or could not connect.
	outage error
}

// networkEvent has the fields that traffic reads of any Network event.
type networkEvent struct {
	RequestID, ErrorText string
	Type                 network.ResourceType
	Canceled             bool
	Request              struct {
		URL, Method, PostData string
		Headers               struct{ Authorization string }
	}
	Response struct {
		Status      int
		PayloadData string
	}
	RedirectResponse *struct{ Status int }
}

func newTraffic() *traffic {
	return &traffic{pending: map[string]submission{}, documents: map[string]bool{}}
}

func encodingsOf(text string) []string {
	if text == "" {
		return nil
	}
	return []string{text, url.QueryEscape(text)}
}

// expect resets the outcome, just before something is submitted or pressed at an address.
func (t *traffic) expect(address, user, password string, codes []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.site = SiteOf(address)
	t.latest = outcome{}
	t.passwordTexts = encodingsOf(password)
	t.credentialTexts = slices.Concat(t.passwordTexts, codes)
	// A user's name is short, and may be part of any word.
	if user != "" {
		t.credentialTexts = append(t.credentialTexts, `"`+user+`"`, "="+url.QueryEscape(user))
	}
	clear(t.pending)
}

func (t *traffic) onEvent(event devtools.Message) {
	var e networkEvent
	if !strings.HasPrefix(event.Method, "Network.") {
		return
	}
	if json.Unmarshal(event.Params, &e) != nil || len(e.RequestID) > devtools.MaxIDLength {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch event.Method {
	case network.RequestWillBeSent.Method:
		isDocument := e.Type == network.ResourceTypeDocument
		if isDocument && len(t.documents) < maxVisited {
			t.documents[Bare(e.Request.URL)] = true
		}
		if e.RedirectResponse != nil {
			t.recordResponse(e.RequestID, e.RedirectResponse.Status)
		} else if isDocument || isDataRequest(e.Type) {
			t.recordRequest(e)
		}
	case network.ResponseReceived.Method:
		t.recordResponse(e.RequestID, e.Response.Status)
	case network.LoadingFailed.Method:
		t.recordFailure(e)
	case network.WebSocketFrameSent.Method:
		t.latest.anyRequest = true
		// A WebSocket message has no response to wait for, so it counts as answered at once.
		if containsAny(e.Response.PayloadData, t.credentialTexts) && len(t.latest.answeredBy) == 0 {
			t.latest.sent = true
			t.latest.answeredBy = []string{""}
		}
	}
}

func (t *traffic) recordFailure(e networkEvent) {
	failed, isPending := t.pending[e.RequestID]
	delete(t.pending, e.RequestID)
	if !isPending || e.Canceled {
		return
	}
	if failed.hasCredential || len(t.latest.answeredBy) == 0 {
		t.latest.outage = unavailable("%s could not be reached (%.80s)", Shown(failed.address), tail.Clean(e.ErrorText))
	}
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func (t *traffic) recordRequest(e networkEvent) {
	t.latest.anyRequest = true
	_, query, _ := strings.Cut(e.Request.URL, "?")
	content := query + " " + e.Request.PostData
	hasPasskey := containsAny(strings.ToLower(content), []string{"authenticatordata", "authenticator_data"})
	hasCredential := hasPasskey || containsAny(content, t.credentialTexts)
	maySendData := e.Request.Method != http.MethodGet || e.Request.Headers.Authorization != ""
	// A request to another site is most likely analytics, unless the whole page goes there.
	isThirdParty := SiteOf(e.Request.URL) != t.site && e.Type != network.ResourceTypeDocument
	if !hasCredential && (!maySendData || isThirdParty) {
		return
	}
	t.sawPasskey = t.sawPasskey || hasPasskey
	t.latest.sent = true
	t.latest.hadPasskey = t.latest.hadPasskey || hasPasskey
	t.latest.hadPassword = t.latest.hadPassword || containsAny(content, t.passwordTexts)
	if len(t.pending) < maxRequests {
		t.pending[e.RequestID] = submission{Bare(e.Request.URL), time.Now(), hasCredential}
	}
}

func (t *traffic) recordResponse(requestID string, status int) {
	answered, isPending := t.pending[requestID]
	if !isPending {
		return
	}
	delete(t.pending, requestID)
	if isServerError(status) {
		t.latest.outage = unavailable("%s answered %d", Shown(answered.address), status)
		return
	}
	if answered.hasCredential {
		t.latest.outage = nil
	}
	t.latest.rejected = t.latest.rejected || status >= http.StatusBadRequest
	origin := originOf(answered.address)
	if len(t.latest.answeredBy) < maxVisited && !slices.Contains(t.latest.answeredBy, origin) {
		t.latest.answeredBy = append(t.latest.answeredBy, origin)
	}
}

// isAwaited reports whether the site has yet to respond to the latest submit.
// Requests after the first response do not count, because the page may be polling.
func (t *traffic) isAwaited() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	isFirst := len(t.latest.answeredBy) == 0 && t.latest.outage == nil
	for _, each := range t.pending {
		if isFirst && (each.hasCredential || time.Since(each.start) < longRequest) {
			return true
		}
	}
	return false
}

// isPending reports whether a response that may decide the latest submit is still to come.
func (t *traffic) isPending() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, each := range t.pending {
		if each.hasCredential || len(t.latest.answeredBy) == 0 {
			return true
		}
	}
	return false
}

func (t *traffic) forgetPending() {
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.pending)
}

func (t *traffic) outcome() outcome {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.latest
}

func (t *traffic) hasSeenPasskey() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.sawPasskey
}

func (t *traffic) visited() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Keys(t.documents))
}
