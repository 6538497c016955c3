package browser

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/dom"
	cdpruntime "github.com/chromedp/cdproto/runtime"

	"cubby/internal/browser/cdpcall"
	"cubby/internal/guest/proto/devtools"
)

var (
	//go:embed form_words.js
	wordsScript string
	//go:embed form_dom.js
	domScript string
	//go:embed form_fields.js
	fieldsScript string
	//go:embed form_steps.js
	stepsScript string
	//go:embed form.js
	actionsScript string

	formScript = joinScripts(wordsScript, domScript, fieldsScript, stepsScript, actionsScript)
)

// joinScripts returns the source of one function that runs the scripts in order, and returns the last one's result.
// Each script is a function, which receives the merged results of the scripts before it.
func joinScripts(scripts ...string) string {
	var joined strings.Builder
	joined.WriteString("() => { const parts = {}; let last;\n")
	for _, script := range scripts {
		function := strings.TrimSuffix(strings.TrimSpace(script), ";")
		joined.WriteString("last = (" + function + ")(parts); Object.assign(parts, last);\n")
	}
	joined.WriteString("return last; }")
	return joined.String()
}

const (
	// callLimit is how long a script may take, on an emulated guest too. A page that hangs never answers.
	callLimit = 30 * time.Second
	maxFrames = 32
	// maxHiddenFields bounds the search for closed shadow roots.
	maxHiddenFields = 20
)

// frame is one of a tab's frames with the document that it has now, as the browser reports them.
type frame struct {
	// session is the session with the frame's process.
	session            devtools.Session
	id, parent, loader string
	address            string
}

// framesOf returns the frames that are in a session's process, the top frame first.
func framesOf(ctx context.Context, session devtools.Session) ([]frame, error) {
	root, err := cdpcall.Frames(ctx, session)
	if err != nil {
		return nil, err
	}
	var frames []frame
	var walk func(tree cdpcall.FrameTree, parentAddress string)
	walk = func(tree cdpcall.FrameTree, parentAddress string) {
		address := tree.Frame.URL + tree.Frame.URLFragment
		// A frame whose content its parent wrote has the parent's origin.
		if parentAddress != "" && (address == "" || strings.HasPrefix(address, "about:")) {
			address = parentAddress
		}
		frames = append(frames, frame{session, tree.Frame.ID, tree.Frame.ParentID, tree.Frame.LoaderID, address})
		for _, child := range tree.ChildFrames {
			if len(frames) < maxFrames {
				walk(child, address)
			}
		}
	}
	walk(root, "")
	return frames, nil
}

func originOf(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return ""
	}
	return u.Scheme + "://" + u.Host
}

// document is a handle to the object that form.js returns in one document. Every call fails once the document has gone.
type document struct {
	frame
	contextID cdpruntime.ExecutionContextID
	objectID  cdpruntime.RemoteObjectID
}

// openDocument runs the form scripts in a frame's current document.
func openDocument(ctx context.Context, in frame) (*document, error) {
	world, err := cdpcall.CreateWorld(ctx, in.session, in.id)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	params := cdpruntime.CallFunctionOnParams{FunctionDeclaration: formScript, ExecutionContextID: world}
	result, err := cdpcall.CallFunction(ctx, in.session, params)
	if err != nil {
		return nil, err
	}
	if len(result.ObjectID) > devtools.MaxIDLength {
		return nil, errors.New("the browser gave an object id that is too long")
	}
	return &document{frame: in, contextID: world, objectID: result.ObjectID}, nil
}

func (d *document) release() { d.releaseObject(d.objectID) }

func (d *document) releaseObject(id cdpruntime.RemoteObjectID) {
	cdpcall.Send(d.session, cdpruntime.ReleaseObject, cdpruntime.ReleaseObjectParams{ObjectID: id})
}

// call runs one of form.js's methods. The argument is passed as JSON, and never becomes part of a script's source.
func (d *document) call(ctx context.Context, method string, argument, result any) error {
	return d.invoke(ctx, method, argument, false, result)
}

// act is call with a user gesture, without which a page may neither open a window nor ask for a passkey.
func (d *document) act(ctx context.Context, method string, argument, result any) error {
	return d.invoke(ctx, method, argument, true, result)
}

