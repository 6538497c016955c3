package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"cubby/internal/core"
	"cubby/internal/server/auth"
)

const (
	// bodyIdleTimeout and replyIdleTimeout bound a stall, and not a slow transfer.
	bodyIdleTimeout  = 2 * time.Minute
	replyIdleTimeout = 10 * time.Minute
	// drainTimeout is how long a refused body is still read. Many clients read no
	// reply until they have sent it all, and would see a reset in place of the cause.
	drainTimeout = 2 * time.Second
)

// exchange is one request with its reply.
type exchange struct {
	http.ResponseWriter
	body    *requestBody
	key     core.Key
	account account
	status  int
	// origin is the server's scheme and host, as the caller has reached it.
	origin string
	// claim is set if the caller has brought a sandbox's token, and not the key itself.
	claim *auth.Claim
	// session is set if the caller is signed in to the console.
	session *auth.Session
	// sandboxID is the sandbox that the request is about, for the log.
	sandboxID string
	// begun is set once work in a guest may have changed something.
	begun bool
	// made has the ids of the sandboxes that the call has created.
	made []string
}

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *exchange {
	e, _ := ctx.Value(exchangeKey{}).(*exchange) // ServeHTTP always sets it
	return e
}

func (e *exchange) WriteHeader(status int) {
	if e.status == 0 && status >= http.StatusBadRequest && e.body != nil {
		e.body.drain()
	}
	e.status = status
	e.ResponseWriter.WriteHeader(status)
}

// linger gives a client that is still sending the time to read its refusal. Closing now would reset the connection.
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
	if err := control.SetWriteDeadline(time.Now().Add(replyIdleTimeout)); err != nil {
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

// requestBody fails a request's body when it stalls or is cut.
type requestBody struct {
	body    io.Reader
	control *http.ResponseController
	// awaitsContinue is set while the client waits for a 100 Continue, and so sends nothing.
	awaitsContinue bool
	ended          bool
	// account pays for a body that is held in memory.
	account *account
}

func (b *requestBody) Read(buffer []byte) (int, error) {
	size, err := b.readBy(time.Now().Add(bodyIdleTimeout), buffer)
	if b.account != nil {
		if overBudget := b.account.reserve(size); overBudget != nil {
			return size, overBudget
		}
	}
	return size, err
}

func (b *requestBody) readBy(deadline time.Time, buffer []byte) (int, error) {
	b.awaitsContinue = false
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

func (b *requestBody) drain() {
	buffer := make([]byte, 64<<10)
	for deadline := time.Now().Add(drainTimeout); !b.awaitsContinue && !b.ended; {
		// Each read has its own deadline: one that times out ends the body for good, and with that the lingering.
		if _, err := b.readBy(time.Now().Add(drainTimeout), buffer); err != nil || time.Now().After(deadline) {
			return
		}
	}
}

// Close leaves the closing to net/http, so that the body can still be drained.
func (b *requestBody) Close() error { return nil }
