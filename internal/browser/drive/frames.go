package drive

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"cubby/internal/guest/proto/devtools"
)

const (
	maxFrames = 100
	// frameLimit is how long a frame of another process has to answer. One that hangs is left out.
	frameLimit = 10 * time.Second
)

// frame is one document of a tab.
type frame struct {
	// Session is that of its process.
	devtools.Session
	id, loaderID string
	parent       *frame
	// world is the id of its devtools.World, once that is known.
	world int
}

type frameTree struct {
	Frame       struct{ ID, ParentID, LoaderID string }
	ChildFrames []frameTree
}

// frames lists those of one process, or with remote set, those of all. The main frame is first, and each comes after its parent.
func (t *tab) frames(remote bool) ([]*frame, error) {
	var frames []*frame
	var add func(devtools.Session, frameTree)
	add = func(session devtools.Session, tree frameTree) {
		f := &frame{Session: session, id: tree.Frame.ID, loaderID: tree.Frame.LoaderID, parent: frameByID(frames, tree.Frame.ParentID)}
		if len(frames) == 0 || (f.parent != nil && len(frames) < maxFrames) {
			frames = append(frames, f)
			for _, child := range tree.ChildFrames {
				add(session, child)
			}
		}
	}
	ctx := t.ctx
	for sessions, i := []devtools.Session{t.Session}, 0; i < min(len(sessions), maxFrames); i++ {
		session := sessions[i]
		if remote {
			session.Tell("Page.enable", nil)
			session.Tell("Target.setAutoAttach", devtools.Params{"autoAttach": true, "waitForDebuggerOnStart": false, "flatten": true, "filter": []devtools.Params{{"type": "iframe"}}})
		}
		var answer struct{ FrameTree frameTree }
		if err := session.Ask(ctx, "Page.getFrameTree", nil, &answer); err == nil {
			add(session, answer.FrameTree)
		} else if i == 0 {
			return nil, err
		}
		t.locked(func() {
			for _, child := range t.remoteFrames[session.ID] {
				sessions = append(sessions, child.Session)
			}
		})
		if i == 0 {
			var cancel func()
			ctx, cancel = context.WithTimeout(ctx, frameLimit)
			defer cancel()
		}
	}
	return frames, nil
}

func frameByID(frames []*frame, id string) *frame {
	if at := slices.IndexFunc(frames, func(f *frame) bool { return f.id == id }); at >= 0 {
		return frames[at]
	}
	return nil
}

func (f *frame) enterWorld(ctx context.Context) error {
	if f.world != 0 {
		return nil
	}
	var world struct{ ExecutionContextID int }
	err := f.Ask(ctx, "Page.createIsolatedWorld", devtools.Params{"frameId": f.id, "worldName": devtools.World}, &world)
	f.world = world.ExecutionContextID
	return err
}

// object is a value of a frame's devtools.World. It lasts as long as the call.
type object struct {
	*frame
	objectID string
}

// run calls a function in the frame's World. An argument travels as data, unless it is an object.
// The result is decoded, unless it is to be an object, which then has no id for null.
func (f *frame) run(ctx context.Context, function string, result any, arguments ...any) error {
	if err := f.enterWorld(ctx); err != nil {
		return err
	}
	passed := make([]devtools.Params, len(arguments))
	for i, argument := range arguments {
		if passed[i] = (devtools.Params{"value": argument}); isObject(argument) {
			passed[i] = devtools.Params{"objectId": argument.(object).objectID}
		}
	}
	handle, wantsObject := result.(*object)
	var outcome struct {
		Result struct {
			Value    json.RawMessage
			ObjectID string
		}
		ExceptionDetails *struct{ Exception struct{ Description string } }
	}
	switch err := f.Ask(ctx, "Runtime.callFunctionOn", devtools.Params{
		"functionDeclaration": function, "executionContextId": f.world, "arguments": passed, "awaitPromise": true, "returnByValue": !wantsObject,
	}, &outcome); {
	case err != nil:
		return err
	case outcome.ExceptionDetails != nil:
		first, _, _ := strings.Cut(outcome.ExceptionDetails.Exception.Description, "\n")
		return devtools.ScriptError(first)
	case wantsObject:
		*handle = object{f, outcome.Result.ObjectID}
		return nil
	}
	return json.Unmarshal(outcome.Result.Value, result)
}

func isObject(value any) bool {
	_, is := value.(object)
	return is
}

// node returns the node that has one of Chromium's backend ids.
func (f *frame) node(ctx context.Context, backendID int) (object, error) {
	var resolved struct{ Object struct{ ObjectID string } }
	err := f.enterWorld(ctx)
	if err == nil {
		err = f.Ask(ctx, "DOM.resolveNode", devtools.Params{"backendNodeId": backendID, "executionContextId": f.world}, &resolved)
	}
	if err == nil && resolved.Object.ObjectID == "" {
		err = errors.New("the node is in another document")
	}
	return object{f, resolved.Object.ObjectID}, err
}

// ownerID returns the backend id of the iframe element that shows f.
func (f *frame) ownerID(ctx context.Context) (int, error) {
	var owner struct{ BackendNodeID int }
	err := f.parent.Ask(ctx, "DOM.getFrameOwner", devtools.Params{"frameId": f.id}, &owner)
	return owner.BackendNodeID, err
}

func (f *frame) owner(ctx context.Context) (object, error) {
	id, err := f.ownerID(ctx)
	if err != nil {
		return object{}, err
	}
	return f.parent.node(ctx, id)
}
