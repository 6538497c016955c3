package drive

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/dom"
	cdppage "github.com/chromedp/cdproto/page"
	cdpruntime "github.com/chromedp/cdproto/runtime"
	cdptarget "github.com/chromedp/cdproto/target"

	"cubby/internal/browser/cdpcall"
	"cubby/internal/guest/proto/devtools"
)

const (
	maxFrames = 100
	// frameLimit is how long an out-of-process frame has to answer. A frame that hangs is left out.
	frameLimit = 10 * time.Second
)

// frame is one document of a tab.
type frame struct {
	// Session is the session of the frame's process.
	devtools.Session
	id, loaderID string
	parent       *frame
	// world is the id of the frame's devtools.World, or 0 before enterWorld.
	world cdpruntime.ExecutionContextID
}

// frames lists the frames of the tab's own process or, if remote is set, of all processes.
// The main frame is first, and each frame comes after its parent.
func (t *tab) frames(remote bool) ([]*frame, error) {
	tree, err := frameTreeOf(t.ctx, t.Session, remote)
	if err != nil {
		return nil, err
	}
	frames := appendFrames(nil, t.Session, tree)

	ctx, cancel := context.WithTimeout(t.ctx, frameLimit)
	defer cancel()
	sessions := t.childSessions(t.Session)
	for i := 0; i < min(len(sessions), maxFrames-1); i++ {
		if tree, err := frameTreeOf(ctx, sessions[i], remote); err == nil {
			frames = appendFrames(frames, sessions[i], tree)
		}
		sessions = append(sessions, t.childSessions(sessions[i])...)
	}
	return frames, nil
}

// frameTreeOf returns a session's frames. If attach is set, it first attaches to their out-of-process children.
func frameTreeOf(ctx context.Context, session devtools.Session, attach bool) (cdpcall.FrameTree, error) {
	if attach {
		cdpcall.Send(session, cdppage.Enable, cdppage.EnableParams{})
		cdpcall.Send(session, cdptarget.SetAutoAttach, cdpcall.AttachToFrames())
	}
	return cdpcall.Frames(ctx, session)
}

// childSessions returns the sessions of the out-of-process frames that are attached from a session.
func (t *tab) childSessions(parent devtools.Session) (children []devtools.Session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, child := range t.remoteFrames[parent.ID] {
		children = append(children, child.Session)
	}
	return children
}

// appendFrames flattens a tree. Apart from the main frame, it leaves out a frame whose parent is not in the list.
func appendFrames(frames []*frame, session devtools.Session, tree cdpcall.FrameTree) []*frame {
	parent := frameByID(frames, tree.Frame.ParentID)
	if len(frames) >= maxFrames || (parent == nil && len(frames) > 0) {
		return frames
	}
	frames = append(frames, &frame{Session: session, id: tree.Frame.ID, loaderID: tree.Frame.LoaderID, parent: parent})
	for _, child := range tree.ChildFrames {
		frames = appendFrames(frames, session, child)
	}
	return frames
}

func frameByID(frames []*frame, id string) *frame {
	if at := slices.IndexFunc(frames, func(f *frame) bool { return f.id == id }); at >= 0 {
		return frames[at]
	}
	return nil
}

// childrenAmong returns the frames that are directly in f.
func (f *frame) childrenAmong(frames []*frame) []*frame {
	return slices.DeleteFunc(slices.Clone(frames), func(each *frame) bool { return each.parent != f })
}

// enterWorld sets f.world, if that is not known yet.
func (f *frame) enterWorld(ctx context.Context) (err error) {
	if f.world == 0 {
		f.world, err = cdpcall.CreateWorld(ctx, f, f.id)
	}
	return err
}

// object is a handle to a value in a frame's devtools.World. It is valid until the call ends.
type object struct {
	*frame
	objectID cdpruntime.RemoteObjectID
}

// run calls a function in the frame's World. An object is passed by reference, and any other argument as JSON.
// If result is an *object it gets a handle, whose id is empty for null. Any other result is decoded from JSON.
func (f *frame) run(ctx context.Context, function string, result any, arguments ...any) error {
	if err := f.enterWorld(ctx); err != nil {
		return err
	}
	encoded, err := encodeArguments(arguments...)
	if err != nil {
		return err
	}
	handle, wantsHandle := result.(*object)
	returned, err := cdpcall.CallFunction(ctx, f, cdpruntime.CallFunctionOnParams{
		FunctionDeclaration: function,
		ExecutionContextID:  f.world,
		Arguments:           encoded,
		AwaitPromise:        new(true),
		ReturnByValue:       new(!wantsHandle),
	})
	if err != nil {
		return err
	}
	if wantsHandle {
		*handle = object{frame: f, objectID: returned.ObjectID}
		return nil
	}
	return json.Unmarshal(returned.Value, result)
}

func encodeArguments(arguments ...any) ([]*cdpruntime.CallArgument, error) {
	values := slices.Clone(arguments)
	for i, value := range values {
		if o, isObject := value.(object); isObject {
			values[i] = cdpcall.Handle(o.objectID)
		}
	}
	return cdpcall.Arguments(values...)
}

// orNull returns the object as a script's argument, or nil if it refers to nothing.
func (o object) orNull() any {
	if o.objectID == "" {
		return nil
	}
	return o
}

// node returns a handle to one of the frame's DOM nodes.
func (f *frame) node(ctx context.Context, id cdp.BackendNodeID) (object, error) {
	if err := f.enterWorld(ctx); err != nil {
		return object{}, err
	}
	objectID, err := cdpcall.ResolveNode(ctx, f, dom.ResolveNodeParams{BackendNodeID: id, ExecutionContextID: f.world})
	return object{frame: f, objectID: objectID}, err
}

// owner returns the iframe element that shows f.
func (f *frame) owner(ctx context.Context) (object, error) {
	id, err := cdpcall.FrameOwner(ctx, f.parent, f.id)
	if err != nil {
		return object{}, err
	}
	return f.parent.node(ctx, id)
}
