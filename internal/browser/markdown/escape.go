package markdown

import (
	"regexp"
	"strings"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
)

var (
	// markup matches text that would read as a link, a heading, a quote, emphasis, code, a cell, a tag or an entity.
	markup = regexp.MustCompile("[\\\\*`|]|\\]\\(|^\\s*(#+\\s|>)|<([A-Za-z/!?]|$)|&#?\\w+;")
	// ourMarks matches text that would read as struck-out text, a checkbox or a merged cell.
	// A tilde at either end of a text may join a tilde of the neighbouring text.
	ourMarks = regexp.MustCompile(`~~+|^~|~$|~\x{FDDA}~?|\x{FDDA}~|\[[x -]\]|^\s*\^\^\s*$`)
	// bullet matches the start of a line that would read as a list item or a rule. "- 5" may be a negative number.
	bullet      = regexp.MustCompile(`^\s*([-+]\s|---+\s*$)`)
	entities    = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
	markEscaper = strings.NewReplacer("~", `\~`, "[", `\[`, "^^", `\^^`)
)

// registerEscaping replaces the library's escaping, whose time grows with the square of a line's length.
// Between the two transformers the library turns every < and > into an entity, which the second transformer undoes.
func registerEscaping(convert *converter.Converter) {
	convert.Register.TextTransformer(func(_ converter.Context, text string) string {
		return strings.ReplaceAll(escape(text), "&", "&amp;")
	}, converter.PriorityEarly)
	convert.Register.TextTransformer(func(_ converter.Context, text string) string {
		return entities.Replace(text)
	}, converter.PriorityLate)
}

// escape puts a backslash before each character that would otherwise read as Markdown.
func escape(text string) string {
	text = markup.ReplaceAllStringFunc(text, func(found string) string {
		at := strings.IndexAny(found, "\\*`|(#<>&")
		return found[:at] + `\` + found[at:]
	})
	if !strings.ContainsAny(text, "~[^") {
		return text
	}
	return ourMarks.ReplaceAllStringFunc(text, markEscaper.Replace)
}
