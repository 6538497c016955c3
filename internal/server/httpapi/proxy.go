package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"

	"cubby/internal/core"
	"cubby/internal/host/supervisor"
	"cubby/internal/server/auth"
)

const (
	proxyPrefix = "/proxy/"
	// proxyPattern stands for a proxied request in logs and metrics, since its path holds a token.
	proxyPattern = proxyPrefix + "{id}/{port}/{token}/"
	// guestCookie starts the names of a guest's cookies while the caller has them.
	// A browser sends along all that it has for the server's host, and the others are not the guest's to see or replace.
	guestCookie = "sandbox-"
	// guestPolicy gives a guest's pages an origin of their own, apart from the server's and each other's.
	guestPolicy = "sandbox allow-scripts allow-forms allow-modals allow-popups allow-downloads"
)

// originWideHeaders would let a guest speak for all of the server's origin.
var originWideHeaders = []string{
	"Alt-Svc", "Clear-Site-Data", "Nel", "Report-To", "Service-Worker-Allowed", "Set-Login",
	"Strict-Transport-Security",
}

// proxied is what a proxy URL's path says.
type proxied struct {
	claim auth.Claim
	port  uint16
	// root is the part that leads to the port, and rest what the port gets. Both are still escaped.
	root, rest string
}

func parseProxied(escapedPath string) (p proxied, ok bool) {
	parts := strings.SplitN(strings.TrimPrefix(escapedPath, proxyPrefix), "/", 4)
	if len(parts) < 3 || !strings.HasPrefix(escapedPath, proxyPrefix) {
		return p, false
	}
	port, err := strconv.ParseUint(parts[1], 10, 16)
	p.port = uint16(port)
	p.root = proxyPrefix + strings.Join(parts[:3], "/")
	p.claim = auth.Claim{Token: parts[2], SandboxID: parts[0], Scope: auth.ScopeOfPort(p.port)}
	p.rest = escapedPath[len(p.root):]
	return p, err == nil
}

// portProxy passes HTTP requests to a sandbox's ports.
type portProxy struct {
	router    Router
	tokens    *auth.Tokens
	keys      *auth.Keys
	connector connector
}

// serveProxy comes before the router, which would tidy the path, and before all that is done for JSON.
func (pp portProxy) serveProxy(e *exchange, r *http.Request) (err error) {
	p, ok := parseProxied(r.URL.EscapedPath())
	if !ok {
		return core.Errorf(core.CodeNotFound,
			"this is not a whole proxy_url; get one from GET /v1/sandboxes/{id}/ports/{port}")
	}
	if forwarded, err := forward(pp.router, r, tokenTarget(p.claim.SandboxID)); forwarded || err != nil {
		return err
	}
	e.key, err = pp.tokens.Verify(r.Context(), p.claim)
	if err != nil {
		return err
	}
	e.claim = &p.claim
	e.sandboxID = p.claim.SandboxID
	if r.Method == http.MethodOptions && r.Header.Get("Origin") == "null" {
		answerPreflight(e, r)
		return nil
	}
	if err := pp.hideAPIKey(r); err != nil {
		return err
	}
	return pp.connector.connect(r.Context(), p.claim.SandboxID, func(session *supervisor.Session) (failure error) {
		transport := &http.Transport{
			DialContext:       func(context.Context, string, string) (net.Conn, error) { return dialPort(session, p.port) },
			DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: 256 << 10,
		}
		(&httputil.ReverseProxy{
			Transport: transport, FlushInterval: -1, Rewrite: p.rewrite, ModifyResponse: p.confine,
			ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) { failure = p.explain(err) },
		}).ServeHTTP(e, r.WithContext(session.Context))
		return failure
	})
}

// hideAPIKey keeps an API key from the guest, since some clients send their key with every request.
// Any other credential is for the guest's own server, and stays.
func (pp portProxy) hideAPIKey(r *http.Request) error {
	for _, value := range r.Header.Values("Authorization") {
		_, secret, _ := strings.Cut(value, " ")
		if _, err := pp.keys.Authenticate(r.Context(), secret); !errors.Is(err, auth.ErrUnknownKey) {
			r.Header.Del("Authorization")
			return err
		}
	}
	return nil
}

// answerPreflight lets a guest's page, whose origin is null, call its own server. The token is what guards that.
func answerPreflight(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Access-Control-Allow-Origin", "null")
	w.Header().Set("Access-Control-Allow-Methods", r.Header.Get("Access-Control-Request-Method"))
	w.Header().Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	w.WriteHeader(http.StatusNoContent)
}

func (p proxied) authority() string { return fmt.Sprint("localhost:", p.port) }

func (p proxied) rewrite(r *httputil.ProxyRequest) {
	escaped := "/" + strings.TrimPrefix(p.rest, "/")
	path, _ := url.PathUnescape(escaped) // net/http has escaped it
	r.Out.URL = &url.URL{Scheme: "http", Host: p.authority(), Path: path, RawPath: escaped, RawQuery: r.In.URL.RawQuery}
	r.Out.Host = ""
	r.Out.Header.Del("Referer")
	r.Out.Header.Del("Cookie")
	for _, cookie := range r.In.Cookies() {
		if name, ok := strings.CutPrefix(cookie.Name, guestCookie); ok {
			r.Out.AddCookie(&http.Cookie{Name: name, Value: cookie.Value, Quoted: cookie.Quoted})
		}
	}
}

// confine keeps a guest's reply within its proxy URL.
func (p proxied) confine(response *http.Response) error {
	header, cookies := response.Header, response.Cookies()
	for _, name := range append(originWideHeaders, "Set-Cookie") {
		header.Del(name)
	}
	for _, cookie := range cookies {
		cookie.Name, cookie.Domain, cookie.Path = guestCookie+cookie.Name, "", p.root+"/"+strings.TrimPrefix(cookie.Path, "/")
		header.Add("Set-Cookie", cookie.String())
	}
	if to, err := url.Parse(header.Get("Location")); err == nil && p.isOwnLocation(to) {
		// Dots are resolved here, or they could climb out of the root. A browser takes escaped ones too.
		to.RawPath = strings.NewReplacer("%2e", ".", "%2E", ".").Replace(to.EscapedPath())
		to.Scheme, to.User, to.Host = "", nil, ""
		to = (&url.URL{Path: "/"}).ResolveReference(to)
		header.Set("Location", p.root+to.String())
	}
	header.Add("Content-Security-Policy", guestPolicy)
	header.Set("Referrer-Policy", "no-referrer")
	if response.Request.Header.Get("Origin") == "null" {
		header.Set("Access-Control-Allow-Origin", "null")
	}
	return nil
}

// isOwnLocation reports whether a redirect names an absolute path on the guest's own server.
func (p proxied) isOwnLocation(to *url.URL) bool {
	return to.Host == p.authority() || (to.Host == "" && strings.HasPrefix(cmp.Or(to.RawPath, to.Path), "/"))
}

func (p proxied) explain(err error) error {
	if known, ok := errors.AsType[*core.Error](err); ok {
		return known
	}
	return core.Errorf(core.CodeGuestFailed,
		"port %d of the sandbox gave no HTTP reply; for another protocol, or TLS, use: cubby sandbox forward",
		p.port)
}
