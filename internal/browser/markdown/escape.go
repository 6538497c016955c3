package markdown

import (
	"regexp"
	"strings"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
)

var (
	// markup is what would make text pass for a link, a heading, a quote, emphasis, code, a table's cell, a tag or an entity.
	markup = regexp.MustCompile("[\\\\*`|]|\\]\\(|^\\s*(#+\\s|>)|<([A-Za-z/!?]|$)|&#?\\w+;")
	// ourMarks is what would pass for struck-out text, a checkbox or a merged cell.
	// A tilde at either end of a text may meet another.
	ourMarks = regexp.MustCompile(`~~+|^~|~$|~\x{FDDA}~?|\x{FDDA}~|\[[x -]\]|^\s*\^\^\s*$`)
	// bullet is what would pass for a list item or a rule at the start of a line. "- 5" may be a negative number.
	bullet      = regexp.MustCompile(`^\s*([-+]\s|---+\s*$)`)
	entities    = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
	markEscaper = strings.NewReplacer("~", `\~`, "[", `\[`, "^^", `\^^`)
)

// registerEscaping stands in for the library's, whose time grows with the square of a line's length.
// Between the two steps the library turns every < and > into an entity, which is noise to a reader.
func registerEscaping(convert *converter.Converter) {
	convert.Register.TextTransformer(func(_ converter.Context, text string) string {
		return strings.ReplaceAll(escape(text), "&", "&amp;")
	}, converter.PriorityEarly)
	convert.Register.TextTransformer(func(_ converter.Context, text string) string { return entities.Replace(text) }, converter.PriorityLate)
}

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
