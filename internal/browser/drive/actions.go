package drive

import (
	"cmp"
	"context"
	"strings"
	"unicode"
	"unicode/utf8"

	cdpinput "github.com/chromedp/cdproto/input"

	"cubby/client"
	"cubby/internal/browser/cdpcall"
	"cubby/internal/guest/proto/pending"
)

// maxKeyedText is the longest text that is typed key by key, as input masks and suggestion lists need.
// A longer text is pasted.
const maxKeyedText = 100

// inExistingTab brings a tab to the front, and runs an action on it. It never opens a tab.
func (s Sandbox) inExistingTab(ctx context.Context, in client.InTab, action func(*tab) error) (client.Page, error) {
	return s.inTab(ctx, in, openNever, func(t *tab) error {
		t.activate()
		return action(t)
	})
}

// Click clicks an element with the mouse.
func (s Sandbox) Click(ctx context.Context, request client.ClickRequest) (client.Page, error) {
	if err := checkElement(request.Element); err != nil {
		return client.Page{}, err
	}
	return s.inExistingTab(ctx, request.InTab, func(t *tab) error { return t.clickOn(request) })
}

func (t *tab) clickOn(request client.ClickRequest) error {
	at, target, err := t.aim(request.Element)
	if err != nil {
		return err
	}
	watcher, err := watchControl(t.ctx, "click", target)
	if err != nil {
		return err
	}
	t.locked(func() { t.acceptDialogs = request.AcceptDialogs })
	if err := t.act(func() error { return t.click(at) }); err != nil {
		return err
	}
	return t.checkToggled(watcher)
}

// aim moves the mouse to an element, and returns once the element has stayed under the mouse.
func (t *tab) aim(element client.Element) (point, object, error) {
	var target object
	var mouse *point
	var scroll bool
	locate := func() (stepResult, error) {
		place, err := t.clickPoint(target, scroll)
		// A frame cannot tell that it is out of view itself, so the attempt after any failure scrolls.
		scroll = err != nil
		return place, err
	}
	err := t.await(element, func(found object) error {
		target = found
		place, err := locate()
		if err != nil || (mouse != nil && *mouse == place.point) {
			return err
		}
		mouse = new(place.point)
		if err := t.hover(place); err != nil {
			return err
		}
		place, err = locate()
		if err != nil || *mouse == place.point {
			return err
		}
		return notReadyError{pageFailed("the element did not stop moving within %v", t.timeout)}
	})
	if err != nil {
		return point{}, object{}, err
	}
	return *mouse, target, nil
}

// hover moves the mouse, and gives the page up to pollInterval to move or cover what is under it.
func (t *tab) hover(place stepResult) error {
	move := cdpinput.DispatchMouseEventParams{Type: cdpinput.DispatchMouseEventTypeMouseMoved, X: place.X, Y: place.Y}
	if err := cdpcall.Run(t.ctx, t, cdpinput.DispatchMouseEvent, move); err != nil {
		return err
	}
	_, isTracked, err := pending.Await(t.ctx, t.Session, pending.Query{Limit: pollInterval, Drawn: place.Scrolled})
	if err != nil || (isTracked && t.canEndEarly(t.Progress())) {
		return err
	}
	return t.pause()
}

// clickPoint returns where a click would hit an element, in the main frame's coordinates.
func (t *tab) clickPoint(element object, scroll bool) (stepResult, error) {
	result, err := t.runStep("aim", element, scroll)
	if err != nil {
		return stepResult{}, err
	}
	for f := element.frame; f.parent != nil; f = f.parent {
		owner, err := f.owner(t.ctx)
		if err != nil {
			return stepResult{}, err
		}
		result, err = t.runStep("lift", owner, result.point)
		if err != nil {
			return stepResult{}, err
		}
	}
	return result, nil
}

