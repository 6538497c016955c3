package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"cubby/internal/core"
	"cubby/internal/storage/store"
)

const (
	// bodyIdleLimit and replyIdleLimit bound a stall, and not a slow transfer.
	bodyIdleLimit  = 2 * time.Minute
	replyIdleLimit = 10 * time.Minute
	// drainLimit is how long a refused body is still read. Many clients read no
	// reply until they have sent it all, and would see a reset in place of the cause.
	drainLimit = 2 * time.Second
)

// public are the paths that need no key.
var public = map[string]bool{"/healthz": true, "/readyz": true}

// exchange is one request with its reply.
type exchange struct {
	http.ResponseWriter
	body    *patientBody
	key     core.Key
	account account
	status  int
	// origin is the server's, as the caller has reached it.
	origin string
	// claim is set if the caller has brought a sandbox's token, and not the key itself.
	claim *claim
	// session is the secret of the console's session, if the caller has brought that.
	session string
	// begun is set once work in a guest may have changed something; made has the sandboxes that the call created.
	begun bool
	made  []string
}

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *exchange {
	e, _ := ctx.Value(exchangeKey{}).(*exchange) // ServeHTTP always sets it
	return e
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	e := &exchange{ResponseWriter: w, origin: originOf(r)}
	defer e.linger()
	r = r.WithContext(context.WithValue(r.Context(), exchangeKey{}, e))
	pattern := proxyPattern
	if isFront(r.URL.Path) {
		_, pattern = s.front.Handler(r)
	} else if !strings.HasPrefix(r.URL.Path, proxyPrefix) {
		_, pattern = s.mux.Handler(r)
	}
	defer func() {
		s.Observe(pattern, e.status, time.Since(start))
		level := slog.LevelDebug
		if r.Method != http.MethodGet || (e.status >= http.StatusBadRequest && !public[r.URL.Path]) {
			level = slog.LevelInfo
		}
		// The route and not the URL, whose query may hold a command.
		s.Logger.Log(r.Context(), level, "request", "route", pattern, "status", e.status,
			"tenant", e.key.Tenant, "key", e.key.ID, "sandbox", clip(r.PathValue("id")), "ms", time.Since(start).Milliseconds())
	}()
	var forwarded bool
	var err error
	// The API's own routes are forwarded once their keys have been checked.
	if pattern == proxyPattern || strings.HasPrefix(r.URL.Path, livePrefix) {
		forwarded, err = s.forward(e, r, pattern)
	}
	switch {
	case forwarded:
	case isFront(r.URL.Path):
		s.front.ServeHTTP(e, r)
	case pattern == proxyPattern:
		err = s.serveProxy(e, r)
	default:
		err = s.serveRoute(e, r, pattern)
	}
	if err != nil {
		s.writeError(e, r, err)
	}
}

func (s *server) serveRoute(e *exchange, r *http.Request, pattern string) error {
	if r.ContentLength != 0 {
		e.body = &patientBody{body: r.Body, control: http.NewResponseController(e.ResponseWriter), unasked: r.Header.Get("Expect") != ""}
		r.Body = e.body
	}
	// A body that is not a form is read as JSON, whatever curl or fetch called it.
	if !strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/") {
		r.Header.Set("Content-Type", "application/json")
	}
	e.Header().Set("X-Content-Type-Options", "nosniff")
	if err := s.admit(e, r, pattern); err != nil {
		return err
	}
	e.account = account{budgets: &s.budgets, tenant: e.key.Tenant}
	defer e.account.release()
	if e.body != nil {
		e.body.account = &e.account
	}
	if forwarded, err := s.forward(e, r, pattern); forwarded {
		return err
	}
	if e.session != "" {
		routed, done, err := s.inConsole(e, r)
		if err != nil {
			return err
		}
		defer done()
		defer func(logged *http.Request) { logged.SetPathValue("id", routed.PathValue("id")) }(r)
		r = routed
	}
	if r.Method == http.MethodPost && r.Header.Get(idempotencyHeader) != "" {
		return s.serveOnce(e, r, pattern)
	}
	s.mux.ServeHTTP(e, r)
	return nil
}

func clip(text string) string { return text[:min(len(text), 64)] }

