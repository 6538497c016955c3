package drive

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"slices"

	"github.com/chromedp/cdproto/cdp"

	"cubby/client"
	"cubby/internal/browser"
	"cubby/internal/core"
	"cubby/internal/guest/proto/devtools"
	"cubby/internal/sys/tail"
)

//go:embed element.js
var elementScript string

// notReadyError says why an element cannot be used yet. It becomes the call's error if the deadline passes.
type notReadyError struct{ error }

func (e notReadyError) Unwrap() error { return e.error }

var errStaleRef error = core.Errorf(core.CodeElementNotFound,
	"the ref names nothing on the page as it is now; take a new snapshot")

func checkElement(element client.Element) error {
	if (element.Ref == "") == (element.Selector == "") {
		return invalid("give either ref or selector")
	}
	if _, ok := parseRef(element.Ref); !ok && element.Ref != "" {
		return core.Errorf(core.CodeElementNotFound,
			"%.64q is no ref; take a new snapshot, and copy what follows ref= there", element.Ref)
	}
	return nil
}

// await finds an element and passes it to prepare, and retries both until the element is ready.
// So prepare must be safe to repeat.
func (t *tab) await(element client.Element, prepare func(object) error) error {
	attempt := func() error {
		found, err := t.find(element)
		if err != nil {
			return err
		}
		return prepare(found)
	}
	var lastReason error
	for {
		err := attempt()
		notReady, isNotReady := errors.AsType[notReadyError](err)
		_, isThrown := errors.AsType[devtools.ScriptError](err)
		switch {
		case isNotReady:
			lastReason = notReady.error
		case err == nil, isThrown, isUserError(err) && t.ctx.Err() == nil:
			return err
		}
		// Any other error comes from a page that is between two documents.
		err = t.pause()
		if t.timedOut() {
			timeout := context.Cause(t.ctx)
			return cmp.Or(lastReason, err, timeout)
		}
		if err != nil {
			return err
		}
	}
}

func (t *tab) find(element client.Element) (object, error) {
	if wanted, ok := parseRef(element.Ref); ok {
		return t.findRef(wanted)
	}
	return t.findSelector(&frame{Session: t.Session, id: t.TargetID}, element.Selector)
}

func (t *tab) findSelector(main *frame, selector string) (object, error) {
	var found object
	err := main.run(t.ctx, elementScript, &found, "find", selector)
	switch {
	case browser.IsBadSelector(err):
		return object{}, invalid("the selector %.200q is not valid CSS; "+
			"to name an element by its text, take its ref from a snapshot", selector)
	case err != nil:
		return object{}, err
	case found.objectID == "":
		return object{}, notReadyError{core.Errorf(core.CodeElementNotFound,
			"nothing on the page matches %.200q; a snapshot shows what is there, in frames too", selector)}
	}
	return found, nil
}

func (t *tab) findRef(wanted ref) (object, error) {
	f, err := t.frameOf(wanted)
	if err != nil {
		return object{}, err
	}
	if f.parent != nil {
		t.locked(func() { t.involvesOthers = true })
	}
	node, err := f.node(t.ctx, cdp.BackendNodeID(wanted.node))
	if err != nil {
		return object{}, t.staleRefError(err)
	}
	var found object
	err = f.run(t.ctx, elementScript, &found, "own", node)
	if err != nil || found.objectID == "" {
		return object{}, t.staleRefError(err)
	}
	// The document may have been replaced just before the node was looked up.
	_, err = t.frameOf(wanted)
	return found, err
}

// frameOf returns the frame that shows a ref's document. It tries the tab's own process first, which is quicker.
func (t *tab) frameOf(wanted ref) (*frame, error) {
	for _, remote := range []bool{false, true} {
		frames, err := t.frames(remote)
		if err != nil {
			return nil, err
		}
		if at := slices.IndexFunc(frames, func(f *frame) bool { return f.document() == wanted.document }); at >= 0 {
			return frames[at], nil
		}
	}
	return nil, errStaleRef
}

// staleRefError returns errStaleRef for a failed lookup, unless the tab or the browser has ended.
func (t *tab) staleRefError(lookupErr error) error {
	if t.ctx.Err() != nil {
		return context.Cause(t.ctx)
	}
	if t.isDisconnect(lookupErr) {
		return lookupErr
	}
	return errStaleRef
}

// stepResult is what a step of element.js returns.
type stepResult struct {
	// Wait describes a temporary obstacle, and Refuse a permanent one.
	Wait, Refuse string
	// Done is set if the script has completed the whole action.
	Done bool
	// Scrolled is set if the script has scrolled to the element.
	Scrolled bool
	point
}

type point struct{ X, Y float64 }

// runStep runs one step of element.js on an element, and turns an obstacle into an error.
func (t *tab) runStep(step string, element object, argument any) (stepResult, error) {
	var result stepResult
	err := element.run(t.ctx, elementScript, &result, step, element, argument)
	switch {
	case err != nil:
		return result, err
	case result.Refuse != "":
		return result, invalid("the element %.400s", tail.Clean(result.Refuse))
	case result.Wait != "":
		return result, notReadyError{pageFailed(
			"the element %.400s, and stayed so for %v; read the page to see why", tail.Clean(result.Wait), t.timeout)}
	}
	return result, nil
}
