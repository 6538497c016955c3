package fake

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"cubby/internal/guest/proto/webstate"
	"cubby/internal/guest/proto/wire"
)

// heartbeatInterval is that of the real agent.
const heartbeatInterval = 5 * time.Second

// Handlers let a test play the programs in its guests. Each may be nil, and each may call Machine.Edit.
type Handlers struct {
	// Command decides the outcome of a command. By default, "sleep N" takes N seconds, and every command succeeds.
	Command func(ctx context.Context, m *Machine, start wire.Start) Outcome
	// DevTools answers a command to the resident browser, or returns ErrUnhandled for the default answer.
	DevTools func(ctx context.Context, call *DevToolsCall) (result any, err error)
}

// Handle sets the handlers of all the driver's guests.
func (d *Driver) Handle(handlers Handlers) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.handlers = handlers
}

func (d *Driver) currentHandlers() Handlers {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.handlers
}

// call is one request to the agent.
type call struct {
	*wire.Conn
	wire.Request
	// ctx ends when the server hangs up.
	ctx context.Context
}

func (c *call) reply(value any) error { return c.Send(wire.KindMessage, value) }

func (c *call) replyWithData(data []byte) error {
	return c.SendData(bytes.NewReader(data), int64(len(data)))
}

func failf(cause wire.Cause, format string, args ...any) error {
	return &wire.Failure{Cause: cause, Message: fmt.Sprintf(format, args...)}
}

var operations = map[wire.Op]func(*Machine, *call) error{
	wire.OpRefresh:     (*Machine).refresh,
	wire.OpFreeze:      (*Machine).freeze,
	wire.OpConfigure:   (*Machine).configure,
	wire.OpSettle:      (*Machine).settle,
	wire.OpStart:       (*Machine).startCommand,
	wire.OpFollow:      (*Machine).followCommand,
	wire.OpCommands:    (*Machine).listCommands,
	wire.OpKill:        (*Machine).killCommand,
	wire.OpRead:        (*Machine).readFile,
	wire.OpWrite:       (*Machine).writeFile,
	wire.OpStat:        (*Machine).statFile,
	wire.OpList:        (*Machine).listFiles,
	wire.OpRemove:      (*Machine).removeFile,
	wire.OpConnect:     (*Machine).connect,
	wire.OpSetLogin:    (*Machine).setLogin,
	wire.OpReadLogin:   (*Machine).readLogin,
	wire.OpTakeLogout:  (*Machine).takeLogout,
	wire.OpAwaitLogout: (*Machine).awaitLogout,
}

// serve answers the one call of a connection.
func (m *Machine) serve(s *socket) {
	c := &call{Conn: wire.NewConn(s), ctx: s.ctx}
	if err := c.Receive(&c.Request); err != nil {
		return
	}
	working, done := context.WithCancel(c.ctx)
	defer done()
	go c.sendHeartbeats(working)
	err := m.dispatch(c)
	if err == nil {
		return
	}
	failure, ok := errors.AsType[*wire.Failure](err)
	if !ok {
		failure = &wire.Failure{Cause: wire.CauseOther, Message: err.Error()}
	}
	_ = c.Send(wire.KindFailure, failure) // if this fails, the server has hung up
}

func (c *call) sendHeartbeats(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(heartbeatInterval):
			_ = c.WriteFrame(wire.KindHeartbeat, nil) // if this fails, ctx has ended
		}
	}
}

func (m *Machine) dispatch(c *call) error {
	m.mu.Lock()
	authorized := c.Token == m.guest.Token
	m.mu.Unlock()
	if !authorized {
		return failf(wire.CauseRefused, "the agent refused the server's credential")
	}
	operation, known := operations[c.Op]
	if !known || c.Version != wire.Version {
		return failf(wire.CauseOther, "the fake agent does not know call %q of protocol %d", c.Op, c.Version)
	}
	if err := m.begin(c.ctx, Call(c.Op)); err != nil {
		return err
	}
	return operation(m, c)
}

func (g *Guest) addEnv(env map[string]string) {
	if g.Env == nil {
		g.Env = map[string]string{}
	}
	maps.Copy(g.Env, env)
}

func (m *Machine) refresh(c *call) error {
	refresh := c.Refresh
	m.Edit(func(g *Guest) {
		g.Token, g.Frozen = refresh.Token, false
		g.addEnv(refresh.Env)
		if refresh.MachineID != "" {
			g.MachineID = refresh.MachineID
		}
		if refresh.Browser != nil {
			g.Settings = *refresh.Browser
		}
		if refresh.Occasion == "" {
			g.PagesHeld = false
		} else {
			g.Occasions = append(g.Occasions, refresh.Occasion)
		}
	})
	return c.reply(wire.Refreshed{})
}

func (m *Machine) freeze(c *call) error {
	m.Edit(func(g *Guest) {
		g.Frozen = true
		g.PagesHeld = g.PagesHeld || c.Freeze.HoldPages
		if c.Freeze.Checkpoint {
			g.SavedLogin = webstate.State{}.With(g.Login)
		}
		if c.Freeze.Forget {
			g.Commands = slices.DeleteFunc(g.Commands, Command.hasEnded)
		}
	})
	return c.reply(wire.Done{})
}

func (m *Machine) configure(c *call) error {
	m.Edit(func(g *Guest) { g.addEnv(c.Config.Env) })
	return c.reply(wire.Done{})
}

func (m *Machine) settle(c *call) error {
	m.Edit(func(g *Guest) { g.Commands = slices.DeleteFunc(g.Commands, Command.hasEnded) })
	return c.reply(wire.Done{})
}

func (m *Machine) setLogin(c *call) error {
	var text bytes.Buffer
	if _, err := c.ReceiveData(&text); err != nil {
		return err
	}
	var state webstate.State
	if err := json.Unmarshal(text.Bytes(), &state); err != nil {
		return failf(wire.CauseInvalid, "a login needs its values")
	}
	how := c.Login
	m.Edit(func(g *Guest) {
		if how.Tag != "" {
			g.Login = g.Login.Except(g.GivenLogin.Except(state))
			g.GivenLogin, g.LoginTag = state, how.Tag
		}
		g.Login = g.Login.With(state)
		if how.Rules != nil {
			g.LoginRules = *how.Rules
		}
		if how.ReleasePages {
			g.PagesHeld = false
		}
	})
	return c.reply(wire.Done{})
}

func (m *Machine) readLogin(c *call) error {
	text, err := json.Marshal(m.Guest().Login)
	if err != nil {
		return err
	}
	return c.replyWithData(text)
}

func (m *Machine) takeLogout(c *call) error {
	var status wire.LoginStatus
	m.Edit(func(g *Guest) {
		status = wire.LoginStatus{Tag: g.LoginTag, LoggedOut: g.LoggedOut}
		g.LoggedOut = false
	})
	return c.reply(status)
}

func (m *Machine) awaitLogout(c *call) error {
	if err := m.await(c.ctx, func() bool { return m.guest.LoggedOut }); err != nil {
		return err
	}
	return c.reply(wire.Done{})
}