// admit checks the key, and that the request leads somewhere.
func (s *server) admit(e *exchange, r *http.Request, pattern string) (err error) {
	if !public[r.URL.Path] {
		if e.key, err = s.authenticate(e, r, pattern); err != nil {
			return err
		}
	}
	// Left to the router, a malformed pair would be dropped in silence.
	if _, err := url.ParseQuery(r.URL.RawQuery); err != nil {
		return core.Errorf(core.CodeInvalid, "the query is malformed; percent-encode its values")
	}
	if pattern != "" {
		return nil
	}
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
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

func (s *server) authenticate(e *exchange, r *http.Request, pattern string) (core.Key, error) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	switch token := r.URL.Query().Get("token"); {
	case pattern == connectPattern && token != "":
		id, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/v1/sandboxes/"), "/")
		e.claim = &claim{token: token, sandboxID: id, scope: scopeCDP}
		return s.redeem(r.Context(), *e.claim)
	case pattern == launchPattern && token != "":
		secret = token
	case !strings.EqualFold(scheme, "Bearer") && proofOf(r) != "":
		session, err := s.sessionOf(e, r)
		return session.Key, err
	case !strings.EqualFold(scheme, "Bearer"):
		return core.Key{}, core.Errorf(core.CodeUnauthorized, "this needs an API key; send the header Authorization: Bearer KEY")
	}
	key, err := s.Store.KeyFor(r.Context(), strings.TrimSpace(secret))
	if errors.Is(err, store.ErrNotFound) {
		return key, core.Errorf(core.CodeUnauthorized, "the API key is not one of this server's; check CUBBY_API_KEY")
	}
	return key, err
}

func (e *exchange) WriteHeader(status int) {
	if e.status == 0 && status >= http.StatusBadRequest && e.body != nil {
		e.body.drain()
	}
	e.status = status
	e.ResponseWriter.WriteHeader(status)
}

// linger gives a client that is sending still the time to read its refusal, which closing now would reset.
func (e *exchange) linger() {
	if e.status >= http.StatusBadRequest && e.body != nil && !e.body.ended && e.FlushError() == nil {
		e.body.drain()
	}
}

func (e *exchange) Write(data []byte) (int, error) {
	if e.status == 0 {
		e.status = http.StatusOK
	}
	var written int
	err := e.withDeadline(func(*http.ResponseController) (err error) {
		written, err = e.ResponseWriter.Write(data)
		return err
	})
	return written, err
}

// FlushError is what http.ResponseController calls.
func (e *exchange) FlushError() error { return e.withDeadline((*http.ResponseController).Flush) }

func (e *exchange) withDeadline(write func(*http.ResponseController) error) error {
	control := http.NewResponseController(e.ResponseWriter)
	if err := control.SetWriteDeadline(time.Now().Add(replyIdleLimit)); err != nil {
		return err
	}
	return errors.Join(write(control), control.SetWriteDeadline(time.Time{}))
}

// Unwrap lets a WebSocket take the connection over.
func (e *exchange) Unwrap() http.ResponseWriter { return e.ResponseWriter }

func writeJSON(w http.ResponseWriter, status int, value any) error {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// patientBody fails a request's body when it stalls or is cut.
type patientBody struct {
	body    io.Reader
	control *http.ResponseController
	// unasked is set while the client awaits a 100 Continue, and so sends nothing.
	unasked bool
	ended   bool
	// account pays for a body that is held in memory.
	account *account
}

func (b *patientBody) Read(buffer []byte) (int, error) {
	size, err := b.readBy(time.Now().Add(bodyIdleLimit), buffer)
	if b.account != nil {
		err = cmp.Or(b.account.reserve(size), err)
	}
	return size, err
}

func (b *patientBody) readBy(deadline time.Time, buffer []byte) (int, error) {
	b.unasked = false
	if !b.ended {
		// Both fail only on a closed connection, as the read then does. A deadline
		// that was left in place would cancel a long call later.
		_ = b.control.SetReadDeadline(deadline)
		defer func() { _ = b.control.SetReadDeadline(time.Time{}) }()
	}
	size, err := b.body.Read(buffer)
	b.ended = b.ended || errors.Is(err, io.EOF)
	if err != nil && !errors.Is(err, io.EOF) {
		err = core.Errorf(core.CodeInvalid, "the request's body stalled or was cut short")
	}
	return size, err
}

func (b *patientBody) drain() {
	buffer := make([]byte, 64<<10)
	for deadline := time.Now().Add(drainLimit); !b.unasked && !b.ended; {
		// Each read has its own deadline: one that times out ends the body for good, and with that the lingering.
		if _, err := b.readBy(time.Now().Add(drainLimit), buffer); err != nil || time.Now().After(deadline) {
			return
		}
	}
}

// Close leaves the closing to net/http, so that the body can still be drained.
func (b *patientBody) Close() error { return nil }
