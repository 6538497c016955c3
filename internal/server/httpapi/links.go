package httpapi

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/coder/websocket"

	"cubby/internal/core"
	"cubby/internal/host/supervisor"
	"cubby/internal/storage/store"
)

// maxLinks leaves a sandbox's agent room for commands and files.
const maxLinks = 64

var errRevoked = core.Errorf(core.CodeUnauthorized, "the token or key of this connection was revoked")

// link is an open connection that a revocation must cut: CDP, a tunnel, a proxied request, a live view, or a request of the console's.
type link struct {
	// place is the sandbox that it leads into, or the console's session that it comes from.
	place, keyID string
	byToken      bool
	end          context.CancelCauseFunc
}

// links is safe for concurrent use.
type links struct {
	mu   sync.Mutex
	open map[*link]bool
}

func (l *links) add(added *link) (remove func(), err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	count := 0
	for other := range l.open {
		if other.place == added.place {
			count++
		}
	}
	if count >= maxLinks {
		return nil, core.Errorf(core.CodeGuestBusy, "this sandbox has %d connections from outside, which is the limit; close some", maxLinks)
	}
	l.open[added] = true
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.open, added)
	}, nil
}

func (l *links) cut(revoked func(*link) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for open := range l.open {
		if revoked(open) {
			open.end(errRevoked)
		}
	}
}

func (l *links) placesOf(keyID string) (places []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for open := range l.open {
		if open.keyID == keyID {
			places = append(places, open.place)
		}
	}
	return places
}

// linked runs work in a session that ends if the caller's token or key is revoked. Being open is no use: work touches it.
func (s *server) linked(ctx context.Context, id string, work func(*supervisor.Session) error) error {
	e := exchangeOf(ctx)
	if e.claim != nil && e.claim.sandboxID != id {
		return errBadToken
	}
	// Before it is counted, or one tenant could fill another's places.
	if _, err := s.Host.Records.Get(ctx, e.key.Tenant, id); err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	remove, err := s.links.add(&link{place: id, keyID: e.key.ID, byToken: e.claim != nil, end: end})
	if err != nil {
		return err
	}
	defer remove()
	// Again, since a revocation between the first check and now has not found it.
	if e.claim != nil {
		_, err = s.redeem(ctx, *e.claim)
	} else if _, err = s.Store.Key(ctx, e.key.ID); errors.Is(err, store.ErrNotFound) {
		err = errRevoked
	}
	if err == nil {
		_, err = inSession(ctx, s.Host.Sandboxes.Inspect, e.key, id, func(session *supervisor.Session) (none, error) {
			session.Touch()
			return none{}, work(session)
		})
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func isWebSocket(r *http.Request) bool {
	return strings.EqualFold(r.Header.Get("Upgrade"), "websocket")
}

// acceptAnyOrigin is safe since a cookie alone is no credential, and a session has been held to its origin by now.
func acceptAnyOrigin(w http.ResponseWriter, r *http.Request) (*websocket.Conn, error) {
	return websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true})
}

// hangUp closes a WebSocket with the reason, if there is one. Playwright and others print it.
func (s *server) hangUp(ctx context.Context, socket *websocket.Conn, reason error) {
	const maxReasonBytes = 123
	status, text := websocket.StatusNormalClosure, ""
	if reason != nil {
		status, text = websocket.StatusGoingAway, s.present(ctx, reason).Message
	}
	_ = socket.Close(status, strings.ToValidUTF8(text[:min(len(text), maxReasonBytes)], "")) // the caller has left
}

// usedConn counts bytes, either way, as use of a sandbox.
type usedConn struct {
	net.Conn
	session *supervisor.Session
}

func (c usedConn) Read(buffer []byte) (int, error) {
	defer c.session.Touch()
	return c.Conn.Read(buffer)
}

func (c usedConn) Write(data []byte) (int, error) {
	c.session.Touch()
	return c.Conn.Write(data)
}

func dialPort(session *supervisor.Session, port uint16) (net.Conn, error) {
	conn, err := session.Agent.Connect(session.Context, port)
	return usedConn{conn, session}, err
}