// callWithNode runs a method whose argument is a node of the document.
func (d *document) callWithNode(ctx context.Context, method string, node dom.ResolveNodeParams, result any) error {
	node.ExecutionContextID = d.contextID
	id, err := cdpcall.ResolveNode(ctx, d.session, node)
	if err != nil {
		return err
	}
	defer d.releaseObject(id)
	return d.call(ctx, method, cdpcall.Handle(id), result)
}

func (d *document) invoke(ctx context.Context, method string, argument any, userGesture bool, result any) error {
	arguments, err := cdpcall.Arguments(argument)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	returned, err := cdpcall.CallFunction(ctx, d.session, cdpruntime.CallFunctionOnParams{
		FunctionDeclaration: "function (argument) { return this." + method + "(argument); }",
		ObjectID:            d.objectID,
		Arguments:           arguments,
		AwaitPromise:        new(true),
		ReturnByValue:       new(true),
		UserGesture:         new(userGesture),
	})
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(returned.Value, result)
}

// currentAddress returns the document's URL as the browser has it now.
// It returns errNavigated if the frame shows another document.
func (d *document) currentAddress(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	frames, err := framesOf(ctx, d.session)
	if err != nil {
		return "", errNavigated
	}
	for _, now := range frames {
		if now.id == d.id && now.loader == d.loader {
			return now.address, nil
		}
	}
	return "", errNavigated
}

// findClosedRoots passes form.js the closed shadow roots that hold fields, and reports whether any root was new.
// DevTools' search enters closed roots, which no script can.
func (d *document) findClosedRoots(ctx context.Context) (found bool) {
	defer cdpcall.Send(d.session, dom.Disable, cdp.Empty{})
	cdpcall.Send(d.session, dom.GetDocument, dom.GetDocumentParams{Depth: new(int64(0))})
	search, err := cdpcall.Call(ctx, d.session, dom.PerformSearch, dom.PerformSearchParams{Query: "<input>"})
	if err != nil || search.ResultCount <= 0 || search.ResultCount > maxHiddenFields {
		return false
	}
	all := dom.GetSearchResultsParams{SearchID: search.SearchID, FromIndex: 0, ToIndex: search.ResultCount}
	results, err := cdpcall.Call(ctx, d.session, dom.GetSearchResults, all)
	if err != nil {
		return false
	}
	for _, id := range results.NodeIDs[:min(len(results.NodeIDs), maxHiddenFields)] {
		var isNew bool
		err := d.callWithNode(ctx, "addRootOf", dom.ResolveNodeParams{NodeID: id}, &isNew)
		found = found || (err == nil && isNew)
	}
	return found
}

// showsFrame reports whether a person can see the element that holds one of the document's frames.
func (d *document) showsFrame(ctx context.Context, frameID string) bool {
	owner, err := cdpcall.FrameOwner(ctx, d.session, frameID)
	if err != nil {
		return false
	}
	var isShown bool
	err = d.callWithNode(ctx, "isShown", dom.ResolveNodeParams{BackendNodeID: owner}, &isShown)
	return err == nil && isShown
}

// asksForPassword reports whether the page, or a same-site frame in it, shows a login form with a password field.
func (p *Page) asksForPassword(ctx context.Context) (bool, error) {
	return anyFrameReports(ctx, p.Session, "asksForPassword")
}

// anyFrameReports reports whether one of form.js's methods returns true in a page, or in a visible same-site frame.
// Another site's login form, in a widget, says nothing about this site's login.
func anyFrameReports(ctx context.Context, session devtools.Session, method string) (bool, error) {
	frames, err := framesOf(ctx, session)
	if err != nil {
		return false, err
	}
	opened := map[string]*document{}
	defer func() {
		for _, each := range opened {
			each.release()
		}
	}()
	callIn := func(in frame) (result bool, err error) {
		inFrame, err := openDocument(ctx, in)
		if err != nil {
			return false, err
		}
		opened[in.id] = inFrame
		err = inFrame.call(ctx, method, nil, &result)
		return result, err
	}
	top := frames[0]
	if result, err := callIn(top); err != nil || result {
		return result, err
	}
	for _, child := range frames[1:] {
		parent := opened[child.parent]
		if parent == nil || SiteOf(child.address) != SiteOf(top.address) || !parent.showsFrame(ctx, child.id) {
			continue
		}
		// Frames come and go, so a child frame's failure is not an error.
		if result, err := callIn(child); err == nil && result {
			return true, nil
		}
	}
	return false, nil
}
