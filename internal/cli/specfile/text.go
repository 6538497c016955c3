package specfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

var (
	newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// idleTabs matches blank and comment lines that start with a tab: YAML allows them, the lexer does not.
	idleTabs = regexp.MustCompile(`(?m)^\t[ \t]*(#.*)?$`)
)

// decodeText returns data as UTF-8 with LF line ends and no byte-order mark.
func decodeText(data []byte) (string, error) {
	if wide := wideEncoding(data); wide != nil {
		var err error
		if data, err = wide.NewDecoder().Bytes(data); err != nil {
			return "", fmt.Errorf("cannot decode the file (%w); save it as UTF-8", err)
		}
	}
	text := newlines.Replace(strings.TrimLeft(string(data), "\ufeff"))
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) {
			return "", problemAt(i+1, "this line is not UTF-8; save the file as UTF-8")
		}
		if at := strings.IndexFunc(line, isForbidden); at >= 0 {
			return "", problemAt(i+1, "this line holds the control character %q; remove it", line[at])
		}
	}
	if json.Valid([]byte(text)) {
		// JSON may be indented with tabs, and has no raw ones in its strings.
		text = strings.ReplaceAll(text, "\t", " ")
	}
	return idleTabs.ReplaceAllString(text, ""), nil
}

func isForbidden(r rune) bool {
	return r < utf8.RuneSelf && r != '\t' && unicode.IsControl(r)
}

// wideEncoding recognises UTF-16 and UTF-32 as YAML does: by a byte-order mark,
// or by the zeros around an ASCII first character.
func wideEncoding(data []byte) encoding.Encoding {
	switch {
	case len(data) < 4:
		return nil
	case data[0] == 0 && data[1] == 0:
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case data[2] == 0 && data[3] == 0:
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case data[0] == 0 || bytes.HasPrefix(data, []byte("\xfe\xff")):
		return utf.UTF16(utf.BigEndian, utf.IgnoreBOM)
	case data[1] == 0 || bytes.HasPrefix(data, []byte("\xff\xfe")):
		return utf.UTF16(utf.LittleEndian, utf.IgnoreBOM)
	}
	return nil
}
