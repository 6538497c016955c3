// Package agentclient is the server's client for the agent in a guest.
//
// A guest may be hostile or hung. So every wait here has a deadline, every reply has a size limit, and text from the
// guest reaches an error only as one short, sanitised line.
package agentclient

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/sys/tail"
)

// silenceLimit is how long a call may go without progress. It spans several of the agent's heartbeats.
const silenceLimit = 30 * time.Second

// Dialer connects to a port of the guest.
type Dialer func(ctx context.Context, port uint16) (net.Conn, error)

// Client calls one guest's agent. It is safe for concurrent use.
type Client struct {
	dial    Dialer
	token   string
	silence time.Duration
	clock   *guestClock
	// listingBytes bounds the names and link targets in one listing.
	listingBytes int
	// CheckWrites is called before a command's exit or a written file is reported. If it fails, its error is reported.
	CheckWrites func() error
	// BrowserURL holds the latest DevTools address of the guest's resident browser, which saves asking for it.
	BrowserURL *atomic.Pointer[string]
}

// New returns a client. The token of a guest that has just booted is empty.
func New(dial Dialer, token string) *Client {
	return &Client{
		dial: dial, token: token, silence: silenceLimit, clock: &guestClock{}, listingBytes: maxListingBytes,
		CheckWrites: func() error { return nil },
		BrowserURL:  &atomic.Pointer[string]{},
	}
}

// Token is the agent's current credential.
func (c *Client) Token() string { return c.token }

// Renewal is what Refresh does beyond setting the clock, reseeding and ending a freeze; see wire.Refresh.
type Renewal struct {
	Token            string
	Env              map[string]string
	ResetConnections bool
	MachineID        string
	Volumes          []wire.Volume
	Occasion         string
	Browser          *wire.BrowserSettings
	// OnHookFailure is called with the guest's message if a user's hook fails.
	OnHookFailure func(reason string)
	// OnStale is given the dead connections that the guest could not reset by itself.
	OnStale func([]wire.Connection)
}

// Refresh gives the guest fresh randomness and the current time, and returns a client with the new token.
func (c *Client) Refresh(ctx context.Context, renewal Renewal) (*Client, error) {
	call, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer call.close()
	seed := make([]byte, 64)
	rand.Read(seed)
	// The time is read only now, because the dial may have waited for the guest.
	if err := call.send(wire.Request{Op: wire.OpRefresh, Refresh: &wire.Refresh{
		UnixNano: time.Now().UnixNano(), Seed: seed,
		Token: renewal.Token, Env: renewal.Env, ResetConnections: renewal.ResetConnections,
		MachineID: renewal.MachineID, Volumes: renewal.Volumes, Occasion: renewal.Occasion, Browser: renewal.Browser,
	}}); err != nil {
		return nil, err
	}
	var reply wire.Refreshed
	if err := call.receive(&reply); err != nil {
		return nil, err
	}
	if reply.HookFailure != "" && renewal.OnHookFailure != nil {
		renewal.OnHookFailure(cleanGuestText(reply.HookFailure))
	}
	if renewal.OnStale != nil {
		renewal.OnStale(reply.Stale[:min(len(reply.Stale), wire.MaxStale)])
	}
	renewed := *c
	renewed.token = renewal.Token
	return &renewed, nil
}

// Freeze suspends the guest's processes until the next Refresh, which must follow even if Freeze fails.
func (c *Client) Freeze(ctx context.Context, freeze wire.Freeze) error {
	return c.ask(ctx, 3*time.Minute, wire.Request{Op: wire.OpFreeze, Freeze: &freeze}, &wire.Done{})
}

// Configure sets a template's variables, and returns once its browser answers.
func (c *Client) Configure(ctx context.Context, config wire.Config) error {
	return c.ask(ctx, 5*time.Minute, wire.Request{Op: wire.OpConfigure, Config: &config}, &wire.Done{})
}

// Settle readies the guest to be baked.
func (c *Client) Settle(ctx context.Context) error {
	return c.ask(ctx, 5*time.Minute, wire.Request{Op: wire.OpSettle}, &wire.Done{})
}

