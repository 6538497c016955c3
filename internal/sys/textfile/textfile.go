// Package textfile turns the bytes of a user's file into UTF-8 text.
package textfile

import (
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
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

// DecodeSpreadsheet is like Decode, but reads a file that is not valid UTF-8 as Windows-1252, in which Excel saves
// plain CSV in Western Europe and the Americas. It reports whether it made that guess.
//
// The detector in golang.org/x/net/html/charset cannot replace it: that looks at only the first 1024 bytes, and so
// misreads a UTF-8 file whose first accent comes later.
func DecodeSpreadsheet(data []byte) (text []byte, guessed bool, err error) {
	text, err = Decode(data)
	if err != nil || utf8.Valid(text) {
		return text, false, err
	}
	text, err = DecodeAs(data, charmap.Windows1252)
	return text, true, err
}
