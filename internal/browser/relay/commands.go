package relay

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/coder/websocket"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
)

// errDone ends the conversation of a client that has asked for that.
var errDone = errors.New("the client has closed its browser")

// envelope is a command or its answer. The id stays as the client wrote it.
type envelope struct {
	ID        json.RawMessage `json:"id,omitempty"`
	SessionID string          `json:"sessionId,omitempty"`
	Method    string          `json:"method,omitempty"`
	Params    json.RawMessage `json:"params,omitempty"`
	Result    any             `json:"result,omitempty"`
	Error     *failure        `json:"error,omitempty"`
}

type failure struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

// adapt returns what the browser is to get for a command, or nil if that has been answered here.
func (r *relay) adapt(ctx context.Context, text []byte) ([]byte, error) {
	var command envelope
	if json.Unmarshal(text, &command) != nil {
		return text, nil //nolint:nilerr // the browser says what is wrong with it
	}
	switch command.Method {
	case "Browser.close":
		// Puppeteer's close would end it for the other clients, with all its pages.
		return nil, errors.Join(r.answer(command, struct{}{}, nil), errDone)
	case "Browser.setDownloadBehavior", "Page.setDownloadBehavior":
		return withDownloadsInSandbox(command, text), nil
	case "DOM.setFileInputFiles":
		// Chromium would send an empty file for one that it cannot read, and report no failure.
		if err := r.requireFiles(ctx, command.Params); err != nil {
			return nil, r.answer(command, nil, err)
		}
	case "Cubby.getSandbox":
		described, err := r.Describe(ctx)
		return nil, r.answer(command, described, err)
	}
	return text, nil
}

func (r *relay) answer(command envelope, result any, err error) error {
	const serverError = -32000
	reply := envelope{ID: command.ID, SessionID: command.SessionID, Result: result}
	if err != nil {
		reply.Result, reply.Error = nil, &failure{serverError, core.Explain(err)}
	}
	text, err := json.Marshal(reply)
	if err != nil {
		return err
	}
	return r.client.Write(context.Background(), websocket.MessageText, text)
}

// withDownloadsInSandbox replaces a folder of the client's machine. The default context is shared, so no one client may refuse its downloads.
func withDownloadsInSandbox(command envelope, text []byte) []byte {
	var params map[string]any
	if json.Unmarshal(command.Params, &params) != nil || params == nil || (params["behavior"] == "deny" && params["browserContextId"] != nil) {
		return text
	}
	params["behavior"], params["downloadPath"] = "allowAndName", wire.DownloadsDir
	// Both were JSON a moment ago.
	command.Params, _ = json.Marshal(params)
	text, _ = json.Marshal(command)
	return text
}

func (r *relay) requireFiles(ctx context.Context, params json.RawMessage) error {
	var chosen struct{ Files []string }
	_ = json.Unmarshal(params, &chosen) // the browser says what is wrong with them
	for _, path := range chosen.Files {
		if err := r.RequireFile(ctx, path); err != nil {
			return err
		}
	}
	return nil
}
