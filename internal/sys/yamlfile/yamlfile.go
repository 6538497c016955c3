// Package yamlfile reads the YAML or JSON files that users write, such as a template's spec and the server's settings.
//
// Values keep their text as typed, so 1.10 does not become 1.1, and an error names the line and the remedy.
package yamlfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"cubby/internal/sys/textfile"
)

// Limits on a file. maxValues and maxTextBytes count an alias again at each use.
const (
	MaxBytes     = 256 << 10
	maxDepth     = 16
	maxValues    = 10_000
	maxTextBytes = 1 << 20
)

// ErrEmpty is returned for a file that has only comments and white space.
var ErrEmpty = errors.New("the file is empty")

var (
	newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// versionDirective is valid YAML that the library rejects, though it reads version 1.2.
	versionDirective = regexp.MustCompile(`(?m)^%YAML 1\.2$`)
	jsonString       = regexp.MustCompile(`"(\\.|[^"\\])*"`)
)

// ReadFile returns a file's content. It reads only enough of an oversized file for Parse to reject it.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxBytes+1))
}

// Parse returns the root of the one document in a file.
func Parse(data []byte) (Value, error) {
	if len(data) > MaxBytes {
		return Value{}, fmt.Errorf(`a spec file may be at most %d KiB; move long scripts into "files"`, MaxBytes>>10)
	}
	data, err := textfile.Decode(data)
	if err != nil {
		return Value{}, err
	}
	text := versionDirective.ReplaceAllString(newlines.Replace(string(data)), "")
	if utf8.ValidString(text) && json.Valid([]byte(text)) {
		text = jsonToYAML(text)
	}
	lines := strings.Split(text, "\n")
	if err := checkCharacters(lines); err != nil {
		return Value{}, err
	}
	documents, err := parseDocuments(text)
	switch {
	case err != nil:
		return Value{}, explainSyntax(err, lines)
	case len(documents) == 0:
		return Value{}, ErrEmpty
	case len(documents) > 1:
		return Value{}, ErrorAt(documents[1].Line,
			`a second document starts here; remove the "---" above it, or give it a file of its own`)
	}
	checker := checker{lines: lines}
	if err := checker.check(documents[0], 0); err != nil {
		return Value{}, err
	}
	return valueOf(documents[0]), nil
}

// jsonToYAML rewrites JSON's strings, since the library rejects surrogate pairs, with which Python writes an emoji.
// Lines keep their numbers.
func jsonToYAML(text string) string {
	return jsonString.ReplaceAllStringFunc(text, func(literal string) string {
		var content string
		_ = json.Unmarshal([]byte(literal), &content) // the caller has validated the JSON
		return strconv.Quote(content)
	})
}

// parseDocuments returns the root of each document that is not empty.
func parseDocuments(text string) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return roots, nil
		}
		if err != nil {
			return nil, err
		}
		if root := document.Content[0]; root.Tag != nullTag || root.Value != "" {
			roots = append(roots, root)
		}
	}
}
