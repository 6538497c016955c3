package yamlfile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// unquotedStar matches a value that starts with *, such as a wildcard host.
var unquotedStar = regexp.MustCompile(`(?:^\s*|[-:]\s+|[\[,]\s*)(\*[^\s,\]}]*)`)

// checkCharacters rejects what is not text. The library rejects it too, but names no line.
func checkCharacters(lines []string) error {
	for i, line := range lines {
		if !utf8.ValidString(line) {
			return ErrorAt(i+1, "this line is not UTF-8; save the file as UTF-8")
		}
		if at := strings.IndexFunc(line, isControl); at >= 0 {
			character, _ := utf8.DecodeRuneInString(line[at:])
			return ErrorAt(i+1, "this line holds the control character %q; remove it", character)
		}
	}
	return nil
}

// explainSyntax turns an error of the YAML library into a message with the line and the remedy.
func explainSyntax(err error, lines []string) error {
	var syntax *yaml.LoadError
	if !errors.As(err, &syntax) {
		return err
	}
	number := syntax.Mark.Line
	if strings.Contains(syntax.ContextMsg, "simple key") || strings.Contains(syntax.ContextMsg, "quoted scalar") {
		// The library notices a missing colon or an unclosed quote only on a later line.
		number = syntax.ContextMark.Line
	}
	number = min(max(number, 1), len(lines))
	line, message := lines[number-1], syntax.Message
	if first, _ := utf8.DecodeRuneInString(strings.TrimLeft(line, " ")); unicode.IsSpace(first) {
		return errBadIndentation(number, first)
	}
	if strings.HasPrefix(message, "exceeded max depth") {
		return errTooDeep(number)
	}
	isAliasError := strings.Contains(message, "anchor") || strings.Contains(message, "alphabetic or numeric")
	if star := unquotedStar.FindStringSubmatch(line); star != nil && isAliasError {
		return ErrorAt(number,
			`YAML reads %s as an alias, and there is no such anchor; for text, write "%[1]s" in quotes`, star[1])
	}
	if err := findPastingMistake(lines[:number]); err != nil {
		return err
	}
	if opened := syntax.ContextMark.Line; opened != number && strings.Contains(syntax.ContextMsg, "flow") {
		message += fmt.Sprintf(" after the bracket on line %d", opened)
	}
	return ErrorAt(number, `not valid YAML: %s; check the indentation, and put text in single quotes `+
		`if it holds ": " or starts with punctuation`, message)
}

// findPastingMistake looks for what comes with text that was copied from a chat or a web page.
// The parser may notice such a mistake only on a later line.
func findPastingMistake(lines []string) error {
	for i, line := range lines {
		line = strings.TrimSpace(line)
		switch {
		case strings.HasPrefix(line, "```"):
			return ErrorAt(i+1, "this line is a Markdown code fence; remove it, and the closing one")
		case strings.HasPrefix(line, "//"):
			return ErrorAt(i+1, `a comment starts with "#", not "//"`)
		case strings.Contains(line, ":\u00a0"):
			return ErrorAt(i+1, "a no-break space (U+00A0) follows the colon; use a plain space")
		}
	}
	return nil
}

func isControl(r rune) bool { return r != '\t' && unicode.IsControl(r) }