func (t *tab) click(at point) error {
	event := cdpinput.DispatchMouseEventParams{
		Type:       cdpinput.DispatchMouseEventTypeMousePressed,
		X:          at.X,
		Y:          at.Y,
		Button:     cdpinput.MouseButtonLeft,
		Buttons:    1,
		ClickCount: 1,
	}
	pressed := cdpcall.Begin(t, cdpinput.DispatchMouseEvent, event)
	event.Type = cdpinput.DispatchMouseEventTypeMouseReleased
	event.Buttons = 0
	releaseErr := cdpcall.Run(t.ctx, t, cdpinput.DispatchMouseEvent, event)
	_, pressErr := pressed(t.ctx)
	return cmp.Or(pressErr, releaseErr)
}

// Type replaces a field's text. It fails with a [*MismatchError] if the field then holds something else.
func (s Sandbox) Type(ctx context.Context, request client.TypeRequest) (client.Page, error) {
	if err := checkElement(request.Element); err != nil {
		return client.Page{}, err
	}
	var reformatted string
	page, err := s.inExistingTab(ctx, request.InTab, func(t *tab) (err error) {
		reformatted, err = t.typeInto(request)
		return err
	})
	page.FieldValue = reformatted
	return page, err
}

// typeInto types into a field. It returns the field's text if the page has reformatted it.
func (t *tab) typeInto(request client.TypeRequest) (reformatted string, err error) {
	var field, watcher object
	var prepared stepResult
	err = t.await(request.Element, func(found object) (err error) {
		field = found
		prepared, err = t.runStep("edit", found, request.Text)
		return err
	})
	if err != nil {
		return "", err
	}
	var seen *outcome
	err = t.act(func() (err error) {
		watcher, err = watchControl(t.ctx, "type", field)
		switch {
		case prepared.Done:
			err = nil // choosing an option may have led to another page already
		case err != nil:
			return err
		default:
			err = t.replaceSelection(request.Text)
		}
		seen, _ = readOutcome(t.ctx, watcher) // the last key may have led to another page
		return err
	})
	if err != nil {
		return "", err
	}

	// A script may have changed the field while the page settled.
	if latest, err := readOutcome(t.ctx, watcher); err == nil && latest != nil {
		seen = latest
	}
	if seen != nil {
		reformatted, err = seen.check(request.Text, request.Submit)
		if err != nil {
			return "", err
		}
	}
	if !request.Submit {
		return reformatted, nil
	}
	return reformatted, t.submit(field)
}

// submit presses Enter in a field, unless the page has navigated by itself:
// Enter would then go to whatever the next page has focused.
func (t *tab) submit(field object) error {
	if field.isInDocument(t.ctx) {
		return t.act(func() error { return t.press(chord{key: namedKeys["enter"]}) })
	}
	if t.closed() {
		return nil
	}
	return context.Cause(t.ctx)
}

// isInDocument reports whether the object's frame still shows the object's document.
func (o object) isInDocument(ctx context.Context) bool {
	var exists bool
	return o.run(ctx, `(object) => Boolean(object)`, &exists, o) == nil
}

func (t *tab) replaceSelection(text string) error {
	if text == "" {
		return t.press(chord{key: namedKeys["delete"]})
	}
	if utf8.RuneCountInString(text) > maxKeyedText || strings.ContainsFunc(text, unicode.IsControl) {
		return cdpcall.Run(t.ctx, t, cdpinput.InsertText, cdpinput.InsertTextParams{Text: text})
	}
	for _, character := range text {
		if err := t.press(chordFor(character)); err != nil {
			return err
		}
	}
	return nil
}

// Press presses a key in whatever has the focus.
func (s Sandbox) Press(ctx context.Context, request client.PressRequest) (client.Page, error) {
	keys, err := parseChord(request.Key)
	if err != nil {
		return client.Page{}, err
	}
	return s.inExistingTab(ctx, request.InTab, func(t *tab) error {
		return t.act(func() error { return t.press(keys) })
	})
}

func (t *tab) press(keys chord) error {
	for _, event := range keys.events() {
		if err := cdpcall.Run(t.ctx, t, cdpinput.DispatchKeyEvent, event); err != nil {
			return err
		}
	}
	return nil
}
