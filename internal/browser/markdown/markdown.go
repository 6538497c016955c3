// Package markdown turns what a page shows into Markdown.
//
// The page may be hostile. It arrives as a flat list of pieces, from which the package builds a tree that is small and
// shallow enough to convert cheaply.
package markdown

import (
	"regexp"
	"slices"
	"strings"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

const (
	// MaxPieces is the most pieces that a document accepts.
	MaxPieces = 100_000
	// Past maxDepth, maxIndents or maxColumns an element is left out, and its text stays.
	maxDepth   = 48
	maxIndents = 8
	maxColumns = 50
)

var (
	knownTags = regexp.MustCompile(
		`^(h[1-6]|div|p|a|img|ul|ol|li|blockquote|pre|code|b|strong|i|em|br|hr|table|caption|tr|td|th)$`)
	usableURL = regexp.MustCompile(`^(https?|mailto|tel):\S+$`)
	// parents has the tags that may contain each part of a table.
	parents = map[string][]string{
		"caption": {"table"}, "tr": {"table"}, "td": {"tr"}, "th": {"tr"},
	}
	inlineTags = []string{"a", "img", "code", "b", "strong", "i", "em"}
)

// Piece is the start of an element, its end, or text.
type Piece struct {
	// Open is a tag's name.
	Open  string
	Close bool
	// Text is also an image's description, or a list item's marker. With Lines, its line ends are shown.
	Text  string
	Lines bool
	// URL is the address of a link or an image.
	URL string
	// Marks are a text's styles, outermost first: sup, sub, small, del, ins or field.
	Marks []string
	// State is the state of a checkbox or a similar control: checked, unchecked or mixed.
	State string
	// Span is "left" or "up" for a table cell that its neighbour on that side covers.
	Span string
}

// Document collects a page's pieces, and renders them.
type Document struct {
	// Truncated is set if part of the page is missing.
	Truncated bool

	maxBytes, bytes, pieces int
	// open has the root, and then the elements that are not closed yet. An element that is left out repeats its parent.
	open []element
	// text is the text that is not yet in the tree.
	text markedText
	// midLine is set once the current line has text.
	midLine bool
}

// element is an open element, with the counts that the limits apply to.
type element struct {
	*html.Node
	depth, indents, cells int
	inCode, leftOut       bool
}

// NewDocument returns an empty document, whose Markdown will have at most maxBytes.
func NewDocument(maxBytes int) *Document {
	body := &html.Node{Type: html.ElementNode, Data: "body", DataAtom: atom.Body}
	return &Document{maxBytes: maxBytes, open: []element{{Node: body}}}
}

// Full reports whether the document accepts no more pieces.
func (d *Document) Full() bool { return d.pieces >= MaxPieces || d.bytes >= d.maxBytes }

// Add appends the next piece.
func (d *Document) Add(piece Piece) {
	if d.Full() {
		d.Truncated = d.Truncated || !piece.Close
		return
	}
	if room := d.maxBytes - d.bytes; len(piece.Text)+len(piece.URL) > room {
		piece.Text = piece.Text[:min(len(piece.Text), room)]
		piece.URL = ""
		d.Truncated = true
	}
	piece.Text, piece.URL = withoutPlaceholders(piece.Text), withoutPlaceholders(piece.URL)
	d.pieces++
	d.bytes += len(piece.Text) + len(piece.URL)
	switch {
	case piece.Open != "":
		d.begin(piece)
	case piece.Close && len(d.open) > 1:
		d.end()
	case piece.State != "":
		d.addText(states[piece.State], nil)
	case piece.Lines && !d.innermost().inCode:
		d.addLines(piece.Text, piece.Marks)
	default:
		d.addText(piece.Text, piece.Marks)
	}
}

func (d *Document) innermost() *element { return &d.open[len(d.open)-1] }

// end closes the innermost element.
func (d *Document) end() {
	if top := d.innermost(); !top.leftOut {
		d.flush()
		d.midLine = d.midLine && slices.Contains(inlineTags, top.Data)
	}
	d.open = d.open[:len(d.open)-1]
}

func (d *Document) addText(text string, marks []string) {
	top := d.innermost()
	canStartList := !d.midLine && !top.inCode && len(marks) == 0 && !slices.Contains(inlineTags, top.Data)
	if canStartList && bullet.MatchString(text) {
		text = backslash + text[strings.IndexAny(text, "-+"):]
	}
	d.midLine = d.midLine || strings.TrimSpace(text) != ""
	d.text.write(text, marks)
}

func (d *Document) addLines(text string, marks []string) {
	for line := range strings.Lines(text) {
		d.addText(line, marks)
		if strings.HasSuffix(line, "\n") && d.pieces < MaxPieces {
			d.pieces++
			d.begin(Piece{Open: "br"})
			d.open = d.open[:len(d.open)-1]
		}
	}
}

// flush moves the pending text into the tree.
func (d *Document) flush() {
	if text := d.text.finish(); text != "" {
		d.innermost().AppendChild(&html.Node{Type: html.TextNode, Data: strings.ToValidUTF8(text, "")})
	}
}

// begin opens an element. If the element is not allowed, only its text is kept.
func (d *Document) begin(piece Piece) {
	parent, tag := d.innermost(), piece.Open
	next := element{depth: parent.depth + 1, indents: parent.indents, inCode: parent.inCode || tag == "pre"}
	switch tag {
	case "li", "blockquote":
		next.indents++
	case "td", "th":
		parent.cells++
	}
	if next.depth > maxDepth || next.indents > maxIndents || !parent.accepts(piece) {
		if tag != "a" {
			d.text.write(" "+piece.Text, nil)
		}
		next = *parent
		next.leftOut = true
		d.open = append(d.open, next)
		return
	}
	d.flush()
	next.Node = &html.Node{Type: html.ElementNode, Data: tag, DataAtom: atom.Lookup([]byte(tag))}
	switch tag {
	case "a":
		next.Attr = []html.Attribute{{Key: "href", Val: piece.URL}}
	case "img":
		next.Attr = []html.Attribute{{Key: "src", Val: piece.URL}, {Key: "alt", Val: piece.Text}}
	case "li":
		next.Attr = []html.Attribute{{Key: "prefix", Val: itemPrefix(piece.Text)}}
	case "td":
		d.text.write(spans[piece.Span], nil)
	}
	d.midLine = d.midLine && slices.Contains(inlineTags, tag)
	parent.AppendChild(next.Node)
	d.open = append(d.open, next)
}

// accepts reports whether a piece opens a known element that has what it needs, and that may be a child of e.
func (e *element) accepts(piece Piece) bool {
	tag := piece.Open
	if tag == "a" || tag == "img" {
		return usableURL.MatchString(piece.URL)
	}
	if allowed, isTablePart := parents[tag]; isTablePart {
		return !e.leftOut && slices.Contains(allowed, e.Data) && e.cells <= maxColumns
	}
	return knownTags.MatchString(tag)
}

// Render ends the document, and returns its Markdown.
func (d *Document) Render() (text string, truncated bool, err error) {
	d.flush()
	root := d.open[0].Node
	prepareTables(root)
	converted, err := newConverter().ConvertNode(root)
	text = placeholders.Replace(string(converted))
	truncated = d.Truncated || len(text) > d.maxBytes
	return strings.ToValidUTF8(text[:min(len(text), d.maxBytes)], ""), truncated, err
}

func newConverter() *converter.Converter {
	convert := converter.NewConverter(converter.WithEscapeMode(converter.EscapeModeDisabled), converter.WithPlugins(
		base.NewBasePlugin(),
		commonmark.NewCommonmarkPlugin(
			commonmark.WithListEndComment(false),
			commonmark.WithLinkEmptyContentBehavior(commonmark.LinkBehaviorSkip),
		),
		table.NewTablePlugin(
			table.WithHeaderPromotion(true),
			table.WithNewlineBehavior(table.NewlineBehaviorPreserve),
			table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal),
		),
	))
	registerEscaping(convert)
	registerLists(convert)
	// Cells are blocks, or else the cells of a table that only lays out a page would run into each other.
	for _, cell := range []string{"td", "th"} {
		convert.Register.TagType(cell, converter.TagTypeBlock, converter.PriorityStandard)
	}
	return convert
}
