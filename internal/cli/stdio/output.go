// Package stdio reads and writes a command's standard streams.
//
// Standard output carries only what the user asked for, so that it can be piped. Progress, warnings and errors go to
// standard error. Any text may come from a guest, so the methods remove what a terminal would interpret.
package stdio

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"cubby/internal/cli/printable"
)

// Streams are a command's standard streams.
type Streams struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Quiet suppresses notes.
	Quiet bool
}

// Warn writes one line to standard error.
func (s *Streams) Warn(format string, args ...any) {
	// There is nowhere left to report a failure.
	_, _ = fmt.Fprintln(s.Stderr, "cubby: "+printable.Line(fmt.Sprintf(format, args...)))
}

// Note is like Warn, but writes nothing if Quiet is set.
func (s *Streams) Note(format string, args ...any) {
	if !s.Quiet {
		s.Warn(format, args...)
	}
}

// PrintLine writes one line to standard output.
func (s *Streams) PrintLine(text string) error { return s.PrintLines([]string{text}) }

// PrintLines writes lines to standard output in a single write, so that a reader that exits after the first line
// does not make the command fail.
func (s *Streams) PrintLines(lines []string) error {
	var text bytes.Buffer
	for _, line := range lines {
		text.WriteString(printable.Line(line) + "\n")
	}
	_, err := text.WriteTo(s.Stdout)
	return err
}

// PrintText writes text of several lines. It keeps line ends and tabs, and drops all other control characters.
func (s *Streams) PrintText(text string) error {
	text = strings.Map(func(r rune) rune {
		if printable.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
	_, err := io.WriteString(s.Stdout, strings.TrimSuffix(text, "\n")+"\n")
	return err
}

// PrintRows writes a table with aligned columns.
func (s *Streams) PrintRows(rows [][]any) error {
	var text bytes.Buffer
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, value := range row {
			cells[i] = formatCell(value)
		}
		text.WriteString(strings.Join(cells, "\t") + "\n")
	}
	table := tabwriter.NewWriter(s.Stdout, 0, 0, 2, ' ', 0)
	if _, err := text.WriteTo(table); err != nil {
		return err
	}
	return table.Flush()
}

func formatCell(value any) string {
	switch v := value.(type) {
	case time.Time:
		if v.IsZero() {
			return "-"
		}
		return v.Local().Format(time.DateTime)
	case bool:
		if v {
			return "yes"
		}
		return "no"
	}
	return cmp.Or(printable.Line(fmt.Sprint(value)), "-")
}

// PrintJSON writes a value as indented JSON.
func (s *Streams) PrintJSON(value any) error { return s.printJSON(value, "  ") }

// PrintJSONLine writes a value as JSON on one line.
func (s *Streams) PrintJSONLine(value any) error { return s.printJSON(value, "") }

func (s *Streams) printJSON(value any, indent string) error {
	var encoded, safe bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return fmt.Errorf("encode the output: %w", err)
	}
	// JSON escapes only the ASCII control characters, but terminals interpret others too.
	for _, r := range encoded.String() {
		if r != '\n' && printable.IsControl(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	_, err := safe.WriteTo(s.Stdout)
	return err
}
