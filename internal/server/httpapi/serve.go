package httpapi

import (
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/host/records"
	"cubby/internal/server/auth"
	"cubby/internal/server/idempotency"
)

// server takes each request through authentication, routing and idempotency to its handler.
type server struct {
	*routeTable
	// front has the pages, and the routes that only the pages use.
	front       *http.ServeMux
	budgets     budgets
	observe     func(route string, status int, elapsed time.Duration)
	logger      *slog.Logger
	router      Router
	connections *auth.Connections
	calls       *idempotency.Journal
	tokens      *auth.Tokens
	keys        *auth.Keys
	sessions    *auth.Sessions
	proxy       portProxy
	records     *records.Service
}

// ServeHTTP passes a request to the pages, to the proxy into a sandbox, or to the API, and logs the request.
func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e := &exchange{ResponseWriter: w, origin: originOf(r)}
	defer e.linger()
	r = r.WithContext(context.WithValue(r.Context(), exchangeKey{}, e))
	var pattern string
	start := time.Now()
	defer func() { s.logRequest(e, r, pattern, time.Since(start)) }()
	var err error
	switch {
	case isFront(r.URL.Path):
		_, pattern = s.front.Handler(r)
		s.front.ServeHTTP(e, r)
	case strings.HasPrefix(r.URL.Path, proxyPrefix):
		pattern = proxyPattern
		err = s.proxy.serveProxy(e, r)
	default:
		matched := s.match(r)
		pattern = matched.pattern
		e.sandboxID = r.PathValue("id")
		err = s.serveRoute(e, r, matched)
	}
	if err != nil {
		s.errors.writeError(e, r, err)
	}
}

// logRequest logs the route and not the URL, whose query may hold a command or a token.
func (s *server) logRequest(e *exchange, r *http.Request, pattern string, elapsed time.Duration) {
	const maxLoggedID = 64
	s.observe(pattern, e.status, elapsed)
	level := slog.LevelDebug
	if r.Method != http.MethodGet || (e.status >= http.StatusBadRequest && !s.isPublic(r.URL.Path)) {
		level = slog.LevelInfo
	}
	sandboxID := e.sandboxID[:min(len(e.sandboxID), maxLoggedID)]
	s.logger.Log(r.Context(), level, "request", "route", pattern, "status", e.status,
		"tenant", e.key.Tenant, "key", e.key.ID, "sandbox", sandboxID, "ms", elapsed.Milliseconds())
}

// serveRoute checks the caller, and then either forwards a request of the API or runs its handler.
func (s *server) serveRoute(e *exchange, r *http.Request, matched route) error {
	if r.ContentLength != 0 {
		e.body = &requestBody{
			body: r.Body, control: http.NewResponseController(e.ResponseWriter), awaitsContinue: r.Header.Get("Expect") != "",
		}
		r.Body = e.body
	}
	// A body that is not a form is read as JSON, whatever curl or fetch called it.
	if !strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/") {
		r.Header.Set("Content-Type", "application/json")
	}
	e.Header().Set("X-Content-Type-Options", "nosniff")
	if err := s.admit(e, r, matched); err != nil {
		return err
	}
	// A console request is tracked before its body is read, so that a sign-out cuts a request that is still arriving.
	if e.session != nil {
		ctx, done, err := s.connections.TrackConsole(r.Context(), *e.session)
		if err != nil {
			return err
		}
		defer done()
		r = r.WithContext(ctx)
	}
	e.account = account{budgets: &s.budgets, tenant: e.key.Tenant}
	defer e.account.release()
	if e.body != nil {
		e.body.account = &e.account
	}
	target, err := s.targetOf(r, e.key, matched.resource)
	if err != nil {
		return err
	}
	if forwarded, err := forward(s.router, r, target); forwarded || err != nil {
		return err
	}
	if e.session != nil {
		r = consoleRequest(e, r)
	}
	if idempotencyKeyOf(r) != "" {
		return s.serveOnce(e, r, matched)
	}
	s.mux.ServeHTTP(e, r)
	return nil
}

// targetOf names what a request is about, for the router.
func (s *server) targetOf(r *http.Request, key core.Key, about resource) (fleet.Target, error) {
	target, err := about.target(r, key.Tenant)
	given := idempotencyKeyOf(r)
	if err != nil || about.hasHost || given == "" {
		return target, err
	}
	findFirstCall := func(ctx context.Context) (string, error) { return s.calls.Host(ctx, callID(key, given)) }
	return fleet.Work{Find: findFirstCall, Otherwise: target}, nil
}

// admit checks the caller's credential, that the request has a route, and that the caller may use it.
func (s *server) admit(e *exchange, r *http.Request, matched route) error {
	if !s.isPublic(r.URL.Path) {
		key, err := s.authenticate(e, r, matched.queryToken)
		if err != nil {
			return err
		}
		e.key = key
	}
	// Later steps would drop a malformed pair in silence.
	if _, err := url.ParseQuery(r.URL.RawQuery); err != nil {
		return core.Errorf(core.CodeInvalid, "the query is malformed; percent-encode its values")
	}
	if matched.pattern != "" {
		return authorize(r, e.key, matched, s.records)
	}
	var allowed []string
	methods := []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
	for _, method := range methods {
		if _, other := s.mux.Handler(&http.Request{Method: method, URL: r.URL}); other != "" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) > 0 {
		e.Header().Set("Allow", strings.Join(allowed, ", "))
		return core.Errorf(core.CodeMethodNotAllowed, "%.100q takes only %s", r.URL.Path, strings.Join(allowed, ", "))
	}
	return core.Errorf(core.CodeNotFound, "there is no route %.100q; the routes are listed in /openapi.json", r.URL.Path)
}

// queryToken says what a route takes in the query parameter "token", for clients that cannot send a header.
type queryToken int

const (
	// cdpToken is the token in a sandbox's cdp_url.
	cdpToken queryToken = iota + 1
	// apiKeyToken is an API key's secret.
	apiKeyToken
)

// authenticate returns the API key that a request acts for. It notes a token or a session in the exchange.
func (s *server) authenticate(e *exchange, r *http.Request, accepted queryToken) (core.Key, error) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	token := r.URL.Query().Get("token")
	switch {
	case accepted == cdpToken && token != "":
		e.claim = &auth.Claim{Token: token, SandboxID: r.PathValue("id"), Scope: auth.ScopeCDP}
		return s.tokens.Verify(r.Context(), *e.claim)
	case accepted == apiKeyToken && token != "":
		return s.keys.Authenticate(r.Context(), token)
	case strings.EqualFold(scheme, "Bearer"):
		return s.keys.Authenticate(r.Context(), secret)
	case auth.HasProof(r):
		session, err := s.sessions.Authenticate(r)
		if err != nil {
			return core.Key{}, err
		}
		e.session = &session
		return session.Key, nil
	}
	return core.Key{}, core.Errorf(core.CodeUnauthorized,
		"this needs an API key; send the header Authorization: Bearer KEY")
}
