package devtools

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"
)

// World is where Cubby's scripts run: beside the page's own, which can neither see nor change them.
const World = "cubby"

// Page is a session with a tab.
type Page struct {
	Session
	// TargetID is also the id of its main frame.
	TargetID string
	browser  Session
}

// HiddenURL is where a hidden page starts. The headless shell has no other sign of one.
const HiddenURL = "about:blank#cubby"

const (
	pollInterval = 10 * time.Millisecond
	closeLimit   = 10 * time.Second
)

// OpenPage makes a blank page, and returns when that has loaded, with its Page events enabled.
// Commands that a navigation overtakes reach the next document only after its start. A hidden page is no tab, and ends with the session.
func (s Session) OpenPage(ctx context.Context, contextID string, hidden bool) (Page, error) {
	params := Params{"url": "about:blank"}
	if hidden {
		params = Params{"url": HiddenURL, "hidden": true, "background": true}
	}
	if contextID != "" {
		params["browserContextId"] = contextID
	}
	var made struct{ TargetID string }
	if err := s.Ask(ctx, "Target.createTarget", params, &made); err != nil {
		return Page{}, err
	}
	page, err := s.AttachPage(ctx, made.TargetID)
	for err == nil {
		var tree struct {
			FrameTree struct {
				Frame struct{ URL, URLFragment string }
			}
		}
		if err = page.Ask(ctx, "Page.getFrameTree", nil, &tree); tree.FrameTree.Frame.URL+tree.FrameTree.Frame.URLFragment == params["url"] {
			return page, nil
		}
		time.Sleep(pollInterval)
	}
	page.Close()
	return page, err
}

// AttachPage opens a session with a page that exists.
func (s Session) AttachPage(ctx context.Context, targetID string) (Page, error) {
	var attached struct{ SessionID string }
	err := s.Ask(ctx, "Target.attachToTarget", Params{"targetId": targetID, "flatten": true}, &attached)
	page := s.Attached(attached.SessionID, targetID)
	if err == nil {
		page.Tell("Page.enable", nil)
	}
	return page, err
}

// Attached is the page of a session that s has been given.
func (s Session) Attached(sessionID, targetID string) Page {
	return Page{Session{s.Conn, sessionID}, targetID, s}
}

// Close returns when the page has gone, so that no client finds it, or when it has had its time.
func (p Page) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeLimit)
	defer cancel()
	target := Params{"targetId": p.TargetID}
	p.browser.Tell("Target.closeTarget", target)
	for p.browser.Ask(ctx, "Target.getTargetInfo", target, nil) == nil {
		time.Sleep(pollInterval)
	}
}

// ScriptError is the first line of what a script threw.
type ScriptError string

func (e ScriptError) Error() string { return string(e) }

// Call runs a function in the page's World, and decodes what that returns or resolves to. The argument travels as data.
func (p Page) Call(ctx context.Context, function string, argument, result any) error {
	var world struct{ ExecutionContextID int }
	if err := p.Ask(ctx, "Page.createIsolatedWorld", Params{"frameId": p.TargetID, "worldName": World}, &world); err != nil {
		return err
	}
	var outcome struct {
		Result           struct{ Value json.RawMessage }
		ExceptionDetails *struct{ Exception struct{ Description string } }
	}
	if err := p.Ask(ctx, "Runtime.callFunctionOn", Params{
		"functionDeclaration": function, "executionContextId": world.ExecutionContextID,
		"arguments": []Params{{"value": argument}}, "awaitPromise": true, "returnByValue": true,
	}, &outcome); err != nil {
		return err
	}
	switch {
	case outcome.ExceptionDetails != nil:
		first, _, _ := strings.Cut(outcome.ExceptionDetails.Exception.Description, "\n")
		return ScriptError(first)
	case result == nil:
		return nil
	case len(outcome.Result.Value) == 0:
		return errors.New("a script in the page returned nothing")
	}
	return json.Unmarshal(outcome.Result.Value, result)
}
