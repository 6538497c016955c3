package drive

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"slices"
	"strings"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/guest/proto/devtools"
	"cubby/internal/sys/tail"
)

//go:embed element.js
var elementScript string

// notYet is why an element cannot be used just now. It is the call's error if that lasts.
type notYet struct{ error }

func (e notYet) Unwrap() error { return e.error }

var errStaleRef error = core.Errorf(core.CodeElementNotFound, "the ref names nothing on the page as it is now; take a new snapshot")

func checkElement(element client.Element) error {
	if (element.Ref == "") == (element.Selector == "") {
		return invalid("give either ref or selector")
	}
	if _, ok := parseRef(element.Ref); !ok && element.Ref != "" {
		return core.Errorf(core.CodeElementNotFound, "%.64q is no ref; take a new snapshot, and copy what follows ref= there", element.Ref)
	}
	return nil
}

// await finds an element and gives it to prepare, again and again until that has nothing to wait for. Prepare must be harmless to repeat.
func (t *tab) await(element client.Element, prepare func(object) error) error {
	var reason error
	for {
		found, err := t.find(element)
		if err == nil {
			err = prepare(found)
		}
		if waiting, ok := errors.AsType[notYet](err); ok {
			reason = waiting.error
		} else if _, thrown := errors.AsType[devtools.ScriptError](err); err == nil || thrown || (isOurs(err) && t.ctx.Err() == nil) {
			return err
		}
		// Any other error is that of a page between two documents.
		if err := t.pause(); errors.Is(t.ctx.Err(), context.DeadlineExceeded) {
			return cmp.Or(reason, err)
		} else if err != nil {
			return err
		}
	}
}

func (t *tab) find(element client.Element) (object, error) {
	if wanted, ok := parseRef(element.Ref); ok {
		return t.findRef(wanted)
	}
	frames, err := t.frames(false)
	if err != nil {
		return object{}, err
	}
	return t.findSelector(frames[0], element.Selector)
}

func (t *tab) findSelector(main *frame, selector string) (found object, err error) {
	err = main.run(t.ctx, elementScript, &found, "find", selector)
	if thrown, ok := errors.AsType[devtools.ScriptError](err); ok && strings.Contains(string(thrown), "not a valid selector") {
		return found, invalid("the selector %.200q is not valid CSS; to name an element by its text, take its ref from a snapshot", selector)
	}
	if err == nil && found.objectID == "" {
		err = notYet{core.Errorf(core.CodeElementNotFound, "nothing on the page matches %.200q; a snapshot shows what is there, in frames too", selector)}
	}
	return found, err
}

func (t *tab) findRef(wanted ref) (found object, err error) {
	frameOf := func() (*frame, error) {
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
	f, err := frameOf()
	if err != nil {
		return found, err
	}
	node, err := f.node(t.ctx, wanted.node)
	if err == nil {
		err = f.run(t.ctx, elementScript, &found, "own", node)
	}
	if err != nil || found.objectID == "" {
		return found, cmp.Or(context.Cause(t.ctx), t.lost(err), errStaleRef)
	}
	// The document may have been replaced just before the node was looked up.
	_, err = frameOf()
	return found, err
}

// verdict is what element.js says of an element.
type verdict struct {
	// Wait is what may pass, and Refuse what will not.
	Wait, Refuse string
	// Done is set if the script has done all that was to be done.
	Done bool
	point
}

type point struct{ X, Y float64 }

// judge has element.js take a step with an element.
func (t *tab) judge(step string, element object, argument any) (v verdict, err error) {
	switch err := element.run(t.ctx, elementScript, &v, step, element, argument); {
	case err != nil:
		return v, err
	case v.Refuse != "":
		return v, invalid("the element %.400s", tail.Clean(v.Refuse))
	case v.Wait != "":
		return v, notYet{pageFailed("the element %.400s, and stayed so for %v; read the page to see why", tail.Clean(v.Wait), t.timeout)}
	}
	return v, nil
}
