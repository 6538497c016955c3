package drive

import (
	"context"
	"fmt"
	"sync"

	"github.com/chromedp/cdproto/cdp"

	"cubby/client"
	"cubby/internal/browser"
	"cubby/internal/browser/cdpcall"
	"cubby/internal/browser/outline"
)

// Accessibility returns a tab's accessibility tree as text.
func (s Sandbox) Accessibility(ctx context.Context, options client.ReadOptions) (client.PageText, error) {
	return s.read(ctx, options, readSnapshot)
}

func readSnapshot(t *tab, frames []*frame, wanted extent) (string, bool, error) {
	return newSnapshot(frames, cheapestPlan).render(t.ctx, wanted)
}

// snapshot fetches the accessibility trees of a tab's frames.
type snapshot struct {
	frames  []*frame
	planFor func(size documentSize, maxBytes int) plan
	// processElements has, for each session, the most elements that a frame has seen in the session's process.
	processElements map[string]int
	// clickable caches the result of clickableIn for each session.
	clickable map[string]map[int]bool
}

func newSnapshot(frames []*frame, planFor func(documentSize, int) plan) snapshot {
	return snapshot{frames, planFor, map[string]int{}, map[string]map[int]bool{}}
}

func (s snapshot) render(ctx context.Context, wanted extent) (text string, truncated bool, err error) {
	tree, err := s.treeOf(ctx, s.frames[0], wanted)
	if err != nil {
		return "", false, err
	}
	text, truncated = outline.Render(tree, wanted.maxBytes)
	return text, truncated, context.Cause(ctx)
}

// treeOf returns a frame's tree. The trees of its child frames are fetched when they are rendered.
func (s snapshot) treeOf(ctx context.Context, f *frame, wanted extent) (*outline.Tree, error) {
	var size documentSize
	if err := f.run(ctx, documentSizeScript, &size, wanted.part.orNull()); err != nil {
		return nil, fmt.Errorf("count the elements: %w", err)
	}
	size.Process = max(size.Process, s.processElements[f.ID])
	s.processElements[f.ID] = size.Process
	chosen := s.planFor(size, wanted.maxBytes)

	document := f.document()
	tree := &outline.Tree{Ref: func(node int) string { return ref{node, document}.String() }}
	notes, err := f.fetchTree(ctx, tree, wanted, chosen)
	if err != nil {
		return nil, err
	}
	tree.Clickable = s.findClickable(ctx, f, tree.ClickCandidates(), chosen)
	if err := addNotes(ctx, tree, notes); err != nil {
		return nil, err
	}
	tree.Frame = s.childTrees(ctx, f, wanted.maxBytes)
	return tree, nil
}

// findClickable returns a set that has those of the candidates that take clicks.
func (s snapshot) findClickable(ctx context.Context, f *frame, candidates []int, chosen plan) map[int]bool {
	if known := s.clickable[f.ID]; known != nil {
		return known
	}
	if len(candidates) <= chosen.clickChecks {
		return f.clickableAmong(ctx, candidates)
	}
	all, err := clickableIn(ctx, f.Session)
	if browser.IsTooLarge(err) {
		return f.clickableAmong(ctx, candidates)
	}
	s.clickable[f.ID] = all // after any other failure, roles alone will do
	return all
}

// childTrees returns the function that fetches the tree of one of f's iframes. It fetches each tree only once.
func (s snapshot) childTrees(ctx context.Context, f *frame, maxBytes int) func(owner int) *outline.Tree {
	byOwner := sync.OnceValue(func() map[int]*frame {
		children := f.childrenAmong(s.frames)
		owners := askEach(children, func(child *frame) cdp.BackendNodeID {
			owner, _ := cdpcall.FrameOwner(ctx, f, child.id) // a frame that has gone has no owner
			return owner
		})
		found := map[int]*frame{}
		for i, owner := range owners {
			found[int(owner)] = children[i]
		}
		delete(found, 0)
		return found
	})
	return func(owner int) *outline.Tree {
		child := byOwner()[owner]
		if child == nil {
			return nil
		}
		delete(byOwner(), owner)
		limited, cancel := context.WithTimeout(ctx, frameLimit)
		defer cancel()
		inner, _ := s.treeOf(limited, child, extent{maxBytes: maxBytes}) // a frame that has gone, or hangs, shows nothing
		return inner
	}
}
