package drive

import (
	"context"
	"path"

	"github.com/chromedp/cdproto/dom"
	cdppage "github.com/chromedp/cdproto/page"

	"cubby/client"
	"cubby/internal/browser/cdpcall"
)

const (
	workspace    = "/workspace"
	maxPathBytes = 4095
)

// ChooseFiles gives files of the sandbox to a file input.
// If the element is not a file input, ChooseFiles clicks it, and uses the input whose file chooser then opens.
func (s Sandbox) ChooseFiles(ctx context.Context, request client.ChooseFilesRequest) (client.Page, error) {
	if err := checkElement(request.Element); err != nil {
		return client.Page{}, err
	}
	if len(request.Paths) == 0 {
		return client.Page{}, invalid("paths is empty")
	}
	var paths []string
	var sizes []int64
	for _, given := range request.Paths {
		if len(given) > maxPathBytes {
			return client.Page{}, invalid("a path is over %d bytes", maxPathBytes)
		}
		name := absolute(workspace, given)
		size, err := uploadSize(ctx, s.Agent.Stat, name)
		if err != nil {
			return client.Page{}, err
		}
		paths = append(paths, name)
		sizes = append(sizes, size)
	}
	return s.inExistingTab(ctx, request.InTab, func(t *tab) error {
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
	return cdpcall.Run(ctx, o, dom.SetFileInputFiles, dom.SetFileInputFilesParams{ObjectID: o.objectID, Files: paths})
}

const (
	newInputScript = `() => Object.assign(
		document.createElementNS("http://www.w3.org/1999/xhtml", "input"), { type: "file", multiple: true })`
	// readableSizesScript returns the size of each of an input's files, or -1 for a file that cannot be read.
	readableSizesScript = `(input) => Promise.all(
		[...input.files].map((file) => file.slice(0, 1).arrayBuffer().then(() => file.size, () => -1)))`
)

// checkReadable tries the files on an input that the page cannot see.
// The browser would accept a file that it cannot read, and upload it empty.
func (t *tab) checkReadable(paths []string, sizes []int64) error {
	frames, err := t.frames(false)
	if err != nil {
		return err
	}
	var trial object
	if err := frames[0].run(t.ctx, newInputScript, &trial); err != nil {
		return err
	}
	if err := trial.setFiles(t.ctx, paths); err != nil {
		return err
	}
	var readable []int64
	if err := trial.run(t.ctx, readableSizesScript, &readable, trial); err != nil {
		return err
	}
	for i, name := range paths {
		if i >= len(readable) || readable[i] < sizes[i] {
			return invalid("the browser, which runs as user 1000, cannot read %.200q; "+
				"make the file and its folders readable for all, with chmod", name)
		}
	}
	return nil
}

// fileInput returns the file input that an element stands for, once that input accepts count files.
func (t *tab) fileInput(element client.Element, count int) (object, error) {
	var input object
	err := t.await(element, func(found object) error {
		if err := found.run(t.ctx, elementScript, &input, "fileInput", found); err != nil {
			return err
		}
		if input.objectID == "" {
			_, err := t.runStep("opensChooser", found, nil)
			return err
		}
		_, err := t.runStep("takesFiles", input, count)
		return err
	})
	if err != nil || input.objectID != "" {
		return input, err
	}
	input, err = t.openChooser(element)
	if err != nil {
		return object{}, err
	}
	_, err = t.runStep("takesFiles", input, count)
	return input, err
}

// openChooser clicks an element, as a page with a hidden input requires, and returns the input that asks for files.
func (t *tab) openChooser(element client.Element) (object, error) {
	at, _, err := t.aim(element)
	if err != nil {
		return object{}, err
	}
	frames, err := t.frames(true)
	if err != nil {
		return object{}, err
	}
	intercept := cdppage.SetInterceptFileChooserDialogParams{Enabled: true}
	for _, f := range frames {
		if f.parent != nil && f.parent.Session == f.Session {
			continue // the setting is for a whole session
		}
		if err := cdpcall.Run(t.ctx, f, cdppage.SetInterceptFileChooserDialog, intercept); err != nil {
			return object{}, err
		}
	}
	var chooser fileChooser
	hasOpened := func() bool {
		t.locked(func() { chooser = t.chooser })
		return frameByID(frames, chooser.frameID) != nil
	}
	err = t.click(at)
	if err == nil {
		err = t.awaitEvent(neverQuietLimit, hasOpened)
	}
	if f := frameByID(frames, chooser.frameID); f != nil {
		return f.node(t.ctx, chooser.node)
	}
	if t.isDisconnect(err) {
		return object{}, err
	}
	return object{}, invalid("the element is no file input, and a click on it opened no file chooser")
}
