package yamlfile

import (
	"regexp"
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	// errorPrefix matches the start of the library's messages.
	errorPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
	// unquotedStar matches a value that starts with *, such as a wildcard host.
	unquotedStar = regexp.MustCompile(`(?:^\s*|[-:]\s+|[\[,]\s*)(\*[^\s,\]}]*)`)
)

// explainSyntax turns an error of the YAML library into a message with the line and the remedy.
func explainSyntax(err error, lines []string) error {
	number := failingLine(err, lines)
	line := lines[number-1]
	message := errorPrefix.ReplaceAllString(err.Error(), "")
	if !utf8.ValidString(line) {
		return ErrorAt(number, "this line is not UTF-8; save the file as UTF-8")
	}
	if at := strings.IndexFunc(line, isControl); at >= 0 {
		character, _ := utf8.DecodeRuneInString(line[at:])
		return ErrorAt(number, "this line holds the control character %q; remove it", character)
	}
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
	if strings.HasPrefix(message, "did not find expected ','") && strings.Contains(line, "?") {
		return ErrorAt(number, `between [ ] or { }, text that holds a "?", such as a URL, must be in quotes`)
	}
	if strings.HasPrefix(strings.TrimSpace(line), "-\t") {
		return ErrorAt(number, "a tab follows the dash; use a space")
	}
	if err := findPastingMistake(lines[:number]); err != nil {
		return err
	}
	return ErrorAt(number, `not valid YAML: %s; check the indentation, and put text in single quotes `+
		`if it holds ": " or starts with punctuation`, message)
}

// failingLine returns the last line of the shortest prefix of the file that fails with the same error.
// The library's own message has no line for some errors, and the line of the enclosing block for others.
func failingLine(err error, lines []string) int {
	return 1 + sort.Search(len(lines)-1, func(last int) bool {
		_, prefixErr := parseDocuments(strings.Join(lines[:last+1], "\n") + "\n")
		return prefixErr != nil && prefixErr.Error() == err.Error()
	})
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
