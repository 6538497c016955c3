package auth

import (
	"context"
	"sync"

	"cubby/internal/core"
)

// maxConnections bounds the connections of one sandbox or one session.
// The bound leaves a sandbox's agent room for commands and files.
const maxConnections = 64

// ErrRevoked is the cause with which a connection's context ends when its credential is revoked.
var ErrRevoked = core.Errorf(core.CodeUnauthorized, "the token or key of this connection was revoked")

// connection is an open request that a revocation must cut.
type connection struct {
	keyID string
	// Exactly one of these is set: the sandbox that the connection leads into, or the secret of its console session.
	sandboxID, session string
	// byToken is set if a token has opened the connection, and not the API key itself.
	byToken bool
	cancel  context.CancelCauseFunc
}

// Connections tracks the long-lived requests on this host: CDP, tunnels, proxied requests, live views and all requests
// of the console. Each gets a context that ends with ErrRevoked when its credential is revoked.
type Connections struct {
	mu   sync.Mutex
	open map[*connection]bool
}

// Track registers a connection into a sandbox, until done is called.
//
// A revocation that came just before Track has not found the connection. So check the credential again afterwards.
func (c *Connections) Track(
	ctx context.Context, keyID, sandboxID string, byToken bool,
) (tracked context.Context, done func(), err error) {
	tracked, done, ok := c.add(ctx, &connection{keyID: keyID, sandboxID: sandboxID, byToken: byToken})
	if !ok {
		return nil, nil, core.Errorf(core.CodeGuestBusy,
			"this sandbox has %d connections from outside, which is the limit; close some", maxConnections)
	}
	return tracked, done, nil
}

// TrackConsole registers a request of a console session, until done is called.
func (c *Connections) TrackConsole(
	ctx context.Context, session Session,
) (tracked context.Context, done func(), err error) {
	tracked, done, ok := c.add(ctx, &connection{keyID: session.Key.ID, session: session.secret})
	if !ok {
		return nil, nil, core.Errorf(core.CodeQuotaExceeded,
			"the console has %d requests open, which is the limit; close some of its tabs", maxConnections)
	}
	return tracked, done, nil
}

// add reports false if the connection's sandbox or session is at its limit.
func (c *Connections) add(ctx context.Context, added *connection) (tracked context.Context, done func(), ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	count := 0
	for other := range c.open {
		if other.sandboxID == added.sandboxID && other.session == added.session {
			count++
		}
	}
	if count >= maxConnections {
		return nil, nil, false
	}
	tracked, added.cancel = context.WithCancelCause(ctx)
	c.open[added] = true
	return tracked, func() { c.remove(added) }, true
}

func (c *Connections) remove(closed *connection) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.open, closed)
	closed.cancel(nil)
}

func (c *Connections) cutKey(keyID string) {
	c.cut(func(open *connection) bool { return open.keyID == keyID })
}

func (c *Connections) cutSession(secret string) {
	c.cut(func(open *connection) bool { return open.session == secret })
}

func (c *Connections) cutTokens(sandboxID string) {
	c.cut(func(open *connection) bool { return open.sandboxID == sandboxID && open.byToken })
}

func (c *Connections) cut(revoked func(*connection) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for open := range c.open {
		if revoked(open) {
			open.cancel(ErrRevoked)
		}
	}
}

// sessionsOf returns the secrets of those sessions of an API key that have a request open.
func (c *Connections) sessionsOf(keyID string) map[string]bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	secrets := map[string]bool{}
	for open := range c.open {
		if open.keyID == keyID && open.session != "" {
			secrets[open.session] = true
		}
	}
	return secrets
}
