package markdown

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/marker"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

const maxMarkerBytes = 40

var (
	listNumber = regexp.MustCompile(`^\d{1,9}\.$`)
	blankLines = regexp.MustCompile(`\n(?: *\n)+`)
)

// itemPrefix returns the start of a list item. Markdown has only decimal numbers, so "iv." follows a bullet.
func itemPrefix(shown string) string {
	if listNumber.MatchString(shown) {
		return shown + " "
	}
	shown = strings.ToValidUTF8(shown[:min(len(shown), maxMarkerBytes)], "")
	return strings.Join(append([]string{"-"}, strings.Fields(escape(shown))...), " ") + " "
}

// registerLists replaces the library's list renderers, which renumber the items and skip the empty items.
func registerLists(convert *converter.Converter) {
	for _, tag := range []string{"ul", "ol"} {
		convert.Register.RendererFor(tag, converter.TagTypeBlock, renderList, converter.PriorityEarly)
	}
	convert.Register.RendererFor("li", converter.TagTypeBlock, renderItem, converter.PriorityEarly)
}

func renderList(ctx converter.Context, w converter.Writer, list *html.Node) converter.RenderStatus {
	var items bytes.Buffer
	ctx.RenderChildNodes(ctx, &items, list)
	_, _ = w.WriteString("\n\n" + strings.TrimSpace(items.String()) + "\n\n") // it writes to memory
	return converter.RenderSuccess
}

func renderItem(ctx converter.Context, w converter.Writer, item *html.Node) converter.RenderStatus {
	var content bytes.Buffer
	ctx.RenderChildNodes(ctx, &content, item)
	text := blankLines.ReplaceAllString(strings.TrimSpace(content.String()), "\n\n")
	if text == "" {
		return converter.RenderSuccess
	}
	// An item without a prefix is the library's own wrapper around something else that it found in a list.
	if len(item.Attr) > 0 {
		prefix := item.Attr[0].Val
		indent := strings.Repeat(" ", strings.IndexByte(prefix, ' ')+1)
		codeLine := string(marker.BytesMarkerCodeBlockNewline)
		indenter := strings.NewReplacer("\n\n", "\n\n"+indent, "\n", "\n"+indent, codeLine, codeLine+indent)
		text = prefix + indenter.Replace(text)
	}
	if item.PrevSibling == nil || item.PrevSibling.Data != "li" {
		text = "\n" + text
	}
	_, _ = w.WriteString(text + "\n") // it writes to memory
	return converter.RenderSuccess
}

// prepareTables keeps the library from losing or moving any of a table's text.
func prepareTables(root *html.Node) {
	for table := range root.Descendants() {
		if table.DataAtom != atom.Table {
			continue
		}
		// The library would drop text that is in no cell.
		if hasStrayText(table) {
			rename(table, atom.Div)
			continue
		}
		hasHeader, hasTable := false, false
		for node := range table.Descendants() {
			hasHeader = hasHeader || node.DataAtom == atom.Th
			hasTable = hasTable || node.DataAtom == atom.Table
		}
		if hasHeader && !hasTable {
			flattenCells(table)
		}
	}
}

// hasStrayText reports whether a table has text or an image outside its cells and caption.
func hasStrayText(node *html.Node) bool {
	if node.Type == html.TextNode {
		return strings.TrimSpace(node.Data) != ""
	}
	if node.DataAtom == atom.Td || node.DataAtom == atom.Th || node.DataAtom == atom.Caption {
		return false
	}
	return node.DataAtom == atom.Img || slices.ContainsFunc(slices.Collect(node.ChildNodes()), hasStrayText)
}

// flattenCells keeps a table of data in its rows and columns. The library would move the first row that has a header
// cell to the top, and would not render a table that has a list or a heading in a cell.
func flattenCells(table *html.Node) {
	for node := range table.Descendants() {
		switch node.DataAtom {
		case atom.Th:
			rename(node, atom.Td)
		case atom.Ul, atom.Ol, atom.Blockquote, atom.Hr, atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
			rename(node, atom.Div)
		}
	}
}

func rename(node *html.Node, to atom.Atom) { node.DataAtom, node.Data = to, to.String() }
