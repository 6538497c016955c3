// Package liveview shows a sandbox's browsers to people over WebSockets, and lets one person at a time take control.
//
// The server sends its state as JSON text messages, and frames as binary messages: the page's width and height in two
// bytes each, and then a JPEG. A viewer acknowledges each frame, so a slow viewer skips frames and gets the newest.
// Only the console's own pages speak this protocol.
package liveview

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/coder/websocket"

	"cubby/internal/browser/watch"
	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/host/supervisor"
	"cubby/internal/profile"
)

const (
	// maxSide is a frame's greatest width or height, in pixels.
	maxSide     = 1920
	jpegQuality = 70
	// frameInterval is the pause between frames, which leaves the guest time for its task.
	frameInterval = 50 * time.Millisecond
	// frameWindow is how many frames may be unacknowledged. Two hide the time of one round trip.
	frameWindow = 2
	// heartbeatInterval is how often each side shows that it is still there.
	heartbeatInterval = 10 * time.Second
	// socketTimeout limits each write and each ping.
	socketTimeout = 30 * time.Second
)

// ErrLeft is what Serve returns when the viewer has closed the connection, or has stopped responding.
var ErrLeft = errors.New("the viewer has left")

// errDisconnected is the kind of ErrLeft after which the viewer may reconnect.
var errDisconnected = fmt.Errorf("%w: the connection broke", ErrLeft)

// Config says which sandbox a viewer watches, and with what rights.
type Config struct {
	Host              *host.Host
	Controls          *Controls
	Tenant, SandboxID string
	ViewOnly          bool
	// Login is set if the sandbox belongs to an interactive login.
	Login *profile.Interactive
}

// viewer is one WebSocket connection to a live view.
type viewer struct {
	Config
	socket *websocket.Conn
	// changed is signalled when the state may have changed.
	changed chan struct{}
	// unacknowledged is a semaphore, with one slot taken for each frame that has not been acknowledged.
	unacknowledged chan struct{}

	mu     sync.Mutex
	record core.Sandbox
	// machine is nil while the sandbox has no machine.
	machine   *machine
	choices   *choices
	notice    string
	lastInput time.Time
}

// Serve runs a live view, and returns why it ended: nil if its interactive login has ended. It leaves the socket open,
// so that the caller can send the reason.
func Serve(ctx context.Context, socket *websocket.Conn, config Config) error {
	v := &viewer{
		Config:         config,
		socket:         socket,
		changed:        make(chan struct{}, 1),
		unacknowledged: make(chan struct{}, frameWindow),
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var following sync.WaitGroup
	following.Go(func() {
		err := v.Host.Sandboxes.Follow(ctx, v.Tenant, v.SandboxID, v.setRecord, v.frameLoop)
		if v.Login != nil {
			// The login's outcome says more than the end of its sandbox. stateLoop returns once it has sent that.
			v.Login.Await(ctx)
			return
		}
		cancel(err)
	})
	go func() { cancel(v.readLoop(ctx)) }()
	go func() { cancel(v.pingLoop(ctx)) }()
	err := v.stateLoop(ctx)
	cancel(err)
	following.Wait()

	if errors.Is(err, errDisconnected) {
		// The viewer may be about to come back: a phone disconnects while its owner looks up a code.
		v.Controls.disconnect(v)
	} else {
		v.Controls.leave(v)
	}
	return err
}

// notify wakes stateLoop.
func (v *viewer) notify() {
	select {
	case v.changed <- struct{}{}:
	default:
	}
}

// update makes a change under the lock, and wakes stateLoop.
func (v *viewer) update(change func()) {
	defer v.notify()
	v.mu.Lock()
	defer v.mu.Unlock()
	change()
}

func (v *viewer) setRecord(record core.Sandbox) { v.update(func() { v.record = record }) }

// socketContext returns the context for one write or ping. It ignores the cancellation of ctx, because a cancelled
// write closes the socket, and the reason for the view's end could then not be sent.
func socketContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), socketTimeout)
}

func (v *viewer) write(ctx context.Context, kind websocket.MessageType, data []byte) error {
	ctx, cancel := socketContext(ctx)
	defer cancel()
	if v.socket.Write(ctx, kind, data) != nil {
		return errDisconnected
	}
	return nil
}

// pingLoop pings the viewer, until ctx ends or a ping fails.
func (v *viewer) pingLoop(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(heartbeatInterval):
		}
		pingCtx, cancel := socketContext(ctx)
		err := v.socket.Ping(pingCtx)
		cancel()
		if err != nil {
			return errDisconnected
		}
	}
}

// frameLoop sends the frames of one of the sandbox's machines, until the session ends with that machine.
func (v *viewer) frameLoop(session *supervisor.Session) {
	ctx := session.Context
	options := watch.Options{MaxSide: maxSide, Quality: jpegQuality, Linger: 3 * frameInterval}
	m := &machine{Session: session, watcher: watch.Start(ctx, session.Agent, options)}
	v.update(func() { v.machine = m })
	defer v.update(func() { v.machine, v.choices = nil, nil })
	for {
		select {
		case v.unacknowledged <- struct{}{}:
		case <-ctx.Done():
			return
		}
		frame, err := m.watcher.Next(ctx)
		if err != nil {
			v.freeFrameSlot()
			return
		}
		if v.write(ctx, websocket.MessageBinary, encodeFrame(frame)) != nil {
			return // readLoop notices the broken connection too, and ends the view
		}
		time.Sleep(frameInterval)
	}
}

func encodeFrame(frame watch.Frame) []byte {
	data := binary.BigEndian.AppendUint16(nil, uint16(frame.Width))
	data = binary.BigEndian.AppendUint16(data, uint16(frame.Height))
	return append(data, frame.JPEG...)
}

// freeFrameSlot lets frameLoop send one more frame.
func (v *viewer) freeFrameSlot() {
	select {
	case <-v.unacknowledged:
	default:
	}
}

// releaseIfIdle hands the sandbox back after idleTimeout without input. An interactive login has its own timeout.
func (v *viewer) releaseIfIdle() {
	v.mu.Lock()
	idle := time.Since(v.lastInput) > idleTimeout
	v.mu.Unlock()
	if idle && v.Login == nil {
		v.Controls.release(v, "the person did nothing for 15 minutes")
	}
}
