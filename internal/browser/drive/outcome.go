package drive

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"cubby/internal/core"
)

//go:embed outcome.js
var outcomeScript string

// maxShownBytes bounds the text of a field in a reply.
const maxShownBytes = 4096

// MismatchError says that a field holds something other than what was typed. Its message has none of the text.
type MismatchError struct {
	error
	// Value is what the field shows. It is empty for a password field.
	Value string
}

func (e *MismatchError) Unwrap() error { return e.error }

// outcome is the state of a control after an action, as outcome.js reports it.
type outcome struct {
	// Texts has the text of each field that got keys, or the labels of a select's chosen options.
	Texts []string
	// Values has the values of the chosen options.
	Values                              []string
	IsSelect, IsSecret, IsRich, IsEmail bool
	// Stuck is the state of a checkbox or the like, if a click has not changed it.
	Stuck string
}

// watchControl starts to watch a control during the action "click" or "type".
// The result has no id if there is nothing to watch.
func watchControl(ctx context.Context, action string, control object) (watcher object, err error) {
	err = control.run(ctx, outcomeScript, &watcher, action, control)
	return watcher, err
}

// readOutcome returns a watched control's state. It returns nil if the control is gone, and fails if its document is.
func readOutcome(ctx context.Context, watcher object) (seen *outcome, err error) {
	if watcher.objectID == "" {
		return nil, nil //nolint:nilnil // as with a control that is gone
	}
	err = watcher.run(ctx, `(watcher) => watcher.look()`, &seen, watcher)
	return seen, err
}

// check compares a field with the typed text. If the page has only reformatted the text, check returns the new form.
func (o *outcome) check(typed string, submit bool) (reformatted string, err error) {
	held := strings.Join(o.Texts, "")
	switch {
	case o.IsSelect:
		isTyped := func(label string) bool { return strings.TrimSpace(label) == strings.TrimSpace(typed) }
		if slices.ContainsFunc(o.Texts, isTyped) || slices.Contains(o.Values, typed) {
			return "", nil
		}
		return "", mismatchError("the page put the select back, or chose another option", held, submit)
	case held == typed, len(o.Texts) > 1 && o.Texts[len(o.Texts)-1] == typed:
		return "", nil
	case o.IsSecret:
		// The counts would tell a password's length.
		const problem = "the password field did not take the text as it is; it may have a limit of length"
		return "", mismatchError(problem, "", submit)
	case o.IsRich && slices.Equal(editorWords(held), editorWords(typed)), o.IsEmail && withUnicodeHost(held) == typed:
		return "", nil
	case isReformatted(typed, held):
		return shortened(held), nil
	}
	problem := "the field changed the text; it may want another format"
	switch {
	case held == "":
		problem = "the field is empty: the page refused the text, or cleared it"
	case strings.HasPrefix(typed, held):
		problem = fmt.Sprintf("the field took only the first %d of %d characters",
			utf8.RuneCountInString(held), utf8.RuneCountInString(typed))
	case strings.Contains(typed, "\n") && !strings.Contains(held, "\n"):
		problem = "the field takes no line breaks"
	}
	return "", mismatchError(problem, held, submit)
}

func mismatchError(problem, held string, submit bool) error {
	if submit {
		problem += ". Enter was not pressed"
	}
	return &MismatchError{core.Errorf(core.CodeFieldMismatch, "%s", problem), shortened(held)}
}

func shortened(text string) string {
	if len(text) <= maxShownBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxShownBytes], "") + "…"
}

// editorWords splits an editable element's text. Editors pad theirs with blank lines and zero-width characters.
func editorWords(text string) []string {
	return strings.Fields(strings.NewReplacer("\u200b", "", "\ufeff", "").Replace(text))
}

// withUnicodeHost undoes the Punycode in which Chromium gives an email field's value.
func withUnicodeHost(address string) string {
	name, host, _ := strings.Cut(address, "@")
	host, _ = idna.ToUnicode(host) // a host that is not valid comes back as it is
	return name + "@" + host
}

// checkToggled fails if a click has left a checkbox, a radio button or a switch as it was.
func (t *tab) checkToggled(watcher object) error {
	seen, err := readOutcome(t.ctx, watcher)
	if err != nil || seen == nil || !slices.Contains([]string{"checked", "unchecked", "mixed"}, seen.Stuck) {
		return nil //nolint:nilerr // the click has led to another page
	}
	remedy := "read the page to see why"
	if dialogs, _ := t.dialogsAndDownloads(); len(dialogs) > 0 {
		remedy = "the page showed a dialog, which gets Cancel without accept_dialogs"
	}
	return core.Errorf(core.CodeFieldMismatch,
		"the click was made, but the element is still %s; %s", seen.Stuck, remedy)
}
