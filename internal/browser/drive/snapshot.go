package drive

import (
	"context"
	"fmt"
	"slices"

	"cubby/client"
	"cubby/internal/browser"
	"cubby/internal/browser/outline"
	"cubby/internal/guest/proto/devtools"
)

const (
	// maxNodesFetched bounds the work on a tree that is too large to be had at once.
	maxNodesFetched = 10_000
	fetchBatch      = 64
)

// Accessibility returns a tab's accessibility tree as text.
func (s Sandbox) Accessibility(ctx context.Context, options client.ReadOptions) (client.PageText, error) {
	return s.read(ctx, options, readSnapshot)
}

func readSnapshot(t *tab, frames []*frame, part object) (string, bool, error) {
	shot := snapshot{frames, map[string]map[int]bool{}}
	tree, err := shot.treeOf(t.ctx, frames[0], part)
	if err != nil {
		return "", false, err
	}
	text, truncated := outline.Render(tree, maxTextBytes)
	return text, truncated, context.Cause(t.ctx)
}

type snapshot struct {
	frames []*frame
	// clickable has the outcome of clickableIn for each session.
	clickable map[string]map[int]bool
}

type nodeList struct{ Nodes []*outline.Node }

func (s snapshot) treeOf(ctx context.Context, f *frame, part object) (*outline.Tree, error) {
	if s.clickable[f.ID] == nil {
		s.clickable[f.ID] = clickableIn(ctx, f.Session)
	}
	document := f.document()
	tree := &outline.Tree{Clickable: s.clickable[f.ID], Ref: func(node int) string { return ref{node, document}.String() }}
	if err := f.fetchTree(ctx, tree, part); err != nil {
		return nil, err
	}
	if err := f.addNotes(ctx, tree, part); browser.IsTooLarge(err) {
		tree.Truncated = true
	} else if err != nil {
		return nil, fmt.Errorf("read the layout: %w", err)
	}
	children := map[int]*frame{}
	for _, child := range s.frames {
		if child.parent != f {
			continue
		}
		if owner, err := child.ownerID(ctx); err == nil {
			children[owner] = child
		}
	}
	tree.Frame = func(owner int) (inner *outline.Tree) {
		if child := children[owner]; child != nil {
			delete(children, owner)
			limited, cancel := context.WithTimeout(ctx, frameLimit)
			defer cancel()
			inner, _ = s.treeOf(limited, child, object{}) // a frame that has gone, or hangs, shows nothing
		}
		return inner
	}
	return tree, nil
}

func (f *frame) fetchTree(ctx context.Context, tree *outline.Tree, part object) error {
	var top, all nodeList
	if part.objectID != "" {
		if err := f.Ask(ctx, "Accessibility.getPartialAXTree", devtools.Params{"objectId": part.objectID, "fetchRelatives": false}, &top); err != nil {
			return err
		}
	}
	err := f.Ask(ctx, "Accessibility.getFullAXTree", devtools.Params{"frameId": f.id}, &all)
	if !browser.IsTooLarge(err) {
		tree.Add(top.Nodes)
		tree.Add(all.Nodes)
		return err
	}
	f.Tell("Accessibility.enable", nil)
	if part.objectID == "" {
		if err := f.Ask(ctx, "Accessibility.getFullAXTree", devtools.Params{"frameId": f.id, "depth": 1}, &top); err != nil {
			return err
		}
	}
	tree.Add(top.Nodes)
	return f.fetchStart(ctx, tree)
}

// fetchStart gets the first nodes of a tree, in the page's order.
func (f *frame) fetchStart(ctx context.Context, tree *outline.Tree) error {
	asked := map[string]bool{}
	for len(asked) < maxNodesFetched {
		parents := tree.Unfinished(fetchBatch, asked)
		if len(parents) == 0 {
			return nil
		}
		var answers []func(context.Context, any) error
		for _, id := range parents {
			asked[id] = true
			answers = append(answers, f.Begin("Accessibility.getChildAXNodes", devtools.Params{"id": id, "frameId": f.id}))
		}
		for _, answer := range answers {
			var children nodeList
			if answer(ctx, &children) != nil {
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

// domSnapshot is what matters of the answer to DOMSnapshot.captureSnapshot. Its numbers are indexes.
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

// clickableIn finds what takes clicks with no role that says so: what has a listener or a hand for a cursor, and the text in that.
func clickableIn(ctx context.Context, session devtools.Session) map[int]bool {
	var dom domSnapshot
	_ = session.Ask(ctx, "DOMSnapshot.captureSnapshot", devtools.Params{"computedStyles": []string{"cursor"}}, &dom) // roles alone will do for a huge page
	pointer, text, body := slices.Index(dom.Strings, "pointer"), slices.Index(dom.Strings, "#text"), slices.Index(dom.Strings, "BODY")
	clickable := map[int]bool{}
	for _, document := range dom.Documents {
		nodes, listens := document.Nodes, map[int]bool{}
		if len(nodes.ParentIndex) != len(nodes.BackendNodeID) || len(nodes.NodeName) != len(nodes.BackendNodeID) || len(document.Layout.Styles) != len(document.Layout.NodeIndex) {
			continue
		}
		exists := func(at int) bool { return at >= 0 && at < len(nodes.NodeName) }
		for _, at := range nodes.IsClickable.Index {
			listens[at] = exists(at) && nodes.NodeName[at] != body
		}
		for i, at := range document.Layout.NodeIndex {
			if exists(at) && (listens[at] || (nodes.NodeName[at] == text && listens[nodes.ParentIndex[at]]) || (pointer >= 0 && slices.Contains(document.Layout.Styles[i], pointer))) {
				clickable[nodes.BackendNodeID[at]] = true
			}
		}
	}
	return clickable
}
