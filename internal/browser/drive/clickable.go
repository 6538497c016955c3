package drive

import (
	"context"
	"slices"

	"github.com/chromedp/cdproto/domsnapshot"

	"cubby/internal/browser/cdpcall"
	"cubby/internal/guest/proto/devtools"
)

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

// clickableIn returns the backend ids of the nodes that take clicks, whatever their role:
// an element with a click listener, the text in such an element, and a node with a hand for a cursor.
func clickableIn(ctx context.Context, session devtools.Session) map[int]bool {
	capture := cdpcall.Returning[domSnapshot](domsnapshot.CaptureSnapshot)
	params := domsnapshot.CaptureSnapshotParams{ComputedStyles: []string{"cursor"}}
	captured, _ := cdpcall.Call(ctx, session, capture, params) // roles alone will do for a huge page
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
	return clickable
}
