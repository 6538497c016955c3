// Package rows reads the input of a batch: plain lines, CSV or TSV,
// JSON Lines, or a JSON array. Every value stays the text that was
// typed, and a mistake is named by its line.
package rows

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding"
)

// Limits of an input. A row must fit in a command's variables twice: whole, and field by field.
const (
	MaxBytes    = 16 << 20
	MaxRows     = 10_000
	MaxRowBytes = 32 << 10
	MaxFields   = 200
)

// Format is the layout of an input. The zero value means unknown.
type Format string

// The formats. JSON is one array of rows; any other JSON input is read like JSONLines.
const (
	Lines     Format = "lines"
	CSV       Format = "csv"
	TSV       Format = "tsv"
	JSON      Format = "json"
	JSONLines Format = "jsonl"
)

// FormatOf returns the format that a file's name implies, if any.
func FormatOf(name string) Format {
	return map[string]Format{
		".csv": CSV, ".tsv": TSV, ".tab": TSV, ".json": JSON, ".jsonl": JSONLines, ".ndjson": JSONLines,
	}[strings.ToLower(filepath.Ext(name))]
}

// Options say how to read an input.
type Options struct {
	Format Format
	// Delimiter separates a table's fields. If it is zero, it is detected.
	Delimiter rune
	Encoding  encoding.Encoding
	Header    Header
	Totals    Totals
	// UsedNames are the columns that the script's arguments refer to. A row that contains such a name is a header.
	UsedNames []string
	// Warn reports each guess, such as a line that is skipped as a title or a header.
	Warn func(message string)
}

// HasTableOption reports whether an option is set that only CSV and TSV take.
func (o Options) HasTableOption() bool { return o.Delimiter != 0 || o.Header != 0 || o.Totals != "" }

// Row is the input of one task.
type Row struct {
	// Line is the line on which the row starts, counted from 1.
	Line int
	// Text is the whole row: a line, a JSON string's content, or JSON.
	Text string
	// Fields are a table's columns, or an object's members, in their order.
	Fields []Field
}

// Field is one named value of a row.
type Field struct{ Name, Value string }

// Read returns at least one row, or an error.
func Read(source io.Reader, opts Options) ([]Row, error) {
	data, err := io.ReadAll(io.LimitReader(source, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("it is over %d MiB; split it, or pass large data with --file", MaxBytes>>20)
	}
	if opts.Warn == nil {
		opts.Warn = func(string) {}
	}
	text, err := decodeText(data, opts)
	if err != nil {
		return nil, err
	}
	var found list
	switch {
	case opts.Format == CSV || opts.Format == TSV || opts.Format == "" && opts.HasTableOption():
		err = found.addTable(text, opts)
	case opts.Format == JSON || opts.Format == JSONLines:
		err = found.addJSON(text, opts.Format == JSON || arrayOfObjects.MatchString(text))
	case opts.Format == Lines:
		err = found.addLines(text)
	default:
		err = found.addUnknown(text)
	}
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, errors.New("it has no rows, so there is nothing to run")
	}
	return found, nil
}

// list holds rows that are within the limits.
type list []Row

func (l *list) add(row Row) error {
	switch {
	case len(*l) == MaxRows:
		return tooManyRows(row.Line)
	case len(row.Text) > MaxRowBytes:
		return errorAt(row.Line, "this row is over %d KiB; pass large data with --file", MaxRowBytes>>10)
	case strings.ContainsRune(row.Text, 0):
		return errorAt(row.Line, holdsNUL)
	}
	if err := checkFields(row.Line, row.Fields); err != nil {
		return err
	}
	*l = append(*l, row)
	return nil
}

func (l *list) addLines(text string) error {
	number := 0
	for line := range strings.Lines(text) {
		number++
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		if err := l.add(Row{Line: number, Text: line}); err != nil {
			return err
		}
	}
	return nil
}

// addUnknown adds an input of unknown format. It fails if the input could be either lines or a table, since a wrong
// guess would run the header or lose a row.
func (l *list) addUnknown(text string) error {
	if start := strings.TrimSpace(text); strings.HasPrefix(start, "[") || strings.HasPrefix(start, "{") {
		if err := l.addJSON(text, true); err != nil {
			return fmt.Errorf("%w; if it is not meant as JSON, give --format lines", err)
		}
		return nil
	}
	if delimiter := sharedDelimiter(text); delimiter != 0 {
		return fmt.Errorf("its first lines each have a %q, so it may be a table; "+
			"give --format csv if it is one, or --format lines", delimiter)
	}
	if err := l.addLines(text); err != nil {
		return err
	}
	var lines []string
	for _, row := range (*l)[:min(len(*l), sampleLines)] {
		lines = append(lines, row.Text)
	}
	if len(lines) > 1 && isColumnName(lines[0]) && !isValue(lines[0]) && most(lines[1:], isValue) {
		return errorAt((*l)[0].Line,
			"this looks like a header; give --header if it is one, or --format lines if it is a task")
	}
	return nil
}

func tooManyRows(line int) error {
	return errorAt(line, "there are more than %d rows; split the input", MaxRows)
}

func errorAt(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", line, fmt.Sprintf(format, args...))
}
