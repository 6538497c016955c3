package web

import (
	"context"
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
	// guestListens ends when the guest closes its connection, or even half of it. A held write is denied then.
	guestListens context.Context
	// secrets masks everything but the sealed cookies, whose masks are in visit.
	secrets mask.Set
	sealed  bool
	visit   *jar.Visit
	asked   *span
	// releaseDecoders give back the slots of the large decoders that it has acquired.
	releaseDecoders []func()
	// broken is set if the reply's body has ended early.
	broken bool
}

func (s *session) forward(guestListens context.Context, w http.ResponseWriter, r *http.Request, secrets mask.Set) {
	e := &exchange{session: s, in: r, guestListens: guestListens, secrets: secrets, sealed: s.Jar() != nil}
	limitUpgrades(r.Header, e.searched())
	_ = http.NewResponseController(w).EnableFullDuplex() // this fails only on HTTP/2, which is always full duplex
	proxy := &httputil.ReverseProxy{
		Rewrite:       s.rewrite,
		Transport:     e,
		FlushInterval: flushDelay,
		ErrorLog:      discardLog,
		ErrorHandler:  s.explain,
		BufferPool:    &copyBuffers,
	}
	proxy.ModifyResponse = func(reply *http.Response) error {
		if s.Proxy != nil && reply.StatusCode == http.StatusProxyAuthRequired {
			return failure("the proxy refused its user name and password")
		}
		if reply.ContentLength == 0 {
			proxy.FlushInterval = 0 // gRPC needs the headers of an error to end their stream
		}
		// Otherwise the server would guess these headers where the site has left them out.
		w.Header()["Content-Type"], w.Header()["Date"] = nil, nil
		reply.Header.Del(errorHeader)
		if err := e.search(reply); err != nil {
			return err
		}
		if reply.StatusCode != http.StatusSwitchingProtocols {
			reply.Body = watchedBody{reply.Body, e.noteBrokenBody}
		}
		return nil
	}
	defer e.finish(w)
	proxy.ServeHTTP(w, r)
}

// finish ends an exchange. It also runs when the proxy aborts the reply, which the proxy does by a panic.
func (e *exchange) finish(w http.ResponseWriter) {
	for _, release := range e.releaseDecoders {
		release()
	}
	if e.broken {
		// A browser shows as much of a page as has come.
		_ = http.NewResponseController(w).Flush() // the guest may have gone
	}
}

// send makes a request to the site. A reply without a status line is all body, where a new sealed
// cookie would go unread, so a sealed site may not send such a reply.
func (s *session) send(out *http.Request, sealed bool) (*http.Response, error) {
	return httpwire.RoundTrip(s.transport, out, httpwire.Options{WholeURL: s.Proxy != nil, Headerless: !sealed})
}

// admitDecoder acquires a slot for a large decoder, which is held until the exchange ends.
func (e *exchange) admitDecoder() bool {
	release, ok := e.AcquireDecoder()
	if ok {
		e.releaseDecoders = append(e.releaseDecoders, release)
	}
	return ok
}

// searched reports whether the reply is searched for secrets.
// A sealed site's always is, even while its jar is empty, since any reply may set a value and repeat it.
func (e *exchange) searched() bool { return e.sealed || !e.secrets.Empty() }

func (e *exchange) masks() mask.Set {
	if e.visit == nil {
		return e.secrets
	}
	return e.secrets.And(e.visit.Masks())
}

// RoundTrip sends a request. Only here is the request as the site will get it, which is what write rules and cookies
// must be matched against.
func (e *exchange) RoundTrip(out *http.Request) (*http.Response, error) {
	// This context lacks the hook that would pass informational replies on, unmasked.
	out = out.WithContext(e.in.Context())
	if e.Writes != nil {
		// The rules come first, so that a write which waits for a person does not hold the jar's lock.
		return e.sendIfAdmitted(out)
	}
	return e.sendWithCookies(out)
}

// sendWithCookies adds the sealed cookies, if the site has any, and sends a request.
func (e *exchange) sendWithCookies(out *http.Request) (_ *http.Response, err error) {
	if e.sealed {
		e.visit, err = e.beginVisit(out, !e.IsNamedBy(e.in.Host))
		if err != nil {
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
		reply.Body = trailerMasker{reply.Body, func() {
			if e.sealed && len(reply.Trailer) > 0 {
				e.storeCookies(e.visit, reply.Trailer)
			}
			hideInHeader(e.masks(), reply.Trailer)
		}}
	}
	return nil
}

// trailerMasker is a body whose Close masks the trailer. The proxy closes a body before it passes the trailer on.
type trailerMasker struct {
	io.ReadCloser
	search func()
}

func (b trailerMasker) Close() error {
	defer b.search()
	return b.ReadCloser.Close()
}
