package devtools

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"
)

// World names the isolated world in which Cubby's scripts run. The page's own scripts can neither see nor change them.
const World = "cubby"

// Page is a session with a tab.
type Page struct {
	Session
	// TargetID is also the id of the page's main frame.
	TargetID string
	browser  Session
}

// HiddenURL is where a hidden page starts. In the headless shell, nothing else marks a page as hidden.
const HiddenURL = "about:blank#cubby"

const (
	pollInterval = 10 * time.Millisecond
	closeLimit   = 10 * time.Second
)

// OpenPage opens a blank page with its Page events enabled. A hidden page is not a tab, and closes with the session.
//
// It returns only when the page has loaded, because a command that a navigation overtakes reaches the next document
// after that document has started.
func (s Session) OpenPage(ctx context.Context, contextID string, hidden bool) (Page, error) {
	address := "about:blank"
	params := Params{}
	if hidden {
		address = HiddenURL
		params = Params{"hidden": true, "background": true}
	}
	params["url"] = address
	if contextID != "" {
		params["browserContextId"] = contextID
	}
	var created struct{ TargetID string }
	if err := s.Ask(ctx, "Target.createTarget", params, &created); err != nil {
		return Page{}, err
	}
	page, err := s.AttachPage(ctx, created.TargetID)
	if err != nil {
		page.Close()
		return page, err
	}
	if err := page.awaitURL(ctx, address); err != nil {
		page.Close()
		return page, err
	}
	return page, nil
}

// awaitURL polls until the page's main frame is at an address.
func (p Page) awaitURL(ctx context.Context, address string) error {
	for {
		var tree struct {
			FrameTree struct {
				Frame struct{ URL, URLFragment string }
			}
		}
		if err := p.Ask(ctx, "Page.getFrameTree", nil, &tree); err != nil {
			return err
		}
		if frame := tree.FrameTree.Frame; frame.URL+frame.URLFragment == address {
			return nil
		}
		time.Sleep(pollInterval)
	}
}

// AttachPage opens a session with an existing page. Even after an error, the result's Close closes that page.
func (s Session) AttachPage(ctx context.Context, targetID string) (Page, error) {
	var attached struct{ SessionID string }
	err := s.Ask(ctx, "Target.attachToTarget", Params{"targetId": targetID, "flatten": true}, &attached)
	page := s.Attached(attached.SessionID, targetID)
	if err != nil {
		return page, err
	}
	page.Tell("Page.enable", nil)
	return page, nil
}

// Attached returns the Page for a child session that s is already attached to.
func (s Session) Attached(sessionID, targetID string) Page {
	return Page{Session: Session{Conn: s.Conn, ID: sessionID}, TargetID: targetID, browser: s}
}

// Close closes the page, and waits up to closeLimit until the browser no longer lists it.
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

// Call runs a function in the page's World, and decodes the value that it returns or resolves to.
// The argument is passed as JSON, and never becomes part of the script's source.
func (p Page) Call(ctx context.Context, function string, argument, result any) error {
	var world struct{ ExecutionContextID int }
	frame := Params{"frameId": p.TargetID, "worldName": World}
	if err := p.Ask(ctx, "Page.createIsolatedWorld", frame, &world); err != nil {
		return err
	}
	var outcome struct {
		Result           struct{ Value json.RawMessage }
		ExceptionDetails *struct{ Exception struct{ Description string } }
	}
	call := Params{
		"functionDeclaration": function,
		"executionContextId":  world.ExecutionContextID,
		"arguments":           []Params{{"value": argument}},
		"awaitPromise":        true,
		"returnByValue":       true,
	}
	if err := p.Ask(ctx, "Runtime.callFunctionOn", call, &outcome); err != nil {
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
