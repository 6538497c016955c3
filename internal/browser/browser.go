// Package browser is what the server says to a guest's resident Chromium: it checks a login, fills in a login form, and takes pictures.
//
// The guest may be hostile. Every message has a bound, and a page's words reach an error only as one short, clean line.
package browser

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/coder/websocket"

	"cubby/internal/core"
	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine/agentclient"
	"cubby/internal/sys/tail"
)

// maxMessageBytes has room for a screenshot.
const maxMessageBytes = 16 << 20

// Browser is a connection to a guest's resident browser.
type Browser struct {
	root devtools.Session
	// Close hangs up. Hidden pages end with that, and the others stay.
	Close func()
}

// Connect opens one, which also ends with ctx.
func Connect(ctx context.Context, guest *agentclient.Client) (*Browser, error) {
	return connect(ctx, guest.Connect, wire.BrowserPort)
}

// ConnectToWatch opens one to any of the guest's browsers, which the guest does not count on to answer dialogs.
func ConnectToWatch(ctx context.Context, guest *agentclient.Client, port uint16) (*Browser, error) {
	return connect(ctx, guest.Watch, port)
}

func connect(ctx context.Context, open agentclient.Dialer, port uint16) (*Browser, error) {
	ctx, cancel := context.WithCancel(ctx)
	socket, err := dialPort(ctx, open, port)
	if err != nil {
		cancel()
		return nil, err
	}
	socket.SetReadLimit(-1) // receive has the limit
	conn := devtools.New(func(message []byte) error { return socket.Write(ctx, websocket.MessageText, message) })
	go func() {
		defer conn.End()
		for {
			text, err := receive(ctx, socket)
			if err != nil {
				return
			}
			conn.Deliver(text)
		}
	}()
	return &Browser{conn.Root(), func() { cancel(); <-conn.Ended() }}, nil
}

// Dial opens the WebSocket of a guest's resident browser. It ends with ctx.
func Dial(ctx context.Context, guest *agentclient.Client) (*websocket.Conn, error) {
	return dialPort(ctx, guest.Connect, wire.BrowserPort)
}

func dialPort(ctx context.Context, open agentclient.Dialer, port uint16) (*websocket.Conn, error) {
	transport := &http.Transport{MaxResponseHeaderBytes: 16 << 10, DialContext: func(context.Context, string, string) (net.Conn, error) {
		return open(ctx, port)
	}}
	defer transport.CloseIdleConnections()
	socket, err := dial(ctx, &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }})
	return socket, Explain(ctx, err)
}

func dial(ctx context.Context, client *http.Client) (*websocket.Conn, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/json/version", nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	var version struct{ WebSocketDebuggerURL string }
	text, err := io.ReadAll(io.LimitReader(response.Body, 16<<10))
	if err := errors.Join(err, response.Body.Close(), json.Unmarshal(text, &version)); err != nil {
		return nil, err
	}
	socket, _, err := websocket.Dial(ctx, version.WebSocketDebuggerURL, &websocket.DialOptions{HTTPClient: client})
	return socket, err
}

// Explain words a failure of the browser for the sandbox's owner.
func Explain(ctx context.Context, err error) error {
	if known, ok := errors.AsType[*core.Error](err); ok {
		return known
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return core.Errorf(core.CodeGuestFailed, "the sandbox's browser failed: %.300s", tail.Clean(err.Error()))
}

// Bare returns a page's URL without the parts that may hold a token or a password, or "" for one that is not of the web.
func Bare(address string) string {
	const maxLength = 4096
	u, err := url.Parse(address)
	if err != nil || (u.Scheme != "https" && u.Scheme != "http") || len(u.Host)+len(u.Path)+len(u.Fragment) > maxLength {
		return ""
	}
	bare := url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}
	// Some apps keep their route there.
	if route, _, _ := strings.Cut(u.Fragment, "?"); strings.HasPrefix(strings.TrimPrefix(route, "!"), "/") && !strings.Contains(route, "=") {
		bare.Fragment = route
	}
	return bare.String()
}

// Shown is Bare for an error.
func Shown(address string) string {
	return fmt.Sprintf("%.200s", tail.Clean(cmp.Or(Bare(address), "the page")))
}
