package cookies

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	// maxTitleLines is how far down a table's header is looked for.
	maxTitleLines = 40
	maxColumns    = 100
)

// The columns of the cookie tables in developer tools, whose rows are usually copied without the header.
// Firefox's are in Chrome's order. What follows SameSite differs from version to version.
var (
	chromeColumns = []string{"name", "value", "domain", "path", "expires", "size", "httpOnly", "secure", "sameSite"}
	safariColumns = []string{"name", "value", "domain", "path", "expires", "size", "secure", "httpOnly", "sameSite"}

	// devToolsRow matches the first six columns. Only Safari gives the size a unit.
	devToolsRow = regexp.MustCompile(
		`^[^\t]*\t[^\t]*\t[^\t]*\t(?:/[^\t]*|N/A|)\t[^\t]*\t *[\d.,]+(\PN?K?B)? *(?:\t|$)`)
	// shownMaxAge is a Max-Age as the Network tab rounds it.
	shownMaxAge = regexp.MustCompile(`^(-?[\d.]+)[\s\p{Zs}]*(ms|s|min|hrs?|days?)$`)
	maxAgeUnits = map[string]float64{
		"ms": 1e-3, "s": 1, "min": 60, "hr": 3600, "hrs": 3600, "day": 86400, "days": 86400,
	}
	// quotedBySpreadsheet is a cell whose own quotes have been doubled.
	quotedBySpreadsheet = regexp.MustCompile(`^"[^"]*(""[^"]*)+"$`)
	allQuoted           = regexp.MustCompile(`(?m)^"[^\t\n]*"(\t"[^\t\n]*")+$`)

	nameColumns, valueColumns = foldedSet(nameKeys), foldedSet(valueKeys, []string{"encrypted_value"})
	cookieColumns             = foldedSet(domainKeys, pathKeys, []string{"url"})

	errCutShort = errors.New(`its value was cut short with "…" on the screen, so use Copy as cURL`)
)

// tableHeader is the line that names a table's columns.
type tableHeader struct {
	line      int
	delimiter string
	columns   []string
	// isCSV is false for plain tab-separated text, in which a quote is part of the value.
	isCSV bool
}

// findTableHeader looks for a line that has a column for names and a column for values.
func findTableHeader(text string) (tableHeader, bool) {
	for number, line := range rawLines(text) {
		if number > maxTitleLines {
			break
		}
		for _, delimiter := range []string{"\t", ",", ";", "|"} {
			isCSV := delimiter != "\t" || strings.Contains(line, `"`)
			header := tableHeader{line: number, delimiter: delimiter, isCSV: isCSV}
			hasName, hasValue := false, false
			for _, cell := range strings.SplitN(line, delimiter, maxColumns) {
				column := fold(strings.Trim(cell, ` "`))
				header.columns = append(header.columns, column)
				hasName, hasValue = hasName || nameColumns[column], hasValue || valueColumns[column]
			}
			if hasName && hasValue {
				return header, true
			}
		}
	}
	return tableHeader{}, false
}

// split returns a row's cells. No cookie holds a line break, so a row is one line.
func (h tableHeader) split(line string) ([]string, error) {
	if !h.isCSV {
		return splitAtTabs(line), nil
	}
	// The limit keeps a line of nothing but delimiters from becoming millions of cells.
	const longestRow = 16 * maxPairBytes
	reader := csv.NewReader(io.LimitReader(strings.NewReader(line), longestRow))
	reader.Comma, reader.TrimLeadingSpace = rune(h.delimiter[0]), h.delimiter != "\t"
	cells, err := reader.Read()
	if err != nil || len(line) > longestRow {
		return nil, errors.New("it is too long, or a quote is out of place")
	}
	return cells, nil
}

// withoutCellQuotes undoes the quoting of a tool that puts every tab-separated cell in quotes.
func withoutCellQuotes(text string) string {
	return allQuoted.ReplaceAllStringFunc(text, func(line string) string {
		cells := strings.ReplaceAll(line[1:len(line)-1], "\"\t\"", "\t")
		return strings.ReplaceAll(cells, `""`, `"`)
	})
}

func splitAtTabs(line string) []string {
	cells := strings.SplitN(line, "\t", maxColumns)
	for i, cell := range cells {
		if quotedBySpreadsheet.MatchString(cell) {
			cells[i] = strings.ReplaceAll(cell[1:len(cell)-1], `""`, `"`)
		}
	}
	return cells
}

