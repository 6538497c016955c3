package httpapi

import (
	"context"
	"net"
	"net/http"
	"strings"

	"github.com/coder/websocket"

	"cubby/internal/host/records"
	"cubby/internal/host/supervisor"
	"cubby/internal/server/auth"
)

// connector opens the long-lived connections into sandboxes, which a revocation cuts.
type connector struct {
	records     *records.Service
	connections *auth.Connections
	sandboxes   *supervisor.Registry
	keys        *auth.Keys
	tokens      *auth.Tokens
}

// connect runs work in a session that ends if the caller's token or key is revoked.
// An open connection does not count as use of the sandbox, so work must touch the session when data flows.
func (c connector) connect(ctx context.Context, id string, work func(*supervisor.Session) error) error {
	e := exchangeOf(ctx)
	if e.claim != nil && e.claim.SandboxID != id {
		return auth.ErrBadToken
	}
	// The owner is checked first, or one tenant could use up the connections of another tenant's sandbox.
	if _, err := c.records.Get(ctx, e.key.Tenant, id); err != nil {
		return err
	}
	ctx, done, err := c.connections.Track(ctx, e.key.ID, id, e.claim != nil)
	if err != nil {
		return err
	}
	defer done()
	err = c.recheckCredential(ctx)
	if err == nil {
		_, err = inSession(ctx, c.sandboxes.Connect, e.key, id, func(session *supervisor.Session) (none, error) {
			return none{}, work(session)
		})
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// recheckCredential catches a revocation that came after the first check and before the connection was tracked.
func (c connector) recheckCredential(ctx context.Context) error {
	e := exchangeOf(ctx)
	if e.claim == nil {
		return c.keys.Recheck(ctx, e.key.ID)
	}
	_, err := c.tokens.Verify(ctx, *e.claim)
	return err
}

func isWebSocket(r *http.Request) bool {
	return strings.EqualFold(r.Header.Get("Upgrade"), "websocket")
}

// acceptAnyOrigin is safe since a cookie alone is no credential, and a session has been held to its origin by now.
func acceptAnyOrigin(w http.ResponseWriter, r *http.Request) (*websocket.Conn, error) {
	return websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true})
}

// touchingConn counts bytes, either way, as use of a sandbox.
type touchingConn struct {
	net.Conn
	session *supervisor.Session
}

func (c touchingConn) Read(buffer []byte) (int, error) {
	defer c.session.Touch()
	return c.Conn.Read(buffer)
}

func (c touchingConn) Write(data []byte) (int, error) {
	c.session.Touch()
	return c.Conn.Write(data)
}

func dialPort(session *supervisor.Session, port uint16) (net.Conn, error) {
	conn, err := session.Agent.Connect(session.Context, port)
	return touchingConn{conn, session}, err
}
