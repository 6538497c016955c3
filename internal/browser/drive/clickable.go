package drive

import (
	"context"
	_ "embed"
	"slices"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/domdebugger"
	"github.com/chromedp/cdproto/domsnapshot"
	cdpruntime "github.com/chromedp/cdproto/runtime"

	"cubby/internal/browser/cdpcall"
	"cubby/internal/guest/proto/devtools"
)

// A node is clickable if it takes clicks, whatever its role: it is an element with a click listener, the text in such
// an element, or a node with a hand for a cursor. This file has two ways to find out, which a test keeps in agreement.

//go:embed clickable.js
var clickableScript string

// clickEvents are the events whose listeners make Chromium call a node clickable.
var clickEvents = []string{"click", "mousedown", "mouseup", "DOMActivate"}

// domSnapshot is the part of DOMSnapshot.captureSnapshot's result that clickableIn reads.
// Its numbers are indexes: into Strings for names and styles, and into a document's node lists for nodes.
type domSnapshot struct {
	Strings   []string
	Documents []struct {
		Nodes struct {
			ParentIndex, BackendNodeID, NodeName []int
			IsClickable                          struct{ Index []int }
		}
		Layout struct {
			NodeIndex []int
			Styles    [][]int
		}
	}
}

// clickableIn returns the backend ids of all the clickable nodes of a session's documents, with one command.
func clickableIn(ctx context.Context, session devtools.Session) (map[int]bool, error) {
	capture := cdpcall.Returning[domSnapshot](domsnapshot.CaptureSnapshot)
	params := domsnapshot.CaptureSnapshotParams{ComputedStyles: []string{"cursor"}}
	captured, err := cdpcall.Call(ctx, session, capture, params)
	if err != nil {
		return nil, err
	}
	pointer := slices.Index(captured.Strings, "pointer")
	text := slices.Index(captured.Strings, "#text")
	body := slices.Index(captured.Strings, "BODY")

	clickable := map[int]bool{}
	for _, document := range captured.Documents {
		nodes, layout := document.Nodes, document.Layout
		count := len(nodes.BackendNodeID)
		if len(nodes.ParentIndex) != count || len(nodes.NodeName) != count || len(layout.Styles) != len(layout.NodeIndex) {
			continue
		}
		exists := func(at int) bool { return at >= 0 && at < count }
		listens := map[int]bool{}
		for _, at := range nodes.IsClickable.Index {
			listens[at] = exists(at) && nodes.NodeName[at] != body
		}
		for i, at := range layout.NodeIndex {
			if !exists(at) {
				continue
			}
			isTextOfListener := nodes.NodeName[at] == text && listens[nodes.ParentIndex[at]]
			hasHandCursor := pointer >= 0 && slices.Contains(layout.Styles[i], pointer)
			if listens[at] || isTextOfListener || hasHandCursor {
				clickable[nodes.BackendNodeID[at]] = true
			}
		}
	}
	return clickable, nil
}

// clickableAmong returns which of some nodes are clickable. It takes up to three commands for each node,
// whatever the size of the document, and so checks only the first nodes. The caller has entered the frame's World.
func (f *frame) clickableAmong(ctx context.Context, nodes []int) map[int]bool {
	const maxChecked = 500 // roles alone will do for the rest of a huge page
	nodes = nodes[:min(len(nodes), maxChecked)]
	answers := askEach(nodes, func(node int) bool {
		isClickable, _ := f.isClickable(ctx, cdp.BackendNodeID(node)) // a node that has gone takes no clicks
		return isClickable
	})
	clickable := map[int]bool{}
	for i, node := range nodes {
		clickable[node] = answers[i]
	}
	return clickable
}

func (f *frame) isClickable(ctx context.Context, id cdp.BackendNodeID) (bool, error) {
	node, err := f.node(ctx, id)
	if err != nil {
		return false, err
	}
	verdict, err := cdpcall.CallFunction(ctx, f, cdpruntime.CallFunctionOnParams{
		FunctionDeclaration: clickableScript,
		ExecutionContextID:  f.world,
		Arguments:           []*cdpruntime.CallArgument{{ObjectID: node.objectID}},
	})
	if err != nil || verdict.ObjectID == "" {
		return string(verdict.Value) == "true", err
	}
	type listener struct{ Type string }
	getListeners := cdpcall.Returning[struct{ Listeners []listener }](domdebugger.GetEventListeners)
	// Without Pierce, the answer has only the listeners that were added in Cubby's own World.
	params := domdebugger.GetEventListenersParams{ObjectID: verdict.ObjectID, Pierce: new(true)}
	found, err := cdpcall.Call(ctx, f, getListeners, params)
	return slices.ContainsFunc(found.Listeners, func(l listener) bool { return slices.Contains(clickEvents, l.Type) }), err
}
