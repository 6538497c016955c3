package web

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"cubby/internal/network/gateway/httpwire"
)

// errorHeader has the reason in each reply that the gateway makes itself. It is taken out of a site's replies.
const errorHeader = "Cubby-Gateway-Error"

// refusal logs a reply that the gateway makes itself, and returns the reply's header and body.
func (s *session) refusal(status int, reason string) (http.Header, string) {
	reason = strings.Map(printable, reason) // it may quote a name in a certificate
	// The entry is for a connection that was allowed. A host that the policy refuses has an entry of its own.
	s.Note(true, fmt.Sprintf("Cubby's gateway answered %d: %s", status, reason))
	header := http.Header{
		errorHeader:              {reason},
		"Content-Type":           {"text/plain; charset=utf-8"},
		"X-Content-Type-Options": {"nosniff"},
	}
	return header, "Cubby's gateway: " + reason + "\n"
}

func printable(r rune) rune {
	if r < ' ' || r > '~' {
		return '?'
	}
	return r
}

func (s *session) refuse(w http.ResponseWriter, status int, reason string) {
	header, body := s.refusal(status, reason)
	for name, values := range header {
		w.Header()[name] = values
	}
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body) // the guest may have gone
}

// refuseUnparsed returns the whole HTTP/1 reply to a request that never reached the handler.
func (s *session) refuseUnparsed(refusal httpwire.Refusal) []byte {
	header, body := s.refusal(refusal.Status, refusal.Reason)
	reply := http.Response{
		StatusCode: refusal.Status, ProtoMajor: 1, ProtoMinor: 1, Header: header, Close: true,
		ContentLength: int64(len(body)), Body: io.NopCloser(strings.NewReader(body)),
	}
	var text bytes.Buffer
	_ = reply.Write(&text) // writing to a buffer cannot fail
	return text.Bytes()
}

// reasonIn returns an error's text, if the gateway worded it. Other errors can quote the site, and so a secret.
func reasonIn(err error) (reason string, ok bool) {
	if known, ok := errors.AsType[failure](err); ok {
		return string(known), true
	}
	bad, ok := errors.AsType[httpwire.BadReply](err)
	return string(bad), ok
}

// explain answers a failed request with the reason, if the gateway worded it. Otherwise the site has hung up, and so
// does explain, so that the guest retries as it would without a gateway.
func (s *session) explain(w http.ResponseWriter, r *http.Request, err error) {
	if refused, ok := errors.AsType[WriteRefusal](err); ok {
		s.refuseWrite(w, r, refused)
		return
	}
	if reason, ok := reasonIn(err); ok {
		s.refuse(w, http.StatusBadGateway, reason)
		return
	}
	if r.Context().Err() == nil {
		s.Note(true, "a request failed: the site hung up, or broke the protocol")
	}
	panic(http.ErrAbortHandler)
}

// watchedBody is a reply's body that calls failed if it breaks off.
type watchedBody struct {
	io.ReadCloser
	failed func(error)
}

func (b watchedBody) Read(p []byte) (int, error) {
	size, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		b.failed(err)
	}
	return size, err
}

// noteBrokenBody logs why a reply ends early. Its headers have gone out, so the guest cannot be told.
func (e *exchange) noteBrokenBody(err error) {
	e.broken = true
	if reason, ok := reasonIn(err); ok {
		e.Note(true, "Cubby's gateway cut a reply short: "+reason)
	} else if e.in.Context().Err() == nil {
		e.Note(true, "a reply ended early: the site hung up, or broke the protocol")
	}
}
