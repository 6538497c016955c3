package batch

import (
	"bytes"
	"testing"

	"cubby/internal/cli/rows"
	"cubby/internal/cli/script"
	"cubby/internal/cli/stdio"
	"cubby/internal/cli/task"
)

// FuzzPlaceholders requires that a row's text goes into an argument unchanged, even if it looks like a placeholder.
func FuzzPlaceholders(f *testing.F) {
	f.Add("{url}", "{} $1")
	f.Add(`{"a": {{URL}}}`, "{{")
	f.Add("{{}{", "")
	f.Fuzz(func(t *testing.T, arg, value string) {
		args := []string{"a{url}{{url}}{}", arg}
		one := Task{Task: task.Task{Script: &script.Script{}, Env: map[string]string{}, Args: args}}
		if one.setRow(&rows.Row{Text: value, Fields: []rows.Field{{Name: "url", Value: value}}}) != nil {
			return
		}
		if one.Args[0] != "a"+value+"{url}"+value || (!placeholder.MatchString(arg) && one.Args[1] != arg) {
			t.Errorf("got %q", one.Args)
		}
	})
}

func TestProgressOnATerminalKeepsItsCountsLast(t *testing.T) {
	var screen bytes.Buffer
	progress := newProgress(&stdio.Streams{Stderr: &screen})
	progress.columns = func() int { return 16 }
	progress.report(Record{Task: 1, Script: "a", Status: statusRunning}, Counts{Running: 1, NotRun: 1})
	progress.Warn("hello")
	progress.end()
	want := eraseLine + "[0/2] 1 running" + eraseLine + "cubby: hello\n[0/2] 1 running" + eraseLine
	if screen.String() != want {
		t.Errorf("got %q", &screen)
	}
}
