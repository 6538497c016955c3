package recording

import (
	"fmt"
	"strings"

	"cubby/internal/core"
)

// Wrote records a write that the gateway has sent or refused. It does so during a takeover too, or an agent could hide
// its writes by taking over. The moment has neither the request's query nor its fields.
func (r *Recorder) Wrote(sandboxID string, write core.Write) {
	a := r.activeFor(sandboxID)
	if a == nil {
		return
	}
	m := moment{Time: now(), Type: typeRefusedWrite, Text: write.Method + ": " + write.Reason}
	m.URL, _, _ = strings.Cut(write.URL, "?")
	if write.Allowed {
		m.Type = typeWrite
	}
	if write.Status != 0 {
		m.Text += fmt.Sprintf("; the site answered %d", write.Status)
	}
	a.writer.add(m)
}
