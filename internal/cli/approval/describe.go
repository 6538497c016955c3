package approval

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"cubby/client"
	"cubby/internal/cli/printable"
	"cubby/internal/cli/readable"
	"cubby/internal/cli/writerules"
)

const (
	labelColumns = 11
	// valueColumns keeps a line within 80 columns. If the terminal wrapped it, a value could pose as a line of Cubby's.
	valueColumns = 66
	// headlineRunes is enough for a method and the longest host name.
	headlineRunes = 350
)

// Headline names a held request in one line.
func Headline(held client.Approval) string {
	return printable.Cut(escape(held.Method+" "+held.URL), headlineRunes)
}

// Describe returns all that is known of a held request, as lines that are safe for a terminal. It cuts nothing.
// The warnings come after the body, so that a long body does not push them off the screen.
func Describe(held client.Approval) []string {
	var lines []string
	add := func(label, value string) { lines = append(lines, labelled(label, value)...) }
	add("id", held.ID)
	add("sandbox", held.SandboxID)
	if held.Profile != "" {
		add("profile", held.Profile)
	}
	add("request", escape(held.Method+" "+held.URL))
	for _, name := range slices.Sorted(maps.Keys(held.Fields)) {
		add("field", strconv.Quote(name)+" = "+formatValue(held.Fields[name]))
	}
	for _, file := range held.Files {
		add("file", fmt.Sprintf("%q = %q (%s)", file.Field, file.Name, readable.Bytes(int64(file.Bytes))))
	}
	if held.Text != "" {
		add("text", strconv.Quote(held.Text))
	}
	add("body", readable.Bytes(int64(held.BodyBytes)))
	if held.Rule != nil {
		add("rule", escape(writerules.Text(*held.Rule)))
	}
	for _, warning := range held.Warnings {
		add("warning", escape(warning))
	}
	add("expires", held.ExpiresAt.Local().Format(time.DateTime))
	return lines
}

// formatValue writes a decoded JSON value. It quotes text, so that a value cannot pass for several.
func formatValue(value any) string {
	var parts []string
	switch value := value.(type) {
	case nil:
		return "null"
	case string:
		return strconv.Quote(value)
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case []any:
		for _, item := range value {
			parts = append(parts, formatValue(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, strconv.Quote(name)+": "+formatValue(value[name]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return fmt.Sprint(value)
}

// escape spells out the characters that cannot be seen. To drop them would hide a part of what the site will get.
func escape(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return escaped.String()
}

// labelled returns a label and its value, which continues on indented lines if it is long.
func labelled(label, value string) []string {
	var lines []string
	line, columns := fmt.Sprintf("%-*s", labelColumns, label+":"), 0
	for _, r := range value {
		if columns >= valueColumns {
			lines = append(lines, line)
			line, columns = fmt.Sprintf("%*s", labelColumns, "| "), 0
		}
		line += string(r)
		columns += mostColumns(r)
	}
	return append(lines, line)
}

// mostColumns errs on the wide side, since terminals disagree on the widths of many characters.
func mostColumns(r rune) int {
	const firstWide = 0x1100
	if r >= firstWide {
		return 2
	}
	return 1
}
