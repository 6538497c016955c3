package cookies

import (
	"iter"
	"strconv"
	"strings"
)

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// readLines detects and reads the formats that are not JSON.
func (l *loader) readLines(text string) error {
	text = lineEnds.Replace(text)
	switch {
	case startsWithCurl.MatchString(text):
		return l.readCurl(text)
	case startsWithFetch.MatchString(text):
		return l.readFetch(text)
	case startsWithPowerShell.MatchString(text):
		return l.readPowerShell(text)
	}
	text = withoutCellQuotes(text)
	labelled, tabular, titled := false, false, false
	for _, line := range lines(text) {
		if _, ok := netscapeDraft(line); ok {
			return l.readNetscape(text)
		}
		label, _ := cutLabel(line)
		labelled = labelled || label != ""
		tabular = tabular || devToolsRow.MatchString(line)
		titled = titled || isComment(line) && strings.Contains(strings.ToLower(line), "cookie file")
	}
	header, hasHeader := findTableHeader(text)
	switch {
	case hasHeader:
		return l.readTable(text, header)
	case tabular:
		return l.readDevToolsRows(text)
	case labelled:
		return l.readHeaders(text)
	case strings.Contains(text, "=") && (!titled || isHeaderValue(text)):
		return l.readUnlabelled(text)
	case titled:
		return l.readNetscape(text)
	}
	return errUnknownFormat
}

// lines yields the lines that are not blank, without their indentation, with their numbers.
func lines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for number, line := range rawLines(text) {
			line = strings.TrimLeft(line, " \t\ufeff")
			if strings.TrimSpace(line) != "" && !yield(number, line) {
				return
			}
		}
	}
}

// rawLines yields every line, with its number.
func rawLines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number := 0
		for line := range strings.SplitSeq(text, "\n") {
			number++
			// Files that were joined have a byte-order mark in the middle.
			if !yield(number, strings.TrimPrefix(line, "\ufeff")) {
				return
			}
		}
	}
}

func atLine(number int) string { return "line " + strconv.Itoa(number) }

func isComment(line string) bool { return line[0] == '#' && !hasPrefix(line, httpOnlyMark) }
