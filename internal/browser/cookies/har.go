package cookies

import (
	"encoding/json"
	"errors"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	maxRequests = 20_000
	// maxHARCookies counts a cookie again for each request and response that has it.
	maxHARCookies = 250_000
	maxHeaders    = 1000
)

// redacted matches what tools that sanitise a HAR put in place of a value.
var redacted = regexp.MustCompile(`(?i)^\W*(\S+ )?(redacted|obfuscated)\W*$`)

// harMessage is a request or a response.
type harMessage struct {
	URL              string
	Cookies, Headers json.RawMessage

	place      string
	at         time.Time
	from       origin
	path       string
	isResponse bool
}

// readHAR replays a recording's cookies in order of time, so that each cookie's newest value wins.
func (l *loader) readHAR(log *object) error {
	l.format = FormatHAR
	messages, err := harMessages(log.get("entries"), l.now)
	if err != nil {
		return err
	}
	jar := newReplayJar(l.now)
	seen := 0
	for _, message := range messages {
		drafts := message.drafts()
		seen += len(drafts)
		if seen > maxHARCookies {
			return tooMany("cookies in its requests and responses", maxHARCookies)
		}
		for i := range drafts {
			drafts[i].place = message.place
			if redacted.MatchString(drafts[i].value) {
				drafts[i].fault = errors.New("its value was removed when the HAR was sanitised")
			}
		}
		jar.replay(message, drafts)
		if len(jar.entries) > maxCookies {
			return tooMany("cookies", maxCookies)
		}
	}
	if seen == 0 {
		return invalid(`the HAR has no cookies, so it was sanitised or recorded while logged out; in Chrome's DevTools, ` +
			`turn on "Allow to generate HAR with sensitive data" and export it with that data, or use "Copy as cURL"`)
	}
	for _, d := range jar.drafts() {
		if err := l.add(d); err != nil {
			return err
		}
	}
	return nil
}

// harMessages returns the requests and responses, oldest first. A HAR need not list them in that order.
func harMessages(list json.RawMessage, now time.Time) ([]harMessage, error) {
	entries, err := elements(list, maxRequests)
	if err != nil {
		return nil, invalid(`the HAR's "entries" is not a list; export it again`)
	}
	if len(entries) > maxRequests {
		return nil, tooMany("requests", maxRequests)
	}
	var messages []harMessage
	for i, raw := range entries {
		var entry struct {
			StartedDateTime   string
			Time              float64
			Timings           struct{ Receive float64 }
			Request, Response harMessage
		}
		place := "entry " + strconv.Itoa(i+1)
		if json.Unmarshal(raw, &entry) != nil {
			return nil, invalid("%s of the HAR is not a request with a response; export it again", place)
		}
		from, urlPath, ok := splitURL(entry.Request.URL)
		if !ok {
			continue // such as a data: URL, which has no cookies
		}
		sent, answered := now, now
		if entry.StartedDateTime != "" {
			if sent, err = parseDate(strings.ToUpper(entry.StartedDateTime)); err != nil {
				return nil, invalid("%s of the HAR has a startedDateTime that is not like 2030-02-01T12:00:00Z", place)
			}
			// A browser stores cookies when the headers arrive, which is before it receives the body.
			untilHeaders := max(entry.Time-max(entry.Timings.Receive, 0), 0)
			answered = sent.Add(time.Duration(untilHeaders * float64(time.Millisecond)))
		}
		entry.Request.at, entry.Response.at = sent, answered
		entry.Response.isResponse = true
		for _, message := range []harMessage{entry.Request, entry.Response} {
			message.place, message.from, message.path = place, from, urlPath
			messages = append(messages, message)
		}
	}
	slices.SortStableFunc(messages, func(a, b harMessage) int { return a.at.Compare(b.at) })
	return messages, nil
}

// drafts returns a message's cookies. It prefers the headers to the HAR's list, whose values some browsers decode.
// Chrome's list for a request is the exception: it gives the attributes that a Cookie header lacks.
func (m harMessage) drafts() []draft {
	listed := m.listedDrafts()
	drafts := listed
	if m.isResponse || len(listed) == 0 || listed[0].domain == "" {
		if inHeaders := m.headerDrafts(); len(inHeaders) > 0 {
			drafts = inHeaders
		}
	}
	for i := range drafts {
		d := &drafts[i]
		d.site = site{domain: d.domain, url: m.from.String()}
		if !m.isResponse {
			d.httpOnlyUnknown = d.httpOnly == ""
			continue
		}
		d.isSetCookie, d.setBy = true, m.from.host
		if !strings.HasPrefix(d.path, "/") && m.path != "" {
			d.path = path.Dir(m.path) // as a browser does
		}
	}
	return drafts
}

func (m harMessage) listedDrafts() []draft {
	list, _ := elements(m.Cookies, maxHARCookies) // without a list, the headers are read
	var drafts []draft
	for _, raw := range list {
		d := jsonDraft(raw)
		// A response's list repeats Set-Cookie's Domain, which needs no dot to cover subdomains.
		if m.isResponse && d.domain != "" && d.domain != m.from.host {
			d.hostOnly = "false"
		}
		drafts = append(drafts, d)
	}
	return drafts
}

func (m harMessage) headerDrafts() []draft {
	list, _ := elements(m.Headers, maxHeaders) // without headers, the list of cookies is read
	var drafts []draft
	for _, raw := range list {
		var header struct{ Name, Value string }
		if json.Unmarshal(raw, &header) != nil {
			continue
		}
		separator, read := ";", pairDraft
		wanted := "cookie"
		if m.isResponse {
			// Firefox joins a response's Set-Cookie headers with line breaks.
			wanted, separator = "set-cookie", "\n"
			read = func(text string) draft { return setCookieDraft(text, m.at) }
		}
		if !strings.EqualFold(header.Name, wanted) {
			continue
		}
		for text := range strings.SplitSeq(header.Value, separator) {
			if strings.TrimSpace(text) != "" && len(drafts) <= maxHARCookies {
				drafts = append(drafts, read(text))
			}
		}
	}
	return drafts
}
