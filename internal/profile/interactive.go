package profile

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"cubby/internal/core"
	"cubby/internal/sys/syncx"
)

// InteractiveStatus is how far an interactive login has come. Clients see it, so a name never changes.
type InteractiveStatus string

// The statuses. The last two are final.
const (
	Waiting  InteractiveStatus = "waiting"
	Checking InteractiveStatus = "checking"
	Done     InteractiveStatus = "done"
	Failed   InteractiveStatus = "failed"
)

// Progress is the state of an interactive login at one moment.
type Progress struct {
	Status InteractiveStatus `json:"status"`
	// Message says why the login has failed, or why its latest check has.
	Message string `json:"message,omitempty"`
	// Generation is the number of the generation that the login has made, once it is done.
	Generation int `json:"-"`
}

// Ended reports whether the status is final.
func (p Progress) Ended() bool { return p.Status == Done || p.Status == Failed }

// Interactive is a login that a person makes by hand, in a login sandbox's browser.
// It lives only in memory, and is safe for concurrent use.
type Interactive struct {
	ID string
	core.Binding
	Tenant    string
	ExpiresAt time.Time

	cancel context.CancelCauseFunc
	// sandboxID is set before started closes. No caller of the API learns it, or a command could read what is typed.
	sandboxID string
	// started closes when the first page is open, or the login has failed before that.
	started chan struct{}
	// finished is notified when the person says that they are logged in.
	finished syncx.Signal
	// touched is set once the person has done something in the browser.
	touched atomic.Bool

	mu       sync.Mutex
	progress Progress
	// changed is closed and replaced whenever progress is set.
	changed chan struct{}
}

// SandboxID names the sandbox that the person is to see.
func (l *Interactive) SandboxID() string { return l.sandboxID }

// Progress returns the login's progress, and a channel that closes when the progress changes.
func (l *Interactive) Progress() (Progress, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.progress, l.changed
}

// Await returns the progress when the login has ended, or ctx has.
func (l *Interactive) Await(ctx context.Context) Progress {
	for {
		progress, changed := l.Progress()
		if progress.Ended() || ctx.Err() != nil {
			return progress
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// Cancel ends the login, and keeps nothing of it.
func (l *Interactive) Cancel() {
	l.cancel(core.Errorf(core.CodeConflict, "the login was cancelled"))
}

// Touch records that the person has done something.
func (l *Interactive) Touch() { l.touched.Store(true) }

// Finish records that the person says they are logged in. A check follows.
func (l *Interactive) Finish() { l.finished.Notify() }

func (l *Interactive) hasEnded() bool {
	progress, _ := l.Progress()
	return progress.Ended()
}

// setProgress does nothing once the login has ended.
func (l *Interactive) setProgress(progress Progress) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.progress.Ended() {
		return
	}
	l.progress = progress
	close(l.changed)
	l.changed = make(chan struct{})
}

// explain returns an error's message for the person, with the login's id in place of the sandbox's.
func (l *Interactive) explain(err error) string {
	if l.sandboxID == "" {
		return core.Explain(err)
	}
	return strings.ReplaceAll(core.Explain(err), l.sandboxID, l.ID)
}
