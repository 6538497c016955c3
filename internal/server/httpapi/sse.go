package httpapi

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"
)

// heartbeatInterval keeps proxies from cutting a quiet stream.
const heartbeatInterval = 15 * time.Second

// eventStream writes server-sent events.
type eventStream struct {
	mu     sync.Mutex
	writer http.ResponseWriter
	closed bool
}

// stream runs produce, and ends with an "error" event if that fails. A stream
// that merely closed would look like success to some clients.
func (p errorPresenter) stream(w http.ResponseWriter, r *http.Request, produce func(*eventStream) error) error {
	// Python's requests would take it for Latin-1.
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	w.WriteHeader(http.StatusOK)
	events := &eventStream{writer: w}
	done := make(chan struct{})
	defer func() {
		close(done)
		events.mu.Lock()
		defer events.mu.Unlock()
		events.closed = true
	}()
	go events.beat(done)
	if err := produce(events); err != nil {
		return events.send("error", p.present(r.Context(), err))
	}
	return nil
}

func (e *eventStream) beat(done <-chan struct{}) {
	// The first beat comes at once, to get the headers out.
	for e.write(": heartbeat\n\n") == nil {
		select {
		case <-done:
			return
		case <-time.After(heartbeatInterval):
		}
	}
}

func (e *eventStream) send(event string, data any) error {
	text, err := json.Marshal(data)
	if err != nil {
		return err
	}
	// Of the characters at which Python ends a line, this is the one that Marshal leaves bare.
	return e.write("event: %s\ndata: %s\n\n", event, bytes.ReplaceAll(text, []byte("\u0085"), []byte(`\u0085`)))
}

func (e *eventStream) write(format string, args ...any) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return http.ErrHandlerTimeout
	}
	if _, err := fmt.Fprintf(e.writer, format, args...); err != nil {
		return err
	}
	return http.NewResponseController(e.writer).Flush()
}
