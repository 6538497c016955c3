package drive

import (
	"context"
	"strings"
	"unicode"
	"unicode/utf8"

	"cubby/client"
	"cubby/internal/guest/proto/devtools"
)

// maxKeyedText is the longest text that is typed key by key, as input masks and suggestion lists want it. A longer one is pasted.
const maxKeyedText = 100

// acting runs an action on a tab that exists.
func (s Sandbox) acting(ctx context.Context, in client.InTab, action func(*tab) error) (client.Page, error) {
	return s.inTab(ctx, in, never, func(t *tab) error {
		t.ready()
		return action(t)
	})
}

// Click clicks an element with the mouse.
func (s Sandbox) Click(ctx context.Context, request client.ClickRequest) (client.Page, error) {
	if err := checkElement(request.Element); err != nil {
		return client.Page{}, err
	}
	return s.acting(ctx, request.InTab, func(t *tab) error { return t.clickOn(request) })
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

// aim moves the mouse to an element, and returns when that has stayed under it.
func (t *tab) aim(element client.Element) (point, object, error) {
	var target object
	var mouse *point
	var scroll bool
	err := t.await(element, func(found object) error {
		target = found
		v, err := t.judge("aim", found, scroll)
		for f := found.frame; f.parent != nil && err == nil; f = f.parent {
			var owner object
			if owner, err = f.owner(t.ctx); err == nil {
				v, err = t.judge("lift", owner, v.point)
			}
		}
		// A frame cannot tell that it is out of view itself.
		if scroll = err != nil; err != nil || (mouse != nil && *mouse == v.point) {
			return err
		}
		mouse = &v.point
		if err := t.Ask(t.ctx, "Input.dispatchMouseEvent", devtools.Params{"type": "mouseMoved", "x": v.X, "y": v.Y}, nil); err != nil {
			return err
		}
		return notYet{pageFailed("the element did not stop moving within %v", t.timeout)}
	})
	if err != nil {
		return point{}, object{}, err
	}
	return *mouse, target, nil
}

func (t *tab) click(at point) error {
	for buttons, kind := range []string{"mousePressed", "mouseReleased"} {
		event := devtools.Params{"type": kind, "x": at.X, "y": at.Y, "button": "left", "buttons": 1 - buttons, "clickCount": 1}
		if err := t.Ask(t.ctx, "Input.dispatchMouseEvent", event, nil); err != nil {
			return err
		}
	}
	return nil
}

// Type replaces a field's text. It fails with a [*MismatchError] if the field then holds something else.
func (s Sandbox) Type(ctx context.Context, request client.TypeRequest) (client.Page, error) {
	if err := checkElement(request.Element); err != nil {
		return client.Page{}, err
	}
	var reformatted string
	page, err := s.acting(ctx, request.InTab, func(t *tab) (err error) {
		reformatted, err = t.typeInto(request)
		return err
	})
	page.FieldValue = reformatted
	return page, err
}

// typeInto returns the field's text if the page has reformatted it.
func (t *tab) typeInto(request client.TypeRequest) (reformatted string, err error) {
	var field, watcher object
	var v verdict
	err = t.await(request.Element, func(found object) (err error) {
		field = found
		v, err = t.judge("edit", found, request.Text)
		return err
	})
	if err != nil {
		return "", err
	}
	var seen *outcome
	err = t.act(func() (err error) {
		watcher, err = watchControl(t.ctx, "type", field)
		if v.Done {
			err = nil // choosing an option may have led to another page already
		} else if err == nil {
			err = t.replaceSelection(request.Text)
		}
		seen, _ = look(t.ctx, watcher) // the last key may have led to another page
		return err
	})
	if err != nil {
		return "", err
	}

	// A script may have changed the field while the page settled.
	if latest, err := look(t.ctx, watcher); err == nil && latest != nil {
		seen = latest
	}
	if seen != nil {
		if reformatted, err = seen.check(request.Text, request.Submit); err != nil {
			return "", err
		}
	}
	if !request.Submit {
		return reformatted, nil
	}
	// If the page has moved on by itself, Enter would go to whatever the next page has focused.
	if !field.isInDocument(t.ctx) {
		if t.closed() {
			return reformatted, nil
		}
		return reformatted, context.Cause(t.ctx)
	}
	return reformatted, t.act(func() error { return t.press(chord{key: namedKeys["enter"]}) })
}

// isInDocument reports whether the object's document is still the one that its frame shows.
func (o object) isInDocument(ctx context.Context) bool {
	var exists bool
	return o.run(ctx, `(object) => Boolean(object)`, &exists, o) == nil
}

func (t *tab) replaceSelection(text string) error {
	if text == "" {
		return t.press(chord{key: namedKeys["delete"]})
	}
	if utf8.RuneCountInString(text) > maxKeyedText || strings.ContainsFunc(text, unicode.IsControl) {
		return t.Ask(t.ctx, "Input.insertText", devtools.Params{"text": text}, nil)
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
	return s.acting(ctx, request.InTab, func(t *tab) error { return t.act(func() error { return t.press(keys) }) })
}

func (t *tab) press(keys chord) error {
	for _, event := range keys.events() {
		if err := t.Ask(t.ctx, "Input.dispatchKeyEvent", event, nil); err != nil {
			return err
		}
	}
	return nil
}
