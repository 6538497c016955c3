package writereport

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"cubby/client"
)

func TestRepeatsAreFoldedAndTheChecksRefusalsCountedApart(t *testing.T) {
	var tally Tally
	tally.Add(
		client.Write{Method: "POST", URL: "https://s/poll?t=1", Allowed: true, Reason: "a rule", Status: 200},
		client.Write{Method: "POST", URL: "https://s/poll?t=2", Allowed: true, Reason: "a rule", Status: 200},
		client.Write{Method: "PUT", URL: "https://s/a?b", Allowed: true, Reason: "a rule", DuringCheck: true},
		client.Write{Method: "POST", URL: "https://s/buy\x1b[2J\u202e", Reason: "read-only", Remedy: "run: this"},
		client.Write{Method: "POST", URL: "https://s/check", Reason: "read-only", DuringCheck: true},
		client.Write{Omitted: 7},
	)
	want := []string{
		"sent POST https://s/poll?… (2 times): a rule; the site answered 200",
		"sent PUT https://s/a?b: a rule; no answer from the site",
		"refused POST https://s/buy: read-only",
		"  if the task needs that, and you trust it, run: this",
		"refused 1 while Cubby checked the login",
		"refused 7 more, which are not listed",
	}
	if got := append(tally.SentLines(), tally.RefusedLines()...); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if tally.Counts != (Counts{Sent: 3, Refused: 8}) {
		t.Errorf("counted %v", tally.Counts)
	}
}

func TestAFloodGivesAShortReport(t *testing.T) {
	var tally Tally
	long := strings.Repeat("x", 2000)
	for i := range 5000 {
		tally.Add(client.Write{Method: "POST", URL: fmt.Sprint("https://s/", i, long), Reason: long, Remedy: long})
	}
	text := strings.Join(tally.RefusedLines(), "\n")
	if len(text) > 8000 || !strings.HasSuffix(text, "refused 4990 more, which are not listed") {
		t.Errorf("got %d bytes, ending in %q", len(text), text[len(text)-50:])
	}
}
