// Package devtools is a client of Chromium's DevTools protocol, over any transport.
//
// The agent speaks it on pipes and the server on a WebSocket. The usual libraries link libc, which the agent cannot.
package devtools

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
)

// firstID leaves the lower ones to a client that shares the transport.
const firstID = 1 << 30

// MaxIDLength is far above that of an honest browser's ids. A longer one is not worth remembering.
const MaxIDLength = 128

// ErrEnded is matched by the error of a command whose browser has hung up.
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

// Params are a command's parameters.
type Params map[string]any

// Conn is one conversation with a browser. It is safe for concurrent use.
type Conn struct {
	writing sync.Mutex
	write   func([]byte) error
	ended   chan struct{}

	mu        sync.Mutex
	lastID    int
	waiting   map[int]chan<- Message
	listeners map[string]func(Message)
}

// New returns a conversation whose messages go to write, one at a time. What comes back must be given to Deliver, and End called after the last.
func New(write func(message []byte) error) *Conn {
	return &Conn{write: write, ended: make(chan struct{}), lastID: firstID, waiting: map[int]chan<- Message{}, listeners: map[string]func(Message){}}
}

// End fails the commands that are waiting.
func (c *Conn) End() { close(c.ended) }

// Ended is closed by End.
func (c *Conn) Ended() <-chan struct{} { return c.ended }

// Deliver hands over one message of the browser's.
func (c *Conn) Deliver(text []byte) {
	var message Message
	if json.Unmarshal(text, &message) != nil {
		return
	}
	if message.Method == "" {
		if caller := c.claim(message.ID); caller != nil {
			caller <- message
		}
	} else if listener := c.listenerOf(message); listener != nil {
		listener(message)
	}
}

// listenerOf also passes a listener on to the sessions that are attached from its own.
func (c *Conn) listenerOf(event Message) func(Message) {
	const maxSessions = 10_000
	c.mu.Lock()
	defer c.mu.Unlock()
	listener := c.listeners[event.SessionID]
	if attached := event.Method == "Target.attachedToTarget"; listener != nil && (attached || event.Method == "Target.detachedFromTarget") {
		var child struct{ SessionID string }
		switch {
		case json.Unmarshal(event.Params, &child) != nil || child.SessionID == "" || len(child.SessionID) > MaxIDLength:
		case !attached:
			delete(c.listeners, child.SessionID)
		case len(c.listeners) < maxSessions:
			c.listeners[child.SessionID] = listener
		}
	}
	return listener
}

// Owns reports whether a message is for this client, and not for one that shares its transport.
// It decodes nothing, since the other's messages may be large: Chromium writes the id first and the session last.
func (c *Conn) Owns(text []byte) bool {
	if id, isAnswer := AnswerID(text); isAnswer {
		return id > firstID
	}
	field, end := []byte(`"sessionId":"`), text[max(0, len(text)-64):]
	// The last one, since the parameters may name a session too.
	_, session, _ := bytes.Cut(end[max(0, bytes.LastIndex(end, field)):], field)
	session, isLast := bytes.CutSuffix(session, []byte(`"}`))
	c.mu.Lock()
	defer c.mu.Unlock()
	return isLast && c.listeners[string(session)] != nil
}

// AnswerID returns the id of a message from Chromium, unless that is an event.
func AnswerID(text []byte) (int, bool) {
	rest, isAnswer := bytes.CutPrefix(text, []byte(`{"id":`))
	digits, _, _ := bytes.Cut(rest[:min(len(rest), 12)], []byte(","))
	id, err := strconv.Atoi(string(digits))
	return id, isAnswer && err == nil
}

func (c *Conn) claim(id int) chan<- Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	caller := c.waiting[id]
	delete(c.waiting, id)
	return caller
}

// Forward sends the message of a client that shares the transport.
func (c *Conn) Forward(text []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	return c.write(text)
}

// Session is the browser or one of its targets, as a Conn has attached to it.
type Session struct {
	*Conn
	ID string
}

// Root is the browser itself.
func (c *Conn) Root() Session { return Session{Conn: c} }

// Listen gives handle the session's events, and those of the sessions that are attached from it. It must not wait for an answer.
func (s Session) Listen(handle func(Message)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners[s.ID] = handle
}

// send returns the command's id. The answer goes to caller, unless that is nil.
func (s Session) send(method string, params Params, caller chan<- Message) (int, error) {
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
		Params    Params `json:"params,omitempty"`
	}{id, s.ID, method, params})
	if err != nil {
		return id, err
	}
	return id, s.Forward(text)
}

// Tell sends a command to a target that may be gone by now, which is no matter.
func (s Session) Tell(method string, params Params) { _, _ = s.send(method, params, nil) }

// Ask sends a command, and decodes the answer into result, unless that is nil.
func (s Session) Ask(ctx context.Context, method string, params Params, result any) error {
	return s.Begin(method, params)(ctx, result)
}

// Begin sends a command now. What it returns does the rest of Ask, and must be called.
func (s Session) Begin(method string, params Params) func(ctx context.Context, result any) error {
	answered := make(chan Message, 1)
	id, err := s.send(method, params, answered)
	return func(ctx context.Context, result any) error {
		defer s.claim(id)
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
		return json.Unmarshal(answer.Result, result)
	case <-s.ended:
		return fmt.Errorf("%s: %w", method, ErrEnded)
	case <-ctx.Done():
		return fmt.Errorf("%s got no answer: %w", method, context.Cause(ctx))
	}
}
