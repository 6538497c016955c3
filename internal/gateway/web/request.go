package web

import (
	"context"
	"encoding/base64"
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"time"

	"cubby/internal/gateway/mask"
)

// halfCloseGrace is how long a reply is still waited for by a guest that has finished sending. It may have gone for good.
const halfCloseGrace = 30 * time.Second

func (s *session) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !s.enter() {
		panic(http.ErrAbortHandler)
	}
	defer s.work.Done()
	done, err := s.Admit(r.Host)
	if err != nil {
		refuse(w, http.StatusForbidden, err.Error())
		return
	}
	defer done()
	if r.Method == http.MethodConnect {
		refuse(w, http.StatusMethodNotAllowed, "CONNECT is not carried")
		return
	}
	ctx, cancel := s.contextFor(r)
	defer cancel()
	r = r.Clone(ctx)
	hidden, err := s.addSecrets(r.Header)
	if err != nil {
		refuse(w, http.StatusRequestHeaderFieldsTooLarge, err.Error())
		return
	}
	if user := s.proxyLogin(); user != "" {
		hidden = append(hidden, user)
	}
	masks := mask.New(hidden...)
	limitUpgrades(r.Header, !masks.Empty())
	if !masks.Empty() {
		askForReadable(r.Header)
	}
	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/2 always is
	(&httputil.ReverseProxy{
		Rewrite: s.rewrite, FlushInterval: -1, ErrorLog: unlogged, ErrorHandler: explain, BufferPool: &copyBuffers,
		// This context lacks the hook that would pass informational replies on, unmasked.
		Transport: roundTripper(func(out *http.Request) (*http.Response, error) { return s.transport.RoundTrip(out.WithContext(ctx)) }),
		ModifyResponse: func(reply *http.Response) error {
			if s.Proxy != nil && reply.StatusCode == http.StatusProxyAuthRequired {
				return failure("the proxy refused its user name and password")
			}
			// Or else the server would guess these where the site has left them out.
			w.Header()["Content-Type"], w.Header()["Date"] = nil, nil
			return hide(masks, reply)
		},
	}).ServeHTTP(w, r)
}

// contextFor ends with the session or the request. Go's server takes a half-close for the latter.
func (s *session) contextFor(r *http.Request) (context.Context, func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
	unwatchSession := context.AfterFunc(s.ctx, cancel)
	unwatchRequest := context.AfterFunc(r.Context(), func() {
		if s.tls == nil && r.ProtoMajor == 1 {
			select {
			case <-ctx.Done():
			case <-time.After(halfCloseGrace):
			}
		}
		cancel()
	})
	return ctx, func() { unwatchSession(); unwatchRequest(); cancel() }
}

func (s *session) proxyLogin() string {
	if s.Proxy == nil || s.Proxy.User == nil {
		return ""
	}
	password, _ := s.Proxy.User.Password()
	return base64.StdEncoding.EncodeToString([]byte(s.Proxy.User.Username() + ":" + password))
}

// rewrite leads a request to the site, and puts back what a reverse proxy would take out.
func (s *session) rewrite(r *httputil.ProxyRequest) {
	to := r.Out.URL
	to.Scheme, to.Host, to.User, to.Opaque, to.RawQuery = "http", net.JoinHostPort(s.Host, s.Port), nil, "", r.In.URL.RawQuery
	if s.tls != nil {
		to.Scheme = "https"
	}
	path, _, _ := strings.Cut(r.In.RequestURI, "?")
	if s.Proxy != nil {
		r.Out.Host = strings.TrimSuffix(to.Host, ":80") // the proxy goes by this
	} else if strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "//") {
		to.Opaque = path // as it was escaped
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
	if asked != "websocket" && (masked || strings.Contains(asked, "h2") || strings.Contains(asked, "http") || strings.Contains(asked, "tls")) {
		header.Del("Upgrade")
	}
}

func explain(w http.ResponseWriter, _ *http.Request, err error) {
	known, ok := errors.AsType[failure](err)
	if !ok {
		known = "the site hung up, or its answer was not HTTP"
	}
	refuse(w, http.StatusBadGateway, string(known))
}

func refuse(w http.ResponseWriter, status int, reason string) {
	http.Error(w, "Cubby's gateway: "+reason, status)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

const copyBufferSize = 32 << 10

var copyBuffers = bufferPool{sync.Pool{New: func() any { return new([copyBufferSize]byte) }}}

type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) Get() []byte       { return p.pool.Get().(*[copyBufferSize]byte)[:] }
func (p *bufferPool) Put(buffer []byte) { p.pool.Put((*[copyBufferSize]byte)(buffer)) }
