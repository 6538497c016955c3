package outline

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// MaxBytes is the size of the longest outline.
const MaxBytes = 1 << 20

const (
	maxIndent    = 40
	maxTextRunes = 10_000
	maxURLRunes  = 500
)

var (
	controls = []string{
		"button", "link", "textbox", "searchbox", "combobox", "listbox", "option", "checkbox", "radio", "switch",
		"slider", "spinbutton", "tab", "treeitem", "menuitem", "menuitemcheckbox", "menuitemradio",
		"DisclosureTriangle", "DisclosureTriangleGrouped", "ColorWell", "Date", "DateTime", "InputTime",
	}
	// wrappers are the roles that get no line, unless the node has a name or is clickable.
	wrappers = []string{
		"", "none", "generic", "RootWebArea", "LabelText", "Legend", "MenuListPopup", "paragraph", "strong",
		"emphasis", "code", "mark", "time", "superscript", "subscript", "deletion", "insertion", "rowgroup",
		"LayoutTable", "LayoutTableRow", "LayoutTableCell", "Section", "sectionheader", "sectionfooter", "image",
		"Pre", "Abbr",
	}
	// leaves are the roles whose children are only the browser's own parts, such as the text of a password.
	leaves = []string{
		"StaticText", "InlineTextBox", "ListMarker", "LineBreak", "ColorWell", "Date", "DateTime", "InputTime",
	}
	// roleNames has the name that is shown for each of Chromium's internal roles.
	roleNames = map[string]string{
		"StaticText": "text", "ListMarker": "text",
		"DisclosureTriangle": "button", "DisclosureTriangleGrouped": "button",
		"ColorWell": "color", "InputTime": "time", "IframePresentational": "iframe",
	}
	states = []string{
		"checked", "pressed", "selected", "expanded", "disabled", "readonly", "required", "invalid", "focused", "modal",
	}
	plainWord   = regexp.MustCompile(`^[A-Za-z-]{1,40}$`)
	dots        = regexp.MustCompile(`•{2,}`)
	numbered    = regexp.MustCompile(`[\pL\pN]`)
	smallNumber = regexp.MustCompile(`^\d{1,2}$`)
)

func (n *Node) isLeaf() bool {
	return !n.Ignored && (slices.Contains(leaves, string(n.Role)) || n.property("editable") == "plaintext")
}

// isControl reports whether the user can operate a node: by its role, or because it is editable.
func (n *Node) isControl() bool {
	isEditor := n.property("editable") != "" && n.property("focusable") == "true" && n.Role != "RootWebArea"
	return !n.Ignored && (slices.Contains(controls, string(n.Role)) || isEditor)
}

// isDecoration reports whether a node only repeats or lays out text. A list's number is content, and a bullet is not.
func (n *Node) isDecoration() bool {
	isBullet := n.Role == "ListMarker" && !numbered.MatchString(string(n.Name))
	return n.Role == "InlineTextBox" || n.Role == "LineBreak" || isBullet
}

// item is one line of the outline, with the lines that are indented under it.
type item struct {
	role, name, details, ref string
	isField                  bool
	children                 []item
	// node is the BackendDOMNodeID.
	node int
	note
	// hasNotes is set if the item, or an item under it, has a note from the layout.
	hasNotes bool
	// isGap is set for the item that stands for the missing rest of a tree. The outline ends before it.
	isGap bool
}

// renderer turns a tree's nodes into items.
type renderer struct {
	// room is the most that is still worth collecting, in bytes.
	room      int
	truncated bool
	seen      map[*Node]bool
	// lastNode and clickCandidates are BackendDOMNodeIDs, for EndIfFilled and ClickCandidates.
	lastNode        int
	clickCandidates []int
}

func newRenderer() *renderer {
	// The room exceeds MaxBytes, because text that repeats its parent's name is collected, and then dropped.
	return &renderer{room: 3 * MaxBytes, seen: map[*Node]bool{}}
}

// Render returns a tree's outline, in whole lines of at most maxBytes together.
func Render(tree *Tree, maxBytes int) (text string, truncated bool) {
	r := newRenderer()
	var out strings.Builder
	whole := write(&out, r.document(tree, 0), 0, maxBytes)
	return out.String(), r.truncated || !whole
}

func (r *renderer) document(tree *Tree, depth int) []item {
	r.truncated = r.truncated || tree.Truncated
	return asDrawn(r.collect(nil, tree, tree.nodes[tree.root], depth, false))
}

