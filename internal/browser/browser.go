// Package browser is the server's DevTools client for a guest's resident Chromium.
// It checks logins, fills in login forms, observes manual logins, and takes screenshots.
//
// The guest may be hostile. Every message has a size limit, and a page's text reaches an error only as one short,
// sanitised line.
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

// maxMessageBytes limits one message from the browser. It has room for a screenshot.
const maxMessageBytes = 16 << 20

// Browser is a connection to a guest's resident browser.
type Browser struct {
	root devtools.Session
	// Close disconnects. Hidden pages close with the connection, and tabs stay open.
	Close func()
}

// Connect connects to a guest's resident browser. The connection also ends with ctx.
func Connect(ctx context.Context, guest *agentclient.Client) (*Browser, error) {
	return connect(ctx, guest, guest.Connect, wire.BrowserPort)
}

// ConnectToWatch connects to any of the guest's browsers as an observer.
// The agent does not rely on an observer to answer dialogs.
func ConnectToWatch(ctx context.Context, guest *agentclient.Client, port uint16) (*Browser, error) {
	return connect(ctx, guest, guest.Watch, port)
}

func connect(ctx context.Context, guest *agentclient.Client, open agentclient.Dialer, port uint16) (*Browser, error) {
	ctx, cancel := context.WithCancel(ctx)
	socket, err := dialPort(ctx, guest, open, port)
	if err != nil {
		cancel()
		return nil, err
	}
	socket.SetReadLimit(-1) // receive enforces the limit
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
	disconnect := func() {
		cancel()
		<-conn.Ended()
	}
	return &Browser{root: conn.Root(), Close: disconnect}, nil
}

// Root returns the session with the browser itself.
func (b *Browser) Root() devtools.Session { return b.root }

// Dial opens the DevTools WebSocket of a guest's resident browser. The socket ends with ctx.
func Dial(ctx context.Context, guest *agentclient.Client) (*websocket.Conn, error) {
	return dialPort(ctx, guest, guest.Connect, wire.BrowserPort)
}

func dialPort(
	ctx context.Context, guest *agentclient.Client, open agentclient.Dialer, port uint16,
) (*websocket.Conn, error) {
	transport := &http.Transport{
		MaxResponseHeaderBytes: 16 << 10,
		DialContext:            func(context.Context, string, string) (net.Conn, error) { return open(ctx, port) },
	}
	defer transport.CloseIdleConnections()
	client := &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	options := &websocket.DialOptions{HTTPClient: client}
	isResident := port == wire.BrowserPort
	if known := guest.BrowserURL.Load(); known != nil && isResident {
		// A browser that has restarted has another address, and refuses this one.
		socket, refusal, err := websocket.Dial(ctx, *known, options)
		if err == nil || refusal == nil {
			return socket, Explain(ctx, err)
		}
	}
	address, err := debuggerURL(ctx, client)
	if err != nil {
		return nil, Explain(ctx, fmt.Errorf("find the DevTools address: %w", err))
	}
	if isResident {
		guest.BrowserURL.Store(&address)
	}
	socket, _, err := websocket.Dial(ctx, address, options)
	return socket, Explain(ctx, err)
}

// debuggerURL asks a browser for the address of its DevTools WebSocket.
func debuggerURL(ctx context.Context, client *http.Client) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/json/version", nil)
	if err != nil {
		return "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, 16<<10))
	if err != nil {
		return "", err
	}
	var version struct{ WebSocketDebuggerURL string }
	if err := json.Unmarshal(text, &version); err != nil {
		return "", err
	}
	return version.WebSocketDebuggerURL, nil
}

// Explain turns a browser's failure into an error for the sandbox's owner. It returns nil for nil.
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

// Bare returns a page's URL without the parts that may hold a token or a password.
// It returns "" for a URL that is not http or https, or that is too long.
func Bare(address string) string {
	const maxLength = 4096
	u, err := url.Parse(address)
	if err != nil || (u.Scheme != "https" && u.Scheme != "http") {
		return ""
	}
	if len(u.Host)+len(u.Path)+len(u.Fragment) > maxLength {
		return ""
	}
	redacted := url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}
	// Some apps keep their route in the fragment.
	route, _, _ := strings.Cut(u.Fragment, "?")
	if strings.HasPrefix(strings.TrimPrefix(route, "!"), "/") && !strings.Contains(route, "=") {
		redacted.Fragment = route
	}
	return redacted.String()
}

// Shown returns a URL for use in an error message: redacted, sanitised and short.
func Shown(address string) string {
	return fmt.Sprintf("%.200s", tail.Clean(cmp.Or(Bare(address), "the page")))
}
