package recording

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"cubby/client"
	"cubby/internal/browser/watch"
	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host/supervisor"
)

// The kinds of moment. Clients see them, so a name never changes.
const (
	Frame        = "frame"
	Navigation   = "navigation"
	Command      = "command"
	Exit         = "exit"
	ConsoleError = "console_error"
	Download     = "download"
	Blocked      = "blocked"
	Event        = "event"
)

const (
	maxSide, quality = 1280, 60
	// lookInterval is how often a frame is asked for. It is less than a frame's gap, so that a tab's last one is recent when that closes.
	lookInterval = 250 * time.Millisecond
	pollInterval = time.Second
	maxCmdBytes  = 2000
	maxPending   = 1000
)

var kinds = map[watch.Kind]string{watch.Navigated: Navigation, watch.Erred: ConsoleError, watch.Downloaded: Download}

// take is a recording that is being made.
type take struct {
	core.Recording
	recorder *Recorder
	tape     *tape
	stop     context.CancelCauseFunc
	// watching closes once the sandbox's browsers are, or it is known to have none running. Done closes after its end has been stored.
	watching, done chan struct{}
	noteWatching   func()

	mu sync.Mutex
	// private is set while a person has the browser. Nothing that a page shows or does is kept then.
	private     bool
	publicSince time.Time
	// shown is the newest frame, if that has not been written, and shownAt when it came.
	shown            *watch.Frame
	shownAt, drawnAt time.Time
	// blockedAfter is the time up to which the egress log has been read, or is to be left out.
	blockedAfter time.Time
	nextEvent    int64
	// running has the text of each command whose end has not been seen.
	running map[string]string
}

func now() time.Time { return time.Now().UTC() }

func (t *take) run(ctx context.Context) error {
	defer t.noteWatching()
	err := t.recorder.Host.Sandboxes.Follow(ctx, t.Tenant, t.SandboxID, func(record core.Sandbox) {
		if t.copyEvents(ctx); record.Status != core.Running {
			t.noteWatching()
		}
	}, t.watch)
	ctx = context.WithoutCancel(ctx)
	t.copyEvents(ctx)
	t.locked(func() { t.copyBlocked(ctx) })
	return err
}

func (t *take) locked(work func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	work()
}

func (t *take) watch(session *supervisor.Session) {
	ctx := session.Context
	watcher := watch.Start(ctx, session.Agent, watch.Options{MaxSide: maxSide, Quality: quality, Note: func(h watch.Happening) {
		t.locked(func() {
			if !t.private {
				t.tape.add(client.Moment{Time: now(), Type: kinds[h.Kind], Text: h.Text, URL: h.URL}, nil)
			}
		})
	}})
	var helpers sync.WaitGroup
	defer helpers.Wait()
	helpers.Go(func() {
		select {
		case <-watcher.Ready:
			t.noteWatching()
		case <-ctx.Done():
		}
		t.poll(session)
	})
	defer t.locked(t.draw)
	for asked := time.Now(); ctx.Err() == nil; {
		brief, cancel := context.WithTimeout(ctx, frameGap)
		frame, err := watcher.Next(brief)
		cancel()
		var redraw bool
		t.locked(func() {
			if redraw = t.publicSince.After(asked); err == nil && !frame.Since.Before(t.publicSince) {
				// A page's last frame is the one that tells most.
				if t.shown != nil && t.shown.Scene != frame.Scene && t.tape.gap() == frameGap {
					t.draw()
				}
				t.shown, t.shownAt = &frame, now()
			}
			if time.Since(t.drawnAt) >= t.tape.gap() {
				t.draw()
			}
		})
		if redraw {
			asked = time.Now()
			watcher.Redraw()
		}
		select {
		case <-ctx.Done():
		case <-time.After(max(lookInterval, t.tape.gap()/4)):
		}
	}
}

// draw is called with the lock held.
func (t *take) draw() {
	if t.shown != nil && !t.private {
		t.tape.add(client.Moment{Time: t.shownAt, Type: Frame}, t.shown.JPEG)
		t.shown, t.drawnAt = nil, time.Now()
	}
}

// poll finds the requests that were blocked, and the ends of commands that no call waits for.
func (t *take) poll(session *supervisor.Session) {
	for {
		select {
		case <-session.Context.Done():
			return
		case <-time.After(pollInterval):
		}
		var waiting bool
		t.locked(func() { t.copyBlocked(session.Context); waiting = len(t.running) > 0 })
		if waiting {
			commands, _ := session.Agent.Commands(session.Context) // it is asked again
			for _, command := range commands {
				if command.Exit != nil {
					t.ended(command.ID, *command.Exit)
				}
			}
		}
	}
}

// copyBlocked is called with the lock held.
func (t *take) copyBlocked(ctx context.Context) {
	log, _ := t.recorder.Host.Network.Log(ctx, t.Tenant, t.SandboxID) // it is read again
	// A browser asks for a name several times over.
	seen, after := map[string]bool{}, t.blockedAfter
	for _, entry := range log {
		if entry.Allowed || !entry.Time.After(after) || t.private {
			continue
		}
		target := entry.Host
		if t.blockedAfter = entry.Time; entry.Port != 0 {
			target = fmt.Sprint(entry.Host, ":", entry.Port)
		}
		if !seen[target] {
			seen[target] = true
			t.tape.add(client.Moment{Time: entry.Time, Type: Blocked, Text: target + ": " + entry.Reason}, nil)
		}
	}
}

func (t *take) copyEvents(ctx context.Context) {
	events, _ := t.recorder.Store.Events(ctx, t.SandboxID, t.nextEvent) // they are read again
	copied := t.tape.newest(Event)
	for _, event := range events {
		// Only after a restart is it not known how far they have been read.
		if !event.Time.Before(t.StartedAt) && (t.nextEvent > 0 || event.Time.After(copied)) {
			t.tape.add(client.Moment{Time: event.Time, Type: Event, Event: string(event.Type), Text: event.Reason}, nil)
		}
	}
	if len(events) > 0 {
		t.nextEvent = events[len(events)-1].Number + 1
	}
}

func (t *take) setPrivate(private bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.draw()
	t.copyBlocked(t.recorder.ctx)
	if t.private && !private {
		// Its newest frame may show what the person has typed, and since rubbed out.
		t.blockedAfter, t.publicSince, t.shown = now(), time.Now(), nil
	}
	t.private = private
}

func (t *take) began(id, cmd string) {
	if len(cmd) > maxCmdBytes {
		cmd = strings.ToValidUTF8(cmd[:maxCmdBytes], "") + "…"
	}
	t.tape.add(client.Moment{Time: now(), Type: Command, Text: cmd}, nil)
	t.locked(func() {
		if id != "" && len(t.running) < maxPending {
			t.running[id] = cmd
		}
	})
}

func (t *take) ended(id string, exit wire.Exit) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if cmd, isRunning := t.running[id]; isRunning {
		delete(t.running, id)
		t.tape.add(client.Moment{Time: now(), Type: Exit, Text: cmd, ExitCode: &exit.Code}, nil)
	}
}

// isFinal reports whether what ended a take has ended its recording. If not, the next server goes on with it.
func isFinal(err error) bool { return !errors.Is(err, core.ErrStopping) }
