package rows

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// Header says whether a table starts with the names of its columns. The zero value means that this is detected.
type Header int

// The choices.
const (
	HasHeader Header = iota + 1
	// NoHeader names the columns 1, 2 and so on.
	NoHeader
)

// record is a row of a table that is not empty.
type record struct {
	line  int
	cells []string
}

// cell returns a cell without the spaces around it, or "" past the end.
func (r record) cell(index int) string {
	if index >= len(r.cells) {
		return ""
	}
	return strings.TrimSpace(r.cells[index])
}

func (r record) filled() (cells []string) {
	for i := range r.cells {
		if cell := r.cell(i); cell != "" {
			cells = append(cells, cell)
		}
	}
	return cells
}

// width counts the cells up to the last that is not empty.
func (r record) width() int {
	width := len(r.cells)
	for width > 0 && r.cell(width-1) == "" {
		width--
	}
	return width
}

// header names a table's columns. A column with no name must stay empty.
type header struct {
	line  int
	names []string
}

func (l *list) addTable(text string, opts Options) error {
	records, err := readRecords(text, opts)
	if err != nil || len(records) == 0 {
		return err
	}
	if opts.Header == NoHeader {
		return l.addRecords(numberedHeader(records), records, opts)
	}
	records = withoutTitle(records, opts)
	if opts.Header != HasHeader {
		if err := checkHeader(records, opts); err != nil {
			return err
		}
	}
	head, err := newHeader(records[0])
	if err != nil {
		return err
	}
	body := slices.DeleteFunc(slices.Clone(records[1:]), func(r record) bool {
		// Files that were joined have a header each.
		repeats := opts.Header != HasHeader && slices.Equal(r.filled(), records[0].filled())
		if repeats {
			opts.Warn(fmt.Sprintf("line %d repeats the header, and is skipped", r.line))
		}
		return repeats
	})
	return l.addRecords(head, body, opts)
}

func (l *list) addRecords(head header, records []record, opts Options) error {
	for i, r := range records {
		if opts.Totals != RunTotals && isTotal(records, i) {
			if opts.Totals == SkipTotals {
				continue
			}
			return errorAt(r.line, "this row looks like a total or a note; give --totals skip to leave it out, "+
				"or --totals run if it is a task")
		}
		row, err := head.row(r)
		if err != nil {
			return err
		}
		if opts.Header == NoHeader && len(row.Fields) == 1 {
			row.Text = row.Fields[0].Value
		}
		if err := l.add(row); err != nil {
			return err
		}
	}
	return nil
}

func readRecords(text string, opts Options) ([]record, error) {
	text, delimiter, err := findDelimiter(text, opts)
	if err != nil {
		return nil, err
	}
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord = delimiter, -1
	reader.TrimLeadingSpace = hasSpacesAfterDelimiters(text, delimiter)
	var records []record
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return records, nil
		}
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, errorAt(bad.StartLine,
				`a quote is out of place, or never closed; put such a field in quotes, and double those inside it: "5"" disk"`)
		}
		if err != nil {
			return nil, err
		}
		line, _ := reader.FieldPos(0)
		r := record{line, cells}
		switch {
		case r.width() > MaxFields:
			return nil, tooManyFields(line)
		case len(records) > 2*MaxRows: // which leaves room for titles, headers and totals
			return nil, tooManyRows(records[MaxRows+1].line)
		case r.width() > 0:
			records = append(records, r)
		}
	}
}

// kindAt classifies a record by comparing it with the first records below it.
func kindAt(records []record, index int, used []string) rowKind {
	below := records[index+1:]
	return kindOf(records[index], below[:min(len(below), sampleLines)], used)
}

// withoutTitle drops lines of one cell from above a header of several.
func withoutTitle(records []record, opts Options) []record {
	first := slices.IndexFunc(records, func(r record) bool { return len(r.filled()) > 1 })
	if first <= 0 || first == len(records)-1 || first > maxTitleLines {
		return records
	}
	kind := kindAt(records, first, opts.UsedNames)
	// A single column's name above values that contain the delimiter is not a title.
	mayBeValues := isColumnName(records[0].cell(0)) && !all(records[first].filled(), isColumnName)
	if kind < knownNames || kind == knownNames && mayBeValues {
		return records
	}
	opts.Warn(fmt.Sprintf("line %d is the header, and the title above it is skipped", records[first].line))
	return records[first:]
}

const maxTitleLines = 10

// checkHeader fails unless the first record is plainly the header.
func checkHeader(records []record, opts Options) error {
	const sayWhich = "give --no-header if it is a task, or --header if it names the columns"
	first, kind := records[0], kindAt(records, 0, opts.UsedNames)
	for i := 1; i < min(len(records)-1, maxTitleLines); i++ {
		other := kindAt(records, i, opts.UsedNames)
		if slices.Equal(records[i].filled(), first.filled()) {
			break
		}
		// Further down, or below a header, a common column word is more likely to be an ordinary value.
		mayBeTitle := !kind.isHeader() || records[1].line > first.line+1
		isSecond := i == 1 && (other == wordsOverValues || other == knownNames && mayBeTitle)
		if isSecond || other >= knownNames && records[i].width() > first.width() {
			return errorAt(records[i].line, "this looks like a header or a row of units, so line %d may be a title; "+
				"delete the lines that are neither the header nor a task, or give --header if line %[1]d is the header", first.line)
		}
	}
	switch {
	case kind == dataRow:
		return errorAt(first.line, "this looks like data, not a header; "+sayWhich)
	case len(records) == 1:
		return errorAt(first.line, "there are no rows under this header; give --no-header if it is a task")
	case kind == unclearRow:
		return errorAt(first.line, "this could be a header or a task; "+sayWhich)
	case kindOf(first, nil, opts.UsedNames) != knownNames:
		// Only the rows under it show that it is the header.
		opts.Warn(fmt.Sprintf("line %d is taken for the header; give --no-header if it is a task", first.line))
	}
	return nil
}

func newHeader(r record) (header, error) {
	head := header{line: r.line}
	var named []Field
	for i := range r.width() {
		head.names = append(head.names, r.cell(i))
		if r.cell(i) != "" {
			named = append(named, Field{Name: r.cell(i)})
		}
	}
	// pandas and R leave the column of row labels unnamed.
	if head.names[0] == "" && len(named) == len(head.names)-1 {
		head.names[0] = "_index"
	}
	return head, checkFields(r.line, named)
}

func numberedHeader(records []record) header {
	widest := slices.MaxFunc(records, func(a, b record) int { return a.width() - b.width() })
	head := header{line: widest.line}
	for i := range widest.width() {
		head.names = append(head.names, strconv.Itoa(i+1))
	}
	return head
}

func (h header) row(r record) (Row, error) {
	if len(r.cells) < len(h.names) {
		return Row{}, errorAt(r.line, "this row has %d of the %d fields that line %d has; add the rest, even if empty, "+
			"or delete the row if it is a note", len(r.cells), len(h.names), h.line)
	}
	row := Row{Line: r.line}
	for i, value := range r.cells {
		if i < len(h.names) && h.names[i] != "" {
			row.Fields = append(row.Fields, Field{h.names[i], value})
		} else if r.cell(i) != "" {
			return Row{}, errorAt(r.line, "field %d has no name in the header, line %d; name it, "+
				"quote a value that holds the delimiter, or delete any title above the header", i+1, h.line)
		}
	}
	row.Text = objectOf(row.Fields)
	return row, nil
}
