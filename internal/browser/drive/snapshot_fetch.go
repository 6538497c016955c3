package drive

import (
	"context"
	"strconv"

	"github.com/chromedp/cdproto/accessibility"
	"github.com/chromedp/cdproto/cdp"

	"cubby/internal/browser"
	"cubby/internal/browser/cdpcall"
	"cubby/internal/browser/outline"
)

const (
	// maxNodesFetched limits the commands for a tree that is fetched in steps.
	maxNodesFetched = 10_000
	// spareBytes is fetched beyond a snapshot's limit, because a line depends on the nodes that follow it.
	spareBytes = 500
)

type nodeList struct{ Nodes []*outline.Node }

var (
	getFullTree    = cdpcall.Returning[nodeList](accessibility.GetFullAXTree)
	getPartialTree = cdpcall.Returning[nodeList](accessibility.GetPartialAXTree)
	getChildNodes  = cdpcall.Returning[nodeList](accessibility.GetChildAXNodes)
	getRootNode    = cdpcall.Returning[struct{ Node *outline.Node }](accessibility.GetRootAXNode)
)

// fetchTree adds the frame's nodes to tree, and asks for the notes on them.
// The root is the node of wanted.part, if that refers to an element.
func (f *frame) fetchTree(
	ctx context.Context, tree *outline.Tree, wanted extent, chosen plan,
) (cdpcall.Pending[noteList], error) {
	if wanted.part.objectID != "" {
		params := accessibility.GetPartialAXTreeParams{ObjectID: wanted.part.objectID, FetchRelatives: new(false)}
		root, err := cdpcall.Call(ctx, f, getPartialTree, params)
		if err != nil {
			return nil, err
		}
		tree.Add(root.Nodes)
	}
	if chosen.unit == wholeTree {
		whole := cdpcall.Begin(f, getFullTree, accessibility.GetFullAXTreeParams{FrameID: cdp.FrameID(f.id)})
		// The page works on the notes while the tree is on its way.
		notes := f.beginNotes(wanted.part, object{})
		all, err := whole(ctx)
		tree.Add(all.Nodes)
		if browser.IsTooLarge(err) {
			_, err = f.fetchInSteps(ctx, tree, wanted, allChildren)
		}
		if err != nil {
			_, _ = notes(ctx) // the first failure is the one to report
			return nil, err
		}
		return notes, nil
	}
	lastID, err := f.fetchInSteps(ctx, tree, wanted, chosen.unit)
	if err != nil {
		return nil, err
	}
	var last object
	if lastID != 0 {
		last, _ = f.node(ctx, cdp.BackendNodeID(lastID)) // without it, the notes cover the whole document
	}
	return f.beginNotes(wanted.part, last), nil
}

// fetchInSteps fetches nodes in the page's order, until there are enough for wanted.maxBytes.
// If that is before the tree's end, it returns the backend id of the last node that the outline needs.
func (f *frame) fetchInSteps(ctx context.Context, tree *outline.Tree, wanted extent, unit fetchUnit) (int, error) {
	cdpcall.Send(f, accessibility.Enable, cdp.Empty{})
	if wanted.part.objectID == "" {
		root, err := cdpcall.Call(ctx, f, getRootNode, accessibility.GetRootAXNodeParams{FrameID: cdp.FrameID(f.id)})
		if err != nil {
			return 0, err
		}
		tree.Add([]*outline.Node{root.Node})
	}
	asked := map[nodeRequest]bool{}
	for measureAt := 0; len(asked) < maxNodesFetched; {
		requests := nextRequests(tree, unit, asked)
		if len(requests) == 0 {
			return 0, nil
		}
		// Measuring goes over the whole tree, so it is done ever more rarely.
		if len(asked) >= measureAt {
			if last := tree.EndIfFilled(wanted.maxBytes + spareBytes); last != 0 {
				return last, nil
			}
			measureAt = len(asked) + len(asked)/4
		}
		if err := f.fetchNodes(ctx, tree, requests); err != nil {
			return 0, err
		}
	}
	tree.Truncated = true
	return 0, nil
}

// nodeRequest asks for the children of the node with an id or, if the unit is singleNode, for the node itself.
type nodeRequest struct {
	unit fetchUnit
	id   string
}

// nextRequests returns the requests for the first missing nodes, and adds them to asked.
// A node that the preferred unit did not bring is asked for in the other unit.
func nextRequests(tree *outline.Tree, preferred fetchUnit, asked map[nodeRequest]bool) (requests []nodeRequest) {
	isNew := map[nodeRequest]bool{}
	for gap := range tree.Gaps() {
		request, other := nodeRequest{allChildren, gap.Parent}, nodeRequest{singleNode, gap.Child}
		if backendID(gap.Child) == 0 {
			other = request
		}
		if preferred == singleNode {
			request, other = other, request
		}
		if asked[request] && !isNew[request] {
			request = other
		}
		if asked[request] {
			continue
		}
		asked[request], isNew[request] = true, true
		requests = append(requests, request)
		if len(requests) == maxInFlight {
			break
		}
	}
	return requests
}

// backendID returns the id of an accessibility node's DOM node, or 0 if it has none.
// Chromium gives the two nodes the same id, and a negative id to a node that is not in the DOM.
func backendID(nodeID string) cdp.BackendNodeID {
	id, _ := strconv.Atoi(nodeID) // any other text gives 0
	return cdp.BackendNodeID(max(id, 0))
}

// fetchNodes sends all the requests at once, and adds their nodes to tree.
func (f *frame) fetchNodes(ctx context.Context, tree *outline.Tree, requests []nodeRequest) error {
	var pending []cdpcall.Pending[nodeList]
	for _, request := range requests {
		pending = append(pending, f.beginRequest(request))
	}
	for _, wait := range pending {
		answer, err := wait(ctx)
		if err != nil {
			tree.Truncated = true
		}
		tree.Add(answer.Nodes)
	}
	return context.Cause(ctx)
}

func (f *frame) beginRequest(request nodeRequest) cdpcall.Pending[nodeList] {
	if request.unit == singleNode {
		params := accessibility.GetPartialAXTreeParams{BackendNodeID: backendID(request.id), FetchRelatives: new(false)}
		return cdpcall.Begin(f, getPartialTree, params)
	}
	params := accessibility.GetChildAXNodesParams{ID: accessibility.NodeID(request.id), FrameID: cdp.FrameID(f.id)}
	return cdpcall.Begin(f, getChildNodes, params)
}
