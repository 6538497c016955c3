package relay

import (
	"context"
	"encoding/json"
	"errors"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/dom"
	"github.com/coder/websocket"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
)

const (
	// commandPageSetDownloadBehavior is deprecated, so cdproto lacks it, but clients still send it.
	commandPageSetDownloadBehavior = "Page.setDownloadBehavior"
	// commandGetSandbox is Cubby's own extension of the protocol.
	commandGetSandbox = "Cubby.getSandbox"
)

// errDone ends the relay of a client that has sent Browser.close.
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

// adapt returns the command to send to the browser, or nil if the relay has answered the command itself.
func (r *relay) adapt(ctx context.Context, text []byte) ([]byte, error) {
	var command envelope
	if json.Unmarshal(text, &command) != nil {
		return text, nil //nolint:nilerr // the browser says what is wrong with it
	}
	switch command.Method {
	case cdpbrowser.CommandClose:
		// Closing the browser, as Puppeteer asks, would take it and all its pages from the other clients.
		if err := r.answer(command, struct{}{}, nil); err != nil {
			return nil, err
		}
		return nil, errDone
	case cdpbrowser.CommandSetDownloadBehavior, commandPageSetDownloadBehavior:
		return withDownloadsInSandbox(command, text), nil
	case dom.CommandSetFileInputFiles:
		// Chromium would send an empty file for one that it cannot read, and report no failure.
		if err := r.requireFiles(ctx, command.Params); err != nil {
			return nil, r.answer(command, nil, err)
		}
	case commandGetSandbox:
		described, err := r.Describe(ctx)
		return nil, r.answer(command, described, err)
	}
	return text, nil
}

func (r *relay) answer(command envelope, result any, err error) error {
	const serverError = -32000
	reply := envelope{ID: command.ID, SessionID: command.SessionID, Result: result}
	if err != nil {
		reply.Result = nil
		reply.Error = &failure{serverError, core.Explain(err)}
	}
	text, err := json.Marshal(reply)
	if err != nil {
		return err
	}
	return r.client.Write(context.Background(), websocket.MessageText, text)
}

// withDownloadsInSandbox replaces the client's download folder with the sandbox's.
// A client may deny downloads only in its own browser context, since the default context is shared.
// The parameters stay untyped, so that those of a newer protocol pass through.
func withDownloadsInSandbox(command envelope, text []byte) []byte {
	var params map[string]any
	if json.Unmarshal(command.Params, &params) != nil || params == nil {
		return text
	}
	if params["behavior"] == "deny" && params["browserContextId"] != nil {
		return text
	}
	params["behavior"] = cdpbrowser.SetDownloadBehaviorBehaviorAllowAndName
	params["downloadPath"] = wire.DownloadsDir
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
