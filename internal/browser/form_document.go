package browser

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"net/url"
	"strings"
	"time"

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

// joinScripts returns one function that runs the scripts in order, and returns what the last one does.
// Each script is a function, which is given all that those before it have returned.
func joinScripts(scripts ...string) string {
	var joined strings.Builder
	joined.WriteString("() => { const parts = {}; let last;\n")
	for _, script := range scripts {
		joined.WriteString("last = (" + strings.TrimSuffix(strings.TrimSpace(script), ";") + ")(parts); Object.assign(parts, last);\n")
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
	// session is the one for the frame's process.
	session            devtools.Session
	id, parent, loader string
	address            string
}

type frameTree struct {
	Frame       struct{ ID, ParentID, LoaderID, URL, URLFragment string }
	ChildFrames []frameTree
}

// framesOf returns the frames that are in a session's process, its top one first.
func framesOf(ctx context.Context, session devtools.Session) ([]frame, error) {
	var answer struct{ FrameTree frameTree }
	err := session.Ask(ctx, "Page.getFrameTree", nil, &answer)
	if err != nil {
		return nil, err
	}
	var frames []frame
	var walk func(tree frameTree, parentAddress string)
	walk = func(tree frameTree, parentAddress string) {
		address := tree.Frame.URL + tree.Frame.URLFragment
		// A frame that its parent has written belongs to that parent.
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
	walk(answer.FrameTree, "")
	return frames, nil
}

func originOf(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return ""
	}
	return u.Scheme + "://" + u.Host
}

// document is the object that form.js returns, in one document. Every call fails once that document has gone.
type document struct {
	frame
	contextID int
	objectID  string
}

type scriptOutcome struct {
	Result struct {
		ObjectID string
		Value    json.RawMessage
	}
	ExceptionDetails *struct{ Exception struct{ Description string } }
}

func runScript(ctx context.Context, session devtools.Session, params devtools.Params) (scriptOutcome, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	var outcome scriptOutcome
	err := session.Ask(ctx, "Runtime.callFunctionOn", params, &outcome)
	if err == nil && outcome.ExceptionDetails != nil {
		first, _, _ := strings.Cut(outcome.ExceptionDetails.Exception.Description, "\n")
		err = devtools.ScriptError(first)
	}
	return outcome, err
}

func openDocument(ctx context.Context, in frame) (*document, error) {
	var world struct{ ExecutionContextID int }
	err := in.session.Ask(ctx, "Page.createIsolatedWorld", devtools.Params{"frameId": in.id, "worldName": devtools.World}, &world)
	if err != nil {
		return nil, err
	}
	params := devtools.Params{"functionDeclaration": formScript, "executionContextId": world.ExecutionContextID}
	outcome, err := runScript(ctx, in.session, params)
	if err != nil {
		return nil, err
	}
	if len(outcome.Result.ObjectID) > devtools.MaxIDLength {
		return nil, errors.New("the browser gave an object id that is too long")
	}
	return &document{in, world.ExecutionContextID, outcome.Result.ObjectID}, nil
}

func (d *document) release() {
	d.session.Tell("Runtime.releaseObject", devtools.Params{"objectId": d.objectID})
}

// call runs one of form.js's methods. The argument travels as data.
func (d *document) call(ctx context.Context, method string, argument, result any) error {
	return d.invoke(ctx, method, devtools.Params{"value": argument}, false, result)
}

// act is call with the rights of a person's click, without which a page may neither open a window nor ask for a passkey.
func (d *document) act(ctx context.Context, method string, argument, result any) error {
	return d.invoke(ctx, method, devtools.Params{"value": argument}, true, result)
}

// callWithNode runs a method whose argument is a node of the document, named as DOM.resolveNode takes it.
func (d *document) callWithNode(ctx context.Context, method string, node devtools.Params, result any) error {
	node["executionContextId"] = d.contextID
	var resolved struct{ Object struct{ ObjectID string } }
	err := d.session.Ask(ctx, "DOM.resolveNode", node, &resolved)
	if err != nil {
		return err
	}
	argument := devtools.Params{"objectId": resolved.Object.ObjectID}
	defer d.session.Tell("Runtime.releaseObject", argument)
	return d.invoke(ctx, method, argument, false, result)
}

func (d *document) invoke(ctx context.Context, method string, argument devtools.Params, asPerson bool, result any) error {
	outcome, err := runScript(ctx, d.session, devtools.Params{
		"functionDeclaration": "function (argument) { return this." + method + "(argument); }",
		"objectId":            d.objectID, "arguments": []devtools.Params{argument},
		"awaitPromise": true, "returnByValue": true, "userGesture": asPerson,
	})
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(outcome.Result.Value, result)
}

// currentAddress returns the URL that the browser now has for the document, or errMovedOn if its frame shows another.
func (d *document) currentAddress(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	frames, err := framesOf(ctx, d.session)
	if err != nil {
		return "", errMovedOn
	}
	for _, now := range frames {
		if now.id == d.id && now.loader == d.loader {
			return now.address, nil
		}
	}
	return "", errMovedOn
}

// findClosedRoots shows the script the closed shadow roots that hold fields, and reports whether any was new to it.
// DevTools' search enters them, and no script can.
func (d *document) findClosedRoots(ctx context.Context) (found bool) {
	defer d.session.Tell("DOM.disable", nil)
	d.session.Tell("DOM.getDocument", devtools.Params{"depth": 0})
	var search struct {
		SearchID    string
		ResultCount int
	}
	err := d.session.Ask(ctx, "DOM.performSearch", devtools.Params{"query": "<input>"}, &search)
	if err != nil || search.ResultCount <= 0 || search.ResultCount > maxHiddenFields {
		return false
	}
	var results struct{ NodeIDs []int }
	params := devtools.Params{"searchId": search.SearchID, "fromIndex": 0, "toIndex": search.ResultCount}
	err = d.session.Ask(ctx, "DOM.getSearchResults", params, &results)
	if err != nil {
		return false
	}
	for _, id := range results.NodeIDs[:min(len(results.NodeIDs), maxHiddenFields)] {
		var isNew bool
		err := d.callWithNode(ctx, "addRootOf", devtools.Params{"nodeId": id}, &isNew)
		found = found || (err == nil && isNew)
	}
	return found
}

// showsFrame reports whether a person can see the element that holds one of the document's frames.
func (d *document) showsFrame(ctx context.Context, frameID string) bool {
	var owner struct{ BackendNodeID int }
	err := d.session.Ask(ctx, "DOM.getFrameOwner", devtools.Params{"frameId": frameID}, &owner)
	if err != nil {
		return false
	}
	var isShown bool
	err = d.callWithNode(ctx, "isShown", devtools.Params{"backendNodeId": owner.BackendNodeID}, &isShown)
	return err == nil && isShown
}

// asksForPassword reports whether the page shows a login form with a password field, itself or in a frame of its own site.
func (p *Page) asksForPassword(ctx context.Context) (bool, error) {
	return anyFrameSays(ctx, p.Session, "asksForPassword")
}

// anyFrameSays reports whether one of form.js's methods returns true in a page, or in a frame of its own site that it shows.
// Another site's login form, in a widget, says nothing of this site's login.
func anyFrameSays(ctx context.Context, session devtools.Session, method string) (bool, error) {
	frames, err := framesOf(ctx, session)
	if err != nil {
		return false, err
	}
	shown := map[string]*document{}
	defer func() {
		for _, each := range shown {
			each.release()
		}
	}()
	for at, each := range frames {
		parent := shown[each.parent]
		if at > 0 && (parent == nil || SiteOf(each.address) != SiteOf(frames[0].address) || !parent.showsFrame(ctx, each.id)) {
			continue
		}
		var says bool
		opened, err := openDocument(ctx, each)
		if err == nil {
			shown[each.id] = opened
			err = opened.call(ctx, method, nil, &says)
		}
		// Frames come and go, so only the page's own failure counts.
		if says || (err != nil && at == 0) {
			return says, err
		}
	}
	return false, nil
}
