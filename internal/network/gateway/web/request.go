package web

import (
	"context"
	"encoding/base64"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"time"

	"cubby/internal/network/gateway/httpwire"
	"cubby/internal/network/gateway/mask"
)

// flushDelay lets a short reply of known length go out in one packet. Any other is flushed at each write.
const flushDelay = 5 * time.Millisecond

func (s *session) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !s.beginWork() {
		panic(http.ErrAbortHandler)
	}
	defer s.work.Done()
	path, refusal := httpwire.PathOf(r)
	if refusal != nil {
		s.refuse(w, refusal.Status, refusal.Reason)
		return
	}
	done, err := s.Admit(r.Host)
	if err != nil {
		s.refuse(w, http.StatusForbidden, err.Error())
		return
	}
	defer done()
	if r.Method == http.MethodConnect {
		s.refuse(w, http.StatusMethodNotAllowed, "CONNECT is not carried")
		return
	}
	ctx, cancel := s.contextFor(r)
	defer cancel()
	s.noteStandInsOutsideHeaders(r)
	guestListens := r.Context()
	r = r.Clone(ctx)
	r.URL.Opaque = path
	hidden, err := s.addSecrets(r.Header)
	if err != nil {
		s.refuse(w, http.StatusRequestHeaderFieldsTooLarge, err.Error())
		return
	}
	hidden = append(hidden, s.addBasicLogin(r)...)
	if user := s.proxyLogin(); user != "" {
		hidden = append(hidden, user)
	}
	if !r.ProtoAtLeast(1, 1) {
		defer s.resetIfAborted()
	}
	s.forward(guestListens, w, r, mask.New(hidden...))
}

// resetIfAborted resets the connection after an aborted reply. In HTTP/1.0 a clean close marks the body's end,
// so a part of a body would pass for the whole.
func (s *session) resetIfAborted() {
	if cause := recover(); cause != nil {
		s.Reset()
		panic(cause)
	}
}

// contextFor returns a context that ends with the session or the request. Go's server takes a half-close
// for the request's end, but a guest that has finished sending plain HTTP/1 may still be waiting for the reply.
func (s *session) contextFor(r *http.Request) (context.Context, func()) {
	parent := r.Context()
	if s.tls == nil && r.ProtoMajor == 1 {
		parent = context.WithoutCancel(parent)
	}
	ctx, cancel := context.WithCancel(parent)
	unwatch := context.AfterFunc(s.ctx, cancel)
	return ctx, func() {
		unwatch()
		cancel()
	}
}

func (s *session) proxyLogin() string {
	if s.Proxy == nil || s.Proxy.User == nil {
		return ""
	}
	password, _ := s.Proxy.User.Password()
	return base64.StdEncoding.EncodeToString([]byte(s.Proxy.User.Username() + ":" + password))
}

// rewrite addresses a request to the site, and puts back what a reverse proxy would take out.
func (s *session) rewrite(r *httputil.ProxyRequest) {
	to := r.Out.URL
	to.Scheme = "http"
	to.Host = net.JoinHostPort(s.Host, s.Port)
	to.User = nil
	to.RawQuery = r.In.URL.RawQuery
	if s.tls != nil {
		to.Scheme = "https"
	}
	if s.Proxy != nil {
		r.Out.Host = strings.TrimSuffix(to.Host, ":80") // the proxy routes by this
	}
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, given := r.In.Header[name]; given {
			r.Out.Header[name] = values
		}
	}
	r.Out.Close = r.In.Close
}

// limitUpgrades declines a protocol in which the guest could name another host, or which could not be masked.
func limitUpgrades(header http.Header, masked bool) {
	asked := strings.ToLower(header.Get("Upgrade"))
	carriesHTTP := strings.Contains(asked, "h2") || strings.Contains(asked, "http") || strings.Contains(asked, "tls")
	if asked != "websocket" && (masked || carriesHTTP) {
		header.Del("Upgrade")
	}
}

const copyBufferSize = 32 << 10

var copyBuffers = bufferPool{sync.Pool{New: func() any { return new([copyBufferSize]byte) }}}

type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) Get() []byte       { return p.pool.Get().(*[copyBufferSize]byte)[:] }
func (p *bufferPool) Put(buffer []byte) { p.pool.Put((*[copyBufferSize]byte)(buffer)) }
