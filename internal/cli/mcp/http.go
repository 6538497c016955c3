package mcp

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// Path is the URL path at which MCP is served.
	Path          = "/mcp"
	sessionHeader = "Mcp-Session-Id"
)

// HTTPOptions say who may open a session, and limit the sessions.
type HTTPOptions struct {
	Token       string
	MaxSessions int
	IdleTimeout time.Duration
}

// httpServer gives each session a server and a sandbox of its own.
//
// Revisions of the protocol from 2026-07-28 have no sessions over HTTP, so they cannot tell one caller's
// browser from another's. The SDK's stateful handler refuses those revisions, and offers the older ones.
type httpServer struct {
	HTTPOptions
	config   Config
	ctx      context.Context
	protocol http.Handler

	mu       sync.Mutex
	sessions map[string]*session
	ending   sync.WaitGroup
}

// ServeHTTP serves streamable HTTP until ctx ends. It returns when every sandbox is gone.
func ServeHTTP(ctx context.Context, config Config, listener net.Listener, options HTTPOptions) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	h := &httpServer{HTTPOptions: options, config: config, ctx: ctx, sessions: map[string]*session{}}
	h.protocol = sdk.NewStreamableHTTPHandler(h.serverFor, &sdk.StreamableHTTPOptions{
		SessionTimeout: options.IdleTimeout, MaxRequestBodyBytes: maxMessageBytes,
	})
	server := &http.Server{
		Handler: h, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	context.AfterFunc(ctx, func() { _ = server.Close() }) // Serve returns the error that matters
	err := server.Serve(listener)
	h.mu.Lock()
	cancel() // under the lock, so that no session is admitted after it
	h.mu.Unlock()
	h.ending.Wait()
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

func (h *httpServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	// On loopback the SDK also checks Host. On other addresses, this check and the token stop DNS rebinding.
	case len(r.Header.Values("Origin")) > 0:
		reject(w, http.StatusForbidden, "web pages may not call this server; use a client that sends no Origin")
	case !h.hasToken(r):
		w.Header().Set("WWW-Authenticate", "Bearer")
		reject(w, http.StatusUnauthorized,
			"send Authorization: Bearer with the value of CUBBY_MCP_TOKEN, which is not the API key")
	case r.URL.Path != Path:
		reject(w, http.StatusNotFound, "MCP is served at "+Path)
	default:
		h.mu.Lock()
		s := h.sessions[r.Header.Get(sessionHeader)]
		h.mu.Unlock()
		if s != nil && r.Method == http.MethodDelete {
			// The SDK would wait for the session's calls, and would reply before the session's slot is free.
			h.release(r.Header.Get(sessionHeader), s)
			w.WriteHeader(http.StatusNoContent)
			return
		}
		h.protocol.ServeHTTP(w, r)
	}
}

// reject sends an error and closes the connection, so that a caller cannot hold it open with an unfinished body.
func reject(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Connection", "close")
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Second)) // it fails only on a closed connection
	http.Error(w, message, status)
}

func (h *httpServer) hasToken(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Hashes are compared, so that timing does not reveal even the token's length.
	got, want := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(h.Token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && strings.EqualFold(scheme, "Bearer") && token != ""
}

// serverFor is called for each request that names no session. Only an initialize request registers the session, and
// no tool runs before that.
func (h *httpServer) serverFor(*http.Request) *sdk.Server {
	// Deriving from h.ctx would leak the context of every session that is never registered.
	s := newSession(context.WithoutCancel(h.ctx), h.config)
	server := newServer(s)
	server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
			if method == "initialize" {
				if err := h.admit(s, request.GetSession().(*sdk.ServerSession)); err != nil {
					return nil, err
				}
			}
			return next(ctx, method, request)
		}
	})
	return server
}

// admit registers a session, which counts towards the limit until its connection or the server ends.
func (h *httpServer) admit(s *session, connection *sdk.ServerSession) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	id := connection.ID()
	switch {
	case h.ctx.Err() != nil:
		return errors.New("cubby mcp is stopping")
	case h.sessions[id] != nil:
		return nil // the SDK refuses a second initialize
	case len(h.sessions) >= h.MaxSessions:
		return fmt.Errorf("cubby mcp has its most sessions, %d; close one, or ask the operator to raise --max-sessions",
			h.MaxSessions)
	}
	h.sessions[id] = s
	context.AfterFunc(s.ctx, func() { _ = connection.Close() }) // it has nothing left to send
	h.ending.Go(func() {
		defer context.AfterFunc(h.ctx, s.end)()
		_ = connection.Wait() // however it ended, the sandbox goes
		h.release(id, s)
	})
	return nil
}

func (h *httpServer) release(id string, s *session) {
	s.end()
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.sessions, id)
}
