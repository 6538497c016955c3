// Package writereport tells people and models what a sandbox has changed at its sites, and what it was refused.
package writereport

import (
	"fmt"
	"slices"
	"strings"

	"cubby/client"
	"cubby/internal/cli/printable"
	"cubby/internal/cli/readable"
)

const (
	// maxTextRunes bounds a URL or a reason.
	maxTextRunes = 300
	// maxRemedyBytes is the longest remedy that is shown. A longer one is left out, since half a command is a wrong one.
	maxRemedyBytes = 1000
)

// Counts has the numbers of writes that were sent and refused.
type Counts struct {
	Sent    int64 `json:"sent"`
	Refused int64 `json:"refused"`
}

func (c Counts) String() string { return fmt.Sprintf("%d sent, %d refused", c.Sent, c.Refused) }

// Tally counts writes, and keeps the first few kinds of them. Its size is bounded, however many it is given.
type Tally struct {
	Counts
	sent, refused []kind
	// refusedInCheck counts the refusals from while Cubby checked the login.
	refusedInCheck int64
}

// kind stands for the writes that differ only in their queries.
type kind struct {
	first         client.Write
	count         int64
	queriesDiffer bool
}

// Add counts entries of a record. The refusals of Cubby's own check of the login are counted apart from the task's.
func (t *Tally) Add(writes ...client.Write) {
	for _, write := range writes {
		switch {
		case write.Omitted > 0:
			t.Refused += write.Omitted
		case write.Allowed:
			t.Sent++
			t.sent = fold(t.sent, write)
		case write.DuringCheck:
			t.refusedInCheck++
		default:
			t.Refused++
			t.refused = fold(t.refused, write)
		}
	}
}

func fold(kinds []kind, write client.Write) []kind {
	i := slices.IndexFunc(kinds, func(k kind) bool {
		return k.first.Method == write.Method && withoutQuery(k.first.URL) == withoutQuery(write.URL) &&
			k.first.Reason == write.Reason && k.first.Status == write.Status
	})
	switch {
	case i >= 0:
		kinds[i].count++
		kinds[i].queriesDiffer = kinds[i].queriesDiffer || kinds[i].first.URL != write.URL
	case len(kinds) < readable.MaxListed:
		kinds = append(kinds, kind{first: write, count: 1})
	}
	return kinds
}

func withoutQuery(url string) string {
	address, _, _ := strings.Cut(url, "?")
	return address
}

// SentLines has a line for each kind of write that was sent.
func (t *Tally) SentLines() []string {
	var lines []string
	for _, k := range t.sent {
		answer := "no answer from the site"
		if k.first.Status != 0 {
			answer = fmt.Sprintf("the site answered %d", k.first.Status)
		}
		lines = append(lines, fmt.Sprintf("sent %s: %s; %s", k.request(), shorten(k.first.Reason), answer))
	}
	return append(lines, unlisted("sent", t.Sent, t.sent)...)
}

// RefusedLines has a line for each kind of write that was refused, and below it any remedy.
func (t *Tally) RefusedLines() []string {
	var lines []string
	for _, k := range t.refused {
		lines = append(lines, fmt.Sprintf("refused %s: %s", k.request(), shorten(k.first.Reason)))
		if remedy := k.first.Remedy; remedy != "" && len(remedy) <= maxRemedyBytes {
			lines = append(lines, "  if the task needs that, and you trust it, "+printable.Line(remedy))
		}
	}
	if t.refusedInCheck > 0 {
		lines = append(lines, fmt.Sprintf("refused %d while Cubby checked the login", t.refusedInCheck))
	}
	return append(lines, unlisted("refused", t.Refused, t.refused)...)
}

func (k kind) request() string {
	url := k.first.URL
	if k.queriesDiffer {
		url = withoutQuery(url) + "?…"
	}
	text := shorten(k.first.Method + " " + url)
	if k.count > 1 {
		text += fmt.Sprintf(" (%d times)", k.count)
	}
	return text
}

// unlisted returns a line that counts the writes which are of none of the kinds, if there are any.
func unlisted(verb string, total int64, kinds []kind) []string {
	for _, k := range kinds {
		total -= k.count
	}
	if total == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s %d more, which are not listed", verb, total)}
}

func shorten(text string) string { return printable.Cut(printable.Line(text), maxTextRunes) }
