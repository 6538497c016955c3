package drive

import (
	"context"

	"cubby/client"
	"cubby/internal/browser/markdown"
)

// reader turns a page into text. The main frame is the first of frames. For the whole page, part is the zero object.
type reader func(t *tab, frames []*frame, part object) (text string, truncated bool, err error)

func (s Sandbox) read(ctx context.Context, options client.ReadOptions, read reader) (client.PageText, error) {
	const attempts = 3
	var result client.PageText
	if err := s.Reserve(2 * maxTextBytes); err != nil {
		return result, err
	}
	readOnce := func(t *tab) error {
		frames, err := t.frames(true)
		if err != nil {
			return err
		}
		var part object
		if options.Selector != "" {
			part, err = t.findSelector(frames[0], options.Selector)
			if err != nil {
				return err
			}
		}
		result.Text, result.Truncated, err = read(t, frames, part)
		return err
	}
	page, err := s.inExistingTab(ctx, client.InTab{Tab: options.Tab}, func(t *tab) error {
		for attempt := 1; ; attempt++ {
			err := readOnce(t)
			if err == nil || isUserError(err) || attempt == attempts {
				return err
			}
			// The page may have navigated by itself.
			if t.settle() != nil {
				return err
			}
		}
	})
	result.Page = page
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

// addContent adds a frame's content to a document, with the content of each child frame in its place.
func addContent(ctx context.Context, document *markdown.Document, frames []*frame, f *frame, part object) error {
	arguments := []any{part.orNull(), maxTextBytes, markdown.MaxPieces}
	var children []*frame
	for _, child := range frames {
		if child.parent != f {
			continue
		}
		if owner, err := child.owner(ctx); err == nil {
			children = append(children, child)
			arguments = append(arguments, owner)
		}
	}
	var content struct {
		Pieces []struct {
			markdown.Piece
			// Frame is the position in children of the frame that the piece stands for, counted from 1.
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
