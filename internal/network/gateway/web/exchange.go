package web

import (
	"io"
	"net/http"
	"net/http/httputil"

	"cubby/internal/network/gateway/httpwire"
	"cubby/internal/network/gateway/jar"
	"cubby/internal/network/gateway/mask"
)

// exchange is one request on its way to the site, and what must be kept out of its reply.
type exchange struct {
	*session
	in *http.Request
	// secrets hides all but the cookies, which visit knows if the site is sealed.
	secrets mask.Set
	sealed  bool
	visit   *jar.Visit
	asked   *span
	// largeDecoders counts those that it has taken.
	largeDecoders int
	// broken is set if the reply's body has ended early.
	broken bool
}

func (s *session) forward(w http.ResponseWriter, r *http.Request, secrets mask.Set) {
	e := &exchange{session: s, in: r, secrets: secrets, sealed: s.Jar() != nil}
	limitUpgrades(r.Header, e.searched())
	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/2 always is
	proxy := &httputil.ReverseProxy{
		Rewrite: s.rewrite, Transport: e, FlushInterval: flushDelay, ErrorLog: unlogged, ErrorHandler: s.explain, BufferPool: &copyBuffers,
	}
	proxy.ModifyResponse = func(reply *http.Response) error {
		if s.Proxy != nil && reply.StatusCode == http.StatusProxyAuthRequired {
			return failure("the proxy refused its user name and password")
		}
		if reply.ContentLength == 0 {
			proxy.FlushInterval = 0 // gRPC needs the headers of an error to end their stream
		}
		// Or else the server would guess these where the site has left them out.
		w.Header()["Content-Type"], w.Header()["Date"] = nil, nil
		reply.Header.Del(errorHeader)
		err := e.search(reply)
		if err == nil && reply.StatusCode != http.StatusSwitchingProtocols {
			reply.Body = watchedBody{reply.Body, e.noteBrokenBody}
		}
		return err
	}
	defer e.finish(w)
	proxy.ServeHTTP(w, r)
}

// finish also runs when the proxy aborts the reply, which it does by a panic.
func (e *exchange) finish(w http.ResponseWriter) {
	for range e.largeDecoders {
		e.ReleaseDecoder()
	}
	if e.broken {
		// A browser shows as much of a page as has come.
		_ = http.NewResponseController(w).Flush() // the guest may have gone
	}
}

// send makes a request to the site. A reply without a status line is all body, where a new sealed
// cookie would go unread, so a sealed site may not send one.
func (s *session) send(out *http.Request, sealed bool) (*http.Response, error) {
	return httpwire.RoundTrip(s.transport, out, httpwire.Options{WholeURL: s.Proxy != nil, Headerless: !sealed})
}

// admitDecoder takes room for a large decoder, until the exchange ends.
func (e *exchange) admitDecoder() bool {
	if !e.TakeDecoder() {
		return false
	}
	e.largeDecoders++
	return true
}

// searched holds for a sealed site even while its jar is empty, since any reply may set a value and repeat it.
func (e *exchange) searched() bool { return e.sealed || !e.secrets.Empty() }

func (e *exchange) masks() mask.Set {
	if e.visit == nil {
		return e.secrets
	}
	return e.secrets.And(e.visit.Masks())
}

// RoundTrip has the request as the site will get it, which is what cookies go by.
func (e *exchange) RoundTrip(out *http.Request) (_ *http.Response, err error) {
	// This context lacks the hook that would pass informational replies on, unmasked.
	out = out.WithContext(e.in.Context())
	if e.sealed {
		if e.visit, err = e.beginVisit(out, !e.IsNamedBy(e.in.Host)); err != nil {
			return nil, err
		}
	}
	// Sealed or not: a browser keeps its markers after a site has left the jar.
	jar.StripMarkers(out.Header)
	if e.searched() {
		e.asked = widenRange(out.Header, int64(e.masks().Longest()))
		askForReadable(out.Header)
	}
	if e.sealed {
		return e.sendSealed(out, e.visit)
	}
	return e.send(out, false)
}

func (e *exchange) search(reply *http.Response) error {
	if masks := e.masks(); !masks.Empty() {
		if err := hide(masks, reply, e.admitDecoder); err != nil {
			return err
		}
		if err := e.asked.narrow(reply); err != nil {
			return err
		}
	}
	if e.searched() && reply.StatusCode != http.StatusSwitchingProtocols {
		reply.Body = thenTrailer{reply.Body, func() {
			if e.sealed && len(reply.Trailer) > 0 {
				e.take(e.visit, reply.Trailer)
			}
			hideInHeader(e.masks(), reply.Trailer)
		}}
	}
	return nil
}

// thenTrailer is a body that has its trailer searched when it is closed, which is before that is passed on.
type thenTrailer struct {
	io.ReadCloser
	search func()
}

func (b thenTrailer) Close() error {
	defer b.search()
	return b.ReadCloser.Close()
}
