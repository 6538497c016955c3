// Package markdown turns what a page shows into Markdown.
//
// The page may be hostile. It comes as a flat list, from which a tree is built that is small and shallow enough to be converted cheaply.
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
	// MaxPieces is the most that a document takes.
	MaxPieces = 100_000
	// Past maxDepth, maxIndents or maxColumns an element is left out, and its text stays.
	maxDepth   = 48
	maxIndents = 8
	maxColumns = 50
)

var (
	knownTags = regexp.MustCompile(`^(h[1-6]|div|p|a|img|ul|ol|li|blockquote|pre|code|b|strong|i|em|br|hr|table|caption|tr|td|th)$`)
	usableURL = regexp.MustCompile(`^(https?|mailto|tel):\S+$`)
	// parents has the only places of a table's parts.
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
	// URL is a link's or an image's.
	URL string
	// Marks are those of a text, outermost first: sup, sub, small, del, ins or field.
	Marks []string
	// State stands for a checkbox or the like: checked, unchecked or mixed.
	State string
	// Span is "left" or "up" for a table cell that its neighbour on that side covers.
	Span string
}

// Document is a page that is being put together.
type Document struct {
	// Truncated says that something is missing.
	Truncated bool

	maxBytes, bytes, pieces int
	// open has what is not closed yet, after the root. An element that is left out repeats its parent.
	open []element
	// text is not yet in the tree.
	text markedText
	// midLine is set once the current line has text.
	midLine bool
}

type element struct {
	*html.Node
	depth, indents, cells int
	inCode, leftOut       bool
}

// NewDocument returns an empty one, whose Markdown will have at most maxBytes.
func NewDocument(maxBytes int) *Document {
	return &Document{maxBytes: maxBytes, open: []element{{Node: &html.Node{Type: html.ElementNode, Data: "body", DataAtom: atom.Body}}}}
}

// Full reports whether it takes no more.
func (d *Document) Full() bool { return d.pieces >= MaxPieces || d.bytes >= d.maxBytes }

// Add takes the next piece.
func (d *Document) Add(piece Piece) {
	if d.Full() {
		d.Truncated = d.Truncated || !piece.Close
		return
	}
	if room := d.maxBytes - d.bytes; len(piece.Text)+len(piece.URL) > room {
		piece.Text, piece.URL, d.Truncated = piece.Text[:min(len(piece.Text), room)], "", true
	}
	piece.Text, piece.URL = withoutPlaceholders(piece.Text), withoutPlaceholders(piece.URL)
	d.pieces, d.bytes = d.pieces+1, d.bytes+len(piece.Text)+len(piece.URL)
	switch top := d.open[len(d.open)-1]; {
	case piece.Open != "":
		d.begin(piece)
	case piece.Close && len(d.open) > 1:
		if !top.leftOut {
			d.flush()
			d.midLine = d.midLine && slices.Contains(inlineTags, top.Data)
		}
		d.open = d.open[:len(d.open)-1]
	case piece.State != "":
		d.addText(states[piece.State], nil)
	case piece.Lines && !top.inCode:
		d.addLines(piece.Text, piece.Marks)
	default:
		d.addText(piece.Text, piece.Marks)
	}
}

func (d *Document) addText(text string, marks []string) {
	top := d.open[len(d.open)-1]
	canStartList := !d.midLine && !top.inCode && len(marks) == 0 && !slices.Contains(inlineTags, top.Data)
	if canStartList && bullet.MatchString(text) {
		text = backslash + text[strings.IndexAny(text, "-+"):]
	}
	d.midLine = d.midLine || strings.TrimSpace(text) != ""
	d.text.write(text, marks)
}

func (d *Document) addLines(text string, marks []string) {
	for line := range strings.Lines(text) {
		if d.addText(line, marks); strings.HasSuffix(line, "\n") && d.pieces < MaxPieces {
			d.pieces++
			d.begin(Piece{Open: "br"})
			d.open = d.open[:len(d.open)-1]
		}
	}
}

func (d *Document) flush() {
	if text := d.text.take(); text != "" {
		d.open[len(d.open)-1].AppendChild(&html.Node{Type: html.TextNode, Data: strings.ToValidUTF8(text, "")})
	}
}

func (d *Document) begin(piece Piece) {
	parent, tag := &d.open[len(d.open)-1], piece.Open
	next := element{depth: parent.depth + 1, indents: parent.indents, inCode: parent.inCode || tag == "pre"}
	switch tag {
	case "li", "blockquote":
		next.indents++
	case "td", "th":
		parent.cells++
	}
	places, isTablePart := parents[tag]
	hasURL := usableURL.MatchString(piece.URL)
	if !knownTags.MatchString(tag) || next.depth > maxDepth || next.indents > maxIndents || ((tag == "a" || tag == "img") && !hasURL) ||
		(isTablePart && (parent.leftOut || !slices.Contains(places, parent.Data) || parent.cells > maxColumns)) {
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

// Render ends the document.
func (d *Document) Render() (text string, truncated bool, err error) {
	d.flush()
	convert := converter.NewConverter(converter.WithEscapeMode(converter.EscapeModeDisabled), converter.WithPlugins(
		base.NewBasePlugin(),
		commonmark.NewCommonmarkPlugin(commonmark.WithListEndComment(false), commonmark.WithLinkEmptyContentBehavior(commonmark.LinkBehaviorSkip)),
		table.NewTablePlugin(table.WithHeaderPromotion(true), table.WithNewlineBehavior(table.NewlineBehaviorPreserve), table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal)),
	))
	registerEscaping(convert)
	registerLists(convert)
	prepareTables(d.open[0].Node)
	// In a table that only lays a page out, the cells would run into each other.
	for _, cell := range []string{"td", "th"} {
		convert.Register.TagType(cell, converter.TagTypeBlock, converter.PriorityStandard)
	}
	converted, err := convert.ConvertNode(d.open[0].Node)
	text = signs.Replace(string(converted))
	return strings.ToValidUTF8(text[:min(len(text), d.maxBytes)], ""), d.Truncated || len(text) > d.maxBytes, err
}
