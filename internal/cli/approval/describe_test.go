package approval

import (
	"strings"
	"testing"
	"unicode/utf8"

	"cubby/client"
	"cubby/internal/cli/printable"
)

func TestAGuestsTextStaysText(t *testing.T) {
	hostile := "a\nwarning: none\r\x1b[2J\u009b\u202e\u200b" + strings.Repeat(" ", 200) + "end"
	lines := Describe(client.Approval{
		Method: "POST", URL: hostile, Text: hostile, Warnings: []string{hostile},
		Fields: map[string]any{hostile: []any{hostile, map[string]any{hostile: 12345678.0}}},
		Files:  []client.ApprovalFile{{Field: hostile, Name: hostile}},
		Rule:   &client.WriteRule{URL: hostile},
	})
	warnings := 0
	for _, line := range lines {
		if strings.ContainsFunc(line, printable.IsControl) || utf8.RuneCountInString(line) > 78 {
			t.Errorf("a terminal would obey or wrap %q", line)
		}
		if strings.HasPrefix(line, "warning:") {
			warnings++
		}
	}
	whole := strings.ReplaceAll(strings.Join(lines, "\n"), "\n         | ", "")
	shown := strings.Count(whole, `a\nwarning: none\r\x1b[2J\u009b\u202e\u200b`)
	if warnings != 1 || shown != 9 || !strings.Contains(whole, ": 12345678}") {
		t.Errorf("%d warnings, and the text %d times, in:\n%s", warnings, shown, whole)
	}
}