// readTable reads the rows under a header.
func (l *loader) readTable(text string, header tableHeader) error {
	l.format = FormatTable
	// Without one of these columns, the table could be any list of settings.
	if !slices.ContainsFunc(header.columns, func(column string) bool { return cookieColumns[column] }) {
		return invalid("the table has no column for the cookies' domain or path; add a domain column")
	}
	for number, line := range rawLines(text) {
		if number <= header.line || strings.Trim(line, " \t"+header.delimiter) == "" {
			continue
		}
		cells, err := header.split(line)
		var d draft
		switch {
		case err != nil:
			d.fault = err
		case header.isRepeatedIn(cells):
			continue
		case !header.fits(cells):
			d.fault = errors.New("it does not have the columns that the header names")
		default:
			d = rowDraft(header.columns, cells, l.now)
		}
		d.place = atLine(number)
		if err := l.add(d); err != nil {
			return err
		}
	}
	return nil
}

func (h tableHeader) isRepeatedIn(cells []string) bool {
	return slices.EqualFunc(h.columns, cells, func(column, cell string) bool { return column == fold(cell) })
}

// fits reports whether a row has the header's columns.
// A row of plain text may lack its last cells, because editors trim tabs from the end of a line.
func (h tableHeader) fits(cells []string) bool {
	const leastCells = 3
	tooLong := len(cells) > len(h.columns) && strings.TrimSpace(strings.Join(cells[len(h.columns):], "")) != ""
	tooShort := len(cells) < len(h.columns) && (h.isCSV || len(cells) < leastCells)
	return !tooLong && !tooShort
}

// readDevToolsRows reads a table that was copied without its header.
func (l *loader) readDevToolsRows(text string) error {
	l.format = FormatTable
	for number, line := range lines(text) {
		// Chrome copies the header as one name to a line.
		if column := fold(line); knownKeys[column] || cookieColumns[column] {
			continue
		}
		d := devToolsDraft(line, l.now)
		d.place = atLine(number)
		if err := l.add(d); err != nil {
			return err
		}
	}
	return nil
}

func devToolsDraft(line string, now time.Time) draft {
	found := devToolsRow.FindStringSubmatch(line)
	if found == nil {
		return draft{fault: errors.New("it does not have the columns name, value, domain, path, expiry and size")}
	}
	columns := chromeColumns
	if found[1] != "" {
		columns = safariColumns
	}
	cells := splitAtTabs(line)
	// The browser translates the word "Session".
	if expires := &cells[slices.Index(columns, "expires")]; !strings.ContainsAny(*expires, "0123456789") {
		*expires = ""
	}
	d := rowDraft(columns, cells, now)
	rest := cells[min(len(columns), len(cells)):]
	for i, cell := range rest {
		switch {
		case cell == "(opaque)":
			d.fault = errOpaquePartition
		case strings.Contains(cell, "://"):
			d.partition = cell
			if i+1 < len(rest) && rest[i+1] == checkMark {
				d.crossSiteAncestor = "true"
			}
		}
	}
	return d
}

func rowDraft(columns, cells []string, now time.Time) draft {
	row := &object{fields: map[string]json.RawMessage{}}
	for i, column := range columns {
		cell := ""
		if i < len(cells) {
			cell = cells[i]
		}
		// The Network tab shows N/A for what a request does not say.
		if cell == "N/A" && !nameColumns[column] && !valueColumns[column] {
			cell = ""
		}
		if !utf8.ValidString(cell) && column != fold("encrypted_value") {
			row.fail(errNotUTF8)
		}
		raw, _ := json.Marshal(cell) // a string always encodes
		row.set(fold(column), raw)
	}
	d := fieldsDraft(row)
	// In a row whose cells have moved, the name's column may hold the value.
	d.nameInDoubt = !isExpiry(d.expires)
	d.httpOnlyUnknown = !row.has(httpOnlyKeys...) || d.domain == "" && d.httpOnly == ""
	size, _ := strconv.Atoi(row.text("size")) // without a size, the row is not taken for a response's
	switch {
	case strings.HasSuffix(d.value, "…"):
		d.fault = errCutShort
	case d.value == "" && d.domain == "" && d.path == "":
		d.fault = errors.New("it has no value, domain or path")
	case (d.value == "" || d.value == "deleted") && size > len(d.name+"="+d.value+"; Max-Age=0"):
		// Chrome shows "Session" for a response that deletes a cookie. The size is that of the whole Set-Cookie header.
		d.isSetCookie, d.expires = true, expiryAfter(now, 0)
	}
	if found := shownMaxAge.FindStringSubmatch(d.expires); found != nil {
		if amount, err := strconv.ParseFloat(found[1], 64); err == nil {
			d.expires = expiryAfter(now, amount*maxAgeUnits[found[2]])
		}
	}
	return d
}
