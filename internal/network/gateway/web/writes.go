package web

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"

	"cubby/internal/network/gateway/mask"
)

// WriteGate applies a sandbox's write rules. Its methods return when a write may be sent, which can take as long as a
// person needs. They give up once ctx ends. An error is a WriteRefusal, or else the guest has gone.
type WriteGate interface {
	// Admit judges a request that is as its site will get it. It reads the body, and replaces it with what it judged.
	// Secrets are kept out of what it shows and records. It returns nil for a read.
	Admit(ctx context.Context, out *http.Request, secrets mask.Set) (Pass, error)
	// AdmitStream judges a connection that the gateway cannot read. It is misnamed if it may be for another host.
	AdmitStream(ctx context.Context, host string, port int, misnamed bool) (Pass, error)
}

// Pass lets one write through.
type Pass interface {
	// Done must be called once, with the site's status, or with 0 if there is none.
	Done(status int)
	// StillAllowed reports whether the current rules let a WebSocket or another stream stay open.
	StillAllowed() bool
}

// WriteRefusal is the answer to a write that is not sent. The guest is told the reason.
type WriteRefusal struct {
	Status int
	Reason string
}

func (r WriteRefusal) Error() string { return r.Reason }

// sendIfAdmitted sends a request once the site's WriteGate has let it through.
func (e *exchange) sendIfAdmitted(out *http.Request) (*http.Response, error) {
	waiting, stop := context.WithCancel(out.Context())
	defer stop()
	defer context.AfterFunc(e.guestListens, stop)()
	pass, err := e.Writes.Admit(waiting, out, e.secrets)
	if err != nil {
		return nil, err
	}
	if pass == nil {
		return e.sendWithCookies(out)
	}
	status := 0
	defer func() { pass.Done(status) }()
	if out.Header.Get("Upgrade") != "" && !e.Keep(pass) {
		return nil, failure("the write rules have just changed")
	}
	out = sentOnce(out)
	reply, err := e.sendWithCookies(out)
	if err == nil {
		status = reply.StatusCode
		return reply, nil
	}
	// If the gateway hung up too, the guest's browser would send the write again.
	if _, isExplained := reasonIn(err); !isExplained && wasSent(out) {
		return nil, errNotRepeated
	}
	return nil, err
}

// sentKey is the context key of a flag that is set once a part of a write has gone to its site.
type sentKey struct{}

// sentOnce returns a request that the transport does not repeat. It would repeat a GET, or a request with an
// Idempotency-Key, if the site closed the connection without a reply.
func sentOnce(out *http.Request) *http.Request {
	sent := new(atomic.Bool)
	trace := &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }}
	return out.WithContext(httptrace.WithClientTrace(context.WithValue(out.Context(), sentKey{}, sent), trace))
}

const errNotRepeated = failure("the site hung up without an answer, and may have made the change; " +
	"Cubby does not send a write twice")

// proxyFor is the transport's Proxy. The transport calls it before each attempt, so it is where a repeat is stopped.
func (s *session) proxyFor(out *http.Request) (*url.URL, error) {
	if wasSent(out) {
		return nil, errNotRepeated
	}
	return s.Proxy, nil
}

func wasSent(out *http.Request) bool {
	sent, isWrite := out.Context().Value(sentKey{}).(*atomic.Bool)
	return isWrite && sent.Load()
}

// refuseWrite lets a page of another origin read the refusal too. It would otherwise see only a network error.
func (s *session) refuseWrite(w http.ResponseWriter, r *http.Request, refused WriteRefusal) {
	if origin := r.Header.Get("Origin"); origin != "" {
		w.Header().Set("Access-Control-Allow-Origin", origin)
		w.Header().Set("Access-Control-Allow-Credentials", "true")
		w.Header().Set("Access-Control-Expose-Headers", errorHeader)
	}
	w.Header().Set("Cache-Control", "no-store")
	s.refuse(w, refused.Status, refused.Reason)
}
