// Package brief shortens accessibility snapshots for a model: it drops what repeats, and lists what has changed.
//
// It works on a snapshot's lines. The page's words in them are quoted, and stay so.
package brief

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	indentUnit = "  "
	// quoted is the pattern of a page's words.
	quoted = `"(?:[^"\\\n]|\\.)*"`
)

var (
	// plainCell matches a cell's line if the line has nothing but the cell's text.
	plainCell = regexp.MustCompile(`^- (cell|gridcell|columnheader) (` + quoted + `)$`)
	// roleAndName matches the start of a line that has a name.
	roleAndName = regexp.MustCompile(`^- [a-z-]+ (` + quoted + `)`)
)

// line is a line of a snapshot, with the lines that are indented under it.
type line struct {
	text     string
	indent   int
	children []*line
	// moreCells has the quoted texts of the cells that share this cell's line.
	moreCells []string
}

func indentOf(text string) int { return len(text) - len(strings.TrimLeft(text, " ")) }

// parse returns the outermost lines. The text may begin at any depth, as a part of a snapshot does.
func parse(snapshot string) []*line {
	root := &line{indent: -1}
	open := []*line{root}
	for text := range strings.Lines(snapshot) {
		indent := indentOf(text)
		next := &line{text: strings.TrimSuffix(text[indent:], "\n"), indent: indent}
		for open[len(open)-1].indent >= indent {
			open = open[:len(open)-1]
		}
		parent := open[len(open)-1]
		parent.children = append(parent.children, next)
		open = append(open, next)
	}
	return root.children
}

// Compact returns a snapshot in fewer bytes, with all of its refs, states and words:
//
//   - A link to the origin of pageURL has only its path.
//   - A cell or a list item with one line in it is replaced by that line, and a list of links by its links.
//   - Neighbouring cells of plain text share a line.
//   - An image or an unseen text that only repeats the name of the line above it has no line of its own.
//   - A separator that has no name is left out.
func Compact(snapshot, pageURL string) string {
	if page, err := url.Parse(pageURL); err == nil && page.Host != "" {
		// The page's words cannot hold this text, since a quote in them is escaped.
		onSite := ` href="` + page.Scheme + "://" + page.Host + "/"
		// A path that starts with two slashes would read as another host.
		snapshot = strings.NewReplacer(onSite+"/", onSite+"/", onSite, ` href="/`).Replace(snapshot)
	}
	var out strings.Builder
	for _, outermost := range compact(parse(snapshot)) {
		outermost.write(&out, outermost.indent)
	}
	return out.String()
}

func compact(siblings []*line) (kept []*line) {
	// cellRole is the role of the plain cells on the last line that was kept, if that is what the line has.
	cellRole := ""
	for _, each := range siblings {
		cell := plainCell.FindStringSubmatch(each.text)
		switch {
		case cell == nil || len(each.children) > 0:
			kept, cellRole = append(kept, each.simplified()...), ""
		case cell[1] == cellRole && each.indent == kept[len(kept)-1].indent:
			kept[len(kept)-1].moreCells = append(kept[len(kept)-1].moreCells, cell[2])
		default:
			kept, cellRole = append(kept, each), cell[1]
		}
	}
	return kept
}

// simplified returns the lines that stand for l.
func (l *line) simplified() []*line {
	if l.text == "- separator" && len(l.children) == 0 {
		return nil
	}
	l.children = compact(l.children)
	hasOneLine := len(l.children) == 1 && len(l.children[0].children) == 0
	isNoLink := func(child *line) bool { return !strings.HasPrefix(child.text, "- link ") }
	hasOnlyLinks := len(l.children) > 0 && !slices.ContainsFunc(l.children, isNoLink)
	if (hasOneLine && (l.text == "- cell" || l.text == "- listitem")) || (hasOnlyLinks && l.text == "- list") {
		for _, child := range l.children {
			child.indent = l.indent
		}
		return l.children
	}
	if name := roleAndName.FindStringSubmatch(l.text); name != nil && hasOneLine {
		switch l.children[0].text {
		case "- image " + name[1]:
			l.children = nil
		case "- text " + name[1] + " [unseen]":
			l.text, l.children = name[0]+" [unseen]"+l.text[len(name[0]):], nil
		}
	}
	return []*line{l}
}

func (l *line) write(out *strings.Builder, indent int) {
	out.WriteString(strings.Repeat(" ", indent) + l.text)
	for _, cell := range l.moreCells {
		out.WriteString(" | " + cell)
	}
	out.WriteString("\n")
	for _, child := range l.children {
		child.write(out, indent+len(indentUnit))
	}
}
