package fake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/wire"
)

// ErrUnhandled is how Handlers.DevTools asks for the default answer. The default browser has no tabs. It can open,
// attach to and close blank pages, whose session ids are their target ids. Its other answers are empty.
var ErrUnhandled = errors.New("the test does not handle this command")

// DevToolsCall is a command to a guest's resident browser. The commands of one connection are answered in order.
type DevToolsCall struct {
	devtools.Message
	Machine *Machine
	// Emit sends an event to the command's session. It may be called after the answer too.
	Emit func(method string, params any)
}

// connect tunnels a connection to the resident browser.
func (m *Machine) connect(c *call) error {
	if c.Port != wire.BrowserPort {
		return failf(wire.CauseNoListener, "nothing listens on port %d", c.Port)
	}
	if err := c.reply(wire.Done{}); err != nil {
		return err
	}
	agentEnd, browserEnd := net.Pipe()
	defer agentEnd.Close()
	server := &http.Server{Handler: http.HandlerFunc(m.serveBrowser)}
	_ = server.Serve(&singleListener{browserEnd}) // it fails at the second Accept, and goes on serving the first
	go func() {
		defer agentEnd.Close()
		_, _ = c.ReceiveData(agentEnd) // however the input ends, the tunnel is over
	}()
	return c.SendData(agentEnd, 0)
}

// singleListener accepts one connection that exists already.
type singleListener struct{ conn net.Conn }

func (l *singleListener) Accept() (net.Conn, error) {
	conn := l.conn
	if conn == nil {
		return nil, net.ErrClosed
	}
	l.conn = nil
	return conn, nil
}

func (l *singleListener) Close() error   { return nil }
func (l *singleListener) Addr() net.Addr { return &net.TCPAddr{Port: wire.BrowserPort} }

func (m *Machine) serveBrowser(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/json/version" {
		_, _ = io.WriteString(w, `{"webSocketDebuggerUrl":"ws://localhost/devtools/browser"}`) // the client may have left
		return
	}
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = socket.CloseNow() }() // the client has left
	socket.SetReadLimit(-1)
	ctx, cancel := context.WithCancel(m.ctx)
	defer cancel()
	// Commands are read ahead, so that a handler's context ends when the client leaves.
	commands := make(chan devtools.Message, 256)
	go func() {
		defer close(commands)
		defer cancel()
		for {
			var command devtools.Message
			if err := wsjson.Read(ctx, socket, &command); err != nil {
				return
			}
			commands <- command
		}
	}()
	send := func(message map[string]any) { _ = wsjson.Write(ctx, socket, message) } // the reader notices a failure
	pages := &blankPages{urls: map[string]string{}}
	for command := range commands {
		m.answer(ctx, command, pages, send)
	}
}

func (m *Machine) answer(ctx context.Context, command devtools.Message, pages *blankPages, send func(map[string]any)) {
	call := &DevToolsCall{Message: command, Machine: m, Emit: func(method string, params any) {
		send(map[string]any{"sessionId": command.SessionID, "method": method, "params": params})
	}}
	var result any
	err := ErrUnhandled
	if handle := m.driver.currentHandlers().DevTools; handle != nil {
		result, err = handle(ctx, call)
	}
	if errors.Is(err, ErrUnhandled) {
		result, err = pages.answer(command)
	}
	answer := map[string]any{"id": command.ID, "sessionId": command.SessionID}
	switch {
	case err != nil:
		answer["error"] = devtools.Params{"message": err.Error()}
	case result == nil:
		answer["result"] = devtools.Params{}
	default:
		answer["result"] = result
	}
	send(answer)
}

// blankPages are the pages that one connection has opened.
type blankPages struct {
	opened int
	// urls has each open page's address by its target id.
	urls map[string]string
}

func (p *blankPages) answer(command devtools.Message) (any, error) {
	var params struct{ URL, TargetID string }
	if len(command.Params) > 0 {
		if err := json.Unmarshal(command.Params, &params); err != nil {
			return nil, err
		}
	}
	switch command.Method {
	case "Target.createTarget":
		p.opened++
		id := fmt.Sprint("page-", p.opened)
		p.urls[id] = params.URL
		return devtools.Params{"targetId": id}, nil
	case "Target.attachToTarget":
		return devtools.Params{"sessionId": params.TargetID}, nil
	case "Page.getFrameTree":
		frame := devtools.Params{"id": command.SessionID, "url": p.urls[command.SessionID]}
		return devtools.Params{"frameTree": devtools.Params{"frame": frame}}, nil
	case "Target.closeTarget":
		delete(p.urls, params.TargetID)
	case "Target.getTargetInfo":
		if _, open := p.urls[params.TargetID]; !open {
			return nil, errors.New("no target has that id")
		}
	}
	return devtools.Params{}, nil
}
