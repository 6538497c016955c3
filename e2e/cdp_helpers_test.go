package e2e

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

// devTools is a bare CDP client, which sends one command at a time.
type devTools struct {
	t      *testing.T
	socket *websocket.Conn
	header http.Header
	lastID int
	// session is the CDP session of the client's page, once the client has a page.
	session string
}

// tryCDP returns a refusal as the API's error.
func tryCDP(t *testing.T, url string) (*devTools, error) {
	socket, response, err := websocket.Dial(t.Context(), url, nil) //nolint:bodyclose // Dial has closed it
	if err != nil && response != nil && response.Body != nil {
		return nil, httpReply{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body))(t))}.asError()
	} else if err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = socket.CloseNow() }) // most tests have closed it
	socket.SetReadLimit(-1)
	return &devTools{t: t, socket: socket, header: response.Header}, nil
}

func dialCDP(t *testing.T, url string) *devTools {
	t.Helper()
	return must(tryCDP(t, url))(t)
}

func (d *devTools) try(method string, params map[string]any, result any) error {
	d.lastID++
	command := map[string]any{"id": d.lastID, "method": method, "params": params}
	if d.session != "" {
		command["sessionId"] = d.session
	}
	if err := wsjson.Write(d.t.Context(), d.socket, command); err != nil {
		return err
	}
	for {
		var reply struct {
			ID     int
			Result json.RawMessage
			Error  *struct{ Message string }
		}
		switch err := wsjson.Read(d.t.Context(), d.socket, &reply); {
		case err != nil:
			return err
		case reply.ID != d.lastID:
		case reply.Error != nil:
			return errors.New(reply.Error.Message)
		default:
			return json.Unmarshal(reply.Result, result)
		}
	}
}

// evaluate returns an expression's text, from a page of the client's own.
func (d *devTools) evaluate(expression string) string {
	d.t.Helper()
	var reply struct {
		TargetID, SessionID string
		Result              struct{ Value string }
	}
	if d.session == "" {
		check(d.t, d.try("Target.createTarget", map[string]any{"url": "about:blank"}, &reply))
		check(d.t, d.try("Target.attachToTarget", map[string]any{"targetId": reply.TargetID, "flatten": true}, &reply))
		d.session = reply.SessionID
	}
	check(d.t, d.try("Runtime.evaluate", map[string]any{"expression": expression}, &reply))
	return reply.Result.Value
}

// awaitClose returns the reason that the server gives.
func (d *devTools) awaitClose() string {
	d.t.Helper()
	for {
		if _, _, err := d.socket.Read(d.t.Context()); err != nil {
			closed, ok := errors.AsType[websocket.CloseError](err)
			if !ok {
				d.t.Fatalf("it was cut with no reason: %v", err)
			}
			return closed.Reason
		}
	}
}
