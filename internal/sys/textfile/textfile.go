// Package textfile turns the bytes of a user's file into UTF-8 text.
package textfile

import (
	"bytes"
	"fmt"
	"slices"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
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

// DecodeSpreadsheet converts text to UTF-8 from the encodings in which Excel saves CSV: UTF-8, UTF-16 with a byte order
// mark, and Windows-1252. It reports whether it read any character as Windows-1252, which is only a guess.
func DecodeSpreadsheet(data []byte) (text []byte, guessed bool, err error) {
	detected, name, _ := charset.DetermineEncoding(sample(data), "")
	text, err = DecodeAs(data, detected)
	return text, name == "windows-1252" && !bytes.Equal(text, data), err
}

// sample returns a file's first run of bytes that are not ASCII, as a line. The detector reads only 1024 bytes and
// obeys an HTML meta tag, so given the whole file it would misread UTF-8 whose first accent comes late.
func sample(data []byte) []byte {
	isASCII := func(r rune) bool { return r < utf8.RuneSelf }
	run := bytes.TrimLeftFunc(data, isASCII)
	if end := bytes.IndexFunc(run, isASCII); end >= 0 {
		run = run[:end]
	}
	return slices.Concat(run, []byte("\n"))
}
