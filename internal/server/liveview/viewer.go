// Package liveview shows a sandbox's browsers to a person on a WebSocket, and lets one person at a time take over.
//
// The server sends its state as text, and frames as binary: the page's width and height in two bytes each, and a JPEG.
// A viewer confirms each frame, and one that lags gets only the newest. Only the console's own pages speak this protocol.
package liveview

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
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
	maxSide, quality = 1920, 70
	// frameInterval leaves the guest time for its task.
	frameInterval = 50 * time.Millisecond
	// framesAhead hides one round trip.
	framesAhead = 2
	// beatInterval is how often each side shows that it is there, and stallLimit how long it may take.
	beatInterval, stallLimit = 10 * time.Second, 30 * time.Second
)

// Stage is what a viewer looks at.
type Stage struct {
	Host              *host.Host
	Controls          *Controls
	Tenant, SandboxID string
	ViewOnly          bool
	// Login is set if the sandbox is that of a login by hand.
	Login *profile.Interactive
}

// state is all that a viewer is told beside frames.
type state struct {
	Status string `json:"status"`
	// Control is "you", "other" or empty.
	Control  string `json:"control"`
	ViewOnly bool   `json:"view_only"`
	Profile  string `json:"profile,omitempty"`
	watch.View
	Choices *choices          `json:"choices,omitempty"`
	Login   *profile.Progress `json:"login,omitempty"`
	// Notice says why the viewer's latest wish was not met.
	Notice string `json:"notice,omitempty"`
}

type viewer struct {
	Stage
	socket *websocket.Conn
	// changed rings when the state may have, and unseen has a place taken for each frame that is not confirmed yet.
	changed, unseen chan struct{}

	mu     sync.Mutex
	record core.Sandbox
	// machine is nil while the sandbox has none.
	machine   *machine
	choices   *choices
	notice    string
	lastInput time.Time
}

// ErrLeft is what Serve returns for a viewer that has hung up, or fallen silent.
var ErrLeft = errors.New("the viewer has left")

// Serve returns why it has ended, and leaves the socket open for that to be said. For a login that has ended, that is nil.
func Serve(ctx context.Context, socket *websocket.Conn, stage Stage) error {
	v := &viewer{Stage: stage, socket: socket, changed: make(chan struct{}, 1), unseen: make(chan struct{}, framesAhead)}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	var following sync.WaitGroup
	following.Go(func() {
		err := v.Host.Sandboxes.Follow(ctx, v.Tenant, v.SandboxID, v.setRecord, v.show)
		if v.Login != nil {
			v.Login.Await(ctx) // whose outcome says more, and ends the telling
			return
		}
		end(err)
	})
	go func() { end(v.listen(ctx)) }()
	go func() { end(v.probe(ctx)) }()
	err := v.tell(ctx)
	end(err)
	following.Wait()
	// One that was cut off, as a phone is when its owner looks up a code, may be about to come back.
	v.Controls.leave(v, errors.Is(err, errCutOff))
	return err
}

var errCutOff = errors.Join(ErrLeft, errors.New("its connection broke"))

func (v *viewer) ring() {
	select {
	case v.changed <- struct{}{}:
	default:
	}
}

func (v *viewer) update(change func()) {
	defer v.ring()
	v.mu.Lock()
	defer v.mu.Unlock()
	change()
}

func (v *viewer) setRecord(record core.Sandbox) { v.update(func() { v.record = record }) }

func (v *viewer) write(ctx context.Context, kind websocket.MessageType, message []byte) error {
	// Cancelling a write would close the socket before the reason for its end is sent.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stallLimit)
	defer cancel()
	if v.socket.Write(ctx, kind, message) != nil {
		return errCutOff
	}
	return nil
}

func (v *viewer) probe(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(beatInterval):
		}
		patient, cancel := context.WithTimeout(context.WithoutCancel(ctx), stallLimit)
		err := v.socket.Ping(patient)
		if cancel(); err != nil {
			return errCutOff
		}
	}
}

// tell sends the state whenever it changes, and now and then, since a page cannot see pings.
func (v *viewer) tell(ctx context.Context) error {
	beats := time.NewTicker(beatInterval)
	defer beats.Stop()
	for told := []byte(nil); ; {
		now, tabsChanged, loginChanged := v.state()
		text, err := json.Marshal(now)
		if err == nil && now.Status+string(now.loginStatus()) != "" && !bytes.Equal(text, told) {
			told, err = text, v.write(ctx, websocket.MessageText, text)
			time.Sleep(frameInterval) // a page can change its title without pause
		}
		if err != nil || (now.Login != nil && now.Login.Ended()) {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-v.changed:
		case <-tabsChanged:
		case <-loginChanged:
		case <-beats.C:
			told = nil
			v.releaseIfIdle()
		}
	}
}

func (s state) loginStatus() profile.InteractiveStatus {
	if s.Login == nil {
		return ""
	}
	return s.Login.Status
}

func (v *viewer) state() (now state, tabsChanged, loginChanged <-chan struct{}) {
	now = state{Control: v.Controls.describe(v), ViewOnly: v.ViewOnly, View: watch.View{Tabs: []watch.Tab{}}}
	v.mu.Lock()
	defer v.mu.Unlock()
	now.Status, now.Profile, now.Choices, now.Notice = string(v.record.ShownStatus()), v.record.Profile, v.choices, v.notice
	if v.machine != nil {
		now.View, tabsChanged = v.machine.watcher.View(), v.machine.watcher.Changed
		v.machine.attend(now.Control == you)
	}
	if v.Login != nil {
		now.Login = new(profile.Progress)
		*now.Login, loginChanged = v.Login.Progress()
		now.Profile = v.Login.Profile
	}
	return now, tabsChanged, loginChanged
}

// show sends one machine's frames.
func (v *viewer) show(session *supervisor.Session) {
	ctx := session.Context
	m := &machine{Session: session, watcher: watch.Start(ctx, session.Agent, watch.Options{MaxSide: maxSide, Quality: quality, Linger: 3 * frameInterval})}
	v.update(func() { v.machine = m })
	defer v.update(func() { v.machine, v.choices = nil, nil })
	for {
		select {
		case v.unseen <- struct{}{}:
		case <-ctx.Done():
			return
		}
		frame, err := m.watcher.Next(ctx)
		if err != nil {
			v.confirm()
			return
		}
		header := binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(nil, uint16(frame.Width)), uint16(frame.Height))
		if v.write(ctx, websocket.MessageBinary, append(header, frame.JPEG...)) != nil {
			return // its reader notices too
		}
		time.Sleep(frameInterval)
	}
}

func (v *viewer) confirm() {
	select {
	case <-v.unseen:
	default:
	}
}
