package mcp

import (
	"context"
	"strings"

	"cubby/client"
	"cubby/internal/cli/mcp/brief"
)

const (
	// previewBytes is how much of a new page's accessibility snapshot an action's result covers.
	previewBytes = 8000
	// maxComparedBytes limits how much of a snapshot is fetched again after each action.
	maxComparedBytes = 5 * partBytes
)

// seenSnapshot is the start of a tab's snapshot as the model knows it, so that an action can report only its changes.
// The zero value means that the model knows none.
type seenSnapshot struct {
	tab, text string
	// maxBytes is how much to fetch for a comparison with text.
	maxBytes int
}

// newSeenSnapshot records a text that reaches the end of its page, or else was cut at maxBytes.
func newSeenSnapshot(tab, text string, isWhole bool, maxBytes int) seenSnapshot {
	if isWhole {
		maxBytes = len(text) + previewBytes // the page may grow
	}
	return seenSnapshot{tab: tab, text: text, maxBytes: min(maxBytes, maxComparedBytes)}
}

// noteSnapshotPart records that the model is given a part of a whole page's snapshot, counted from 1.
func (s *session) noteSnapshotPart(page client.PageText, number int) {
	parts := split(page.Text, partBytes)
	earlier, text := strings.Join(parts[:number-1], ""), strings.Join(parts[:number], "")
	knowsEarlier := number == 1 || (s.seen.tab == page.Tab && strings.HasPrefix(s.seen.text, earlier))
	if !knowsEarlier {
		s.forgetSnapshot()
	} else if len(text) <= maxComparedBytes {
		isWhole := number == len(parts) && !page.Truncated
		s.seen = newSeenSnapshot(page.Tab, text, isWhole, max(len(text), previewBytes))
	}
}

// forgetSnapshot makes the next action show the snapshot's start. Call it whenever the model's picture of the page may
// differ from the record. If the model sees a dialog in a screenshot and closes it, a comparison would show no change.
func (s *session) forgetSnapshot() { s.seen = seenSnapshot{} }

// snapshotAfter fetches as much of the snapshot as the result of an action needs. It also returns what the model knew.
func (s *session) snapshotAfter(ctx context.Context, page client.Page) (client.PageText, seenSnapshot, error) {
	before := s.seen
	s.forgetSnapshot()
	// A page has a status if the action loaded a new document.
	if before.tab != page.Tab || page.Status != 0 || before.text == "" {
		before = seenSnapshot{maxBytes: previewBytes}
	}
	tree, err := s.Client.Accessibility(ctx, s.sandbox.ID, client.ReadOptions{Tab: page.Tab, MaxBytes: before.maxBytes})
	return tree, before, err
}

// addSnapshot adds the changes since before to a reply or, if that saves little, the start of the snapshot.
func (s *session) addSnapshot(answer *reply, tree client.PageText, before seenSnapshot) {
	answer.pageURLs = append(answer.pageURLs, tree.URL)
	parts := split(tree.Text, previewBytes)
	start := brief.WithoutAddresses(brief.Compact(parts[0], tree.URL))
	if before.text != "" {
		changes := brief.Changes(brief.Compact(before.text, tree.URL), brief.Compact(tree.Text, tree.URL), tree.Truncated)
		if len(changes) < len(start)/2 {
			s.seen = newSeenSnapshot(tree.Tab, tree.Text, !tree.Truncated, before.maxBytes)
			addChanges(answer, changes, tree.Truncated)
			return
		}
	}
	isWhole := len(parts) == 1 && !tree.Truncated
	if !isWhole {
		answer.say("This is only the start of the snapshot. Call snapshot for all of it, or read for the text.")
	}
	s.seen = newSeenSnapshot(tree.Tab, parts[0], isWhole, previewBytes)
	answer.quote("\n" + start)
}

func addChanges(answer *reply, changes string, isCut bool) {
	if changes == "" {
		answer.say("The snapshot has not changed.")
	} else {
		answer.say("Only the snapshot's changes are shown: + is a new line, x is gone. Other refs still work.")
		answer.quote("\n" + changes)
	}
	if strings.Contains("\n"+changes, "\n? ") {
		answer.say("The old lines from the ? on are gone, or have moved further down.")
	}
	if isCut {
		answer.say("Only its start was compared. Call snapshot for all of it.")
	}
}
