package rows

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"cubby/internal/sys/pasted"
)

var newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// isWesternExcel reports whether data is what Excel saves as plain "CSV" in Western Europe and the Americas.
// That has no UTF-8 or UTF-16 in it, and its accented letters stand among plain ones, where other scripts fill whole words.
func isWesternExcel(data []byte) bool {
	const longestRun = 2
	if utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return false
	}
	if bytes.ContainsFunc(bytes.ToValidUTF8(data, []byte(" ")), func(r rune) bool { return r >= utf8.RuneSelf }) {
		return false
	}
	run := 0
	for _, b := range data {
		if run++; b < utf8.RuneSelf {
			run = 0
		}
		if run > longestRun {
			return false
		}
	}
	return true
}

// decodeText returns data as UTF-8 with LF line ends and no byte order mark.
// A mark says what the encoding is. Without one, it is given, or else UTF-8.
func decodeText(data []byte, given encoding.Encoding) (string, error) {
	if bytes.HasPrefix(data, []byte("PK\x03\x04")) || bytes.HasPrefix(data, []byte("\xd0\xcf\x11\xe0")) {
		return "", errors.New("it is a workbook or an archive; save the sheet as CSV")
	}
	var decoder transform.Transformer = transform.Nop
	if given != nil {
		decoder = given.NewDecoder()
	}
	// A UTF-8 mark is left for later, or the decoder would hide damage after it.
	if !bytes.HasPrefix(data, []byte("\ufeff")) {
		var err error
		if data, _, err = transform.Bytes(unicode.BOMOverride(decoder), data); err != nil {
			return "", fmt.Errorf("decode it: %w", err)
		}
	}
	text := newlines.Replace(string(data))
	number := 0
	for line := range strings.Lines(text) {
		number++
		switch {
		case strings.Contains(line, "\x00"):
			return "", problemAt(number, "this is not text in an encoding that can be recognised; save the file as UTF-8")
		case given != nil && strings.ContainsRune(line, utf8.RuneError):
			return "", problemAt(number, "this is not in the encoding that --encoding names; name another, or save the file as UTF-8")
		case !utf8.ValidString(line):
			return "", problemAt(number, "this is not UTF-8; save the file as that, or name its encoding, "+
				"such as --encoding windows-1252 for Excel in Western Europe and the Americas")
		}
	}
	// Files that were joined have a mark each, and DOS's copy ends them with Ctrl-Z.
	text = strings.ReplaceAll(strings.TrimLeft(text, "\ufeff"), "\n\ufeff", "\n")
	text = strings.TrimSuffix(text, "\x1a")
	return string(pasted.WithoutFence([]byte(text))), nil
}
