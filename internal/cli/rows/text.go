package rows

import (
	"bytes"
	"cmp"
	"errors"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"

	"cubby/internal/sys/pasted"
	"cubby/internal/sys/textfile"
)

var newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decodeText returns an input as UTF-8 text with LF line ends.
func decodeText(data []byte, opts Options) (string, error) {
	if bytes.HasPrefix(data, []byte("PK\x03\x04")) || bytes.HasPrefix(data, []byte("\xd0\xcf\x11\xe0")) {
		return "", errors.New("it is a workbook or an archive; save the sheet as CSV")
	}
	unmarked := cmp.Or(opts.Encoding, encoding.Nop)
	if opts.Encoding == nil && textfile.IsWesternCSV(data) {
		unmarked = charmap.Windows1252
		opts.Warn("it is not UTF-8, so it is read as Windows-1252; if that garbles it, name its --encoding")
	}
	data, err := textfile.DecodeAs(data, unmarked)
	if err != nil {
		return "", err
	}
	text := newlines.Replace(string(data))
	number := 0
	for line := range strings.Lines(text) {
		number++
		switch {
		case strings.Contains(line, "\x00"):
			return "", errorAt(number, "this is not text in an encoding that can be recognised; "+
				"save the file as UTF-8")
		case opts.Encoding != nil && strings.ContainsRune(line, utf8.RuneError):
			return "", errorAt(number, "this is not in the encoding that --encoding names; "+
				"name another, or save the file as UTF-8")
		case !utf8.ValidString(line):
			return "", errorAt(number, "this is not UTF-8; save the file as UTF-8, or name its encoding, "+
				"such as --encoding windows-1251")
		}
	}
	// Files that were concatenated have a byte order mark each, and DOS's copy command ends them with Ctrl-Z.
	text = strings.ReplaceAll(strings.TrimLeft(text, "\ufeff"), "\n\ufeff", "\n")
	text = strings.TrimSuffix(text, "\x1a")
	return string(pasted.WithoutFence([]byte(text))), nil
}
