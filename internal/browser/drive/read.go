package drive

import (
	"cmp"
	"context"
	"sync"

	"cubby/client"
	"cubby/internal/browser/markdown"
)

// extent is how much of a document a call reads.
type extent struct {
	// part is an element, or the zero object for the whole document.
	part     object
	maxBytes int
}

// reader turns a page into text. The main frame is the first of frames.
type reader func(t *tab, frames []*frame, wanted extent) (text string, truncated bool, err error)

func (s Sandbox) read(ctx context.Context, options client.ReadOptions, read reader) (client.PageText, error) {
	const attempts = 3
	var result client.PageText
	maxBytes := cmp.Or(options.MaxBytes, maxTextBytes)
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
		result.Text, result.Truncated, err = read(t, frames, extent{part, maxBytes})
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

func readMarkdown(t *tab, frames []*frame, wanted extent) (string, bool, error) {
	document := markdown.NewDocument(wanted.maxBytes)
	if err := addContent(t.ctx, document, frames, frames[0], wanted); err != nil {
		return "", false, err
	}
	return document.Render()
}

// addContent adds a frame's content to a document, with the content of each child frame in its place.
func addContent(ctx context.Context, document *markdown.Document, frames []*frame, f *frame, wanted extent) error {
	if err := f.enterWorld(ctx); err != nil {
		return err
	}
	children := f.childrenAmong(frames)
	owners := askEach(children, func(child *frame) any {
		owner, _ := child.owner(ctx) // a frame that has gone has no place in the document
		return owner.orNull()
	})
	arguments := append([]any{wanted.part.orNull(), nil, wanted.maxBytes, markdown.MaxPieces}, owners...)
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
			// A frame that has gone, or hangs, shows nothing.
			_ = addContent(limited, document, frames, child, extent{maxBytes: wanted.maxBytes})
			cancel()
		}
	}
	document.Truncated = document.Truncated || content.Truncated
	return nil
}

// maxInFlight limits the commands of a reading call that wait for their answers at one time.
const maxInFlight = 64

// askEach calls ask for several items at a time, so that their round trips to the browser overlap.
// The answers are in the items' order.
func askEach[Item, Answer any](items []Item, ask func(Item) Answer) []Answer {
	answers := make([]Answer, len(items))
	slots := make(chan struct{}, maxInFlight)
	var running sync.WaitGroup
	for i, item := range items {
		slots <- struct{}{}
		running.Go(func() {
			answers[i] = ask(item)
			<-slots
		})
	}
	running.Wait()
	return answers
}
