// Package outline writes Chromium's accessibility tree as compact text for a model to read.
//
// The tree may be hostile. All of a page's words are quoted, so they cannot be mistaken for a line or a ref.
package outline

import (
	"encoding/json"
	"strconv"
)

const (
	maxNodes = 200_000
	// maxTreeBytes bounds the text that is stored for one document.
	maxTreeBytes = 32 << 20
	maxDepth     = 1000
)

// Node is the DevTools protocol's AXNode.
type Node struct {
	NodeID            string
	Ignored           bool
	Role, Name, Value Value
	Properties        []Property
	ChildIDs          []string
	BackendDOMNodeID  int

	// isComplete is set once Gaps has found all the nodes under this one in the tree.
	isComplete bool
}

// Property is a node's state, or another fact about the node.
type Property struct {
	Name  string
	Value Value
}

// Value is the protocol's AXValue, as text. It is empty for all but a string, a number or a boolean.
type Value string

// UnmarshalJSON implements json.Unmarshaler.
func (v *Value) UnmarshalJSON(data []byte) error {
	var wrapped struct{ Value json.RawMessage }
	if err := json.Unmarshal(data, &wrapped); err != nil {
		return err
	}
	text := string(wrapped.Value)
	if _, err := strconv.ParseFloat(text, 64); err == nil || text == "true" || text == "false" {
		*v = Value(text)
	} else {
		_ = json.Unmarshal(wrapped.Value, (*string)(v)) // a list of nodes is of no use here
	}
	return nil
}

func (n *Node) property(name string) string {
	for _, p := range n.Properties {
		if p.Name == name {
			return string(p.Value)
		}
	}
	return ""
}

// size estimates a node's memory, in bytes.
func (n *Node) size() int {
	size := len(n.NodeID) + len(n.Role) + len(n.Name) + len(n.Value)
	for _, p := range n.Properties {
		size += 32 + len(p.Name) + len(p.Value)
	}
	for _, id := range n.ChildIDs {
		size += 16 + len(id)
	}
	return size
}

// Tree is the accessibility tree of one document.
type Tree struct {
	// Ref returns a node's ref, given its BackendDOMNodeID.
	Ref func(node int) string
	// Clickable has the nodes that respond to clicks, whatever their role.
	Clickable map[int]bool
	// Frame, unless nil, returns the document that an iframe shows, or nil.
	Frame func(owner int) *Tree
	// Truncated is set if nodes are missing.
	Truncated bool

	root  string
	nodes map[string]*Node
	notes map[int]note
	bytes int
	// endsAtGap makes the outline end where the first node is missing. Otherwise a missing node is skipped.
	endsAtGap bool
}

// Add adds nodes, up to the tree's limits. The first node ever added is the root.
func (t *Tree) Add(nodes []*Node) {
	for _, node := range nodes {
		if node == nil {
			continue
		}
		if t.nodes == nil {
			t.root, t.nodes = node.NodeID, map[string]*Node{}
		}
		t.bytes += node.size()
		if len(t.nodes) >= maxNodes || t.bytes > maxTreeBytes {
			t.Truncated = true
			return
		}
		t.nodes[node.NodeID] = node
	}
}
