package agentclient

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/network/gateway/jar"
	"cubby/internal/sys/tail"
)

// loginLimit is longer than the agent's own limit, so that the agent's error arrives first.
const loginLimit = 4 * time.Minute

// maxEntries is more cookies, items and records than a real login has. It keeps empty entries from filling memory.
const maxEntries = 500_000

// maxLeftOut bounds the list of storage that could not be read. Pages choose those names.
const maxLeftOut = 100

var errLoginTooLarge = core.Errorf(core.CodeTooLarge,
	"the browser's cookies and storage are over %d MiB, or %d entries", webstate.MaxBytes>>20, maxEntries)

// SetLogin gives all the guest's browsers cookies and storage.
func (c *Client) SetLogin(ctx context.Context, how wire.Login, state webstate.State) error {
	text, err := json.Marshal(state)
	if err != nil {
		return err
	}
	ctx, cancel := c.clock.withTimeout(ctx, loginLimit)
	defer cancel()
	call, err := c.open(ctx, wire.Request{Op: wire.OpSetLogin, Login: &how})
	if err != nil {
		return err
	}
	defer call.close()
	if err := call.SendData(bytes.NewReader(text), int64(len(text))); err != nil {
		return explain(ctx, err)
	}
	return call.receive(&wire.Done{})
}

// ReadLogin returns the cookies and storage of the guest's browsers, without the markers of sealed cookies.
// The guest can make up any of it.
// What one browser has changed becomes part of the login that the guest gives to others.
func (c *Client) ReadLogin(ctx context.Context) (webstate.State, error) {
	return c.readLogin(ctx, wire.Login{})
}

// PeekLogin is like ReadLogin, but changes nothing in the guest.
func (c *Client) PeekLogin(ctx context.Context) (webstate.State, error) {
	return c.readLogin(ctx, wire.Login{Peek: true})
}

func (c *Client) readLogin(ctx context.Context, how wire.Login) (state webstate.State, err error) {
	ctx, cancel := c.clock.withTimeout(ctx, loginLimit)
	defer cancel()
	call, err := c.open(ctx, wire.Request{Op: wire.OpReadLogin, Login: &how})
	if err != nil {
		return state, err
	}
	defer call.close()
	var text boundedLogin
	if _, err := call.ReceiveData(callerWriter{&text}); err != nil {
		return state, explain(ctx, err)
	}
	if bytes.Count(text, []byte(",")) > maxEntries {
		return state, errLoginTooLarge
	}
	if json.Unmarshal(text, &state) != nil {
		return webstate.State{}, errProtocol
	}
	state.LeftOut = state.LeftOut[:min(len(state.LeftOut), maxLeftOut)]
	for i, what := range state.LeftOut {
		state.LeftOut[i] = fmt.Sprintf("%.300s", tail.Clean(what))
	}
	return jar.WithoutMarkers(state), nil
}

type boundedLogin []byte

func (b *boundedLogin) Write(data []byte) (int, error) {
	if len(*b)+len(data) > webstate.MaxBytes {
		return 0, errLoginTooLarge
	}
	*b = append(*b, data...)
	return len(data), nil
}

// TakeLogout reports which login the guest has, and whether a browser has seen the login page since the last call.
func (c *Client) TakeLogout(ctx context.Context) (status wire.LoginStatus, err error) {
	err = c.ask(ctx, time.Minute, wire.Request{Op: wire.OpTakeLogout}, &status)
	return status, err
}

// AwaitLogout blocks until TakeLogout has a logout to report.
func (c *Client) AwaitLogout(ctx context.Context) error {
	call, err := c.open(ctx, wire.Request{Op: wire.OpAwaitLogout})
	if err != nil {
		return err
	}
	defer call.close()
	return call.receive(&wire.Done{})
}
