package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/danielgtaylor/huma/v2"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host/supervisor"
	"cubby/internal/machine/agentclient"
)

const (
	maxTerminalMessage = 32 << 10
	loginShell         = `exec "$0" -l`
)

type terminalInput struct {
	InSandbox
	Rows uint16 `query:"rows" default:"24"`
	Cols uint16 `query:"cols" default:"80"`
	Term string `query:"term" maxLength:"64" default:"xterm-256color"`
	Cmd  string `query:"cmd" maxLength:"16384" doc:"Default: a login shell."`
}

func (h commandHandlers) addTerminalRoute(api *routeTable) {
	handleRaw(api, route{
		pattern: "GET /v1/sandboxes/{id}/terminal", id: "openTerminal", resource: aSandbox(fleet.Wakes),
		status:   http.StatusSwitchingProtocols,
		produces: map[string]*huma.MediaType{"application/json": {Schema: schemaOf[client.TerminalMessage](api)}},
		summary:  "Open a terminal on a WebSocket: binary messages are keys and screen, text messages are these",
	}, h.openTerminal)
}

func (h commandHandlers) openTerminal(w http.ResponseWriter, r *http.Request, key core.Key, in *terminalInput) error {
	if err := core.ValidateText("cmd", in.Cmd); err != nil {
		return err
	}
	if err := core.ValidateText("term", in.Term); err != nil {
		return err
	}
	return useSandbox(r, h.sandboxes, key, in.ID, func(session *supervisor.Session) error {
		if !isWebSocket(r) {
			return core.Errorf(core.CodeInvalid, "a terminal needs a WebSocket; use: cubby sandbox shell")
		}
		socket, err := acceptAnyOrigin(w, r)
		if err != nil {
			return nil // Accept has answered
		}
		socket.SetReadLimit(maxTerminalMessage)
		h.recorder.CommandBegan(in.ID, "", "on a terminal, whose keys are not recorded: "+cmp.Or(in.Cmd, "a shell"))
		exit, err := runTerminal(session, socket, wire.Start{
			Cmd: cmp.Or(in.Cmd, loginShell), Env: map[string]string{"TERM": in.Term},
			Terminal: wire.TerminalSize{Rows: in.Rows, Cols: in.Cols},
		})
		last := client.TerminalMessage{Exit: new(showExit(exit))}
		if err != nil {
			last = client.TerminalMessage{Error: &h.errors.present(r.Context(), session.Explain(err)).ErrorBody}
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), 5*time.Second)
		defer cancel()
		// Both fail only if the caller has left.
		_ = wsjson.Write(ctx, socket, last)
		_ = socket.Close(websocket.StatusNormalClosure, "")
		return nil
	})
}

func runTerminal(session *supervisor.Session, socket *websocket.Conn, spec wire.Start) (wire.Exit, error) {
	ctx, hangUp := context.WithCancelCause(session.Context)
	defer hangUp(nil)
	terminal, err := session.Agent.OpenTerminal(ctx, spec)
	if err != nil {
		return wire.Exit{}, err
	}
	defer terminal.Close()
	go func() { hangUp(feedTerminal(context.WithoutCancel(ctx), socket, terminal)) }()
	return terminal.Wait(func(chunk agentclient.Chunk) error {
		for part := range slices.Chunk(chunk.Data, maxTerminalMessage) {
			if socket.Write(ctx, websocket.MessageBinary, part) != nil {
				return errTerminalClosed
			}
		}
		return nil
	})
}

var errTerminalClosed = core.Errorf(core.CodeInvalid, "the terminal's WebSocket closed")

// feedTerminal ends when the socket closes. Cancelling a read would close it before the last message.
func feedTerminal(ctx context.Context, socket *websocket.Conn, terminal agentclient.Terminal) error {
	for {
		kind, data, err := socket.Read(ctx)
		if err != nil {
			return errTerminalClosed
		}
		var message client.TerminalMessage
		switch {
		case kind == websocket.MessageBinary:
			err = terminal.Type(data)
		case json.Unmarshal(data, &message) != nil || message.Resize == nil:
			err = core.Errorf(core.CodeInvalid, `a text message must be {"resize": {"rows": N, "cols": N}}; send keys as binary`)
		default:
			err = terminal.Resize(wire.TerminalSize(*message.Resize))
		}
		if err != nil {
			return err
		}
	}
}