// collect adds a node's lines to items.
func (r *renderer) collect(items []item, tree *Tree, node *Node, depth int, inControl bool) []item {
	if node == nil && tree.endsAtGap && r.room > 0 {
		r.room = 0
		return append(items, item{isGap: true})
	}
	if node == nil || r.seen[node] {
		return items
	}
	r.seen[node] = true
	if r.room <= 0 || depth > maxDepth {
		r.truncated = true
		return items
	}
	if node.isDecoration() {
		return items
	}
	role, isControl := string(node.Role), node.isControl()
	it := item{role: "generic", isField: isControl && role != "link" && role != "button"}
	it.node, it.note = node.BackendDOMNodeID, tree.notes[node.BackendDOMNodeID]
	r.lastNode = cmp.Or(it.node, r.lastNode)
	if !node.Ignored && role != "RootWebArea" {
		it.name, it.details = r.nameOf(node), r.detailsOf(node)
		if name := cmp.Or(roleNames[role], strings.ToLower(role)); plainWord.MatchString(name) {
			it.role = name
		}
	}
	r.room -= len(it.name) + len(it.details) + len(it.marks) + 4
	if !node.isLeaf() {
		for _, id := range node.ChildIDs {
			it.children = r.collect(it.children, tree, tree.nodes[id], depth+1, inControl || isControl)
		}
	}
	addRoleMark(role, it.children)
	if it.role == "iframe" && tree.Frame != nil {
		if inner := tree.Frame(node.BackendDOMNodeID); inner != nil {
			it.children = r.document(inner, depth+1)
		}
	}
	if it.role == "text" && it.name == "" {
		return items
	}
	// Among nodes that are merely clickable, only the innermost gets a ref: a page often listens at its root.
	isCandidate := it.node > 0 && !isControl && !inControl && !node.Ignored && len(it.children) == 0
	if isCandidate {
		r.clickCandidates = append(r.clickCandidates, it.node)
	}
	if (it.node > 0 && isControl) || (isCandidate && tree.Clickable[it.node]) {
		it.ref = tree.Ref(it.node)
	}
	if it.name == "" && it.ref == "" && (node.Ignored || slices.Contains(wrappers, role)) {
		if len(it.children) > 0 {
			items = append(appendOnce(items, it.children[0]), it.children[1:]...)
		}
		return items
	}
	it.children = asDrawn(it.children)
	it.hasNotes = (it.role == "text" && it.marks != "") || it.apart || it.rank != 0 ||
		slices.ContainsFunc(it.children, func(child item) bool { return child.hasNotes })
	return appendOnce(items, it.respelled().condensed())
}

// appendOnce appends an item, but leaves out a label's text that is next to a field with the same name.
func appendOnce(items []item, next item) []item {
	if len(items) > 0 {
		switch last := &items[len(items)-1]; {
		case last.name != next.name:
		case last.role == "text" && next.isField:
			return append(items[:len(items)-1], next)
		case next.role == "text" && last.isField:
			return items
		}
	}
	return append(items, next)
}

// condensed moves an item's text onto the item's own line, if the item contains nothing but plain text.
func (it item) condensed() item {
	var words []string
	for _, child := range it.children {
		// The hidden name of an icon needs no line of its own.
		namesIcon := len(it.children) == 1 && it.ref != "" && child.marks == " [unseen]"
		if child.role != "text" || child.ref != "" || (child.marks != "" && !namesIcon) {
			if it.role == "row" || it.role == "cell" {
				it.name = "" // the name only repeats the children's text
			}
			return it
		}
		words = append(words, child.name)
	}
	text := strings.Join(words, " ")
	canTakeName := it.name == "" && it.role != "iframe"
	repeatsName := strings.ReplaceAll(text, " ", "") == strings.ReplaceAll(it.name, " ", "")
	if canTakeName || repeatsName {
		it.name, it.children = cmp.Or(it.name, text), nil
	}
	return it
}

func (r *renderer) nameOf(node *Node) string {
	name := strings.Join(strings.Fields(r.shorten(string(node.Name), maxTextRunes)), " ")
	// A name may contain a password's dots, which would tell the password's length.
	return dots.ReplaceAllString(name, "•••")
}

// detailsOf returns the end of a node's line: its level, states, value and link.
func (r *renderer) detailsOf(node *Node) string {
	var details strings.Builder
	if level := node.property("level"); node.Role == "heading" && smallNumber.MatchString(level) {
		details.WriteString(" [level=" + level + "]")
	}
	for _, state := range states {
		switch value := node.property(state); {
		case value == "true":
			details.WriteString(" [" + state + "]")
		case value == "mixed", value == "false" && state == "expanded":
			details.WriteString(" [" + state + "=" + value + "]")
		}
	}
	// Chromium gives a password as dots, which would still tell its length.
	if value := string(node.Value); value != "" && strings.Trim(value, "•") == "" {
		details.WriteString(" [filled]")
	} else if value != "" && node.property("editable") != "richtext" {
		details.WriteString(" value=" + strconv.Quote(r.shorten(value, maxTextRunes)))
	}
	address := node.property("url")
	isInline := strings.HasPrefix(address, "data:") || strings.HasPrefix(address, "javascript:")
	if node.Role == "link" && address != "" && !isInline {
		details.WriteString(" href=" + strconv.Quote(cut(address, maxURLRunes)))
	}
	return details.String()
}

// shorten is cut, and also marks the outline as truncated.
func (r *renderer) shorten(text string, most int) string {
	short := cut(text, most)
	r.truncated = r.truncated || short != text
	return short
}

// cut returns the first most runes of a text, with an ellipsis if there were more.
func cut(text string, most int) string {
	if utf8.RuneCountInString(text) <= most {
		return text
	}
	return string([]rune(text[:min(len(text), utf8.UTFMax*most)])[:most]) + "…"
}

// write writes items as indented lines, and reports whether they all fitted.
func write(out *strings.Builder, items []item, depth, maxBytes int) bool {
	for _, it := range items {
		if it.isGap {
			return false
		}
		line := strings.Repeat("  ", min(depth, maxIndent)) + "- " + it.role
		if it.name != "" {
			line += " " + strconv.Quote(it.name)
		}
		if it.ref != "" {
			line += " [ref=" + it.ref + "]"
		}
		// The page's own words are escaped, so that not even a plain search for refs finds one there.
		line = strings.Replace(line, "[ref=", `[ref\x3d`, strings.Count(it.name, "[ref=")) + it.marks
		line += strings.ReplaceAll(it.details, "[ref=", `[ref\x3d`) + "\n"
		if out.Len()+len(line) > maxBytes {
			return false
		}
		out.WriteString(line)
		if !write(out, it.children, depth+1, maxBytes) {
			return false
		}
	}
	return true
}
