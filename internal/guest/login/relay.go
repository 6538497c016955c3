package login

import (
	"bytes"
	"context"
	"cubby/internal/guest/proto/devtools"
	"encoding/json"
	"slices"
	"sync"
)

// relay shares a browser's pipes between its client and the agent.
type relay struct {
	conn *devtools.Conn

	mu       sync.Mutex
	toClient func([]byte) error
	// browser is nil until the browser has the login, and the client may send commands.
	browser *browser
	// creating has the ids of the client's requests for a new context.
	creating []int
}

func (r *relay) begin(b *browser) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.browser = b
}

// pass sends the client one of the browser's messages.
func (r *relay) pass(text []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.browser != nil {
		_ = r.toClient(text) // a client that has gone has closed its other pipe too
	}
}

// sendAfter delays one message until some work is done.
// Other messages keep flowing, since the work may depend on the client's answers to them.
func (r *relay) sendAfter(work func(context.Context) error, send func()) {
	go func() {
		defer send()
		ctx, cancel := context.WithTimeout(context.Background(), workLimit)
		defer cancel()
		_ = work(ctx) // the login's next check reveals a failure
	}()
}

func (r *relay) fromBrowser(text []byte) {
	if r.conn.Owns(text) {
		r.conn.Deliver(text)
		return
	}
	if id := r.createdContext(text); id != "" {
		// The context is seeded now, since a client can use its cookies without ever opening a page.
		r.sendAfter(r.browser.contextOf(id).seed, func() { r.pass(text) })
		return
	}
	r.pass(text)
}

// createdContext returns the new context's id if a message answers the client's request for a context, or else "".
func (r *relay) createdContext(text []byte) string {
	id, isAnswer := devtools.AnswerID(text)
	if !isAnswer || !r.removeCreating(id) {
		return ""
	}
	var answer struct {
		Result struct{ BrowserContextID string }
	}
	if json.Unmarshal(text, &answer) != nil {
		return ""
	}
	return answer.Result.BrowserContextID
}

// removeCreating removes a command's id from r.creating, and reports whether the id was there.
func (r *relay) removeCreating(id int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	count := len(r.creating)
	r.creating = slices.DeleteFunc(r.creating, func(other int) bool { return other == id })
	return len(r.creating) < count
}

// fromClient forwards a command. Before a command that closes something, it reads the changes that would be lost.
func (r *relay) fromClient(text []byte) {
	forward := func() { _ = r.conn.Forward(text) } // the browser's end is noticed on its other pipe
	var command devtools.Message
	head := text[:min(len(text), 128)]
	if bytes.Contains(head, []byte(`"Target.`)) || bytes.Contains(head, []byte(`"Browser.`)) {
		_ = json.Unmarshal(text, &command) // the browser refuses what is malformed
	}
	rules, _ := r.browser.manager.currentRules()
	switch command.Method {
	case "Target.createBrowserContext":
		r.mu.Lock()
		r.creating = append(r.creating, command.ID)
		r.mu.Unlock()
	case "Target.closeTarget", "Target.disposeBrowserContext", "Browser.close":
		if rules.Follow {
			r.sendAfter(r.browser.collect, forward)
			return
		}
		if r.browser.manager.Tag() != "" {
			r.sendAfter(r.browser.noteTaskChanges, forward)
			return
		}
	}
	forward()
}
