package httpapi

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/coder/websocket"
	"github.com/danielgtaylor/huma/v2"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/host/records"
	"cubby/internal/host/supervisor"
	"cubby/internal/server/auth"
)

type atPort struct {
	InSandbox
	Port uint16 `path:"port" minimum:"1" maximum:"65535"`
}

// portHandlers lists a sandbox's ports, and opens tunnels to them.
type portHandlers struct {
	sandboxes *supervisor.Registry
	records   *records.Service
	tokens    *auth.Tokens
	connector connector
	errors    errorPresenter
}

func (h portHandlers) addRoutes(api *routeTable) {
	handle(api, route{
		pattern: "GET /v1/sandboxes/{id}/ports", id: "listPorts", resource: aSandbox(fleet.Wakes),
		summary: "List the TCP ports that are listened on",
	}, h.listPorts)
	handle(api, route{
		pattern: "GET /v1/sandboxes/{id}/ports/{port}", id: "getPort", resource: aSandbox(fleet.Wakes),
		summary: "Describe a port, whether or not it is listened on yet",
	}, h.getPort)
	handleRaw(api, route{
		pattern: "GET /v1/sandboxes/{id}/tunnel/{port}", id: "openTunnel", resource: aSandbox(fleet.Wakes),
		status: http.StatusSwitchingProtocols, produces: map[string]*huma.MediaType{},
		summary: "Connect to a port, on a WebSocket whose binary messages are the bytes",
	}, h.openTunnel)
}

// listening returns a sandbox with the ports that are listened on.
func (h portHandlers) listening(ctx context.Context, key core.Key, id string) (core.Sandbox, []uint16, error) {
	ports, err := inSession(ctx, h.sandboxes.Inspect, key, id, func(session *supervisor.Session) ([]uint16, error) {
		return session.Agent.Ports(session.Context)
	})
	if err != nil {
		return core.Sandbox{}, nil, err
	}
	record, err := h.records.Get(ctx, key.Tenant, id)
	return record, ports, err
}

func (h portHandlers) listPorts(ctx context.Context, key core.Key, in *InSandbox) (*body[[]client.Port], error) {
	record, ports, err := h.listening(ctx, key, in.ID)
	return reply(convertAll(ports, func(port uint16) client.Port {
		return client.Port{Port: int(port), Listening: true, ProxyURL: proxyURL(ctx, h.tokens, record, port)}
	}), err)
}

func (h portHandlers) getPort(ctx context.Context, key core.Key, in *atPort) (*body[client.Port], error) {
	record, ports, err := h.listening(ctx, key, in.ID)
	return reply(client.Port{
		Port: int(in.Port), Listening: slices.Contains(ports, in.Port),
		ProxyURL: proxyURL(ctx, h.tokens, record, in.Port),
	}, err)
}

func (h portHandlers) openTunnel(w http.ResponseWriter, r *http.Request, _ core.Key, in *atPort) error {
	return h.connector.connect(r.Context(), in.ID, func(session *supervisor.Session) error {
		if !isWebSocket(r) {
			return core.Errorf(core.CodeInvalid, "a tunnel needs a WebSocket; use: cubby sandbox forward")
		}
		inner, err := dialPort(session, in.Port)
		if err != nil {
			return err
		}
		defer inner.Close()
		socket, err := acceptAnyOrigin(w, r)
		if err != nil {
			return nil // Accept has answered
		}
		outer := websocket.NetConn(context.WithoutCancel(r.Context()), socket, websocket.MessageBinary)
		ended := make(chan struct{}, 2)
		carry := func(to io.Writer, from io.Reader) {
			_, _ = io.Copy(to, from) // either side may leave at any time
			ended <- struct{}{}
		}
		go carry(outer, inner)
		go func() {
			// What the port has sent must still get out after it has stopped reading.
			if _, err := io.Copy(inner, outer); errors.Is(err, io.ErrClosedPipe) {
				carry(io.Discard, outer)
			} else {
				ended <- struct{}{}
			}
		}()
		select {
		case <-ended:
		case <-session.Context.Done():
		}
		h.errors.hangUp(r.Context(), socket, context.Cause(session.Context))
		return nil
	})
}
