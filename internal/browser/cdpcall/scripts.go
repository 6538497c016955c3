package cdpcall

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/dom"
	cdppage "github.com/chromedp/cdproto/page"
	cdpruntime "github.com/chromedp/cdproto/runtime"

	"cubby/internal/guest/proto/devtools"
)

// CreateWorld returns the id of a frame's isolated world, in which Cubby's scripts run. The id is never 0.
func CreateWorld(ctx context.Context, session Session, frameID string) (cdpruntime.ExecutionContextID, error) {
	params := cdppage.CreateIsolatedWorldParams{FrameID: cdp.FrameID(frameID), WorldName: devtools.World}
	world, err := Call(ctx, session, cdppage.CreateIsolatedWorld, params)
	if err != nil {
		return 0, err
	}
	// Later commands would omit an id of 0, and then some of them act in the page's own world.
	if world.ExecutionContextID == 0 {
		return 0, errors.New("the browser gave no id for the isolated world")
	}
	return world.ExecutionContextID, nil
}

// RemoteObject is the part of Runtime.RemoteObject that Cubby reads: a value as JSON, or a handle to an object.
type RemoteObject struct {
	Value    json.RawMessage
	ObjectID cdpruntime.RemoteObjectID
}

// CallFunction runs a function in a page. If the function throws, the error is a devtools.ScriptError.
func CallFunction(ctx context.Context, session Session, params cdpruntime.CallFunctionOnParams) (RemoteObject, error) {
	type outcome struct {
		Result           RemoteObject
		ExceptionDetails *struct{ Exception struct{ Description string } }
	}
	result, err := Call(ctx, session, Returning[outcome](cdpruntime.CallFunctionOn), params)
	if err != nil {
		return RemoteObject{}, err
	}
	if result.ExceptionDetails != nil {
		firstLine, _, _ := strings.Cut(result.ExceptionDetails.Exception.Description, "\n")
		return RemoteObject{}, devtools.ScriptError(firstLine)
	}
	return result.Result, nil
}

// Handle is an argument of a function that refers to an object in the page.
type Handle cdpruntime.RemoteObjectID

// Arguments encodes a function's arguments. A Handle is passed by reference, and any other value as JSON.
func Arguments(values ...any) ([]*cdpruntime.CallArgument, error) {
	arguments := make([]*cdpruntime.CallArgument, len(values))
	for i, value := range values {
		if handle, isHandle := value.(Handle); isHandle {
			// An empty id would be omitted, and the function would run with undefined.
			if handle == "" {
				return nil, errors.New("a script's argument refers to no object")
			}
			arguments[i] = &cdpruntime.CallArgument{ObjectID: cdpruntime.RemoteObjectID(handle)}
			continue
		}
		encoded, err := json.Marshal(value)
		if err != nil {
			return nil, fmt.Errorf("encode a script's argument: %w", err)
		}
		arguments[i] = &cdpruntime.CallArgument{Value: encoded}
	}
	return arguments, nil
}

// ResolveNode returns a handle to a DOM node.
func ResolveNode(ctx context.Context, session Session, node dom.ResolveNodeParams) (cdpruntime.RemoteObjectID, error) {
	type resolved struct{ Object RemoteObject }
	result, err := Call(ctx, session, Returning[resolved](dom.ResolveNode), node)
	if err != nil {
		return "", err
	}
	if result.Object.ObjectID == "" {
		return "", errors.New("the node is in another document")
	}
	return result.Object.ObjectID, nil
}

// FrameOwner returns the iframe element that shows a frame. The session is that of the frame's parent.
func FrameOwner(ctx context.Context, session Session, frameID string) (cdp.BackendNodeID, error) {
	owner, err := Call(ctx, session, dom.GetFrameOwner, dom.GetFrameOwnerParams{FrameID: cdp.FrameID(frameID)})
	return owner.BackendNodeID, err
}
