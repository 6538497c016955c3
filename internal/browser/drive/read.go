package drive

import (
	"context"

	"cubby/client"
	"cubby/internal/browser/markdown"
)

// reader turns a page into text. Frames has the main one first, and part is the zero object for the whole page.
type reader func(t *tab, frames []*frame, part object) (text string, truncated bool, err error)

func (s Sandbox) read(ctx context.Context, options client.ReadOptions, read reader) (result client.PageText, err error) {
	const tries = 3
	if err := s.Reserve(2 * maxTextBytes); err != nil {
		return result, err
	}
	once := func(t *tab) error {
		frames, err := t.frames(true)
		var part object
		if err == nil && options.Selector != "" {
			part, err = t.findSelector(frames[0], options.Selector)
		}
		if err == nil {
			result.Text, result.Truncated, err = read(t, frames, part)
		}
		return err
	}
	result.Page, err = s.acting(ctx, client.InTab{Tab: options.Tab}, func(t *tab) error {
		err := once(t)
		// The page may have moved on by itself.
		for try := 1; try < tries && err != nil && !isOurs(err) && t.settle() == nil; try++ {
			err = once(t)
		}
		return err
	})
	return result, err
}

// Markdown returns the text that a tab shows.
func (s Sandbox) Markdown(ctx context.Context, options client.ReadOptions) (client.PageText, error) {
	return s.read(ctx, options, readMarkdown)
}

func readMarkdown(t *tab, frames []*frame, part object) (string, bool, error) {
	document := markdown.NewDocument(maxTextBytes)
	if err := addContent(t.ctx, document, frames, frames[0], part); err != nil {
		return "", false, err
	}
	return document.Render()
}

// addContent adds what a frame shows, with the frames in it at their places.
func addContent(ctx context.Context, document *markdown.Document, frames []*frame, f *frame, part object) error {
	arguments := []any{nil, maxTextBytes, markdown.MaxPieces}
	if part.objectID != "" {
		arguments[0] = part
	}
	var children []*frame
	for _, child := range frames {
		if child.parent != f {
			continue
		}
		if owner, err := child.owner(ctx); err == nil {
			children, arguments = append(children, child), append(arguments, owner)
		}
	}
	var content struct {
		Pieces []struct {
			markdown.Piece
			// Frame counts from 1.
			Frame int
		}
		Truncated bool
	}
	if err := f.run(ctx, contentScript, &content, arguments...); err != nil {
		return err
	}
	for _, piece := range content.Pieces {
		if at := piece.Frame - 1; at < 0 || at >= len(children) {
			document.Add(piece.Piece)
		} else if child := children[at]; child != nil && !document.Full() {
			children[at] = nil
			limited, cancel := context.WithTimeout(ctx, frameLimit)
			_ = addContent(limited, document, frames, child, object{}) // a frame that has gone, or hangs, shows nothing
			cancel()
		}
	}
	document.Truncated = document.Truncated || content.Truncated
	return nil
}
