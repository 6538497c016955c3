package httpwire

import (
	"cmp"
	"net/http"
	"net/http/httptrace"
	"strings"
)

// Options say how one request is sent, and which replies it takes.
type Options struct {
	// WholeURL is set if the connection leads to a proxy that takes whole URLs.
	WholeURL bool
	// Headerless allows a reply that is only a body, where Chromium does: HTTP/0.9, and Shoutcast.
	Headerless bool
}

// call is one request on a SiteConn.
type call struct {
	request *http.Request
	options Options
	// origin is what net/http will write before the request's path, and the site must not get.
	origin string
	// continued is set once net/http has been given a 100.
	continued bool

	// head and err are the outcome. They are set before net/http can read the reply.
	head head
	err  error
}

// RoundTrip sends a request whose path is in URL.Opaque, byte for byte. The transport's HTTP/1 connections must be
// SiteConns. The reply's TransferEncoding has the codings that are still on its body.
func RoundTrip(transport *http.Transport, request *http.Request, options Options) (*http.Response, error) {
	url := *request.URL
	var origin string
	// net/url reads an Opaque that starts with two slashes as a host and a path, so such a path needs a host first.
	if options.WholeURL || strings.HasPrefix(url.Opaque, "//") {
		authority := "//" + cmp.Or(request.Host, url.Host)
		url.Opaque = authority + strings.TrimPrefix(url.Opaque, "*")
		if !options.WholeURL {
			origin = url.Scheme + ":" + authority
		}
	}
	// The transport may try several connections, and the reply is from the last connection.
	var last *call
	trace := &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		last = nil
		if conn, ok := got.Conn.(*SiteConn); ok {
			last = &call{request: request, options: options, origin: origin}
			conn.unsent.Store(last)
			conn.unanswered.Store(last)
		}
	}}
	traced := request.WithContext(httptrace.WithClientTrace(request.Context(), trace))
	traced.URL = &url
	reply, err := transport.RoundTrip(traced)
	if err != nil || last == nil {
		return reply, err
	}
	if last.err != nil {
		_ = reply.Body.Close() // it is empty
		return nil, last.err
	}
	if length, stated := reply.Header["Content-Length"]; stated {
		last.head.header["Content-Length"] = length
	}
	reply.Header, reply.TransferEncoding = last.head.header, last.head.codings
	return reply, nil
}
