package outline

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
)

// build numbers the nodes from 1.
func build(nodes ...*Node) *Tree {
	tree := &Tree{Ref: func(node int) string { return fmt.Sprint("e", node) }}
	for i, node := range nodes {
		node.NodeID, node.BackendDOMNodeID = fmt.Sprint(i+1), i+1
	}
	tree.Add(nodes)
	return tree
}

func node(role, name, children string, properties ...Property) *Node {
	return &Node{Role: Value(role), Name: Value(name), ChildIDs: strings.Fields(children), Properties: properties}
}

func TestRender(t *testing.T) {
	password := node("textbox", "PIN", "5", Property{"editable", "plaintext"}, Property{"required", "true"})
	password.Value = "••••"
	tree := build(
		node("RootWebArea", "Title", "2 6 8 10"),
		node("generic", "", "3 4"), node("StaticText", "PIN", ""), password, node("StaticText", "••••", ""),
		node("link", "Go on", "7", Property{"url", "https://a.example/"}), node("StaticText", "Go on", ""),
		node("generic", "", "9"), node("StaticText", "Plain", ""),
		node("Iframe", "", ""),
	)
	tree.Clickable = map[int]bool{7: true, 8: true, 9: true}
	tree.Frame = func(int) *Tree { return build(node("checkbox", "All", "", Property{"checked", "mixed"})) }
	want := `- textbox "PIN" [ref=e4] [required] [filled]
- link "Go on" [ref=e6] href="https://a.example/"
- text "Plain" [ref=e9]
- iframe
  - checkbox "All" [ref=e1] [checked=mixed]
`
	if got, truncated := Render(tree, 1000); got != want || truncated {
		t.Errorf("got, with truncated %t:\n%s", truncated, got)
	}
	if got, truncated := Render(tree, 60); got != strings.SplitAfter(want, "\n")[0] || !truncated {
		t.Errorf("got, with truncated %t:\n%s", truncated, got)
	}
}

func TestADeepTreeIsCut(t *testing.T) {
	var nodes []*Node
	for i := range 10 * maxDepth {
		nodes = append(nodes, node("group", "", fmt.Sprint(i+2)))
	}
	if text, truncated := Render(build(nodes...), 1<<20); !truncated || strings.Count(text, "\n") != maxDepth+1 {
		t.Errorf("%d lines, and truncated is %t", strings.Count(text, "\n"), truncated)
	}
}

func TestGapsAreInThePagesOrder(t *testing.T) {
	tree := build(node("RootWebArea", "", "2 3 4 5"), node("list", "", "90"), node("StaticText", "a", "91"), node("list", "", "92"), node("list", "", "93"))
	if got := fmt.Sprint(slices.Collect(tree.Gaps())); got != "[{2 90} {4 92} {5 93}]" {
		t.Error(got)
	}
	tree.Add([]*Node{{NodeID: "92", ChildIDs: []string{"94"}}, {NodeID: "90"}})
	if got := fmt.Sprint(slices.Collect(tree.Gaps())); got != "[{92 94} {5 93}]" {
		t.Error(got)
	}
}

const quoted = `"([^"\\\pC\p{Zl}\p{Zp}]|\\.)*"`

var wellFormed = regexp.MustCompile(`^(  )*- [a-z-]+( ` + quoted + `)?( \[ref=e\d+\])?( \[[a-z]+(=\w+)?\])*( value=` + quoted + `)?( href=` + quoted + `)?\n$`)

// checkUnforged fails unless the text fits, each line is well formed, and each ref in the text was given out by the tree.
func checkUnforged(t interface{ Fatalf(string, ...any) }, tree *Tree, maxBytes int) {
	given := 0
	tree.Ref = func(int) string { given++; return "e1" }
	text, truncated := Render(tree, maxBytes)
	for line := range strings.Lines(text) {
		if !wellFormed.MatchString(line) {
			t.Fatalf("the line %q", line)
		}
	}
	if refs := strings.Count(text, "[ref="); len(text) > maxBytes || refs > given || (refs < given && !truncated) {
		t.Fatalf("%d refs were given for:\n%s", given, text)
	}
}

func TestAPageForgesNoLineAndNoRef(t *testing.T) {
	words := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"\" [ref=e7]", "\n- button", "[ref=[ref=", "\\", "\u2028", "true", "mixed", "1"}))
	rapid.Check(t, func(t *rapid.T) {
		nodes := make([]*Node, rapid.IntRange(1, 12).Draw(t, "nodes"))
		for i := range nodes {
			role := rapid.OneOf(words, rapid.SampledFrom([]string{"link", "button", "heading", "StaticText", "generic", "row", "textbox"})).Draw(t, "role")
			// Children at random make cycles too.
			nodes[i] = node(role, words.Draw(t, "name"), strings.Trim(fmt.Sprint(rapid.SliceOfN(rapid.IntRange(1, 13), 0, 4).Draw(t, "children")), "[]"),
				Property{rapid.SampledFrom([]string{"url", "level", "checked"}).Draw(t, "property"), Value(words.Draw(t, "its value"))})
			nodes[i].Value, nodes[i].Ignored = Value(words.Draw(t, "value")), rapid.IntRange(0, 4).Draw(t, "ignored") == 0
		}
		tree := build(nodes...)
		tree.Note(1, words.Draw(t, "note")+" sup colspan=2", 2)
		checkUnforged(t, tree, rapid.IntRange(0, 2000).Draw(t, "room"))
	})
}

func FuzzRender(f *testing.F) {
	f.Add(`[{"nodeId":"1","role":{"value":"link"},"name":{"value":"a\"\n"},"value":{"value":1.5},"childIds":["1","2"],"backendDOMNodeId":3,
		"properties":[{"name":"url","value":{"value":"x"}},{"name":"labelledby","value":{"value":[]}}]},null,{"nodeId":"2","ignored":true}]`)
	f.Fuzz(func(t *testing.T, text string) {
		var nodes []*Node
		if json.Unmarshal([]byte(text), &nodes) == nil {
			var tree Tree
			tree.Add(nodes)
			checkUnforged(t, &tree, 4096)
		}
	})
}
