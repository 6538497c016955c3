package httpwire

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// The rules in this file are those of Chromium's HttpStreamParser, HttpResponseHeaders and HttpChunkedDecoder.

// BadReply says why a site's reply cannot be read. It never quotes the site, so it may be shown and logged.
type BadReply string

func (b BadReply) Error() string { return string(b) }

const (
	errNotHTTP      = BadReply("the site's reply is not HTTP")
	errHeadTooLarge = BadReply("the site's reply has over 256 KiB of headers")
	errHeadCutShort = BadReply("the site hung up in the middle of its reply's headers")
	errNUL          = BadReply("the site's reply has a NUL byte in its headers")
	errTwoLengths   = BadReply("the site's reply has two different values of Content-Length")
	errBadChunk     = BadReply("the site's reply has a malformed chunk")
)

const (
	// maxJunk is how many stray bytes may come before a status line.
	maxJunk = 4
	// oddStatus stands for a status that does not have three digits, which net/http cannot send.
	oddStatus = 999
	blanks    = " \t"
)

// head is a reply's status line and headers.
type head struct {
	status int
	// header has none of the fields that say how the body is framed, or whether the connection is kept.
	header http.Header
	// length is -1 if the reply states none.
	length  int64
	chunked bool
	// codings are the transfer codings other than chunked. Chromium decodes none of them.
	codings []string
	// reusable is false if the site will hang up, or if the end of the body is open to doubt.
	reusable bool
}

// statusLineStart returns where in a reply's first bytes its status line starts, or -1.
func statusLineStart(first []byte) int {
	for at := 0; at <= maxJunk && at+len("http") <= len(first); at++ {
		if strings.EqualFold(string(first[at:at+len("http")]), "http") {
			return at
		}
	}
	return -1
}

// parseHead parses a reply's head. The text must start with a status line.
func parseHead(text string) (head, error) {
	if strings.IndexByte(text, 0) >= 0 {
		return head{}, errNUL
	}
	lines := splitLines(text)
	h := head{status: parseStatus(lines[0])}
	var regular bool
	h.header, regular = parseFields(lines[1:])
	modern := isHTTP11(lines[0])
	h.reusable = regular && keepsAlive(h.header, modern)
	err := h.takeFraming(modern)
	if err != nil {
		return head{}, err
	}
	if h.status != http.StatusSwitchingProtocols {
		// A proxy drops the headers that Connection names, and a browser does not.
		delete(h.header, "Connection")
	}
	return h, nil
}

// splitLines ends a line at any run of CR and LF.
func splitLines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\r' || r == '\n' })
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }

// isHTTP11 reports whether a status line names HTTP/1.1 or later. One that names no version means HTTP/1.0.
func isHTTP11(statusLine string) bool {
	version, named := strings.CutPrefix(statusLine[len("http"):], "/")
	_, minor, _ := strings.Cut(version, ".")
	if !named || minor == "" || !isDigit(version[0]) || !isDigit(minor[0]) {
		return false
	}
	return version[0] > '1' || (version[0] == '1' && minor[0] >= '1')
}

// parseStatus returns a status line's code. A line without a number counts as 200.
func parseStatus(statusLine string) int {
	_, rest, _ := strings.Cut(statusLine, " ")
	rest = strings.TrimLeft(rest, " ")
	digits := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))]
	if digits == "" {
		return http.StatusOK
	}
	status, err := strconv.Atoi(digits)
	if err != nil || status < 100 || status > 999 {
		return oddStatus
	}
	return status
}

// parseFields joins folded lines, and skips lines that are not headers. The header is regular if neither was needed.
func parseFields(lines []string) (header http.Header, regular bool) {
	header, regular = make(http.Header, len(lines)), true
	for len(lines) > 0 {
		name, value, hasColon := strings.Cut(lines[0], ":")
		lines = lines[1:]
		if !hasColon || name == "" || startsBlank(name) {
			regular = false
			continue
		}
		if len(lines) > 0 && startsBlank(lines[0]) {
			value, lines = unfold(value, lines)
			regular = false
		}
		trimmed := strings.TrimRight(name, blanks)
		if httpguts.ValidHeaderFieldName(trimmed) {
			header.Add(trimmed, strings.Trim(value, blanks))
		}
		regular = regular && httpguts.ValidHeaderFieldName(name)
	}
	return header, regular
}

func startsBlank(line string) bool { return line[0] == ' ' || line[0] == '\t' }

// unfold adds a value's continuation lines to it, and returns the remaining lines.
func unfold(value string, lines []string) (whole string, rest []string) {
	parts := []string{value}
	for len(lines) > 0 && startsBlank(lines[0]) {
		parts = append(parts, strings.TrimLeft(lines[0], blanks))
		lines = lines[1:]
	}
	return strings.Join(parts, " "), lines
}

// ListItems returns the comma-separated items in a header's lines, in lower case. Empty items are kept.
func ListItems(lines []string) (items []string) {
	for _, line := range lines {
		for item := range strings.SplitSeq(line, ",") {
			items = append(items, strings.ToLower(strings.Trim(item, blanks)))
		}
	}
	return items
}

func keepsAlive(header http.Header, modern bool) bool {
	options := ListItems(slices.Concat(header["Connection"], header["Proxy-Connection"]))
	return !slices.Contains(options, "close") && (modern || slices.Contains(options, "keep-alive"))
}

// takeFraming moves Transfer-Encoding and Content-Length out of the header.
func (h *head) takeFraming(modern bool) error {
	codings, lengths := ListItems(h.header["Transfer-Encoding"]), ListItems(h.header["Content-Length"])
	delete(h.header, "Transfer-Encoding")
	delete(h.header, "Content-Length")
	stated := len(codings) + len(lengths)
	h.chunked = modern && slices.Contains(codings, "chunked")
	h.codings = slices.DeleteFunc(codings, func(coding string) bool { return coding == "chunked" })
	h.length = -1
	if !h.chunked && len(lengths) > 0 {
		if len(slices.Compact(lengths)) > 1 {
			return errTwoLengths
		}
		length, err := strconv.ParseInt(lengths[0], 10, 64)
		if err == nil && length >= 0 && lengths[0][0] != '+' {
			h.length = length
		}
	}
	understood := h.chunked || h.length >= 0
	if stated > 1 || (stated == 1 && !understood) {
		h.reusable = false
	}
	return nil
}

// hasBody is false for the replies that end with their headers, whatever the headers say.
func (h *head) hasBody(method string) bool {
	bodiless := []int{http.StatusNoContent, http.StatusResetContent, http.StatusNotModified}
	return method != http.MethodHead && !slices.Contains(bodiless, h.status)
}

// parseChunkSize parses a chunk's first line, without its line break.
func parseChunkSize(line string) (size int64, ok bool) {
	digits, _, _ := strings.Cut(line, ";")
	parsed, err := strconv.ParseUint(strings.TrimRight(digits, " "), 16, 63)
	return int64(parsed), err == nil
}

func trimLineBreak(line string) string {
	return strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
}
