package specfile

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

var errEmpty = errors.New(`the spec is empty; start with a line such as "base: browser"`)

// parse returns the one document in a spec file's bytes.
func parse(data []byte) (*value, error) {
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf(`a spec file may be at most %d KiB; move long scripts into "files"`, maxFileBytes>>10)
	}
	text, err := decodeText(data)
	if err != nil {
		return nil, err
	}
	lines := strings.Split(text, "\n")
	tokens, err := onlyDocument(rejoinColons(lexer.Tokenize(text)))
	if err != nil {
		return nil, err
	}
	if err := checkTokens(tokens, lines); err != nil {
		return nil, err
	}
	// Duplicates are found later, where both lines can be named.
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return nil, explainSyntax(err, lines)
	}
	if len(file.Docs) == 0 || file.Docs[0].Body == nil {
		return nil, errEmpty
	}
	return (&converter{anchors: map[string]*value{}}).convert(file.Docs[0].Body, 0)
}

// checkTokens refuses what the parser would be slow on, or would misread.
func checkTokens(tokens token.Tokens, lines []string) error {
	brackets, dashes := 0, 0
	for i, current := range tokens {
		line := current.Position.Line
		if brackets == 0 && startsLine(current) {
			if err := checkIndentation(lines, line); err != nil {
				return err
			}
		}
		switch current.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(brackets-1, 0)
		case token.SequenceEntryType, token.MappingKeyType:
			dashes++
		default:
			dashes = 0
		}
		if startsLine(current) {
			dashes = min(dashes, 1)
		}
		if brackets+dashes > maxDepth {
			return tooDeep(line)
		}
		if i > 4*maxValues { // no value takes more tokens than that
			return tooMuch(line)
		}
	}
	return nil
}

// startsLine reports whether t comes first on its line, the text of a block scalar aside.
func startsLine(t *token.Token) bool {
	before := t.Prev
	for before != nil && before.Type == token.CommentType {
		before = before.Prev
	}
	switch {
	case before == nil:
		return true
	case before.Type == token.LiteralType, before.Type == token.FoldedType:
		return false
	}
	return before.Position.Line != t.Position.Line
}

func checkIndentation(lines []string, line int) error {
	if line < 1 || line > len(lines) {
		return nil
	}
	for _, r := range lines[line-1] {
		switch {
		case r == '\t':
			return problemAt(line, "this line is indented with a tab, which YAML forbids; use spaces")
		case !unicode.IsSpace(r):
			return nil
		case r != ' ':
			return problemAt(line, "this line is indented with %U, which only looks like a space; use plain spaces", r)
		}
	}
	return nil
}

func explainSyntax(err error, lines []string) error {
	syntax, ok := errors.AsType[yaml.Error](err)
	if !ok || syntax.GetToken() == nil {
		return fmt.Errorf("not valid YAML: %w", err)
	}
	line := syntax.GetToken().Position.Line
	if err := checkIndentation(lines, line); err != nil {
		return err
	}
	for i, text := range lines[:min(line+1, len(lines))] {
		switch text = strings.TrimSpace(text); {
		case strings.HasPrefix(text, "```"):
			return problemAt(i+1, "this line is a Markdown code fence; remove it, and the closing one")
		case strings.HasPrefix(text, "//"):
			return problemAt(i+1, `a comment starts with "#", not "//"`)
		case strings.Contains(text, ":\u00a0"):
			return problemAt(i+1, "a no-break space (U+00A0) follows the colon; use a plain space")
		}
	}
	return problemAt(line, `not valid YAML: %s; check the indentation, and put text in single quotes `+
		`if it holds ": " or starts with punctuation`, syntax.GetMessage())
}

// onlyDocument drops comments, directives and document markers. Left to itself,
// the parser ignores all that follows an empty document.
func onlyDocument(tokens token.Tokens) (token.Tokens, error) {
	var content token.Tokens
	directiveLine, ended := 0, false
	for _, current := range tokens {
		switch line := current.Position.Line; {
		case current.Type == token.DocumentHeaderType, current.Type == token.DocumentEndType:
			ended = len(content) > 0
		case current.Type == token.DirectiveType && len(content) == 0:
			directiveLine = line
		case current.Type == token.CommentType, line == directiveLine:
		case ended:
			return nil, problemAt(line, `a second document starts here; remove the "---" above it, or give it a file of its own`)
		default:
			content = append(content, current)
		}
	}
	return content, nil
}

func tooDeep(line int) error {
	return problemAt(line, "nested more than %d levels deep; a spec needs three at most", maxDepth)
}

func tooMuch(line int) error {
	return problemAt(line, `more than %d values or %d KiB of text, counting each use of an alias; move long lists into a script in "files"`,
		maxValues, maxTextBytes>>10)
}
