package recording

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"cubby/internal/browser/watch"
	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host/supervisor"
)

const (
	// pollInterval is how often the egress log and the guest's commands are read.
	pollInterval = time.Second
	// maxCmdBytes is the length at which a command's text is cut.
	maxCmdBytes = 2000
	// maxRunning limits the commands whose exits are awaited.
	maxRunning = 1000
)

// activeRecording is a recording in progress. It follows one sandbox, and passes what happens there to its writer.
type activeRecording struct {
	core.Recording
	recorder *Recorder
	writer   *writer
	stop     context.CancelCauseFunc
	// ready is closed, by markReady, once the sandbox's browsers are being watched, or the sandbox is not running.
	ready     chan struct{}
	markReady func()
	// done is closed after the recording's final state has been stored.
	done chan struct{}
	// nextEvent is the number of the first of the sandbox's events that has not been read. Only run uses it.
	nextEvent int64

	mu sync.Mutex
	// private is set while a person controls the browser. Nothing that a page shows or does is recorded then.
	private bool
	// publicSince is when the latest private period ended.
	publicSince time.Time
	// pendingFrame is the newest frame, if it has not been written. It arrived at pendingAt.
	pendingFrame *watch.Frame
	pendingAt    time.Time
	lastFrameAt  time.Time
	// egressCursor is the time up to which the egress log has been read, or must be skipped.
	egressCursor time.Time
	// running has the text of each command whose exit has not been seen, by the command's id.
	running map[string]string
}

func newActiveRecording(recorder *Recorder, record core.Recording, w *writer) *activeRecording {
	ready := make(chan struct{})
	return &activeRecording{
		Recording:    record,
		recorder:     recorder,
		writer:       w,
		ready:        ready,
		markReady:    sync.OnceFunc(func() { close(ready) }),
		done:         make(chan struct{}),
		egressCursor: now(),
		running:      map[string]string{},
	}
}

// run records until the sandbox or ctx ends, and returns the reason.
func (a *activeRecording) run(ctx context.Context) error {
	defer a.markReady()
	changed := func(record core.Sandbox) {
		a.copyEvents(ctx)
		if record.Status != core.Running {
			a.markReady()
		}
	}
	err := a.recorder.Host.Sandboxes.Follow(ctx, a.Tenant, a.SandboxID, changed, a.recordMachine)

	final := context.WithoutCancel(ctx)
	a.copyEvents(final)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.copyBlockedLocked(final)
	return err
}

// pollLoop records blocked requests, and the exits of commands that no API call waits for, until the session ends.
func (a *activeRecording) pollLoop(session *supervisor.Session) {
	for {
		select {
		case <-session.Context.Done():
			return
		case <-time.After(pollInterval):
		}
		a.mu.Lock()
		a.copyBlockedLocked(session.Context)
		anyRunning := len(a.running) > 0
		a.mu.Unlock()
		if !anyRunning {
			continue
		}
		commands, _ := session.Agent.Commands(session.Context) // the next poll tries again
		for _, command := range commands {
			if command.Exit != nil {
				a.commandEnded(command.ID, *command.Exit)
			}
		}
	}
}

// copyBlockedLocked records the blocked requests that are new in the sandbox's egress log.
func (a *activeRecording) copyBlockedLocked(ctx context.Context) {
	if a.private {
		return
	}
	log, _ := a.recorder.Host.Network.Log(ctx, a.Tenant, a.SandboxID) // the next poll tries again
	after := a.egressCursor
	// A browser asks for one name several times, so each target is recorded once in a poll.
	seen := map[string]bool{}
	for _, entry := range log {
		if entry.Allowed || !entry.Time.After(after) {
			continue
		}
		a.egressCursor = entry.Time
		target := entry.Host
		if entry.Port != 0 {
			target = fmt.Sprint(entry.Host, ":", entry.Port)
		}
		if !seen[target] {
			seen[target] = true
			a.writer.add(moment{Time: entry.Time, Type: typeBlocked, Text: target + ": " + entry.Reason})
		}
	}
}

// copyEvents records the sandbox's new events.
func (a *activeRecording) copyEvents(ctx context.Context) {
	events, _ := a.recorder.Store.Events.List(ctx, a.SandboxID, a.nextEvent) // the next change tries again
	lastCopied := a.writer.latestOf(typeEvent)
	for _, event := range events {
		// A restart of the server resets nextEvent, so the first read finds its place by time.
		copiedBefore := a.nextEvent == 0 && !event.Time.After(lastCopied)
		if copiedBefore || event.Time.Before(a.StartedAt) {
			continue
		}
		a.writer.add(moment{Time: event.Time, Type: typeEvent, Event: string(event.Type), Text: event.Reason})
	}
	if len(events) > 0 {
		a.nextEvent = events[len(events)-1].Number + 1
	}
}

// setPrivate begins or ends a private period. What happened before a private period is written first.
func (a *activeRecording) setPrivate(private bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.flushFrameLocked()
	a.copyBlockedLocked(a.recorder.ctx)
	if a.private && !private {
		a.egressCursor = now()
		a.publicSince = time.Now()
		// The pending frame may show text that the person typed and has since erased.
		a.pendingFrame = nil
	}
	a.private = private
}

func (a *activeRecording) commandBegan(id, cmd string) {
	if len(cmd) > maxCmdBytes {
		cmd = strings.ToValidUTF8(cmd[:maxCmdBytes], "") + "…"
	}
	a.writer.add(moment{Time: now(), Type: typeCommand, Text: cmd})
	a.mu.Lock()
	defer a.mu.Unlock()
	if id != "" && len(a.running) < maxRunning {
		a.running[id] = cmd
	}
}

func (a *activeRecording) commandEnded(id string, exit wire.Exit) {
	a.mu.Lock()
	defer a.mu.Unlock()
	cmd, isRunning := a.running[id]
	if !isRunning {
		return
	}
	delete(a.running, id)
	a.writer.add(moment{Time: now(), Type: typeExit, Text: cmd, ExitCode: &exit.Code})
}
