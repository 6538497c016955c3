// Package devtools is a client of Chromium's DevTools protocol, over any transport.
//
// The agent uses it over pipes, and the server over a WebSocket. The usual libraries link libc, which the agent
// must not.
package devtools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
)

// firstID is where this client's command ids start. Lower ids belong to another client that shares the transport.
const firstID = 1 << 30

// MaxIDLength is far above the length of an honest browser's ids. Callers do not store a longer id.
const MaxIDLength = 128

// ErrEnded is wrapped by the error of a command whose browser has disconnected.
var ErrEnded = errors.New("the browser has ended")

// Message is a command, its answer, or an event.
type Message struct {
	ID        int             `json:"id,omitempty"`
	SessionID string          `json:"sessionId,omitempty"`
	Method    string          `json:"method,omitempty"`
	Params    json.RawMessage `json:"params,omitempty"`
	Result    json.RawMessage `json:"result,omitempty"`
	Error     *struct {
		Message string `json:"message"`
	} `json:"error,omitempty"`
}

// Params are a command's parameters, for the agent. The server passes cdproto's structs instead.
type Params map[string]any

// Conn is a DevTools connection to one browser. It is safe for concurrent use.
type Conn struct {
	writing sync.Mutex
	write   func([]byte) error
	ended   chan struct{}

	mu        sync.Mutex
	lastID    int
	waiting   map[int]chan<- Message
	listeners map[string]func(Message)
}

// New returns a connection that sends its messages through write, one at a time.
// The caller passes each incoming message to Deliver, and calls End after the last.
func New(write func(message []byte) error) *Conn {
	return &Conn{
		write:     write,
		ended:     make(chan struct{}),
		lastID:    firstID,
		waiting:   map[int]chan<- Message{},
		listeners: map[string]func(Message){},
	}
}

// End marks the browser as disconnected, which fails the commands that are waiting.
func (c *Conn) End() { close(c.ended) }

// Ended returns a channel that End closes.
func (c *Conn) Ended() <-chan struct{} { return c.ended }

// Deliver dispatches one message from the browser: an answer to its caller, or an event to its session's listener.
func (c *Conn) Deliver(text []byte) {
	var message Message
	if json.Unmarshal(text, &message) != nil {
		return
	}
	if message.Method == "" {
		if caller := c.removeWaiter(message.ID); caller != nil {
			caller <- message
		}
		return
	}
	if listener := c.listenerFor(message); listener != nil {
		listener(message)
	}
}

// listenerFor returns the listener of an event's session, or nil.
// If the event attaches a child session, the child inherits that listener until it detaches.
func (c *Conn) listenerFor(event Message) func(Message) {
	const maxSessions = 10_000
	c.mu.Lock()
	defer c.mu.Unlock()
	listener := c.listeners[event.SessionID]
	if listener == nil {
		return nil
	}
	switch event.Method {
	case "Target.attachedToTarget":
		if child, ok := childSessionOf(event); ok && len(c.listeners) < maxSessions {
			c.listeners[child] = listener
		}
	case "Target.detachedFromTarget":
		if child, ok := childSessionOf(event); ok {
			delete(c.listeners, child)
		}
	}
	return listener
}

func childSessionOf(event Message) (id string, ok bool) {
	var child struct{ SessionID string }
	if json.Unmarshal(event.Params, &child) != nil {
		return "", false
	}
	return child.SessionID, child.SessionID != "" && len(child.SessionID) <= MaxIDLength
}

// removeWaiter returns the channel that waits for a command's answer, or nil, and forgets it.
func (c *Conn) removeWaiter(id int) chan<- Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	caller := c.waiting[id]
	delete(c.waiting, id)
	return caller
}

// Forward sends a message unchanged, on behalf of another client that shares the transport.
func (c *Conn) Forward(text []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	return c.write(text)
}

// Session addresses the browser itself, or one target that the connection is attached to.
type Session struct {
	*Conn
	ID string
}

// Root returns the session with the browser itself.
func (c *Conn) Root() Session { return Session{Conn: c} }

// Listen passes handle the session's events, and the events of the sessions that are attached from it.
// The handler runs on the goroutine that reads the connection, so it must not wait for a command's answer.
func (s Session) Listen(handle func(Message)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners[s.ID] = handle
}

// send writes a command, and returns its id. The answer goes to caller, unless caller is nil.
func (s Session) send(method string, params any, caller chan<- Message) (int, error) {
	if untyped, ok := params.(Params); ok && len(untyped) == 0 {
		params = nil // a nil map would be sent as null
	}
	s.mu.Lock()
	s.lastID++
	id := s.lastID
	if caller != nil {
		s.waiting[id] = caller
	}
	s.mu.Unlock()
	text, err := json.Marshal(struct {
		ID        int    `json:"id"`
		SessionID string `json:"sessionId,omitempty"`
		Method    string `json:"method"`
		Params    any    `json:"params,omitempty"`
	}{id, s.ID, method, params})
	if err != nil {
		return id, err
	}
	return id, s.Forward(text)
}

// Tell sends a command without waiting for the answer. The parameters are nil, or encode as a JSON object.
func (s Session) Tell(method string, params any) {
	_, _ = s.send(method, params, nil) // callers accept that the target or the browser may be gone
}

// Ask sends a command, and decodes the answer into result, unless result is nil.
func (s Session) Ask(ctx context.Context, method string, params, result any) error {
	return s.Begin(method, params)(ctx, result)
}

// Begin sends a command now. The returned function waits for the answer as Ask does, and must be called.
func (s Session) Begin(method string, params any) func(ctx context.Context, result any) error {
	answered := make(chan Message, 1)
	id, err := s.send(method, params, answered)
	return func(ctx context.Context, result any) error {
		defer s.removeWaiter(id)
		if err != nil {
			return fmt.Errorf("%s: %w", method, ErrEnded)
		}
		return s.await(ctx, method, answered, result)
	}
}

func (s Session) await(ctx context.Context, method string, answered <-chan Message, result any) error {
	select {
	case answer := <-answered:
		if answer.Error != nil {
			return fmt.Errorf("%s: %s", method, answer.Error.Message)
		}
		if result == nil {
			return nil
		}
		if err := json.Unmarshal(answer.Result, result); err != nil {
			return fmt.Errorf("%s: decode the answer: %w", method, err)
		}
		return nil
	case <-s.ended:
		return fmt.Errorf("%s: %w", method, ErrEnded)
	case <-ctx.Done():
		return fmt.Errorf("%s got no answer: %w", method, context.Cause(ctx))
	}
}
