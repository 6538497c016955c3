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

	"cubby/internal/guest/proto/devtools"
	"cubby/internal/sys/tail"
)

const maxVisited = 100

// traffic follows the requests of a login's tabs and frames, to tell whether a submit has reached the site.
type traffic struct {
	mu sync.Mutex
	// site is that of the latest form. marks and passwordMarks are the spellings of what was typed.
	site                 string
	marks, passwordMarks []string
	// pending are the submissions that have no answer yet, by request id.
	pending map[string]submission
	latest  outcome
	// documents has the bare URL of each page that was asked for.
	documents  map[string]bool
	sawPasskey bool
}

// submission is a request that may carry what was submitted.
type submission struct {
	address string
	start   time.Time
	// isSure is set if a credential was seen in it. Pages also hash what they send, and send much else.
	isSure bool
}

// outcome is what has become of the latest submit or press.
type outcome struct {
	// anyRequest is set by any request at all, and sent by a submission.
	anyRequest, sent bool
	// answeredBy has the origins that have answered a submission.
	answeredBy []string
	// rejected is set by an answer in the 400s.
	rejected                bool
	hadPassword, hadPasskey bool
	// outage is set if the last submission met a server's error, or no server.
	outage error
}

type networkEvent struct {
	RequestID, Type, ErrorText string
	Canceled                   bool
	Request                    struct {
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

func spellingsOf(text string) []string {
	if text == "" {
		return nil
	}
	return []string{text, url.QueryEscape(text)}
}

// expect starts afresh, just before something is submitted or pressed at an address.
func (t *traffic) expect(address, user, password string, codes []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.site, t.latest = SiteOf(address), outcome{}
	t.passwordMarks = spellingsOf(password)
	t.marks = slices.Concat(t.passwordMarks, codes)
	// A user's name is short, and may be part of any word.
	if user != "" {
		t.marks = append(t.marks, `"`+user+`"`, "="+url.QueryEscape(user))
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
	case "Network.requestWillBeSent":
		if e.Type == "Document" && len(t.documents) < maxVisited {
			t.documents[Bare(e.Request.URL)] = true
		}
		if e.RedirectResponse != nil {
			t.noteAnswer(e.RequestID, e.RedirectResponse.Status)
		} else if e.Type == "Document" || e.Type == "XHR" || e.Type == "Fetch" {
			t.noteRequest(e)
		}
	case "Network.responseReceived":
		t.noteAnswer(e.RequestID, e.Response.Status)
	case "Network.loadingFailed":
		failed, isPending := t.pending[e.RequestID]
		delete(t.pending, e.RequestID)
		if isPending && !e.Canceled && (failed.isSure || len(t.latest.answeredBy) == 0) {
			t.latest.outage = unavailable("%s could not be reached (%.80s)", Shown(failed.address), tail.Clean(e.ErrorText))
		}
	case "Network.webSocketFrameSent":
		t.latest.anyRequest = true
		// A socket has no answer that could be waited for.
		if containsAny(e.Response.PayloadData, t.marks) && len(t.latest.answeredBy) == 0 {
			t.latest.sent, t.latest.answeredBy = true, []string{""}
		}
	}
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func (t *traffic) noteRequest(e networkEvent) {
	t.latest.anyRequest = true
	_, query, _ := strings.Cut(e.Request.URL, "?")
	content := query + " " + e.Request.PostData
	hasPasskey := containsAny(strings.ToLower(content), []string{"authenticatordata", "authenticator_data"})
	isOwn := SiteOf(e.Request.URL) == t.site
	isSure := hasPasskey || containsAny(content, t.marks)
	mayBe := e.Request.Method != http.MethodGet || e.Request.Headers.Authorization != ""
	// Another site's requests are mostly counters of visits, unless the whole page goes there.
	if !isSure && (!mayBe || (!isOwn && e.Type != "Document")) {
		return
	}
	t.sawPasskey = t.sawPasskey || hasPasskey
	t.latest.sent = true
	t.latest.hadPasskey = t.latest.hadPasskey || hasPasskey
	t.latest.hadPassword = t.latest.hadPassword || containsAny(content, t.passwordMarks)
	if len(t.pending) < maxRequests {
		t.pending[e.RequestID] = submission{Bare(e.Request.URL), time.Now(), isSure}
	}
}

func (t *traffic) noteAnswer(requestID string, status int) {
	answered, isPending := t.pending[requestID]
	if !isPending {
		return
	}
	delete(t.pending, requestID)
	if isTrouble(status) {
		t.latest.outage = unavailable("%s answered %d", Shown(answered.address), status)
		return
	}
	if answered.isSure {
		t.latest.outage = nil
	}
	t.latest.rejected = t.latest.rejected || status >= http.StatusBadRequest
	origin := originOf(answered.address)
	if len(t.latest.answeredBy) < maxVisited && !slices.Contains(t.latest.answeredBy, origin) {
		t.latest.answeredBy = append(t.latest.answeredBy, origin)
	}
}

// isAwaited reports whether the site has yet to answer the latest submit. Later requests may be a page that polls.
func (t *traffic) isAwaited() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	isFirst := len(t.latest.answeredBy) == 0 && t.latest.outage == nil
	for _, each := range t.pending {
		if isFirst && (each.isSure || time.Since(each.start) < longRequest) {
			return true
		}
	}
	return false
}

// isPending reports whether an answer is still to come that may decide the latest submit.
func (t *traffic) isPending() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, each := range t.pending {
		if each.isSure || len(t.latest.answeredBy) == 0 {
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
