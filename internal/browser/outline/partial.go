package outline

import (
	"iter"
	"math"
	"strings"
)

// The functions in this file tell the caller what it still has to fetch, so that it fetches no more than it shows.

// Gap is a node that its parent names, and that is not in the tree. Both fields are NodeIDs.
type Gap struct{ Parent, Child string }

// Gaps yields the missing nodes that the outline would show, in the page's order.
func (t *Tree) Gaps() iter.Seq[Gap] {
	return func(yield func(Gap) bool) {
		seen := map[*Node]bool{}
		stopped := false
		var visit func(*Node, int) (isComplete bool)
		visit = func(node *Node, depth int) bool {
			if node.isComplete || seen[node] || depth > maxDepth || node.isLeaf() {
				return true
			}
			seen[node] = true
			isComplete := true
			for _, id := range node.ChildIDs {
				if child := t.nodes[id]; child != nil {
					isComplete = visit(child, depth+1) && isComplete
				} else {
					isComplete = false
					stopped = !yield(Gap{Parent: node.NodeID, Child: id})
				}
				if stopped {
					return false
				}
			}
			node.isComplete = isComplete
			return isComplete
		}
		if root := t.nodes[t.root]; root != nil {
			visit(root, 0)
		}
	}
}

// EndIfFilled makes the outline end at the first gap, if what comes before that gap is longer than maxBytes.
// It then returns the BackendDOMNodeID of the outline's last node, and otherwise 0.
func (t *Tree) EndIfFilled(maxBytes int) (last int) {
	trial := *t
	trial.endsAtGap = true
	r, items := rehearse(trial)
	var out strings.Builder
	write(&out, items, 0, math.MaxInt)
	if out.Len() <= maxBytes || r.lastNode == 0 {
		return 0
	}
	t.endsAtGap = true
	return r.lastNode
}

// ClickCandidates returns the BackendDOMNodeIDs of the nodes that get a ref only if they are in Clickable.
func (t *Tree) ClickCandidates() []int {
	r, _ := rehearse(*t)
	return r.clickCandidates
}

// rehearse collects a tree's items without its frames, which would have to be fetched.
func rehearse(tree Tree) (*renderer, []item) {
	tree.Frame = nil
	r := newRenderer()
	return r, r.document(&tree, 0)
}
