package userchrome

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/coder/websocket"

	"cubby/internal/guest/proto/devtools"
)

const (
	discoveryLimit = 10 * time.Second
	// approvalLimit is how long the user has to answer Chrome's dialog.
	approvalLimit = 2 * time.Minute
	// maxMessageBytes leaves room for all of a browser's cookies, or an origin's databases.
	maxMessageBytes = 256 << 20

	// approvalPath is the browser's WebSocket when debugging was switched on at chrome://inspect.
	// Chrome then answers discovery with 404, and asks the user about each connection.
	approvalPath = "/devtools/browser"

	howToOpen = "switch debugging on at chrome://inspect/#remote-debugging (Chrome 144 or later) " +
		"and give the address shown there, " +
		"or start Chrome with --remote-debugging-port=9222 and a --user-data-dir of its own, " +
		"since Chrome 136 and later ignore that port for the default profile folder"
)

// Address is where a browser's DevTools listen.
type Address struct {
	// endpoint has a path only if the user gave the whole URL of the WebSocket.
	endpoint url.URL
}

// ParseAddress takes a port on this machine, a host and port, or an http or ws URL.
func ParseAddress(text string) (Address, error) {
	_, err := strconv.ParseUint(text, 10, 16)
	if err == nil {
		text = "127.0.0.1:" + text
	}
	hasScheme := strings.Contains(text, "://")
	if !hasScheme {
		text = "http://" + text
	}
	endpoint, err := url.Parse(text)
	if err == nil && endpoint.Hostname() != "" && (hasScheme || endpoint.Port() != "") {
		switch endpoint.Scheme {
		case "http", "https":
			return Address{url.URL{Scheme: endpoint.Scheme, Host: endpoint.Host}}, nil
		case "ws", "wss":
			endpoint.Scheme = strings.Replace(endpoint.Scheme, "ws", "http", 1)
			endpoint.Path = strings.TrimSuffix(endpoint.Path, "/")
			return Address{*endpoint}, nil
		}
	}
	// The text is not repeated, since a WebSocket's URL may hold a token.
	return Address{}, errors.New(
		"give Chrome's debugging port, such as 9222, localhost:9222, http://localhost:9222 or a ws:// URL")
}

// connect opens a session with the browser itself.
func connect(
	ctx context.Context, address Address, onApproval func(),
) (browser devtools.Session, disconnect func(), err error) {
	// No proxy and no redirect, so that the browser's cookies pass through no other program.
	direct := &http.Client{
		Transport:     &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	endpoint := address.endpoint
	if endpoint.Path == "" {
		endpoint.Path, err = discoverPath(ctx, direct, endpoint)
		if err != nil {
			return browser, nil, err
		}
	}
	if endpoint.Path == approvalPath && onApproval != nil {
		onApproval()
	}
	socket, err := dial(ctx, direct, endpoint)
	if err != nil {
		return browser, nil, err
	}

	// The socket outlives ctx, so that an interrupted read can still close its hidden page.
	open := context.WithoutCancel(ctx)
	conn := devtools.New(func(message []byte) error { return socket.Write(open, websocket.MessageText, message) })
	go func() {
		defer conn.End()
		for {
			_, message, err := socket.Read(open)
			if err != nil {
				return
			}
			conn.Deliver(message)
		}
	}()
	return conn.Root(), func() {
		_ = socket.CloseNow() // the browser may have hung up first
		<-conn.Ended()
	}, nil
}

// discoverPath asks a browser for the path of its WebSocket.
func discoverPath(ctx context.Context, client *http.Client, endpoint url.URL) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, discoveryLimit)
	defer cancel()
	endpoint.Path = "/json/version"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, endpoint.String(), nil)
	if err != nil {
		return "", withoutURL(err)
	}
	reply, err := client.Do(request)
	if err != nil {
		return "", noAnswer(endpoint, err)
	}
	defer reply.Body.Close()
	if reply.StatusCode == http.StatusNotFound {
		return approvalPath, nil
	}
	var version struct{ WebSocketDebuggerURL string }
	err = json.NewDecoder(io.LimitReader(reply.Body, 1<<20)).Decode(&version)
	if err != nil || version.WebSocketDebuggerURL == "" {
		return "", notChrome(endpoint, reply.StatusCode)
	}
	socketURL, err := url.Parse(version.WebSocketDebuggerURL)
	if err != nil {
		return "", notChrome(endpoint, reply.StatusCode)
	}
	return socketURL.Path, nil
}

func dial(ctx context.Context, client *http.Client, endpoint url.URL) (*websocket.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, approvalLimit)
	defer cancel()
	socket, reply, err := websocket.Dial(ctx, endpoint.String(), &websocket.DialOptions{HTTPClient: client})
	switch {
	case err == nil:
		socket.SetReadLimit(maxMessageBytes)
		return socket, nil
	case errors.Is(err, context.DeadlineExceeded) || (reply != nil && reply.StatusCode == http.StatusForbidden):
		return nil, fmt.Errorf("the browser at %s did not allow the connection; try again, and choose Allow in its dialog",
			endpoint.Host)
	case reply != nil:
		return nil, notChrome(endpoint, reply.StatusCode)
	}
	return nil, noAnswer(endpoint, err)
}

func noAnswer(endpoint url.URL, cause error) error {
	return fmt.Errorf("no browser answers at %s (%w); %s", endpoint.Host, withoutURL(cause), howToOpen)
}

func notChrome(endpoint url.URL, status int) error {
	return fmt.Errorf("%s answered %d, and not as Chrome's debugging port would; check the port, "+
		"name the host as localhost or by its IP address, and note that a ws:// URL changes whenever Chrome starts",
		endpoint.Host, status)
}

// withoutURL drops the URL from an HTTP client's error, since a WebSocket's URL gives control of the browser.
func withoutURL(err error) error {
	if failed, isURLError := errors.AsType[*url.Error](err); isURLError {
		return failed.Err
	}
	return err
}
