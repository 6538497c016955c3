package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"cubby/internal/core"
)

const (
	callPrefix   = "/peer/1/"
	maxCallBytes = 16 << 20
	// askTimeout is how long AskOthers waits for a host.
	askTimeout = 3 * time.Second
)

// Transport carries calls between hosts. Member and standalone.Fleet implement it. Use it through a Call.
type Transport interface {
	// HandleCall sets the function that answers one kind of call on this host.
	HandleCall(name string, answer func(ctx context.Context, request []byte) (result any, err error))
	// SendCall sends a request to a host, and decodes the answer into result.
	SendCall(ctx context.Context, host, name string, request, result any) error
	// OtherHosts returns the names of the other hosts that are up.
	OtherHosts() []string
}

// Call is one kind of remote procedure call between hosts.
//
// Hosts of two releases work together, so a call's name and the JSON forms of its types never change.
// Pin each new call in a golden test, as TestCallsDoNotChange does.
type Call[Request, Result any] struct{ Name string }

// nothing is an empty request or result.
type nothing = struct{}

// Handle sets the function that answers the call on this host.
func (c Call[Request, Result]) Handle(t Transport, answer func(context.Context, Request) (Result, error)) {
	t.HandleCall(c.Name, func(ctx context.Context, text []byte) (any, error) {
		var request Request
		if err := json.Unmarshal(text, &request); err != nil {
			return nil, fmt.Errorf("decode the call %q: %w", c.Name, err)
		}
		return answer(ctx, request)
	})
}

// Do makes the call on another host. That host's error keeps its code.
func (c Call[Request, Result]) Do(ctx context.Context, t Transport, host string, request Request) (Result, error) {
	var result, zero Result
	if err := t.SendCall(ctx, host, c.Name, request, &result); err != nil {
		return zero, err
	}
	return result, nil
}

// AskOthers makes the call on all other hosts at once, and returns their results by their names.
// It leaves out the hosts that fail or are slow.
func (c Call[Request, Result]) AskOthers(ctx context.Context, t Transport, request Request) map[string]Result {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	results := map[string]Result{}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for _, host := range t.OtherHosts() {
		calls.Go(func() {
			result, err := c.Do(ctx, t, host, request)
			if err != nil {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			results[host] = result
		})
	}
	calls.Wait()
	return results
}

// callReply is the body of every call's reply. A code means that the call has failed.
type callReply struct {
	Result  any       `json:"result"`
	Code    core.Code `json:"code,omitempty"`
	Message string    `json:"message,omitempty"`
}

type callHandler = func(ctx context.Context, request []byte) (result any, err error)

// HandleCall implements Transport.
func (m *Member) HandleCall(name string, answer func(ctx context.Context, request []byte) (any, error)) {
	m.link.handlers.Store(name, answer)
}

func (l *link) serveCall(w http.ResponseWriter, r *http.Request) {
	handler, found := l.handlers.Load(strings.TrimPrefix(r.URL.Path, callPrefix))
	if !found {
		http.NotFound(w, r)
		return
	}
	result, err := answerCall(r, handler.(callHandler))
	reply := callReply{Result: result}
	if err != nil {
		reply.Code = core.CodeOf(err)
		reply.Message = err.Error()
	}
	_ = json.NewEncoder(w).Encode(reply) // it fails only if the caller has left
}

func answerCall(r *http.Request, answer callHandler) (any, error) {
	// The body is read to its end, since only then does net/http notice a caller that leaves.
	request, err := io.ReadAll(io.LimitReader(r.Body, maxCallBytes))
	if err != nil {
		return nil, fmt.Errorf("read the call: %w", err)
	}
	return answer(r.Context(), request)
}

// SendCall implements Transport.
func (m *Member) SendCall(ctx context.Context, host, name string, request, result any) error {
	p, err := m.reachableHost(ctx, host)
	if err != nil {
		return err
	}
	body, err := json.Marshal(request)
	if err != nil {
		return fmt.Errorf("encode the call %q: %w", name, err)
	}
	ctx, stop := p.untilLost(ctx)
	defer stop()
	url := "https://" + p.Address + callPrefix + name
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return fmt.Errorf("address the call %q: %w", name, err)
	}
	response, err := m.link.transport.RoundTrip(post)
	if err != nil {
		return errUnreachable(host)
	}
	defer response.Body.Close()
	reply := callReply{Result: result}
	if json.NewDecoder(io.LimitReader(response.Body, maxCallBytes)).Decode(&reply) != nil {
		return errUnreachable(host)
	}
	switch reply.Code {
	case "":
		return nil
	case core.CodeInternal:
		return fmt.Errorf("on host %s: %s", host, reply.Message)
	default:
		return &core.Error{Code: reply.Code, Message: reply.Message}
	}
}
