// Package textfile turns the bytes of a user's file into UTF-8 text.
package textfile

import (
	"fmt"
	"regexp"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode converts a file that starts with a UTF-8 or UTF-16 byte order mark to UTF-8, and drops the mark.
// It returns any other file unchanged, so a caller that needs valid UTF-8 must check the result.
func Decode(data []byte) ([]byte, error) { return DecodeAs(data, encoding.Nop) }

// DecodeAs converts a file to UTF-8 from the given encoding. A byte order mark overrides that encoding.
func DecodeAs(data []byte, unmarked encoding.Encoding) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(unmarked.NewDecoder()), data)
	if err != nil {
		return nil, fmt.Errorf("decode the text: %w", err)
	}
	return text, nil
}

// notWestern matches what Western text in Windows-1252 never holds: a NUL, a character of UTF-8, or three accented
// letters in a row, as other scripts have in every word. The regexp reads each byte that is not UTF-8 as U+FFFD.
var notWestern = regexp.MustCompile(`[^\x01-\x7f\x{FFFD}]|\x{FFFD}{3}`)

// IsWesternCSV reports whether a file looks like Excel's plain "CSV" from Western Europe or the Americas, which is in
// Windows-1252 and says so nowhere. A file in UTF-8 does not count.
func IsWesternCSV(data []byte) bool { return !utf8.Valid(data) && !notWestern.Match(data) }
