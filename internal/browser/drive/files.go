package drive

import (
	"context"
	"path"
	"time"

	"cubby/client"
	"cubby/internal/guest/proto/devtools"
)

const workspace = "/workspace"

// ChooseFiles gives files of the sandbox to a file input, or to the one whose chooser a click on the element opens.
func (s Sandbox) ChooseFiles(ctx context.Context, request client.ChooseFilesRequest) (client.Page, error) {
	if err := checkElement(request.Element); err != nil {
		return client.Page{}, err
	}
	if len(request.Paths) == 0 {
		return client.Page{}, invalid("paths is empty")
	}
	paths, sizes := make([]string, len(request.Paths)), make([]int64, len(request.Paths))
	for i, given := range request.Paths {
		var err error
		if paths[i] = absolute(workspace, given); len(given) >= 4096 {
			return client.Page{}, invalid("a path is over 4095 bytes")
		}
		if sizes[i], err = uploadSize(ctx, s.Agent.Stat, paths[i]); err != nil {
			return client.Page{}, err
		}
	}
	return s.acting(ctx, request.InTab, func(t *tab) error {
		if err := t.checkReadable(paths, sizes); err != nil {
			return err
		}
		input, err := t.fileInput(request.Element, len(paths))
		if err != nil {
			return err
		}
		return t.act(func() error { return input.setFiles(t.ctx, paths) })
	})
}

func absolute(dir, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(dir, name)
}

func (o object) setFiles(ctx context.Context, paths []string) error {
	return o.Ask(ctx, "DOM.setFileInputFiles", devtools.Params{"objectId": o.objectID, "files": paths}, nil)
}

const (
	newInput = `() => Object.assign(document.createElementNS("http://www.w3.org/1999/xhtml", "input"), { type: "file", multiple: true })`
	// readableSizes gives -1 for a file that cannot be read.
	readableSizes = `(input) => Promise.all([...input.files].map((file) => file.slice(0, 1).arrayBuffer().then(() => file.size, () => -1)))`
)

// checkReadable tries the files on an input that the page cannot see. The browser would take one that it cannot read, and send it empty.
func (t *tab) checkReadable(paths []string, sizes []int64) error {
	frames, err := t.frames(false)
	if err != nil {
		return err
	}
	var trial object
	var seen []int64
	if err := frames[0].run(t.ctx, newInput, &trial); err != nil {
		return err
	}
	if err := trial.setFiles(t.ctx, paths); err != nil {
		return err
	}
	if err := trial.run(t.ctx, readableSizes, &seen, trial); err != nil {
		return err
	}
	for i, name := range paths {
		if i >= len(seen) || seen[i] < sizes[i] {
			return invalid("the browser, which runs as user 1000, cannot read %.200q; make the file and its folders readable for all, with chmod", name)
		}
	}
	return nil
}

func (t *tab) fileInput(element client.Element, count int) (input object, err error) {
	err = t.await(element, func(found object) error {
		if err := found.run(t.ctx, elementScript, &input, "fileInput", found); err != nil {
			return err
		}
		if input.objectID == "" {
			_, err = t.judge("opensChooser", found, nil)
		} else {
			_, err = t.judge("takesFiles", input, count)
		}
		return err
	})
	if err != nil || input.objectID != "" {
		return input, err
	}
	if input, err = t.openChooser(element); err == nil {
		_, err = t.judge("takesFiles", input, count)
	}
	return input, err
}

// openChooser clicks an element, as a page whose input is hidden wants it, and returns the input that then asks for files.
func (t *tab) openChooser(element client.Element) (object, error) {
	at, _, err := t.aim(element)
	if err != nil {
		return object{}, err
	}
	frames, err := t.frames(true)
	if err != nil {
		return object{}, err
	}
	for _, f := range frames {
		if f.parent == nil || f.parent.Session != f.Session {
			if err := f.Ask(t.ctx, "Page.setInterceptFileChooserDialog", devtools.Params{"enabled": true}, nil); err != nil {
				return object{}, err
			}
		}
	}
	err = t.click(at)
	for clicked := time.Now(); err == nil && time.Since(clicked) < restlessLimit; err = t.pause() {
		var f *frame
		var node int
		if t.locked(func() { f, node = frameByID(frames, t.chooser.frameID), t.chooser.node }); f != nil {
			return f.node(t.ctx, node)
		}
	}
	if t.lost(err) != nil {
		return object{}, err
	}
	return object{}, invalid("the element is no file input, and a click on it opened no file chooser")
}
