package cookies

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
)

const httpOnlyMark = "#HttpOnly_"

// The columns are domain, subdomains, path, secure, expiry, name and value. The value is what follows a match.
var (
	// If a line lacks the last tab, its name may have no space: such a space has more likely replaced that tab.
	tabbedLine = regexp.MustCompile(`(?i)^([^\t]+)\t *(true|false|[01]) *\t([^\t]*)\t *(true|false|[01]) *\t` +
		`([^\t]*)\t(?:([^\t]*)\t|([^\t ]+) *$)`)
	spacedLine = regexp.MustCompile(`(?i)^(\S+)\s+(true|false|[01])\s+(/\S*)\s+(true|false|[01])\s+(\S+)\s+(\S+)\s*`)
)

func (l *loader) readNetscape(text string) error {
	l.format = FormatNetscape
	for number, line := range lines(text) {
		if isComment(line) {
			continue
		}
		d, ok := netscapeDraft(line)
		if !ok {
			d.fault = errors.New("it does not have the columns domain, TRUE or FALSE, path, TRUE or FALSE, " +
				"expiry, name and value")
		}
		d.place = atLine(number)
		if err := l.add(d); err != nil {
			return err
		}
	}
	return nil
}

func netscapeDraft(line string) (draft, bool) {
	if isComment(line) {
		return draft{}, false
	}
	httpOnly := hasPrefix(line, httpOnlyMark)
	if httpOnly {
		line = line[len(httpOnlyMark):]
	}
	var d draft
	columns := tabbedLine.FindStringSubmatch(line)
	if columns != nil {
		d.name, d.value = columns[6]+columns[7], line[len(columns[0]):]
		// With six columns, the one that is missing may be the name.
		d.nameInDoubt = columns[7] != "" || d.value == "" && !isExpiry(columns[5])
	} else if columns = spacedLine.FindStringSubmatch(line); columns != nil {
		d.name, d.value = columns[6], line[len(columns[0]):]
		// Spaces leave no trace of an empty column.
		d.nameInDoubt = d.value == "" || !isExpiry(columns[5])
	} else {
		return draft{}, false
	}
	d.domain, d.path, d.secure, d.expires = columns[1], columns[3], columns[4], columns[5]
	d.hostOnly = strconv.FormatBool(columns[2] == "0" || strings.EqualFold(columns[2], "false"))
	d.httpOnly = strconv.FormatBool(httpOnly)
	return d, true
}

// isExpiry reports whether a column holds an expiry. It does not if the name and the value have shifted left.
func isExpiry(column string) bool {
	_, err := parseExpiry(column)
	return err == nil
}
