package httpwire

import (
	"net/http"
	"strings"
)

// ServerMaxHeaderBytes is the bound for a server behind GuestHTTP1 or GuestHTTP2. They hold requests
// to MaxHeadBytes, and escaping can make a target three times as long.
const ServerMaxHeaderBytes = 3 * MaxHeadBytes

// Refusal is the answer to a request that cannot be passed on. Its reason never quotes the request.
type Refusal struct {
	Status int
	Reason string
}

var (
	tooLarge  = Refusal{http.StatusRequestHeaderFieldsTooLarge, "the request's URL and headers are over 256 KiB"}
	malformed = Refusal{http.StatusBadRequest, "the request's first line or one of its headers is malformed"}
)

// These targets stand for a request that was refused. No guest can send them, since a guest's % is escaped.
const (
	tooLargeTarget  = "/%00too-large"
	malformedTarget = "/%00malformed"
)

// escapeTarget escapes each % before the query, since net/http refuses a path with a % that starts no escape.
func escapeTarget(target string) string {
	path, _, _ := strings.Cut(target, "?")
	return strings.ReplaceAll(path, "%", "%25") + target[len(path):]
}

// PathOf returns the path of a request that came through GuestHTTP1 or GuestHTTP2, as the guest wrote it.
// If it returns a refusal, the handler must answer with the refusal.
func PathOf(r *http.Request) (path string, refusal *Refusal) {
	switch {
	case r.RequestURI == tooLargeTarget:
		return "", &tooLarge
	case r.RequestURI == malformedTarget:
		return "", &malformed
	case strings.Contains(r.RequestURI, " "): // HTTP/2 can carry a space, which would end the target in HTTP/1
		return "", &malformed
	}
	path, _, _ = strings.Cut(r.RequestURI, "?")
	if r.URL.Scheme != "" { // a whole URL
		_, afterScheme, _ := strings.Cut(path, "//")
		_, afterHost, _ := strings.Cut(afterScheme, "/")
		path = "/" + afterHost
	}
	return strings.ReplaceAll(path, "%25", "%"), nil
}