// ask makes a call that has one reply. Heartbeats cannot stretch it past limit.
func (c *Client) ask(ctx context.Context, limit time.Duration, request wire.Request, reply any) error {
	ctx, cancel := c.clock.withTimeout(ctx, limit)
	defer cancel()
	call, err := c.open(ctx, request)
	if err != nil {
		return err
	}
	defer call.close()
	return call.receive(reply)
}

// call is one request's connection to the agent.
type call struct {
	*wire.Conn
	ctx   context.Context
	token string
	close func()
}

func (c *Client) connect(ctx context.Context) (*call, error) {
	dialCtx, cancel := c.clock.withTimeout(ctx, c.silence)
	defer cancel()
	conn, err := c.dial(dialCtx, wire.AgentPort)
	if err != nil {
		return nil, explain(dialCtx, err)
	}
	hangUp := func() { _ = conn.Close() } // the call's outcome is already known
	unwatch := context.AfterFunc(ctx, hangUp)
	return &call{
		Conn: wire.NewConn(idleTimeoutConn{conn, c.silence, c.clock}), ctx: ctx, token: c.token,
		close: func() { unwatch(); hangUp() },
	}, nil
}

func (c *Client) open(ctx context.Context, request wire.Request) (*call, error) {
	call, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := call.send(request); err != nil {
		call.close()
		return nil, err
	}
	return call, nil
}

func (c *call) send(request wire.Request) error {
	request.Version, request.Token = wire.Version, c.token
	return explain(c.ctx, c.Send(wire.KindMessage, request))
}

func (c *call) receive(reply any) error { return explain(c.ctx, c.Receive(reply)) }

// These errors never quote a network error, because some clients retry a command when they see such text.
var (
	errSilent = core.Errorf(core.CodeGuestFailed,
		"the sandbox is not answering; if that lasts, delete it and create another")
	errLinkBroken = core.Errorf(core.CodeGuestFailed,
		"the link to the sandbox broke before it had answered; if that lasts, delete it and create another")
	errProtocol = core.Errorf(core.CodeGuestFailed,
		"the sandbox's agent sent nonsense; delete it and create another")
)

var codes = map[wire.Cause]core.Code{
	wire.CauseInvalid:    core.CodeInvalid,
	wire.CauseNoFile:     core.CodeFileNotFound,
	wire.CauseNoCommand:  core.CodeCommandNotFound,
	wire.CauseNoListener: core.CodePortClosed,
	wire.CauseConflict:   core.CodeConflict,
	wire.CauseBusy:       core.CodeGuestBusy,
}

// callerError carries a failure of the caller's own reader or writer through explain.
type callerError struct{ error }

// explain turns an error from the connection or the agent into an error for the user.
func explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ours, ok := errors.AsType[callerError](err); ok {
		return ours.error
	}
	if failure, ok := errors.AsType[*wire.Failure](err); ok {
		return explainFailure(failure)
	}
	timeout, isNetError := errors.AsType[net.Error](err)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, wire.ErrProtocol):
		return errProtocol
	case errors.Is(err, os.ErrDeadlineExceeded), isNetError && timeout.Timeout():
		return errSilent
	default:
		return errLinkBroken
	}
}

// networkErrorRewording rewords network errors that the guest quotes, so that clients do not take them as a cue to
// retry.
var networkErrorRewording = strings.NewReplacer(
	"i/o timeout", "i/o time-out",
	"connection refused", "connection was refused",
	"no route to host", "no route to the host",
)

// cleanGuestText makes the guest's text fit for an error.
func cleanGuestText(text string) string { return networkErrorRewording.Replace(tail.Clean(text)) }

func explainFailure(failure *wire.Failure) error {
	message := cleanGuestText(failure.Message)
	if failure.Cause == wire.CauseDiskFull {
		return core.Errorf(core.CodeGuestDiskFull,
			"the sandbox's disk is full (%s); remove files, or use a template with a larger disk_mb", message)
	}
	if code, known := codes[failure.Cause]; known {
		return core.Errorf(code, "%s", message)
	}
	return core.Errorf(core.CodeGuestFailed, "in the sandbox: %s", message)
}
