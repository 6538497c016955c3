package drive

import (
	"context"
	"fmt"

	"github.com/chromedp/cdproto/accessibility"
	"github.com/chromedp/cdproto/cdp"

	"cubby/client"
	"cubby/internal/browser"
	"cubby/internal/browser/cdpcall"
	"cubby/internal/browser/outline"
)

const (
	// maxNodesFetched limits the work on a tree that is too large to fetch in one message.
	maxNodesFetched = 10_000
	fetchBatch      = 64
)

// Accessibility returns a tab's accessibility tree as text.
func (s Sandbox) Accessibility(ctx context.Context, options client.ReadOptions) (client.PageText, error) {
	return s.read(ctx, options, readSnapshot)
}

func readSnapshot(t *tab, frames []*frame, part object) (string, bool, error) {
	shot := snapshot{frames: frames, clickable: map[string]map[int]bool{}}
	tree, err := shot.treeOf(t.ctx, frames[0], part)
	if err != nil {
		return "", false, err
	}
	text, truncated := outline.Render(tree, maxTextBytes)
	return text, truncated, context.Cause(t.ctx)
}

// snapshot fetches the accessibility trees of a tab's frames.
type snapshot struct {
	frames []*frame
	// clickable caches the result of clickableIn for each session.
	clickable map[string]map[int]bool
}

type nodeList struct{ Nodes []*outline.Node }

var (
	getFullTree    = cdpcall.Returning[nodeList](accessibility.GetFullAXTree)
	getPartialTree = cdpcall.Returning[nodeList](accessibility.GetPartialAXTree)
	getChildNodes  = cdpcall.Returning[nodeList](accessibility.GetChildAXNodes)
)

// treeOf returns a frame's tree. The trees of its child frames are fetched when they are rendered.
func (s snapshot) treeOf(ctx context.Context, f *frame, part object) (*outline.Tree, error) {
	if s.clickable[f.ID] == nil {
		s.clickable[f.ID] = clickableIn(ctx, f.Session)
	}
	document := f.document()
	tree := &outline.Tree{
		Clickable: s.clickable[f.ID],
		Ref:       func(node int) string { return ref{node, document}.String() },
	}
	if err := f.fetchTree(ctx, tree, part); err != nil {
		return nil, err
	}
	switch err := f.addNotes(ctx, tree, part); {
	case browser.IsTooLarge(err):
		tree.Truncated = true
	case err != nil:
		return nil, fmt.Errorf("read the layout: %w", err)
	}
	children := map[int]*frame{}
	for _, child := range s.frames {
		if child.parent != f {
			continue
		}
		if owner, err := cdpcall.FrameOwner(ctx, f, child.id); err == nil {
			children[int(owner)] = child
		}
	}
	tree.Frame = func(owner int) *outline.Tree {
		child := children[owner]
		if child == nil {
			return nil
		}
		delete(children, owner)
		limited, cancel := context.WithTimeout(ctx, frameLimit)
		defer cancel()
		inner, _ := s.treeOf(limited, child, object{}) // a frame that has gone, or hangs, shows nothing
		return inner
	}
	return tree, nil
}

// fetchTree adds the frame's nodes to tree. The root is part's node, if part refers to an element.
func (f *frame) fetchTree(ctx context.Context, tree *outline.Tree, part object) error {
	if part.objectID != "" {
		params := accessibility.GetPartialAXTreeParams{ObjectID: part.objectID, FetchRelatives: new(false)}
		root, err := cdpcall.Call(ctx, f, getPartialTree, params)
		if err != nil {
			return err
		}
		tree.Add(root.Nodes)
	}
	all, err := cdpcall.Call(ctx, f, getFullTree, accessibility.GetFullAXTreeParams{FrameID: cdp.FrameID(f.id)})
	if !browser.IsTooLarge(err) {
		tree.Add(all.Nodes)
		return err
	}
	cdpcall.Send(f, accessibility.Enable, cdp.Empty{})
	if part.objectID == "" {
		params := accessibility.GetFullAXTreeParams{FrameID: cdp.FrameID(f.id), Depth: new(int64(1))}
		top, err := cdpcall.Call(ctx, f, getFullTree, params)
		if err != nil {
			return err
		}
		tree.Add(top.Nodes)
	}
	return f.fetchInBatches(ctx, tree)
}

// fetchInBatches fetches the first nodes of a large tree, in the page's order.
func (f *frame) fetchInBatches(ctx context.Context, tree *outline.Tree) error {
	asked := map[string]bool{}
	for len(asked) < maxNodesFetched {
		parents := tree.Unfinished(fetchBatch, asked)
		if len(parents) == 0 {
			return nil
		}
		var pending []cdpcall.Pending[nodeList]
		for _, id := range parents {
			asked[id] = true
			params := accessibility.GetChildAXNodesParams{ID: accessibility.NodeID(id), FrameID: cdp.FrameID(f.id)}
			pending = append(pending, cdpcall.Begin(f, getChildNodes, params))
		}
		for _, wait := range pending {
			children, err := wait(ctx)
			if err != nil {
				tree.Truncated = true
			}
			tree.Add(children.Nodes)
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
	}
	tree.Truncated = true
	return nil
}
